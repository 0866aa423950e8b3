# SPDX-License-Identifier: MIT
"""Measures what it costs a new process to open a model, in our library and in its framework."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from frameworks import HOST
from tables import decimals, table

# The program prints the milliseconds that opening takes, and how far the peak of its resident
# memory then lies above that after the import, in MiB.
PROGRAM = """
import re, sys, time
import numpy
{}
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before, start = peak(), time.perf_counter()
opened = {}
print((time.perf_counter() - start) * 1e3, peak() - before)
"""
# The peers load their libraries as they are imported, and ours at its first use.
OURS = PROGRAM.format(
    "import rocket_npu; rocket_npu.library()", "rocket_npu.Session(sys.argv[1], device=sys.argv[2])"
)
ONNX_RUNTIME = PROGRAM.format("import onnxruntime", "onnxruntime.InferenceSession(sys.argv[1])")
LITERT = PROGRAM.format(
    "from ai_edge_litert.interpreter import Interpreter",
    "Interpreter(sys.argv[1]); opened.allocate_tensors()",
)


def _open(program: str, model: Path, device: str, cache: str) -> list[float]:
    environment = {**os.environ, "PYTHONPATH": str(HOST / "python"), "ROCKET_CACHE_DIR": cache}
    command = [sys.executable, "-c", program, str(model), device]
    return [float(word) for word in subprocess.check_output(command, env=environment).split()]


def starts(models: Mapping[str, Path], device: str, rounds: int = 5) -> str:
    """The first start is made once, as it checks the model. The others are medians."""

    def row(name: str, model: Path) -> list[object]:
        tflite = model.suffix == ".tflite"
        with tempfile.TemporaryDirectory() as cache:
            cold = _open(OURS, model, device, cache)
            pair = OURS, LITERT if tflite else ONNX_RUNTIME
            later = [[_open(one, model, device, cache) for one in pair] for _ in range(rounds)]
        cached, theirs = (
            [statistics.median(values) for values in zip(*runs, strict=True)]
            for runs in zip(*later, strict=True)
        )
        figures = (one[i] for i in (0, 1) for one in (cold, cached, theirs))
        return [name, "LiteRT" if tflite else "ONNX Runtime", *decimals(0, *figures)]

    head = [f"{who}, {unit}" for unit in ("ms", "MiB") for who in ("Cold", "Cached", "Peer")]
    return table(["Model", "Peer", *head], (row(*one) for one in models.items()))
