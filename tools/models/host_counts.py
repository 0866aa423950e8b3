# SPDX-License-Identifier: MIT
"""Sets the cost model's counts of the host's instructions beside the test machine's."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import encoders
import frameworks
import numpy as np
import onnx
import yolo
from onnx_builder import Graph

ROOT = Path(__file__).resolve().parents[2]
ROWS, WIDTH = 256, 384
WEIGHTS = np.random.default_rng(1).standard_normal((WIDTH, 128), np.float32)
KERNELS = WEIGHTS[:64, :64].reshape(64, 64, 1, 1) / 8

# Each takes a graph and its input of ROWS by WIDTH floats. The first word names the device.
CASES: dict[str, Callable[[Graph, str], str]] = {
    "cpu: add": lambda g, x: g("Add", x, x),
    "cpu: GELU": lambda g, x: g("Gelu", x),
    "cpu: softmax": lambda g, x: g("Softmax", x),
    "cpu: norm": lambda g, x: g("LayerNormalization", x, WEIGHTS[:, 0]),
    "cpu: mean": lambda g, x: g("ReduceMean", x, [2]),
    "cpu: transpose": lambda g, x: g("Transpose", x, perm=[0, 2, 1]),
    "cpu: concatenate": lambda g, x: g("Concat", x, x, axis=2),
    "cpu: quantise": lambda g, x: g("QuantizeLinear", x, 0.1, np.int8(0)),
    "cpu: product": lambda g, x: g("MatMul", x, WEIGHTS),
    "auto: product in two terms": lambda g, x: g("MatMul", x, WEIGHTS),
    "auto: layer in fp16": lambda g, x: g("Conv", g("Reshape", x, [1, 64, 32, -1]), KERNELS),
}


def ratios(folder: Path, others: dict[str, Path] | None = None) -> dict[str, float]:
    """Returns the modelled count over the real one, for one run of each case on one thread."""
    models = {
        "auto: a transformer": encoders.whisper_encoder(1, 128, 800),
        "auto: long attention": encoders.whisper_encoder(1, 64, 3000),
        "cpu: a detector's decoder": yolo.decoder(640),
    }
    for name, build in CASES.items():
        g = Graph(20)
        models[name] = g.model(build(g, g.input("x", [1, ROWS, WIDTH])))
    models |= {f"auto: {name}": onnx.load(path) for name, path in (others or {}).items()}
    script, modelled = "", {}
    for index, (name, model) in enumerate(models.items()):
        device, path = name.split(":")[0], folder / f"counted{index}.onnx"
        onnx.save(model, path)
        script += f"ROCKET_DEVICE={device} ROCKET_CPU_THREADS=1 host-work {path}\n"
        flags = ["--runs", 0, "--device", "cpu" if device == "cpu" else "sim"]
        modelled[name] = frameworks.rocket("bench", path, *flags)["modelled"]["host_instructions"]
    command = [ROOT / "tools/vm", "--no-build", "--steady-clock", "--share", folder, "--"]
    lines = subprocess.check_output([*map(str, command), "sh", "-ec", script]).splitlines()
    counted = (json.loads(line)["instructions"] for line in lines)
    return {name: modelled[name] / count for name, count in zip(modelled, counted, strict=True)}
