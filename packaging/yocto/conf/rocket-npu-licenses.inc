# SPDX-License-Identifier: MIT

def rocket_npu_license(text, d):
    """blacksail joins licences with SPDX's words, which wrynose cannot read."""
    if "blacksail" in d.getVar("LAYERSERIES_CORENAMES").split():
        return text
    return text.replace(" AND ", " & ").replace(" OR ", " | ")
