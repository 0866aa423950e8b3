# SPDX-License-Identifier: MIT
"""Writes the man pages from the programs' own help.

They are checked in, since a cross build cannot run the programs.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ENVIRONMENT = {
    "ROCKET_DEVICE": "The device, unless --device names one.",
    "ROCKET_CACHE_DIR": "Where the check on first use keeps its verdicts and Programs.",
    "ROCKET_PLAIN": "If 1, the compiler uses only forms that open stacks have run on boards.",
}
STATUSES = {
    "0": "Done.",
    "1": "A job, a comparison or the device failed.",
    "2": "Bad usage, a bad file, or an unsupported model.",
}
SKIPPED = {"4": "The device could not be opened, so nothing was tested."}
PROGRAMS = {"rocket": STATUSES, "rocket-test": STATUSES | SKIPPED}


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def entries(items: dict[str, str]) -> Iterator[str]:
    for term, meaning in items.items():
        yield from (".TP", f"\\fB{roff(term)}\\fR", roff(meaning))


class Help:
    """Splits the help that CLI11 prints into its parts."""

    def __init__(self, *command: str | Path) -> None:
        text = subprocess.run([*command, "--help"], check=True, capture_output=True, text=True)
        head, *blocks = text.stdout.strip().split("\n\n")
        self.summary = head.splitlines()[0]
        self.usage = re.sub(r"^Usage: (\S*/)?", "", head.splitlines()[1])
        self.sections = {
            block.split(":")[0]: dict(re.findall(r"^  (\S.*?)(?:  +|\n +)(\S.*)", block, re.M))
            for block in blocks
        }

    def arguments(self) -> dict[str, str]:
        """CLI11 puts each one's type and checks after its name; only the choices are of use."""
        found = {}
        listed = self.sections.get("Positionals", {}) | self.sections["Options"]
        for term, meaning in listed.items():
            name, *rest = term.split()
            value = "VALUE" if rest and name[0] == "-" else ""
            if choices := re.search(r"\{(.*)\}", term):
                value = choices[1].replace(",", "|")
            if "--help" not in name:
                found[f"{name.replace(',', ', ')} {value}".strip()] = meaning
        return found


def page(program: Path) -> str:
    top, statuses = Help(program), PROGRAMS[program.name]
    (other,) = PROGRAMS.keys() - {program.name}
    lines = ['.\\" SPDX-License-Identifier: MIT', '.\\" Written by "tools/build docs".']
    lines += [f'.TH {program.name.upper()} 1 "" rocket-npu', ".SH NAME"]
    lines += [f"{program.name} \\- {top.summary[0].lower()}{top.summary[1:].rstrip('.')}"]
    lines += [".SH SYNOPSIS", roff(top.usage), ".SH OPTIONS", *entries(top.arguments())]
    if "Subcommands" in top.sections:
        lines.append(".SH COMMANDS")
    for name in top.sections.get("Subcommands", {}):
        command = Help(program, name)
        lines += [f".SS {roff(command.usage)}", roff(command.summary + ".")]
        lines += entries(command.arguments())
    lines += [".SH ENVIRONMENT", *entries(ENVIRONMENT), ".SH EXIT STATUS", *entries(statuses)]
    return "\n".join([*lines, ".SH SEE ALSO", f".BR {other} (1)", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of rocket and rocket-test")
    parser.add_argument("pages", type=Path, help="the folder to write into")
    arguments = parser.parse_args()
    for name in PROGRAMS:
        (arguments.pages / f"{name}.1").write_text(page(arguments.programs / name), "utf-8")


if __name__ == "__main__":
    main()
