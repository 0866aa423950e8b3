# SPDX-License-Identifier: MIT
"""Builds the architecture of YOLOv8n with seeded weights. It detects nothing real."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx_builder import Graph

CLASSES = 80
BINS = 16
STRIDES = (8, 16, 32)
FEATURES = 3


class _Network:
    """Runs each layer on a probe as it is added, and scales it as BatchNormalization would."""

    def __init__(self, probe: NDArray[np.float32]) -> None:
        self.graph = Graph()
        self.random = np.random.default_rng(1)
        self.values: dict[str, NDArray[Any]] = {"images": probe}

    def note(self, name: str, value: NDArray[Any]) -> str:
        self.values[name] = value
        return name

    def windows(self, x: str, side: int, fill: float) -> NDArray[Any]:
        padded = np.pad(self.values[x], [(0, 0), *[(side // 2,) * 2] * 2], constant_values=fill)
        return np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))

    def linear(
        self, x: str, channels: int, side: int, stride: int = 1, mean: float | None = 0
    ) -> str:
        """Without a mean, the highest result is 1, so that a few scores pass a half."""
        # As in a trained network, most of a filter follows the features that its input has. Wholly
        # random filters would amplify any rounding error from layer to layer.
        inputs = self.values[x].reshape(len(self.values[x]), -1)
        variances, axes = np.linalg.eigh(np.cov(inputs))
        strong = axes[:, -FEATURES:] / np.sqrt(variances[-FEATURES:])
        # The signs of the axes depend on the LAPACK in use.
        strong *= np.sign(strong.sum(0))
        mix = self.random.standard_normal((channels, strong.shape[1])) @ strong.T
        weights = mix[:, :, None, None] * self.random.uniform(0.5, 1.5, (*mix.shape, side, side))
        patches = self.windows(x, side, 0)[:, ::stride, ::stride]
        sums = np.tensordot(weights.astype(np.float32), patches, ((1, 2, 3), (0, 3, 4)))
        gain = 1 / sums.std((1, 2))
        bias = -gain * sums.mean((1, 2))
        bias += 1 - (gain * sums.max((1, 2)) + bias).max() if mean is None else mean
        weights *= gain[:, None, None, None]
        name = self.graph("Conv", x, weights, bias, strides=[stride] * 2, pads=[side // 2] * 4)
        return self.note(name, sums * gain[:, None, None] + bias[:, None, None])

    def conv(self, x: str, channels: int, side: int = 1, stride: int = 1) -> str:
        x = self.linear(x, channels, side, stride, mean=1)
        value = self.values[x]
        silu = self.graph("Mul", x, self.graph("Sigmoid", x))
        return self.note(silu, value * (1 + np.tanh(value / 2)) / 2)

    def join(self, *parts: str) -> str:
        value = np.concatenate([self.values[part] for part in parts])
        return self.note(self.graph("Concat", *parts, axis=1), value)

    def c2f(self, x: str, channels: int, depth: int = 1, shortcut: bool = False) -> str:
        half = channels // 2
        x = self.conv(x, channels)
        parts = self.graph.many("Split", 2, x, [half, half], axis=1)
        self.values.update(zip(parts, np.split(self.values[x], 2), strict=True))
        for _ in range(depth):
            x = self.conv(self.conv(parts[-1], half, 3), half, 3)
            if shortcut:
                total = self.values[x] + self.values[parts[-1]]
                x = self.note(self.graph("Add", parts[-1], x), total)
            parts.append(x)
        return self.conv(self.join(*parts), channels)

    def sppf(self, x: str, channels: int) -> str:
        parts = [self.conv(x, channels // 2)]
        for _ in range(3):
            name = self.graph("MaxPool", parts[-1], kernel_shape=[5, 5], pads=[2] * 4)
            parts.append(self.note(name, self.windows(parts[-1], 5, -np.inf).max((3, 4))))
        return self.conv(self.join(*parts), channels)

    def double(self, x: str) -> str:
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        name = self.graph("Resize", x, "", [1.0, 1, 2, 2], **modes)
        return self.note(name, self.values[x].repeat(2, 1).repeat(2, 2))

    def head(self, x: str) -> str:
        boxes = self.linear(self.conv(self.conv(x, 64, 3), 64, 3), 4 * BINS, 1)
        scores = self.linear(self.conv(self.conv(x, CLASSES, 3), CLASSES, 3), CLASSES, 1, mean=None)
        return self.graph("Reshape", self.join(boxes, scores), [1, 4 * BINS + CLASSES, -1])


def _decode(graph: Graph, levels: list[str], side: int) -> str:
    """Returns the boxes' centres and sizes in pixels, joined to the scores."""
    grids = [np.mgrid[: side // step, : side // step][::-1].reshape(2, -1) for step in STRIDES]
    centres = np.concatenate(grids, 1)[None] + 0.5
    strides = np.repeat(STRIDES, [grid.shape[1] for grid in grids])[None].astype(np.float32)
    joined = graph("Concat", *levels, axis=2)
    bins, scores = graph.many("Split", 2, joined, [4 * BINS, CLASSES], axis=1)
    bins = graph("Transpose", graph("Reshape", bins, [1, 4, BINS, -1]), perm=[0, 2, 1, 3])
    steps = np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1)
    reach = graph("Reshape", graph("Conv", graph("Softmax", bins, axis=1), steps), [1, 4, -1])
    first = graph("Sub", centres, graph("Slice", reach, [0], [2], [1]))
    last = graph("Add", centres, graph("Slice", reach, [2], [4], [1]))
    middle = graph("Div", graph("Add", first, last), 2.0)
    boxes = graph("Mul", graph("Concat", middle, graph("Sub", last, first), axis=1), strides)
    return graph("Concat", boxes, graph("Sigmoid", scores), axis=1)


def decoder(side: int) -> onnx.ModelProto:
    """Returns the decoder alone, whose inputs are the three levels in int8 and NHWC."""
    g, levels = Graph(), []
    for step in STRIDES:
        level = g.input(
            f"level{step}", [1, side // step, side // step, 4 * BINS + CLASSES], np.int8
        )
        planes = g("Transpose", g("DequantizeLinear", level, 0.1, np.int8(0)), perm=[0, 3, 1, 2])
        levels.append(g("Reshape", planes, [0, 0, -1]))
    return g.model(_decode(g, levels, side))


def yolov8n(probe: NDArray[np.float32]) -> onnx.ModelProto:
    """`probe` is a typical input, 3 x side x side, from 0 to 1."""
    net = _Network(probe)
    side = probe.shape[1]
    x = net.conv(net.graph.input("images", [1, 3, side, side]), 16, 3, 2)
    x = net.c2f(net.conv(x, 32, 3, 2), 32, 1, True)
    fine = net.c2f(net.conv(x, 64, 3, 2), 64, 2, True)
    middle = net.c2f(net.conv(fine, 128, 3, 2), 128, 2, True)
    coarse = net.sppf(net.c2f(net.conv(middle, 256, 3, 2), 256, 1, True), 256)
    middle = net.c2f(net.join(net.double(coarse), middle), 128)
    fine = net.c2f(net.join(net.double(middle), fine), 64)
    middle = net.c2f(net.join(net.conv(fine, 64, 3, 2), middle), 128)
    coarse = net.c2f(net.join(net.conv(middle, 128, 3, 2), coarse), 256)
    levels = [net.head(level) for level in (fine, middle, coarse)]
    return net.graph.model(_decode(net.graph, levels, side))
