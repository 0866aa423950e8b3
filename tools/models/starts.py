# SPDX-License-Identifier: MIT
"""Prints how long a new process takes to open each model: tools/models/starts.py MODEL..."""

import os
import statistics
import subprocess
import sys
import tempfile

from frameworks import HOST

OPEN = """
import rocket_npu, sys, time
start = time.perf_counter()
rocket_npu.Model(sys.argv[1], device=sys.argv[2])
print(time.perf_counter() - start)
"""


def _seconds(model: str, device: str, cache: str) -> float:
    environment = {**os.environ, "PYTHONPATH": str(HOST / "python"), "ROCKET_CACHE_DIR": cache}
    command = [sys.executable, "-c", OPEN, model, device]
    return float(subprocess.check_output(command, env=environment))


def main() -> None:
    print("| Model | Unchecked | First start | Later start |\n|---|---|---|---|")
    for model in sys.argv[1:]:
        rounds = []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as cache:
                devices = ("sim", "sim:broken=none", "sim:broken=none")
                rounds.append([_seconds(model, device, cache) for device in devices])
        times = [f"{statistics.median(one) * 1e3:,.0f} ms" for one in zip(*rounds, strict=True)]
        print(f"| {os.path.basename(model)} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
