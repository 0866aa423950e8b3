# SPDX-License-Identifier: MIT
"""The manual must name only what exists."""

import hashlib
import re
import sys

from programs import OUT, ROOT, call, rocket

PITFALLS = {"B": 14, "S": 10, "J": 20, "L": 13, "R": 14}


def _text(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_each_pitfall_has_a_row_whose_tests_exist():
    table = _text("docs/pitfalls.md")
    rows = re.findall(r"^\| ([A-Z]\d+) \|", table, re.M)
    assert rows == [f"{kind}{n + 1}" for kind, count in PITFALLS.items() for n in range(count)]

    cases = _text("selftests/*/*.cc", "tools/machine/rig/*.cc")
    tests = _text("tools/tests/*/test_*.py")
    for name in re.findall(r"`((?:driver|rig|big|steady|rail)\.[a-z.-]+)`", table):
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


def test_the_generated_pages_are_current(tmp_path):
    """If not, run tools/build docs."""
    page = call(sys.executable, ROOT / "tools/operator_page.py", OUT / "host/bin/rocket").stdout
    assert _text("docs/operators.md") == page
    assert "`CONV_2D`" in page and "`QLinearConv`" in page
    call(sys.executable, ROOT / "tools/man_pages.py", OUT / "host/bin", tmp_path)
    for name in ["rocket.1", "rocket-test.1"]:
        assert _text(f"packaging/man/{name}") == (tmp_path / name).read_text()


def test_each_command_and_flag_is_in_the_manual():
    pages = _text("packaging/man/*.1").replace("\\-", "-").replace("\\&", "")
    commands, flags = (
        re.findall(r"^\.SS (rocket \w+)", pages, re.M),
        re.findall(r"--\w[\w-]+", pages),
    )
    assert len(commands) > 10
    manual = _text("docs/cli.md")
    assert [name for name in {*commands, *flags} if name not in manual] == []


def test_the_worked_example_has_the_registers_that_the_compiler_writes():
    fields = re.findall(r"`(\w+=-?\d+)`", _text("docs/npu.md"))
    dumped = rocket("dump", OUT / "demo.tflite", "--task", "2").stdout.split()
    assert len(fields) > 5
    assert [field for field in fields if field not in dumped] == []


def test_the_python_in_the_manual_runs():
    blocks = re.findall(r"```python\n(.*?)```", _text("docs/libraries.md"), re.S)
    script = f"import os; os.chdir({str(ROOT)!r})\n" + "".join(blocks)
    result = call(sys.executable, "-c", script, env={"PYTHONPATH": str(OUT / "host/python")})
    assert len(result.stdout.split()) == 8


def test_each_package_has_the_programs_version():
    version = rocket("--version").stdout.strip()
    recipes = ROOT.glob("packaging/yocto/*/rocket-npu/*.bb")
    assert [recipe.stem.split("_")[1] for recipe in recipes] == [version] * 3
    makefiles = _text("packaging/buildroot/package/*/*.mk")
    assert re.findall(r"_VERSION = (.*)", makefiles) == [version] * 3


def test_the_recipes_know_the_licences():
    named = re.findall(r"(LICENSES/\S+);md5=(\w+)", _text("packaging/yocto/*/rocket-npu/*.bb"))
    assert len(named) == 5
    for name, digest in named:
        assert hashlib.md5((ROOT / name).read_bytes()).hexdigest() == digest
