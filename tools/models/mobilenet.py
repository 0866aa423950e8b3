# SPDX-License-Identifier: MIT
"""Builds a float MobileNetV2 with seeded weights."""

import numpy as np
import onnx
from onnx_builder import Graph

# Each stage has an expansion, its channels, a count of blocks, and the first block's stride.
STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def mobilenet_v2() -> onnx.ModelProto:
    graph, random = Graph(), np.random.default_rng(0)

    def layer(
        x: str, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
    ) -> str:
        shape = (outputs, inputs // groups, kernel, kernel)
        weights = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        window = {"strides": [stride] * 2, "pads": [kernel // 2] * 4, "group": groups}
        return graph("Conv", x, weights, random.normal(0, 0.1, outputs), **window)

    def relu6(x: str) -> str:
        return graph("Clip", x, 0.0, 6.0)

    x, channels = relu6(layer(graph.input("image", [1, 3, 224, 224]), 3, 32, 3, 2)), 32
    for expansion, outputs, blocks, stride in STAGES:
        for block in range(blocks):
            source, wide = x, channels * expansion
            if expansion > 1:
                x = relu6(layer(x, channels, wide, 1))
            x = relu6(layer(x, wide, wide, 3, stride if block == 0 else 1, wide))
            x, channels = layer(x, wide, outputs, 1), outputs
            if block > 0:
                x = graph("Add", x, source)
    x = graph("Flatten", graph("GlobalAveragePool", relu6(layer(x, channels, 1280, 1))))
    return graph.model(graph("Gemm", x, random.normal(0, 0.03, (1000, 1280)), transB=1))
