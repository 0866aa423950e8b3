# SPDX-License-Identifier: MIT
"""Which folder may use which. Every library takes its visibility from here."""

# The folders of userspace/. Each may use only those before it.
LAYERS = [
    "base",
    "hw",
    "sim",
    "ir",
    "cpu",
    "passes",
    "program",
    "npu",
    "frontends",
    "device",
    "runtime",
    "api",
    "lab",
]

# A folder with one of these names holds what is true of that chip alone.
CHIPS = ["rk3576", "rk3588"]

def layer_visibility(package):
    """Says who may depend on a library in `package`.

    Returns:
      The value of its visibility attribute.
    """
    parts = package.split("/")
    order = ["uapi"] + ["userspace/" + layer for layer in LAYERS] + ["selftests", "tools"]
    layer = "/".join(parts[:2]) if parts[0] == "userspace" else parts[0]
    users = order[order.index(layer):]
    if layer == "userspace/sim":
        # The sim checks the compiler, so the two must share no code.
        users = [layer, "userspace/device"]
    if parts[-1] not in CHIPS:
        return ["//%s:__subpackages__" % user for user in users]

    # A chip's folder is open to the list of chips above it, and to the same chip's other folders.
    users = [layer] + ["%s/%s" % (user, parts[-1]) for user in users]
    return ["//%s:__pkg__" % user for user in users]
