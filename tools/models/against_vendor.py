# SPDX-License-Identifier: MIT
"""Divides the modelled time of our Program by the vendor's, for each vendor case of the corpus."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import frameworks
import numpy as np
from onnx_builder import Graph

Case = Mapping[str, Any]


def _function(g: Graph, name: str, x: str) -> str:
    if name in ("swish", "mish"):
        return g("Mul", x, g("Sigmoid", x) if name == "swish" else g("Tanh", g("Softplus", x)))
    kinds = ("Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Softplus", "Tanh")
    if name == "clip":
        return g("Clip", x, 0.0, 6.0)
    kind = next(kind for kind in kinds if kind.lower() == name)
    return g(kind, x, alpha=0.1) if kind == "LeakyRelu" else g(kind, x)


class _Rebuilder:
    """Rebuilds the operators, shapes and scales in ONNX. Random weights cost the same."""

    def __init__(self, case: Case) -> None:
        self.g, self.random = Graph(), np.random.default_rng(1)
        self.tensors = {one["name"]: one for one in case["tensors"]}
        self.values: dict[str, str] = {}
        for name in case["graph"]["inputs"]:
            n, c, h, w = self.tensors[name]["shape"]
            pixels = self.g.input(name, (n, h, w, c), np.int8)
            planar = self.g("Transpose", pixels, perm=(0, 3, 1, 2))
            self.values[name] = self.g("DequantizeLinear", planar, *self.encoding(name))
        for op in case["graph"]["ops"]:
            (name,) = op["outputs"]
            self.output = self.g("QuantizeLinear", self.result(op), *self.encoding(name))
            self.values[name] = self.g("DequantizeLinear", self.output, *self.encoding(name))

    def encoding(self, name: str) -> tuple[float, np.int8]:
        quant = self.tensors[name]["quant"]
        return quant["scale"], np.int8(quant["zero_point"])

    def noise(self, shape: list[int], scale: float) -> str:
        values = self.random.integers(-127, 128, shape, np.int8)
        return self.g("DequantizeLinear", values, scale, np.int8(0))

    def result(self, op: Case) -> str:
        g, kind, (first, *others) = self.g, op["op"], op["inputs"]
        x, scale = self.values[first], op["output_quant"]["scale"]
        if kind in ("Add", "Sub"):
            return g(kind, x, self.values.get(others[0]) or self.noise(op["output_shape"], scale))
        if not op["kernel"]:
            return _function(g, kind.removeprefix("ex").lower(), x)
        window = {"kernel_shape": op["kernel"], "strides": op["stride"], "pads": op["pad"]}
        if kind.endswith("Pool"):
            return g(kind, x, **window)
        shape = [op["output_shape"][1], op["input_shape"][1] // op["groups"], *op["kernel"]]
        weights = self.noise(shape, scale / op["input_quant"]["scale"] / 1000)
        y = g("Conv", x, weights, group=op["groups"], **window)
        if kind == "ConvAdd" or op["activation"] not in ("none", "relu", "clip"):
            y = g("DequantizeLinear", g("QuantizeLinear", y, scale, np.int8(0)), scale, np.int8(0))
        if kind == "ConvAdd":
            return g("Add", y, self.values[others[2]])
        return y if op["activation"] == "none" else _function(g, op["activation"], y)


def _npu_time(stream: Path) -> float:
    return float(frameworks.rocket("bench", stream, "--runs", 0)["modelled"]["npu_us"])


def ratios(corpus: Path) -> dict[str, float]:
    """Returns the ratio for each int8 case that both compilers keep on the NPU."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(corpus.glob("vendor/*/*.json")):
            case = json.loads(path.read_text())
            if any((op["dtype"], op["target"]) != ("int8", "npu") for op in case["graph"]["ops"]):
                continue
            rebuilt = _Rebuilder(case)
            model = rebuilt.g.save(Path(folder, "case.onnx"), rebuilt.output)
            plan = frameworks.rocket("inspect", model)["operators"]
            on_cpu = {op["operator"] for op in plan if op["runs_on"] == "CPU"}
            # We need no task for an operator that changes no byte, so it has no ratio.
            if on_cpu <= {"transpose", "reshape"} and (ours := _npu_time(model)) > 0:
                found[path.stem] = ours / _npu_time(path)
    return found
