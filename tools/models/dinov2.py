# SPDX-License-Identifier: MIT
"""Builds DINOv2 as PyTorch exports it to operator set 14, with its norms and GELU spelt out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx_builder import Graph

HEAD_SIZE = 64


def layer_norm(g: Graph, x: str, gamma: Any, beta: Any, epsilon: float) -> str:
    centred = g("Sub", x, g("ReduceMean", x, axes=[-1]))
    variance = g("ReduceMean", g("Pow", centred, 2.0), axes=[-1])
    scaled = g("Div", centred, g("Sqrt", g("Add", variance, epsilon)))
    return g("Add", g("Mul", scaled, gamma), beta)


def gelu(g: Graph, x: str) -> str:
    return g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 2**0.5)), 1.0)), 0.5)


def dinov2(weights: Mapping[str, NDArray[Any]], side: int = 224) -> onnx.ModelProto:
    """`weights` have the names that the transformers package gives them."""
    g = Graph(14)

    def pair(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(x: str, name: str) -> str:
        matrix, bias = pair(name)
        return g("Add", bias, g("MatMul", x, matrix.T))

    def heads(x: str, name: str, order: list[int]) -> str:
        return g("Transpose", g("Reshape", linear(x, name), [0, 0, -1, HEAD_SIZE]), perm=order)

    def attention(x: str, name: str) -> str:
        queries = heads(x, f"{name}.attention.query", [0, 2, 1, 3])
        keys = heads(x, f"{name}.attention.key", [0, 2, 3, 1])
        values = heads(x, f"{name}.attention.value", [0, 2, 1, 3])
        shares = g("Softmax", g("Div", g("MatMul", queries, keys), HEAD_SIZE**0.5), axis=-1)
        joined = g("Transpose", g("MatMul", shares, values), perm=[0, 2, 1, 3])
        return linear(g("Reshape", joined, [0, 0, -1]), f"{name}.output.dense")

    def tokens(plane: str) -> str:
        return g("Transpose", g("Reshape", plane, [0, 0, -1]), perm=[0, 2, 1])

    kernels, bias = pair("embeddings.patch_embeddings.projection")
    width, patch = kernels.shape[0], kernels.shape[-1]
    x = g("Conv", g.input("pixel_values", [1, 3, side, side]), kernels, bias, strides=[patch] * 2)
    x = g("Concat", weights["embeddings.cls_token"], tokens(x), axis=1)

    places = weights["embeddings.position_embeddings"]
    trained = round(np.sqrt(places.shape[1] - 1))
    grid = places[0, 1:].T.reshape(1, width, trained, trained)
    fitted = g("Resize", grid, "", "", [1, width, side // patch, side // patch], mode="cubic")
    x = g("Add", x, g("Concat", places[:, :1], tokens(fitted), axis=1))

    for layer in range(sum(name.endswith("norm1.bias") for name in weights)):
        name = f"encoder.layer.{layer}"
        y = attention(layer_norm(g, x, *pair(f"{name}.norm1"), 1e-6), f"{name}.attention")
        x = g("Add", g("Mul", y, weights[f"{name}.layer_scale1.lambda1"]), x)
        y = linear(layer_norm(g, x, *pair(f"{name}.norm2"), 1e-6), f"{name}.mlp.fc1")
        y = linear(gelu(g, y), f"{name}.mlp.fc2")
        x = g("Add", g("Mul", y, weights[f"{name}.layer_scale2.lambda1"]), x)
    return g.model(layer_norm(g, x, *pair("layernorm"), 1e-6))
