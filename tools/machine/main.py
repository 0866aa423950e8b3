# SPDX-License-Identifier: MIT
"""The command line of tools/vm."""

import argparse
import dataclasses
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import boot, images, paths
from .spec import Spec

MAX_NOTES = 40
# A share here would hide what the machine runs on.
RESERVED = ["bin", "dev", "lib", "machine", "proc", "sys"]


def _folder(text: str) -> Path:
    path = Path(os.path.abspath(text))  # Unlike resolve(), this keeps links.
    if not path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    for parts in [path.parts, path.resolve().parts]:
        if len(parts) == 1 or parts[1] in RESERVED:
            raise argparse.ArgumentTypeError(f"the machine has its own {path}")
    return path


def _pattern(text: str) -> "re.Pattern[str]":
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text} is no regular expression: {error}") from error


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/vm",
        usage="%(prog)s [OPTION]... -- CMD [ARG]...",
        description="Boots an arm64 kernel with a model of the RK3576's NPU, loads rocket.ko and "
        "runs CMD with no standard input. Exits with CMD's status, or with 1 if the kernel "
        "warned or the model saw a violation.",
    )
    add = parser.add_argument
    add("--share", type=_folder, action="append", default=[], metavar="DIR",
        help="a folder to appear at the same path, writable")  # fmt: skip
    add("--kernel", choices=paths.KERNELS, default="oldest",
        help="newest has KASAN, and lacks our patches")  # fmt: skip
    add("--soc", choices=["rk3576", "rk3588"], default="rk3576", help="which one to pose as")
    add("--device-tree", type=Path, metavar="DTS",
        help="another tree, which may include test-machine.dts; or a .dtb")  # fmt: skip
    add("--memory", type=int, choices=range(1, 17), default=2, metavar="GIB", help="default: 2")
    add("--steady-clock", action="store_true", help="count 1 ns for each guest instruction")
    add("--no-load", action="store_true", help="leave /machine/rocket.ko for CMD to load")
    add("--leaks", action="store_true", help="fail on kmemleak's findings; needs the newest kernel")
    add("--expect", type=_pattern, action="append", default=[], metavar="REGEX",
        help="kernel warnings that do not fail the run")  # fmt: skip
    add("--sim", default="", metavar="SETTINGS", help="for the model, such as floor=enable-bit")
    add("--append", default="", metavar="OPTIONS", help="for the kernel's command line")
    add("--timeout", type=float, default=900, metavar="SECONDS", help="default: %(default)s")
    add("--log", action="store_true", help="print the kernel's log and the model's afterwards")
    add("--no-build", action="store_true", help="boot what 'tools/build machine' last built")
    add("command", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    options.share = sorted(set(options.share), key=Path.resolve)
    if len(options.share) > boot.MAX_SHARES:
        parser.error(f"at most {boot.MAX_SHARES} folders can be shared")
    if options.leaks and options.kernel != "newest":
        parser.error("--leaks needs --kernel newest")
    if options.device_tree and not options.device_tree.is_file():
        parser.error(f"{options.device_tree} is not a file")
    return options


def _unshared(command: Sequence[str], shares: Sequence[Path]) -> list[str]:
    """Returns the arguments that name a host file which the test machine cannot see."""
    return [
        word
        for word in command
        if os.path.isfile(word)
        and not any(Path(word).resolve().is_relative_to(share.resolve()) for share in shares)
    ]


def _run(options: argparse.Namespace) -> int:
    spec = Spec(**{field.name: getattr(options, field.name) for field in dataclasses.fields(Spec)})
    if not options.no_build:
        build = [
            str(paths.ROOT / "tools/build"),
            "machine" if spec.kernel == "oldest" else "newest",
        ]
        subprocess.run(build, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="rocket-vm-") as folder:
        work = Path(folder)
        images.compile_device_tree(spec, work / "machine.dtb")
        images.pack_root(spec, work, work / "root.cpio")
        outcome = boot.boot(spec, work)

    remarks = outcome.console + outcome.qemu if options.log else []
    if outcome.status != 0:
        remarks += [] if options.log else outcome.notes()[-MAX_NOTES:]
        unshared = _unshared(options.command, options.share)
        remarks += [f"{word} is in no folder given to --share" for word in unshared]
    faults = outcome.faults(options.expect)
    for line in remarks + faults:
        print(f"vm: {line}", file=sys.stderr)
    return outcome.status or (1 if faults else 0)


def main() -> int:
    options = _parse(sys.argv[1:])
    # Exit by an exception, so that the cleanup runs and QEMU does not outlive this process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(options)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"vm: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
