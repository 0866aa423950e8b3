# SPDX-License-Identifier: MIT
"""The command line of tools/vm."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import boot, images, paths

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
    add("--device-tree", type=Path, default=paths.ROOT / "dts/test-machine.dts", metavar="DTS",
        help="another tree, which may include test-machine.dts")  # fmt: skip
    add("--sim", default="", metavar="SETTINGS", help="for the model, such as floor=enable-bit")
    add("--timeout", type=float, default=900, metavar="SECONDS", help="default: %(default)s")
    add("--log", action="store_true", help="print the kernel's log and the model's afterwards")
    add("--no-build", action="store_true", help="boot what 'tools/build machine' last built")
    add("command", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    options.share = sorted(set(options.share), key=Path.resolve)
    if len(options.share) > boot.MAX_SHARES:
        parser.error(f"at most {boot.MAX_SHARES} folders can be shared")
    if not options.device_tree.is_file():
        parser.error(f"{options.device_tree} is not a file")
    return options


def _unshared(command: Sequence[str], shares: Sequence[Path]) -> list[str]:
    """The arguments that name a file of this machine which the test machine cannot see."""
    return [
        word
        for word in command
        if os.path.isfile(word)
        and not any(Path(word).resolve().is_relative_to(share.resolve()) for share in shares)
    ]


def _run(options: argparse.Namespace) -> int:
    if not options.no_build:
        build = [str(paths.ROOT / "tools/build"), "machine"]
        subprocess.run(build, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="rocket-vm-") as folder:
        work = Path(folder)
        images.compile_device_tree(options.device_tree, work / "machine.dtb")
        images.pack_root(options.command, options.share, work, work / "root.cpio")
        outcome = boot.boot(work, options.share, options.sim, options.timeout)

    remarks = outcome.console + outcome.qemu if options.log else []
    if outcome.status != 0:
        remarks += [] if options.log else outcome.notes()
        unshared = _unshared(options.command, options.share)
        remarks += [f"{word} is in no folder given to --share" for word in unshared]
    faults = outcome.faults()
    for line in remarks + faults:
        print(f"vm: {line}", file=sys.stderr)
    return outcome.status or (1 if faults else 0)


def main() -> int:
    options = _parse(sys.argv[1:])
    # Leave through the handlers, so that QEMU does not outlive this process.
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
