# SPDX-License-Identifier: MIT
"""What `rocket inspect --after` shows of the compiler."""

import re

from programs import DEMO, ROOT, error_of, rocket, rocket_json


def _passes():
    section = (
        (ROOT / "docs/architecture.md").read_text().split("## The passes")[1].split("\n## ")[0]
    )
    return re.findall(r"^\| `([a-z0-9-]+)` \|", section, re.M)


def test_the_manual_has_the_passes_in_their_order():
    assert ",".join(_passes()) in rocket("inspect", "--help").stdout


def test_each_listing_reads_only_what_it_has_written():
    for name in _passes():
        steps = rocket_json("inspect", DEMO, "--after", name)["steps"]
        assert len(steps) >= 11, name
        written = [output.split()[0] for step in steps for output in step["outputs"]]
        for index, step in enumerate(steps[1:], 1):
            assert step["inputs"][0] in written[:index], name


def test_later_passes_add_what_they_decide():
    def text(name):
        return rocket("inspect", DEMO, "--after", name).stdout

    added = {
        "partition": "on the NPU",
        "schedule": "unpack",
        "allocate": "of buffer",
        "encode": "form convolution",
    }
    passes = _passes()
    for name, words in added.items():
        assert words in text(name) and words not in text(passes[passes.index(name) - 1])


def test_a_compiled_file_has_no_passes():
    saved = ROOT / "tools/tests/cli/data/program-v1.rocket"
    assert "compiled already" in error_of("inspect", saved, "--after", "tabulate")
