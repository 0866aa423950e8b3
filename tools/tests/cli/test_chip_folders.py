# SPDX-License-Identifier: MIT
"""Only a chip's own folders, and the short lists of chips, may use that chip's code."""

import re

import pytest
from programs import ROOT

CHIPS = sorted(path.parent.name for path in ROOT.glob("userspace/hw/*/registers.toml"))


def _uses(path, chip):
    """Returns the lines of a source file that include the chip's headers or name its namespace."""
    text = path.read_text()
    # The test machine's SoC is built around the chip's sim, but it may not name a register.
    if path.parent == ROOT / "userspace/sim/soc":
        text = re.sub(rf"sim(/|::){chip}", "", text)
    return re.findall(rf'^#include ".*/{chip}/.*|.*\b{chip}::.*|.*::{chip}\b.*', text, re.M)


@pytest.mark.parametrize("chip", CHIPS)
def test_a_chips_code_is_used_only_in_its_folders(chip):
    patterns = [
        f"{top}/**/*.{end}" for top in ("userspace", "selftests", "tools") for end in ("h", "cc")
    ]
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    users = {path.relative_to(ROOT): lines for path in sources if (lines := _uses(path, chip))}
    outside = {path: lines for path, lines in users.items() if chip not in path.parts}
    assert any(path.name == "chips.cc" for path in outside)
    assert {path: lines for path, lines in outside.items() if path.name != "chips.cc"} == {}
