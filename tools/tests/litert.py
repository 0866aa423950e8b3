# SPDX-License-Identifier: MIT
"""Models written with LiteRT's own schema, and LiteRT's results for them."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def packed(values, bits):
    """The first value goes into a byte's lowest bits."""
    planes = np.ravel(values)[:, None] >> np.arange(bits) & 1
    return np.packbits(planes.astype(np.uint8), bitorder="little")


def sparsified(data, blocks, compressed):
    """`blocks` has a size for some axes, and `compressed` a flag for each level of the tree."""
    split = [
        (size // blocks.get(axis, 1), blocks.get(axis, 1)) for axis, size in enumerate(data.shape)
    ]
    tree = data.reshape(np.ravel(split)).transpose(
        *range(0, 2 * data.ndim, 2), *range(1, 2 * data.ndim, 2)
    )
    nodes = tree.reshape(1, *tree.shape[: data.ndim], *blocks.values())
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = list(range(len(compressed))), list(blocks)
    sparsity.dimMetadata = [schema.DimensionMetadataT() for _ in compressed]
    for level, listed in zip(sparsity.dimMetadata, compressed, strict=True):
        kept = (nodes.reshape(*nodes.shape[:2], -1) != 0).any(2) | (not listed)
        level.format, level.denseSize, nodes = int(listed), nodes.shape[1], nodes[kept]
        if listed:
            level.arraySegments, level.arrayIndices = schema.Int32VectorT(), schema.Uint8VectorT()
            level.arraySegmentsType = schema.SparseIndexVector.Int32Vector
            level.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
            level.arraySegments.values = [0, *kept.sum(1).cumsum().tolist()]
            level.arrayIndices.values = kept.nonzero()[1].tolist()
    return nodes, sparsity


class Model:
    def __init__(self):
        self.tensors, self.codes, self.operators = [], [], []
        self.buffers, self.subgraphs, self.signatures = [schema.BufferT()], [], []

    def tensor(self, shape, dtype, scales=None, zero_point=0, data=None, axis=0, name="t", **form):
        """The form may give `bits` for narrow values, `sparse` or `variable`."""
        tensor = schema.TensorT()
        tensor.name, tensor.shape = name, list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scales is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = [float(scale) for scale in np.ravel(scales)]
            tensor.quantization.zeroPoint = [int(zero_point)] * np.size(scales)
            tensor.quantization.quantizedDimension = axis
        if "bits" in form:
            tensor.type = getattr(schema.TensorType, f"INT{form['bits']}")
            data, dtype = packed(data, form["bits"]), np.uint8
        if "sparse" in form:
            data, tensor.sparsity = sparsified(data, *form["sparse"])
        tensor.isVariable = form.get("variable", False)
        if data is not None and not tensor.isVariable:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            self.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def subgraph(self, fill):
        """`fill(model)` adds its operators, and returns its inputs and outputs."""
        around, self.tensors, self.operators = (self.tensors, self.operators), [], []
        self.subgraphs.append(self._graph(*fill(self)))
        self.tensors, self.operators = around
        return len(self.subgraphs)

    def signature(self, name, subgraph, inputs, outputs):
        ports = ([schema.TensorMapT(*port) for port in side.items()] for side in (inputs, outputs))
        self.signatures.append(schema.SignatureDefT(*ports, name, subgraph))

    def operator(self, operator, inputs, outputs, options=None, **fields):
        """A field that is a function fills a subgraph."""
        fields = {
            name: self.subgraph(one) if callable(one) else one for name, one in fields.items()
        }
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if operator == "BROADCAST_TO" else 1  # It has no version 1.
        op = schema.OperatorT()
        op.opcodeIndex, op.inputs, op.outputs = len(self.codes), inputs, outputs
        if options:
            table = getattr(schema, options + "T")()
            for name, value in fields.items():
                assert hasattr(table, name)
                setattr(table, name, value)
            if hasattr(schema.BuiltinOptions, options):
                op.builtinOptionsType = getattr(schema.BuiltinOptions, options)
                op.builtinOptions = table
            else:
                op.builtinOptions2Type = getattr(schema.BuiltinOptions2, options)
                op.builtinOptions2 = table
        self.codes.append(code)
        self.operators.append(op)

    def save(self, path, operator, inputs, output, options=None, **fields):
        """As a model of one operator, whose first input is the model's."""
        self.codes, self.operators = [], []
        self.operator(operator, inputs, [output], options, **fields)
        return self.write(path, inputs[:1], [output])

    def write(self, path, inputs, outputs):
        path.write_bytes(self.bytes(inputs, outputs))
        return path

    def _graph(self, inputs, outputs):
        graph = schema.SubGraphT()
        graph.tensors, graph.operators = self.tensors, self.operators
        graph.inputs, graph.outputs = inputs, outputs
        return graph

    def bytes(self, inputs, outputs):
        model = schema.ModelT()
        model.version, model.operatorCodes = 3, self.codes
        model.subgraphs, model.buffers = (
            [self._graph(inputs, outputs), *self.subgraphs],
            self.buffers,
        )
        model.signatureDefs = self.signatures
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def identity(folder, shape, dtype=np.uint8, name="t"):
    """A model whose output is its input."""
    model = Model()
    scale = 1 if np.dtype(dtype).itemsize == 1 else None
    source = model.tensor(shape, dtype, scale, name=name)
    new_shape = model.tensor([len(shape)], np.int32, data=shape)
    result = model.tensor(shape, dtype, scale, name=name)
    return model.save(folder / "identity.tflite", "RESHAPE", [source, new_shape], result)


def run(model, data):
    """With the reference kernels, which are the same on every CPU."""
    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], data)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
