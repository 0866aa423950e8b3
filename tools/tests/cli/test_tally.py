# SPDX-License-Identifier: MIT
"""The last line and exit status of tools/check."""

import sys

import pytest
from programs import ROOT, call

PASS = "<testcase name='a'/>"
FAIL = "<testcase name='b'><failure/></testcase>"
NO_CORPUS = "<testcase name='c'><skipped message='no corpus: unset'/></testcase>"
OTHER_SKIP = "<testcase name='d'><skipped message='too slow'/></testcase>"
DISABLED = "<testcase name='e' status='notrun'/>"


@pytest.mark.parametrize(
    ("cases", "step_status", "corpus", "counts"),
    [
        (None, 0, "", (1, 0, 0)),
        (None, 1, "", (0, 1, 0)),
        ("", 0, "", (0, 1, 0)),
        (PASS, 1, "", (1, 1, 0)),
        (PASS + FAIL, 1, "", (1, 1, 0)),
        (PASS + NO_CORPUS, 0, "", (1, 0, 1)),
        (PASS + NO_CORPUS, 0, "somewhere", (1, 1, 0)),
        (PASS + OTHER_SKIP + DISABLED, 0, "", (1, 2, 0)),
    ],
)
def test_only_a_missing_corpus_excuses_a_skip(tmp_path, cases, step_status, corpus, counts):
    (tmp_path / "step.status").write_text(f"{step_status}\n")
    if cases is not None:
        (tmp_path / "step-x.xml").write_text(f"<testsuite>{cases}</testsuite>")
    command = [sys.executable, ROOT / "tools/lib/tally.py", tmp_path]
    result = call(*command, status=min(counts[1], 1), env={"ROCKET_CORPUS": corpus})
    assert result.stdout.endswith("{} passed, {} failed, {} skipped\n".format(*counts))
