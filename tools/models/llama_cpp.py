# SPDX-License-Identifier: MIT
"""Command lines for the stock builds of llama.cpp and ggml that tools/lib/llama.sh fetches."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

HOSTS = Path(os.environ.get("LLAMA_HOSTS", Path.home() / ".cache/rocket-npu/llama"))
LIBRARIES = f"usr/lib/{platform.machine()}-linux-gnu"


@dataclass(frozen=True)
class Build:
    prefix: Path
    libraries: Path
    needs_newer_libc: bool

    def start(self, program: Path) -> list[str]:
        if not self.needs_newer_libc:
            return [str(program)]
        system = HOSTS / "debian" / LIBRARIES
        # ggml looks for its CPU backend in the current folder, among others.
        (backends,) = self.libraries.glob("ggml/backends*")
        return [
            *("env", "-C", str(backends), str(next(system.glob("ld-linux-*")))),
            *("--library-path", f"{self.libraries}:{system}:{system}/llama", str(program)),
        ]

    def tool(self, name: str) -> list[str]:
        return self.start(self.prefix / "bin" / f"llama-{name}")


DEBIAN = Build(HOSTS / "debian/usr", HOSTS / "debian" / LIBRARIES, True)
# This one is a newer ggml, with no llama.cpp beside it.
NEWEST = Build(HOSTS / "newest/usr", HOSTS / "newest" / LIBRARIES, True)
CONDA = Build(HOSTS / "conda/env", HOSTS / "conda/env/lib", False)
