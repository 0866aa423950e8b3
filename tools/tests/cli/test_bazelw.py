# SPDX-License-Identifier: MIT
"""What tools/bazelw shows of a test."""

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
