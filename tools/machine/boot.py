# SPDX-License-Identifier: MIT
"""Runs QEMU once, and judges what the kernel and the model said."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import paths
from .spec import Spec

# These are files, because QEMU drops unread data in a pipe when the guest powers off.
PORTS = ["stdout", "stderr", "status"]
# The device tree has eight virtio slots, and the ports take one.
MAX_SHARES = 7
# A line of the kernel's log: its level, and its text after the time.
LOG_LINE = re.compile(r"<(\d+)>\[[ .\d]+\] (.*)")
WARNING_LEVEL = 4
# What a healthy boot prints at that level or worse: banners, mostly of the debug options.
HARMLESS = re.compile(
    r"\*\*.*\*\*|Lock dependency validator: Copyright .*|\.\.\. [A-Z_]+: +\d+"
    r"| (memory used|per task-struct memory) [a-z ]+: \d+ (kB|bytes)"
    r"|rocket: loading out-of-tree module taints kernel\.|reboot: Power down"
    # This ends a line about resuming, and counts as a warning if another message came between.
    r"|done\."
    # This appears when a busy host delays the machine.
    r"|hrtimer: interrupt took \d+ ns"
    # The IOMMU's driver logs each fault. A client caused it, and that client's job fails.
    r"|rk_iommu \S+: (Page fault at|iova =|mmu_dte_addr:) .*"
)


@dataclass
class Outcome:
    status: int | None  # The command's, if the machine got as far as saying so.
    timed_out: bool
    console: list[str]
    qemu: list[str]

    def notes(self) -> list[str]:
        return [line for line in self.qemu if line.startswith("note: ")]

    def faults(self, expected: Sequence["re.Pattern[str]"]) -> list[str]:
        """Returns the reasons why the run fails, whatever the command's status."""
        faults = [
            f"kernel: {line}"
            for line in self.console
            if _is_complaint(line) and not any(pattern.search(line) for pattern in expected)
        ]
        faults += [line for line in self.qemu if line.startswith("violation: ")]
        if self.timed_out:
            faults.append("the machine was stopped at its --timeout")
        elif self.status is None:
            faults += ["the machine stopped early; its last words:", *self.console[-15:]]
            faults += self.qemu[-15:]
        return faults


def _is_complaint(line: str) -> bool:
    match = LOG_LINE.match(line)
    if match is None:
        return False
    return int(match[1]) % 8 <= WARNING_LEVEL and not HARMLESS.fullmatch(match[2])


def _option(value: Path | str) -> str:
    return str(value).replace(",", ",,")


def _qemu_command(spec: Spec, work: Path) -> list[str]:
    kernel_options = "console=ttyAMA0 console_msg_format=syslog loglevel=7 oops=panic panic=-1"
    kernel_options += f" {spec.append}"
    kernel_options += " printk.devkmsg=on" + (" slub_debug=FZP" if spec.kernel == "oldest" else "")
    kernel_options += "" if spec.leaks or spec.kernel == "oldest" else " kmemleak=off"
    image = spec.kernel_folder / "build/arch/arm64/boot/Image"
    command = [str(paths.QEMU), "-nodefaults", "-no-reboot", "-display", "none"]
    command += ["-M", "virt,gic-version=2", "-cpu", "cortex-a72", "-smp", "2"]
    command += ["-m", f"{spec.memory}G", "-kernel", str(image), "-append", kernel_options]
    command += ["-icount", "shift=0,sleep=off"] if spec.steady_clock else []
    command += ["-dtb", str(work / "machine.dtb"), "-initrd", str(work / "root.cpio")]
    command += [
        "-serial",
        f"file:{work / 'console'}",
        "-device",
        "virtio-serial-device,max_ports=4",
    ]
    bridge = f"model-bridge,library={_option(paths.MODEL)},base=0x26000000,size=0x2000000"
    command += ["-device", f"{bridge},options={_option(spec.settings)}"]
    for port in PORTS:
        command += ["-chardev", f"file,id={port},path={_option(work / port)}"]
        command += ["-device", f"virtserialport,chardev={port},name={port}"]
    for index, share in enumerate(spec.share):
        folder = f"local,id=share{index},path={_option(share.resolve())}"
        command += ["-fsdev", f"{folder},security_model=none,multidevs=remap"]
        command += ["-device", f"virtio-9p-device,fsdev=share{index},mount_tag=share{index}"]
    return command


def _relay(qemu: "subprocess.Popen[bytes]", work: Path, timeout: float) -> bool:
    """Copies the command's output until QEMU ends. Returns False if the time runs out first."""
    deadline = time.monotonic() + timeout
    with (work / "stdout").open("rb") as out, (work / "stderr").open("rb") as err:
        while True:
            ended = qemu.poll() is not None
            for source, sink in [(out, sys.stdout.buffer), (err, sys.stderr.buffer)]:
                sink.write(source.read())
                sink.flush()
            if ended or time.monotonic() > deadline:
                return ended
            time.sleep(0.02)


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines()


def boot(spec: Spec, work: Path) -> Outcome:
    """`work` holds machine.dtb and root.cpio."""
    for name in [*PORTS, "console"]:
        (work / name).touch()
    with (work / "qemu").open("wb") as log:
        command = _qemu_command(spec, work)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as qemu:
            try:
                ended = _relay(qemu, work, spec.timeout)
            finally:
                qemu.kill()
    status = _lines(work / "status")
    return Outcome(
        int(status[0]) if status else None,
        not ended,
        _lines(work / "console"),
        _lines(work / "qemu"),
    )
