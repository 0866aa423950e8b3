# SPDX-License-Identifier: MIT
"""Turns onnx.proto into a C++ header of its field numbers and enumerators."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOKEN = re.compile(r"(?:(message|enum|oneof)\s+(\w+)\s*\{)|(\w+)\s*=\s*(\d\w*)|(\})")


def declarations(schema: str) -> Iterator[str]:
    """A namespace for each message and enum, with a constant for each member."""
    closers = []
    for kind, block, member, number, _ in TOKEN.findall(re.sub(r"//.*", "", schema)):
        if kind == "oneof":
            closers.append("")
        elif kind:
            closers.append("}")
            yield f"namespace {block} {{"
        elif member:
            # Macros have names such as INT64 and DEFAULT.
            yield f"inline constexpr int k{member.title().replace('_', '')} = {number};"
        else:
            yield closers.pop()


def main() -> None:
    schema, header = map(Path, sys.argv[1:])
    body = "\n".join(declarations(schema.read_text(encoding="utf-8")))
    header.write_text(f"#pragma once\nnamespace rocket::onnx::schema {{\n{body}\n}}\n")


if __name__ == "__main__":
    main()
