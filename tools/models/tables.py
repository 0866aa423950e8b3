# SPDX-License-Identifier: MIT
"""Tables in Markdown."""

from collections.abc import Iterable, Sequence


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(row: Sequence[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |\n"

    return line(head) + "|---" * len(head) + "|\n" + "".join(map(line, rows))


def decimals(places: int, *values: float) -> list[str]:
    return [f"{value:.{places}f}" for value in values]
