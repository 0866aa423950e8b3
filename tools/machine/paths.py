# SPDX-License-Identifier: MIT
"""Where the machine's parts are. tools/vm passes what tools/lib knows in the environment."""

import os
from pathlib import Path

ROOT = Path(os.environ["ROOT"])
OUT = Path(os.environ["OUT"])
KERNELS = {name: Path(os.environ[f"KERNEL_{name.upper()}"]) for name in ["oldest", "newest"]}
ARM64_ROOT = Path(os.environ["ARM64_ROOT"])

QEMU = Path(os.environ["QEMU"]) / "qemu-system-aarch64"
MODEL = OUT / "machine/librocket_soc.so"
MODULES = {"oldest": OUT / "arm64/rocket.ko", "newest": OUT / "machine/rocket-newest.ko"}
