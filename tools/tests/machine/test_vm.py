# SPDX-License-Identifier: MIT
"""tools/vm itself: what it passes through, and that it can fail."""

import pytest
from programs import DEMO, ROOT, call
from vm import vm


def test_arguments_output_status_and_shares_pass_through(tmp_path):
    folder = tmp_path / "a b,'c"
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder)
    script = 'seq 200000; echo "$1" >&2; echo kept >"$2/file"; sleep 999 & exit 7'
    words = ["sh", "-c", script, "sh", "$HOME `x` 'y'", tmp_path / "link"]
    result = call(ROOT / "tools/vm", "--share", tmp_path / "link", "--", *words, status=7)
    assert result.stdout.split() == [str(number + 1) for number in range(200000)]
    assert result.stderr.endswith("$HOME `x` 'y'\n")
    assert (folder / "file").read_text() == "kept\n"


def test_a_kernel_warning_fails_the_run():
    result = vm("echo '<4>something is off' >/dev/kmsg", status=1)
    assert "something is off" in result.stderr


def test_only_an_expected_warning_does_not():
    script = "echo '<4>one' >/dev/kmsg; echo '<4>two' >/dev/kmsg"
    result = vm(script, "--expect", "one$", status=1)
    assert ("one" in result.stderr, "two" in result.stderr) == (False, True)


def test_a_violation_fails_the_run():
    result = vm("devmem 0x27710000 || true", status=1)
    assert "violation: access to 0x27710000" in result.stderr


def test_a_hung_command_is_stopped():
    assert "--timeout" in vm("sleep 999", timeout=1, status=1).stderr


def test_a_file_that_was_not_shared_is_named():
    result = call(ROOT / "tools/vm", "--no-build", "--", "rocket", "run", DEMO, status=2)
    assert f"{DEMO} is in no folder given to --share" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--share", DEMO], "is not a folder"),
        (["--share", "/"], "the machine has its own /"),
        (["--expect", "("], "is no regular expression"),
        (["--leaks"], "needs --kernel newest"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    assert cause in vm("true", *options, status=2).stderr
