# SPDX-License-Identifier: MIT
"""Builds ONNX graphs a node at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

IR_VERSION = 9


class Graph:
    """Values are names. An operand that is not a name becomes an initialiser."""

    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.prefix = ""  # It keeps the names in a subgraph apart from all others.
        self.subgraphs = 0

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike = np.float32) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"{self.prefix}constant{len(self.constants)}"
        narrowed = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(narrowed, name))
        return name

    def many(self, kind: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs."""
        name = f"{self.prefix}{kind}{len(self.nodes)}"
        inputs = [one if isinstance(one, str) else self.constant(one) for one in operands]
        outputs = [f"{name}:{i}" for i in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return outputs

    def __call__(self, kind: str, *operands: Any, **attributes: Any) -> str:
        return self.many(kind, 1, *operands, **attributes)[0]

    def subgraph(
        self,
        body: Callable[..., str | list[str]],
        inputs: Sequence[tuple[Sequence[int] | None, DTypeLike]] = (),
    ) -> onnx.GraphProto:
        """Returns a graph of the nodes that `body` adds, with the outputs that it returns.

        `body` is given a value for each of the `inputs`, which are shapes and types.
        """
        outer = self.nodes, self.constants, self.prefix
        self.subgraphs += 1
        self.nodes, self.constants, self.prefix = [], [], f"{self.subgraphs}/"
        given = [
            helper.make_tensor_value_info(
                f"{self.prefix}input{i}", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for i, (shape, dtype) in enumerate(inputs)
        ]
        outputs = body(*(port.name for port in given))
        names = [outputs] if isinstance(outputs, str) else outputs
        ports = [onnx.ValueInfoProto(name=name) for name in names]
        graph = helper.make_graph(self.nodes, self.prefix, given, ports, self.constants)
        self.nodes, self.constants, self.prefix = outer
        return graph

    def model(self, *outputs: str) -> onnx.ModelProto:
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return onnx.shape_inference.infer_shapes(model, data_prop=True)

    def save(self, path: Path, *outputs: str) -> Path:
        onnx.save(self.model(*outputs), path)
        return path
