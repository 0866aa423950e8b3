# SPDX-License-Identifier: MIT
"""Builds a ResNet from a state dictionary with torchvision's and timm's names."""

from collections.abc import Mapping
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx_builder import Graph


def resnet(state: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    """BatchNormalization is left unfolded, and the batch symbolic."""
    graph = Graph()

    def layer(x: str, conv: str, norm: str, stride: int = 1) -> str:
        weights = state[f"{conv}.weight"]
        x = graph("Conv", x, weights, strides=[stride] * 2, pads=[weights.shape[2] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return graph("BatchNormalization", x, *(state[f"{norm}.{part}"] for part in parts))

    def block(source: str, name: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in state else 2
        x = source
        for i in range(1, depth + 1):
            x = layer(x, f"{name}.conv{i}", f"{name}.bn{i}", stride if i == depth - 1 else 1)
            x = graph("Relu", x) if i < depth else x
        if f"{name}.downsample.0.weight" in state:
            source = layer(source, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return graph("Relu", graph("Add", x, source))

    x = graph("Relu", layer(graph.input("image", ["batch", 3, 224, 224]), "conv1", "bn1", 2))
    x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        blocks = sum(key.startswith(f"layer{stage}.") and key.endswith("bn1.bias") for key in state)
        for index in range(blocks):
            x = block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
    x = graph("Flatten", graph("GlobalAveragePool", x))
    return graph.model(graph("Gemm", x, state["fc.weight"], state["fc.bias"], transB=1))
