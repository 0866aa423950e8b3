# SPDX-License-Identifier: MIT
"""Models written with LiteRT's own schema, and LiteRT's results for them."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class Model:
    def __init__(self):
        self.tensors, self.codes, self.operators = [], [], []
        self.buffers = [schema.BufferT()]

    def tensor(self, shape, dtype, scales=None, zero_point=0, data=None, axis=0, name="t"):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = name, list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scales is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = [float(scale) for scale in np.ravel(scales)]
            tensor.quantization.zeroPoint = [int(zero_point)] * np.size(scales)
            tensor.quantization.quantizedDimension = axis
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            self.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def operator(self, operator, inputs, outputs, options=None, **fields):
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op = schema.OperatorT()
        op.opcodeIndex, op.inputs, op.outputs = len(self.codes), inputs, outputs
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            op.builtinOptions = getattr(schema, options + "T")()
            for name, value in fields.items():
                assert hasattr(op.builtinOptions, name)
                setattr(op.builtinOptions, name, value)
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

    def bytes(self, inputs, outputs):
        graph = schema.SubGraphT()
        graph.tensors, graph.operators = self.tensors, self.operators
        graph.inputs, graph.outputs = inputs, outputs
        model = schema.ModelT()
        model.version, model.operatorCodes = 3, self.codes
        model.subgraphs, model.buffers = [graph], self.buffers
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
