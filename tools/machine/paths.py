# SPDX-License-Identifier: MIT
"""Where the machine's parts are. tools/vm passes what tools/lib knows in the environment."""

import os
from pathlib import Path

ROOT = Path(os.environ["ROOT"])
OUT = Path(os.environ["OUT"])
KERNEL = Path(os.environ["KERNEL"])
ARM64_ROOT = Path(os.environ["ARM64_ROOT"])

QEMU = Path(os.environ["QEMU"]) / "qemu-system-aarch64"
IMAGE = KERNEL / "build/arch/arm64/boot/Image"
MODEL = OUT / "machine/librocket_soc.so"
