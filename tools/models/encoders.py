# SPDX-License-Identifier: MIT
"""Transformer encoders for pictures and sound, as PyTorch exports them, with seeded weights."""

from collections.abc import Callable

import numpy as np
import onnx
from dinov2 import HEAD_SIZE, gelu, layer_norm
from numpy.typing import NDArray
from onnx_builder import Graph


class _Encoder:
    def __init__(self, width: int) -> None:
        self.g, self.width, self.random = Graph(14), width, np.random.default_rng(1)

    def values(self, *shape: int, depth: float = 100) -> NDArray[np.float32]:
        """Sums of `depth` of them have a deviation of 1."""
        return self.random.standard_normal(shape, np.float32) / np.float32(depth**0.5)

    def norm(self, x: str) -> str:
        return layer_norm(self.g, x, 1 + self.values(self.width), self.values(self.width), 1e-5)

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self.g("MatMul", x, self.values(inputs, outputs, depth=inputs))
        return self.g("Add", self.values(outputs), product)

    def attention(self, x: str) -> str:
        g, width = self.g, self.width

        def heads(order: list[int]) -> str:
            split = g("Reshape", self.linear(x, width, width), [0, 0, -1, HEAD_SIZE])
            return g("Transpose", split, perm=order)

        queries, keys, values = heads([0, 2, 1, 3]), heads([0, 2, 3, 1]), heads([0, 2, 1, 3])
        shares = g("Softmax", g("Div", g("MatMul", queries, keys), HEAD_SIZE**0.5), axis=-1)
        joined = g("Transpose", g("MatMul", shares, values), perm=[0, 2, 1, 3])
        return self.linear(g("Reshape", joined, [0, 0, -1]), width, width)

    def layers(self, x: str, count: int, activation: Callable[[Graph, str], str]) -> str:
        for _ in range(count):
            x = self.g("Add", x, self.attention(self.norm(x)))
            hidden = activation(self.g, self.linear(self.norm(x), self.width, 4 * self.width))
            x = self.g("Add", x, self.linear(hidden, 4 * self.width, self.width))
        return x


def clip_image_encoder(layers: int = 12, width: int = 768) -> onnx.ModelProto:
    """By default this is ViT-B/32."""
    net = _Encoder(width)
    g, image = net.g, net.g.input("pixel_values", [1, 3, 224, 224])
    patches = g("Conv", image, net.values(width, 3, 32, 32, depth=3072), strides=[32, 32])
    tokens = g("Transpose", g("Reshape", patches, [0, 0, -1]), perm=[0, 2, 1])
    x = g("Add", g("Concat", net.values(1, 1, width), tokens, axis=1), net.values(1, 50, width))
    x = net.layers(net.norm(x), layers, lambda g, y: g("Mul", y, g("Sigmoid", g("Mul", y, 1.702))))
    first = net.norm(g("Gather", x, np.array(0), axis=1))
    return g.model(g("MatMul", first, net.values(width, 512, depth=width)))


def whisper_encoder(layers: int = 4, width: int = 384, frames: int = 3000) -> onnx.ModelProto:
    """By default this is Whisper tiny's, for 30 seconds."""
    net = _Encoder(width)
    g, x = net.g, net.g.input("input_features", [1, 80, frames])
    for inputs, stride in (80, 1), (width, 2):
        kernels = net.values(width, inputs, 3, depth=3 * inputs)
        x = gelu(g, g("Conv", x, kernels, net.values(width), pads=[1, 1], strides=[stride]))
    x = g("Add", g("Transpose", x, perm=[0, 2, 1]), net.values(frames // 2, width))
    return g.model(net.norm(net.layers(x, layers, gelu)))
