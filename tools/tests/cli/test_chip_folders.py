# SPDX-License-Identifier: MIT
"""Only hw/, a chip's own folders and the short lists of chips may say anything of one chip."""

import re
import tomllib

import pytest
from programs import ROOT

CHIPS = sorted(path.parent.name for path in ROOT.glob("userspace/hw/*/registers.toml"))
SOURCES = [
    path.relative_to(ROOT)
    for top in ("userspace", "selftests", "tools")
    for end in ("h", "cc", "fbs")
    for path in ROOT.glob(f"{top}/**/*.{end}")
]
PRODUCT = [path for path in SOURCES if not path.stem.endswith("_test")]


def _found(pattern, paths, owners=CHIPS):
    """Returns the matches in the code outside the folders of these chips. Comments are free."""
    found = {}
    for path in paths:
        if set(owners) & set(path.parts) or path.name == "chips.cc":
            continue
        code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", (ROOT / path).read_text())
        if matches := re.findall(pattern, code, re.I):
            found[str(path)] = matches
    return found


@pytest.mark.parametrize("chip", CHIPS)
def test_a_chips_code_is_used_only_in_its_folders(chip):
    pattern = rf'#include ".*/{chip}/.*|\b{chip}::\w*|::{chip}\b'
    assert re.search(pattern, (ROOT / "userspace/hw/chips.cc").read_text())
    # The test machine's RK3588 borrows the RK3576's clock and power units.
    sources = [path for path in SOURCES if path.parts[1:4] != ("sim", "soc", "rk3576")]
    assert _found(pattern, sources, [chip]) == {}


def test_no_other_code_names_a_soc():
    assert _found(r"rk3\d{3}", PRODUCT) == {}
    assert re.findall(r"(?i)rk3\d{3}", (ROOT / "userspace/hw/generate.py").read_text()) == []


@pytest.mark.parametrize("chip", CHIPS)
def test_no_other_code_has_the_offset_of_a_register(chip):
    blocks = tomllib.loads((ROOT / f"userspace/hw/{chip}/registers.toml").read_text())
    tables = [one for block in blocks.values() if "target" in block for one in block.values()]
    offsets = {one["offset"] for one in tables if isinstance(one, dict) and "offset" in one}
    # The fetcher's offsets are small numbers, which have many other meanings.
    pattern = "|".join(rf"\b{offset:#x}\b" for offset in offsets if offset > 0x1000)
    assert _found(pattern, PRODUCT) == {}


@pytest.mark.parametrize("chip", CHIPS)
def test_no_other_code_has_its_sizes_plans_or_devices(chip):
    text = (ROOT / f"userspace/hw/{chip}/chip.h").read_text()
    # A power of two, or one less, could be the size of anything.
    numbers = map(int, re.findall(r"\b\d{4,}\b", text))
    sizes = {str(size) for size in numbers if min(size.bit_count(), (size + 1).bit_count()) > 1}
    plans = set(re.findall(r'\{"(\w+)"', text)) - {"core0"}
    assert sizes and plans
    pattern = rf"\b(?:{'|'.join(sizes | plans)}|[0-9a-f]{{8}}\.(?:npu|iommu))\b"
    assert _found(pattern, PRODUCT) == {}
