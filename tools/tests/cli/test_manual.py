# SPDX-License-Identifier: MIT
"""The manual must name only what exists."""

import re

from programs import ROOT

PITFALLS = {"B": 14, "S": 10, "J": 20, "L": 13, "R": 14}


def _text(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_each_pitfall_has_a_row_whose_tests_exist():
    table = _text("docs/pitfalls.md")
    rows = re.findall(r"^\| ([A-Z]\d+) \|", table, re.M)
    assert rows == [f"{kind}{n + 1}" for kind, count in PITFALLS.items() for n in range(count)]

    cases = _text("selftests/driver/*.cc", "tools/machine/rig/*.cc")
    tests = _text("tools/tests/*/test_*.py")
    for name in re.findall(r"`((?:driver|rig|big)\.[a-z.-]+)`", table):
        assert f'"{name}"' in cases
    for name in re.findall(r"`(test_\w+)`", table):
        assert f"def {name}(" in tests


def test_each_link_leads_to_a_file_and_its_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
