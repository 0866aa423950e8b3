# SPDX-License-Identifier: MIT
"""A mistake in registers.toml must stop the build, and the manual must follow it."""

import sys

import pytest
from programs import ROOT, call

HW = ROOT / "userspace/hw"
GOOD = 'a = {bits = "3:0", evidence = "silicon"}'


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (GOOD + '\nb = {bits = "4:3", evidence = "vendor"}', "b: overlaps another field"),
        ('a = {bits = "32:0", evidence = "silicon"}', "impossible bits"),
        ('a = {bits = "1:0", usual = 4, evidence = "silicon"}', "does not fit"),
        ('a = {bits = "1:0"}', "evidence must be one of"),
        ('a = {bit = "1", evidence = "silicon"}', "unknown keys ['bit']"),
        (GOOD + "\n[block.other]\noffset = 4", "two registers share an offset"),
    ],
)
def test_a_bad_database_is_refused(tmp_path, fields, cause):
    files = [tmp_path / name for name in ["in.toml", "out.h", "out.cc", "out.md"]]
    files[0].write_text(f"[block]\ntarget = 1\n[block.register]\noffset = 4\n{fields}\n")
    result = call(sys.executable, HW / "generate.py", *files, status=1)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("chip", "page"), [("rk3576", "registers"), ("rk3588", "registers-rk3588")]
)
def test_the_manual_and_the_drivers_table_are_up_to_date(tmp_path, chip, page):
    files = [tmp_path / name for name in ["out.h", "out.cc", "out.md", "table.h"]]
    call(sys.executable, HW / "generate.py", HW / chip / "registers.toml", *files)
    assert (ROOT / f"docs/{page}.md").read_text() == files[2].read_text(), "tools/build docs"
    assert (ROOT / f"kernel/rocket_{chip}.h").read_text() == files[3].read_text()
