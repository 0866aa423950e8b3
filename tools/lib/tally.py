# SPDX-License-Identifier: MIT
"""Adds up the results of tools/check, and gives its exit status.

The folder holds STEP.status for each step, and JUnit reports STEP.xml or STEP-*.xml. A step
without a report counts as one test.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

NO_CORPUS = "no corpus"


def _verdict(case: ElementTree.Element, has_corpus: bool) -> tuple[str, str]:
    name = f"{case.get('classname', '')}.{case.get('name')}"
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed", name
    skipped = case.find("skipped")
    if skipped is None and case.get("status") != "notrun":
        return "passed", name
    if skipped is not None and NO_CORPUS in skipped.get("message", "") and not has_corpus:
        return "skipped", f"{name} ({NO_CORPUS})"
    return "failed", f"{name} (it was skipped, but should have run)"


def _results(folder: Path, has_corpus: bool) -> Iterator[tuple[str, str]]:
    for status in sorted(folder.glob("*.status")):
        step = status.stem
        reports = [*folder.glob(f"{step}.xml"), *sorted(folder.glob(f"{step}-*.xml"))]
        cases = [case for path in reports for case in ElementTree.parse(path).iter("testcase")]
        verdicts = [_verdict(case, has_corpus) for case in cases]
        yield from verdicts
        if int(status.read_text()) != 0:
            if all(verdict != "failed" for verdict, _ in verdicts):
                yield "failed", step
        elif not cases:
            yield ("failed", f"{step} (it ran no test)") if reports else ("passed", step)


def main() -> int:
    counts: Counter[str] = Counter()
    for verdict, name in _results(Path(sys.argv[1]), bool(os.environ.get("ROCKET_CORPUS"))):
        counts[verdict] += 1
        if verdict != "passed":
            print(f"{verdict}: {name}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
