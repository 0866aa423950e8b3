# SPDX-License-Identifier: MIT
"""Prints docs/operators.md, from the importers' own tables. Its argument is the program rocket."""

import json
import subprocess
import sys
import textwrap

HEAD = """# Operators

`tools/build docs` writes this page from `rocket operators`. A model with any other operator is
refused, with all of the missing ones named. The delegate leaves those to LiteRT.

An operator's [types, form and size](models.md#operators) decide whether it runs on the NPU or the
CPU. `rocket inspect` shows that for each operator of your model, and why."""


def main() -> None:
    listing = subprocess.run([sys.argv[1], "operators", "--json"], check=True, capture_output=True)
    known = json.loads(listing.stdout)
    print(HEAD)
    for title in ("TFLite", "ONNX"):
        names = ", ".join(f"`{name}`" for name in known[title.lower()])
        print(f"\n## {title}\n\n{textwrap.fill(names, 100)}")


if __name__ == "__main__":
    main()
