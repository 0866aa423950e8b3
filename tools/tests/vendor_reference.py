# SPDX-License-Identifier: MIT
"""What an operator of a decoded vendor case should give, in float64. Tensors are CHW."""

import base64
import hashlib
import json
import math
import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _hard_sigmoid(x):
    return np.clip(x / 6 + 0.5, 0, 1)


def _sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


FUNCTIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "clip": lambda x: np.clip(x, 0, 6),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "hardsigmoid": _hard_sigmoid,
    "hardswish": lambda x: x * _hard_sigmoid(x),
    "sigmoid": _sigmoid,
    "swish": lambda x: x * _sigmoid(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "tanh": np.tanh,
    "sqrt": np.sqrt,
}


def _windows(x, op, padding):
    """By channel, row, column, and the kernel's row and column."""
    top, left, bottom, right = op["pad"]
    (kh, kw), (sy, sx), (height, width) = op["kernel"], op["stride"], op["output_shape"][2:]
    x = np.pad(x, [(0, 0), (top, bottom), (left, right)], constant_values=padding)
    return sliding_window_view(x, (kh, kw), (1, 2))[:, ::sy, ::sx][:, :height, :width]


def _stored_weights(data, shape, depthwise):
    """OIHW, by the formulas of the hardware notes. A depthwise one's zero point is taken off."""
    stored = np.frombuffer(data, np.int8).astype(np.int64)
    o, c, y, x = np.indices(shape)
    (outputs, inputs, kh, kw), t = shape, y * shape[3] + x
    if depthwise:
        held = np.minimum(64, -(-(outputs - o // 64 * 64) // 16) * 16)
        first = o // 64 * 128 * kh * kw + t * held * 2 + o % 64 // 2 * 4 + o % 2
        # The second byte is a negated zero point, so 0x80 is +128.
        return stored[first] + (stored[first + 2] + 127) % 256 - 127
    kernels = np.minimum(32, outputs + outputs % 2 - o // 32 * 32)
    if inputs <= 4:
        row = -(-kw // 4) * 16
        return stored[o // 32 * kh * 32 * row + (y * kernels + o % 32) * row + 4 * x + c]
    inputs = -(-inputs // 16) * 16
    channels = np.minimum(32, inputs - c // 32 * 32)
    slices = (o // 32 * inputs + c // 32 * kernels) * 32 * kh * kw
    return stored[slices + (t * kernels + o % 32) * channels + c % 32]


class Case:
    def __init__(self, case, folder):
        self.case, self.folder, self.graph = case, folder, case["graph"]
        self.tensors = {one["name"]: one for one in case["tensors"]}
        self.recovered = False  # Whether any weights had to be read from the vendor's tables.

    def data(self, name):
        return base64.b64decode(self.tensors[name]["data_base64"])

    def real(self, name, stored):
        quant = self.tensors[name]["quant"] or {"scale": 1, "zero_point": 0}
        return (stored.astype(np.float64) - quant["zero_point"]) * quant["scale"]

    def constant(self, name):
        tensor = self.tensors[name]
        stored = np.frombuffer(self.data(name), np.int8).reshape(tensor["native_shape"])
        return self.real(name, np.moveaxis(stored[0], 3, 1).reshape(tensor["shape"][1:]))

    def weight_shape(self, op):
        first, second, *kernel = self.tensors[op["inputs"][1]]["shape"]
        return [second, first, *kernel] if op["groups"] > 1 else [first, second, *kernel]

    def source(self, op):
        """The weights and biases that the vendor's compiler was given, if they are known."""
        _, weights, biases, *_ = op["inputs"]
        shape = self.weight_shape(op)
        files = (self.case["raw"] or {}).get("source_constants") or {}
        if weights in files:
            w, b = (
                np.fromfile(self.folder / files[name], np.float32) for name in (weights, biases)
            )
            return w.reshape(shape), b
        formula, graph = self.graph["source_weights"], self.graph["source_graph"]
        folded = len(self.graph["ops"]) == 1 and formula and graph.startswith("Add(")
        if not formula or not re.match(r"w(_|$)", weights) or (folded and "constant" in graph):
            return None
        i, c, n = np.arange(math.prod(shape)), np.arange(shape[0]), math.prod(shape)
        s = {"w_a": 1, "w_bb": 2, "w_dw": 2}.get(weights.removesuffix("_new"), 3)
        w, b = {
            "w[i] = (i % 11 - 5) / 16": ((i % 11 - 5) / 16, (c + 1) / 8),
            "w[i] = ((i + s) % 11 - 5) / 16": (((i + s) % 11 - 5) / 16, ((c + s) % 7 + 1) / 8),
            "w[i] = (i % 7 - 3) / 8": ((i % 7 - 3) / 8, (c + 1) / 4),
            "w[i] = i - n/2 (0 replaced by n)": (np.where(i == n // 2, n, i - n // 2), (c + 1) / 4),
        }[formula.split(";")[0]]
        w = w.reshape(shape).astype(np.float64)
        if folded:
            w[c, c, shape[2] // 2, shape[3] // 2] += 1
        return w, b

    def recover(self, op):
        """The same from the coefficients, and the output gain of the first convolving task."""
        index = self.graph["ops"].index(op)
        first = next(
            i
            for i, info in enumerate(self.case["task_info"])
            if info["op"] == index and info["enable_mask"] & 4
        )
        words = [int(word, 16) for word in self.case["tasks"][first]]
        registers = {word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words}
        (block,) = (
            self.data(one["tensor"])[one["offset"] :]
            for one in self.case["task_info"][first]["relocations"]
            if words[one["word"]] & 0xFFFF == 0x5024
        )
        shape, fetch = self.weight_shape(op), registers[0x501C]
        kinds = [("A", "<i4", 8), ("B", "<i2", 8), ("C", "<i2", 8)]
        kinds = [kind for bit, kind in enumerate(kinds) if fetch >> 8 + bit & 1]
        table = np.frombuffer(self.data(op["inputs"][2]), kinds, -(-shape[0] // 8))
        column = {name: table[name].ravel()[: shape[0]].astype(np.int64) for name, *_ in kinds}
        # With one scale, the table has biases alone, and the block one B for all.
        shared = np.frombuffer(block, np.int16, 1) * ("C" not in column)
        w = _stored_weights(self.data(op["inputs"][1]), shape, op["groups"] > 1)
        w = w + column.get("B", shared).reshape(-1, 1, 1, 1)
        gain = column["C"] / 2 ** (block[0] & 63) if "C" in column else np.ones(1)
        gain *= (registers[0x40B0] & 0xFFFF) / 2 ** (registers[0x40B4] & 63)
        gain *= op["output_quant"]["scale"]
        given = op["input_quant"]
        biases = (column["A"] + given["zero_point"] * w.sum((1, 2, 3))) * gain
        return w * gain.reshape(-1, 1, 1, 1) / given["scale"], biases

    def weights(self, op, rounded):
        """`rounded` moves the source's to the vendor's eight bits, by the scale that fits best."""
        source = self.source(op)
        self.recovered |= source is None
        if source is None:
            return self.recover(op)
        if not rounded or op["dtype"] != "int8":
            return source
        (w, b), (stored, _) = source, self.recover(op)
        products = [(one * stored).sum((1, 2, 3), keepdims=True) for one in (w, stored)]
        return stored * products[0] / np.maximum(products[1], 1e-30), b

    def function(self, name, x):
        if name == "leakyrelu":
            return np.where(x > 0, x, x * (-1 if "Abs(" in self.graph["source_graph"] else 0.1))
        return FUNCTIONS[name](x)

    def result(self, op, values, rounded):
        """`values` has the real value of each variable by name."""
        kind, x = op["op"], values[op["inputs"][0]]
        if kind.startswith("Conv"):
            w, b = self.weights(op, rounded)
            windows = _windows(x, op, 0)
            if op["groups"] > 1:
                y = np.einsum("chwyx,cyx->chw", windows, w[:, 0])
            else:
                y = np.tensordot(w, windows, ([1, 2, 3], [0, 3, 4]))
            y += b.reshape(-1, 1, 1) + (values[op["inputs"][3]] if kind == "ConvAdd" else 0)
            return self.function(op["activation"], y)
        if kind in ("Add", "Sub"):
            name = op["inputs"][1]
            other = values[name] if name in values else self.constant(name)
            return x + other if kind == "Add" else x - other
        if kind.endswith("Pool"):
            return (np.nanmax if kind == "MaxPool" else np.nanmean)(_windows(x, op, np.nan), (3, 4))
        return self.function(kind.removeprefix("ex").lower(), x)


def board_digest(corpus):
    """A model, its input, and a test for whether an output is the one that a board gave."""
    record = json.loads((corpus / "silicon/vendor_digest_exp2.json").read_text())
    case = json.loads((corpus / record["vendor_case"]).read_text())
    quant = case["graph"]["ops"][0]["output_quant"]
    x = np.fromfile(corpus / "silicon/vendor_replay_conv2d/bo03.bin", np.int8)

    def matches(output):
        # The vendor's runtime gives float32, through a fused multiply-add.
        real = output * quant["scale"] - float(np.float32(quant["zero_point"] * quant["scale"]))
        return hashlib.md5(real.astype(np.float32).tobytes()).hexdigest() == record["output"]["md5"]

    return corpus / "vendor" / case["raw"]["rknn"], x.reshape(1, 80, 80, 16), matches
