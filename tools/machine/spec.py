# SPDX-License-Identifier: MIT
"""The description of one boot of the test machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import paths


@dataclass(frozen=True)
class Spec:
    """The fields are the options of tools/vm."""

    command: Sequence[str]
    share: Sequence[Path]
    kernel: str
    soc: str
    device_tree: Path | None
    sim: str
    append: str
    memory: int
    steady_clock: bool
    no_load: bool
    leaks: bool
    timeout: float

    @property
    def kernel_folder(self) -> Path:
        return paths.KERNELS[self.kernel]

    @property
    def settles(self) -> bool:
        """The newest kernel lacks our patches, so its machine must do without the delay."""
        return self.kernel == "oldest"

    @property
    def tree(self) -> Path:
        name = "test-machine.dts" if self.soc == "rk3576" else f"test-machine-{self.soc}.dts"
        return self.device_tree or paths.ROOT / "dts" / name

    @property
    def settings(self) -> str:
        items = [f"soc={self.soc}", "" if self.settles else "settle-us=0", self.sim]
        return ",".join(filter(None, items))
