# SPDX-License-Identifier: MIT
"""Turns a chip's registers.toml into C++ constants, the manual's page and the driver's table.

The folder that holds registers.toml gives the chip its C++ namespace.
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

ENCODINGS = ("plain", "minus_one", "signed", "address")
EVIDENCE = ("silicon", "vendor", "inferred", "unknown")
BANNER = "// Generated from registers.toml. Do not edit.\n"
NO_BLOCKS = ("driver", "manual", "combinations")
ENABLE_OFFSET = 0x008
DRIVER_TABLE = """\
/* SPDX-License-Identifier: GPL-2.0-only */
/* Generated from userspace/hw/{chip}/registers.toml by "tools/build docs". Do not edit. */
#ifndef ROCKET_{upper}_H
#define ROCKET_{upper}_H

#include "rocket_check.h"

#define ROCKET_{upper}_ENABLE_BITS {enable_bits:#x}

static const struct rocket_registers rocket_{chip}_registers[] = {{
{registers}
}};

#endif
"""


class Field(NamedTuple):
    name: str
    low: int
    width: int
    encoding: str
    usual: int | None
    evidence: str
    doc: str

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low


class Register(NamedTuple):
    name: str
    offset: int
    fields: list[Field]


class Block(NamedTuple):
    name: str
    target: int
    enable_mask: int
    registers: list[Register]


def require(ok: bool, message: str) -> None:
    if not ok:
        raise ValueError(message)


def parse_field(name: str, entry: dict[str, Any]) -> Field:
    stray = entry.keys() - {"bits", "as", "usual", "evidence", "doc"}
    require(not stray, f"{name}: unknown keys {sorted(stray)}")
    ends = [int(end) for end in entry.get("bits", "31:0").split(":")]
    high, low = ends[0], ends[-1]
    require(0 <= low <= high < 32, f"{name}: impossible bits {high}:{low}")
    width, usual = high - low + 1, entry.get("usual")
    encoding, evidence = entry.get("as", "plain"), entry.get("evidence", "")
    require(encoding in ENCODINGS, f"{name}: unknown encoding {encoding}")
    require(evidence in EVIDENCE, f"{name}: evidence must be one of {EVIDENCE}")
    require(0 <= (usual or 0) < 1 << width, f"{name}: the usual value does not fit")
    return Field(name, low, width, encoding, usual, evidence, entry.get("doc", ""))


def parse_register(name: str, table: dict[str, Any]) -> Register:
    fields = [parse_field(key, entry) for key, entry in table.items() if key != "offset"]
    taken = 0
    for field in fields:
        require(not taken & field.mask, f"{field.name}: overlaps another field of {name}")
        taken |= field.mask
    return Register(name, table["offset"], fields)


def parse_block(name: str, table: dict[str, Any]) -> Block:
    tables = {k: v for k, v in table.items() if k not in ("target", "enable_bit", "unknown")}
    for offset, value in table.get("unknown", {}).items():
        label = f"unknown_{int(offset, 16):04x}"
        tables[label] = {"offset": int(offset, 16), label: {"usual": value, "evidence": "unknown"}}
    registers = sorted((parse_register(*item) for item in tables.items()), key=lambda r: r.offset)
    offsets = [register.offset for register in registers]
    require(len(set(offsets)) == len(offsets), f"{name}: two registers share an offset")
    mask = 1 << table["enable_bit"] if "enable_bit" in table else 0
    return Block(name, table["target"], mask, registers)


def constant(name: str) -> str:
    return "k" + "".join(part.capitalize() for part in name.split("_"))


def field_constant(block: Block, register: Register, field: Field) -> str:
    usual = "std::nullopt" if field.usual is None else f"{field.usual:#x}"
    return (
        f"inline constexpr Field {constant(field.name)}{{"
        f'"{block.name.upper()}.{register.name}.{field.name}", {register.offset:#x}, '
        f"{field.low}, {field.width}, Encoding::{constant(field.encoding)}, {usual}, "
        f"Evidence::{constant(field.evidence)}}};  // {field.doc}"
    )


def header(chip: str, blocks: list[Block]) -> str:
    lines = [BANNER, "#pragma once", '#include "userspace/hw/field.h"']
    lines += [f"namespace rocket::hw::{chip} {{", "extern const RegisterMap kRegisters;"]
    for block in blocks:
        base = block.registers[0].offset & 0xF000
        values = f'"{block.name.upper()}", {block.target:#x}, {base:#x}, {block.enable_mask:#x}'
        lines += [f"namespace {block.name} {{", f"inline constexpr Block kBlock{{{values}}};"]
        lines += [field_constant(block, r, field) for r in block.registers for field in r.fields]
        lines.append("}")
    return "\n".join(lines) + "\n}\n"


def source(chip: str, blocks: list[Block]) -> str:
    lines = [BANNER, f'#include "userspace/hw/{chip}/registers.h"']
    lines.append(f"namespace rocket::hw::{chip} {{")
    rows = []
    for block in blocks:
        for name, offset, fields in block.registers:
            array, label = f"kFields{offset:04x}", f"{block.name.upper()}.{name}"
            pointers = ", ".join(f"&{block.name}::{constant(field.name)}" for field in fields)
            lines.append(f"constexpr const Field* {array}[] = {{{pointers}}};")
            rows.append(f'{{"{label}", &{block.name}::kBlock, {offset:#x}, {array}}},')
    lines += ["constexpr Register kAll[] = {", *rows, "};"]
    lines += ["constinit const RegisterMap kRegisters{kAll};", "}"]
    return "\n".join(lines) + "\n"


def manual_row(register: Register, field: Field) -> str:
    high = field.low + field.width - 1
    cells = [
        f"`{register.offset:#06x}` {register.name}" if field is register.fields[0] else "",
        f"{high}:{field.low}" if field.width > 1 else str(high),
        field.name,
        "" if field.encoding == "plain" else field.encoding.replace("_", " "),
        "" if field.usual is None else f"`{field.usual:#x}`",
        field.evidence,
        field.doc,
    ]
    return "| " + " | ".join(cells) + " |"


def combination_row(entry: dict[str, str]) -> str:
    settings = ", ".join(f"`{setting}`" for setting in entry["settings"].split())
    return f"| {entry['name']} | {settings} | {entry['evidence']} | {entry['doc']} |"


def manual(blocks: list[Block], tables: dict[str, Any]) -> str:
    lines = [tables["manual"]["introduction"]]
    if "combinations" in tables:
        lines += ["| Combination | Settings | Evidence | Note |", "|---" * 4 + "|"]
        lines += [*map(combination_row, tables["combinations"]), ""]
    for block in blocks:
        enable = f", enable mask `{block.enable_mask:#x}`" if block.enable_mask else ""
        lines += [f"## {block.name.upper()}", "", f"Target `{block.target:#06x}`{enable}.", ""]
        lines.append("| Register | Bits | Field | Stored as | Usual | Evidence | Note |")
        lines.append("|---" * 7 + "|")
        lines += [manual_row(r, field) for r in block.registers for field in r.fields]
        lines.append("")
    return "\n".join(lines)


def driver_table(chip: str, blocks: list[Block], extras: dict[str, Any]) -> str:
    """What command words may write, as runs of (first, last, target, enable mask)."""
    runs = [(run["first"], run["last"], run["target"], 0) for run in extras["ranges"]]
    for block in (block for block in blocks if block.enable_mask):
        base = block.registers[0].offset & 0xF000
        offsets = {base + ENABLE_OFFSET, *(register.offset for register in block.registers)}
        firsts = sorted(offset for offset in offsets if offset - 4 not in offsets)
        lasts = sorted(offset for offset in offsets if offset + 4 not in offsets)
        runs += [(*run, block.target, block.enable_mask) for run in zip(firsts, lasts, strict=True)]

    def rows(table: list[tuple[int, int, int, int]]) -> str:
        row = "\t{{ {:#06x}, {:#06x}, {:#06x}, {:#04x} }},"
        return "\n".join(row.format(*run) for run in sorted(table))

    enable_bits = sum(block.enable_mask for block in blocks) | extras["enable_flags"]
    return DRIVER_TABLE.format(
        chip=chip,
        upper=chip.upper(),
        enable_bits=enable_bits,
        registers=rows(runs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("database", "header", "source", "manual"):
        parser.add_argument(name, type=Path)
    parser.add_argument("driver_table", type=Path, nargs="?")
    args = parser.parse_args()
    tables = tomllib.loads(args.database.read_text(encoding="utf-8"))
    blocks = [parse_block(*item) for item in tables.items() if item[0] not in NO_BLOCKS]
    chip = args.database.resolve().parent.name
    args.header.write_text(header(chip, blocks), encoding="utf-8")
    args.source.write_text(source(chip, blocks), encoding="utf-8")
    args.manual.write_text(manual(blocks, tables), encoding="utf-8")
    if args.driver_table:
        args.driver_table.write_text(driver_table(chip, blocks, tables["driver"]), encoding="utf-8")


if __name__ == "__main__":
    main()
