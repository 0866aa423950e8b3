# SPDX-License-Identifier: MIT
"""What tools/bazelw shows of a test, and which dependencies Bazel allows."""

import pytest
from programs import ROOT, call

TEST = [ROOT / "tools/bazelw", "test", "//userspace/base:base_test"]


def test_a_failing_test_is_heard(tmp_path):
    failing = tmp_path / "failing"
    failing.write_text("#!/bin/sh\necho this went wrong\nexit 1\n")
    failing.chmod(0o755)
    assert "this went wrong" in call(*TEST, f"--run_under={failing}", status=3).stdout


def test_a_passing_test_is_heard_on_request():
    assert "[  PASSED  ]" not in call(*TEST).stdout
    assert "[  PASSED  ]" in call(*TEST, "--test_output=all").stdout


@pytest.mark.parametrize(
    ("user", "library", "allowed"),
    [
        ("npu", "ir", True),
        ("ir", "npu", False),
        ("device", "sim", True),
        ("npu", "sim", False),
        ("npu/rk3576", "sim/rk3576", False),
        ("npu/rk3576", "hw/rk3576", True),
        ("program", "hw/rk3576", False),
        ("runtime", "npu/rk3576", False),
    ],
)
def test_a_folder_may_use_only_earlier_layers(user, library, allowed):
    query = f"visible(//userspace/{user}, //userspace/{library})"
    assert bool(call(ROOT / "tools/bazelw", "query", query).stdout) == allowed
