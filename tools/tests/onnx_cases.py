# SPDX-License-Identifier: MIT
"""Small ONNX graphs, one for each way that an operator is used."""

import numpy as np
import onnx
from onnx import TensorProto
from onnx_builder import Graph


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def conv(g, x, outputs, inputs=8, *kernel, **attributes):
    weights = noise(outputs, inputs, *(kernel or (1, 1)))
    return g("Conv", x, weights / np.sqrt(weights[0].size), noise(outputs), **attributes)


def norm(g, x, channels=8):
    return g("BatchNormalization", x, *noise(3, channels), 1 + noise(channels) ** 2)


def resize(scales=(1.0, 1, 2, 3), **attributes):
    return lambda g, x: g("Resize", x, "", scales, **attributes)


def flattened(g, x):
    """As PyTorch exports x.view(x.size(0), -1)."""
    batch = g("Unsqueeze", g("Gather", g("Shape", x), 0), [0])
    return g("Reshape", x, g("Concat", batch, [-1], axis=0))


def expanded(g, x):
    """As PyTorch exports mean.expand(-1, -1, 9, 10)."""
    sizes = [-1, -1, 9, 10]
    ones = g("ConstantOfShape", [4], value=onnx.numpy_helper.from_array(np.array([1])))
    shape = g("Where", g("Equal", sizes, g("Mul", ones, -1)), ones, sizes)
    return g("Expand", g("GlobalAveragePool", x), shape)


def shuffled(g, x):
    groups = g("Transpose", g("Reshape", x, [0, 2, 4, 9, 10]), perm=[0, 2, 1, 3, 4])
    return conv(g, g("Reshape", groups, [0, -1, 9, 10]), 5)


# Each takes a feature map of 2x8x9x10, which a convolution has made.
CASES = {
    "conv": lambda g, x: conv(g, x, 20, 8, 3, 2, strides=[2, 1], pads=[1, 0, 2, 1]),
    "conv without bias": lambda g, x: g("Conv", x, noise(4, 8, 1, 1)),
    "same upper": lambda g, x: conv(g, x, 3, 8, 2, 3, strides=[2, 2], auto_pad="SAME_UPPER"),
    "same lower": lambda g, x: conv(g, x, 3, 8, 2, 3, strides=[2, 2], auto_pad="SAME_LOWER"),
    "dilated": lambda g, x: conv(g, x, 5, 8, 3, 3, dilations=[2, 3], pads=[2, 3, 2, 3]),
    "grouped": lambda g, x: conv(g, x, 6, 4, 3, 3, group=2),
    "depthwise": lambda g, x: conv(g, x, 8, 1, 3, 3, group=8),
    "multiplier": lambda g, x: conv(g, x, 24, 1, 3, 3, group=8),
    "1-D": lambda g, x: conv(g, g("Reshape", x, [2, 8, 90]), 6, 8, 5, strides=[2], pads=[2, 2]),
    "transposed": lambda g, x: g(
        "ConvTranspose",
        x,
        noise(8, 5, 3, 4),
        noise(5),
        strides=[2, 3],
        pads=[1, 0, 0, 2],
        output_padding=[1, 0],
    ),
    "padded": lambda g, x: conv(g, g("Pad", x, [0, 0, 1, 2, 0, 0, 2, 0]), 4, 8, 3, 3),
    "pad value": lambda g, x: g("Pad", x, [0, 1, 0, -2, 0, 0, 2, 1], 1.5),
    "norm": lambda g, x: g("Relu", norm(g, x)),
    "norm after relu": lambda g, x: norm(g, g("Relu", x)),
    "relu6": lambda g, x: g("Clip", g("Mul", x, 4.0), 0.0, 6.0),
    "clip": lambda g, x: g("Clip", x, "", 0.3),
    "scaled": lambda g, x: g("Div", g("Sub", noise(8, 1, 1), x), 3.0),
    "row offset": lambda g, x: g("Add", x, noise(10)),
    "residual": lambda g, x: g("Relu", g("Add", conv(g, x, 8), x)),
    "excite": lambda g, x: g("Mul", x, g("Sigmoid", conv(g, g("GlobalAveragePool", x), 8))),
    "silu": lambda g, x: g("Mul", x, g("Sigmoid", x)),
    "gelu": lambda g, x: g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 1.414)), 1.0)), 0.5),
    "prelu": lambda g, x: g("PRelu", x, noise(8, 1, 1)),
    "extremes": lambda g, x: g("Min", g("Max", x, -0.5, conv(g, x, 8)), 1.0),
    "roots": lambda g, x: g("Log", g("Sqrt", g("Add", g("Pow", x, 2.0), 1.0))),
    "max pool": lambda g, x: g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "ceil": lambda g, x: g("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "average": lambda g, x: g("AveragePool", x, kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    "counted": lambda g, x: g(
        "AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1
    ),
    "global max": lambda g, x: g("GlobalMaxPool", x),
    "mean": lambda g, x: g("ReduceMean", x, axes=[-1, 2], keepdims=0),
    "sum": lambda g, x: g("ReduceSum", x, [2], keepdims=0),
    "gemm": lambda g, x: g("Gemm", g("Flatten", x), noise(7, 720), noise(7), transB=1),
    "gemm factors": lambda g, x: g(
        "Gemm", flattened(g, x), noise(720, 7), noise(7), alpha=0.5, beta=2.0
    ),
    "matmul": lambda g, x: g("Add", g("MatMul", x, noise(10, 6)), noise(6)),
    "concat": lambda g, x: g("Concat", x, conv(g, x, 20), g("Relu", x), axis=1),
    "concat rows": lambda g, x: g("Concat", x, conv(g, x, 8), axis=-2),
    "split": lambda g, x: g("Sub", *g.many("Split", 2, conv(g, x, 32), axis=1)),
    "uneven split": lambda g, x: g.many("Split", 2, x, [3, 5], axis=1)[1],
    "slice": lambda g, x: g("Slice", x, [1, -1], [2**62, -(2**62)], [2, 3], [2, -3]),
    "gather": lambda g, x: g("Gather", x, [[0, -1], [3, 3]], axis=1),
    "squeeze": lambda g, x: g("Squeeze", g("GlobalAveragePool", x)),
    "expand": expanded,
    "shuffle": shuffled,
    "transpose": lambda g, x: g("Transpose", x, perm=[3, 1, 0, 2]),
    "softmax": lambda g, x: g("Softmax", x, axis=1),
    "softmax rows": lambda g, x: g("Softmax", x),
    "range": lambda g, x: g("Add", x, g("Cast", g("Range", 0, 10, 1), to=TensorProto.FLOAT)),
    "dropout": lambda g, x: g("Identity", g("Dropout", x)),
    "sizes": lambda g, x: g("Resize", x, "", "", [2, 8, 5, 23], mode="linear"),
    **{
        f"{mode} {rounding}": resize(coordinate_transformation_mode=mode, **more)
        for mode in ("half_pixel", "asymmetric", "align_corners")
        for rounding, more in {
            "linear": {"mode": "linear"},
            "floor": {"nearest_mode": "floor"},
            "round": {},
        }.items()
    },
    **{
        name: lambda g, x, name=name: g(name, x)
        for name in [
            "Abs",
            "Elu",
            "Exp",
            "HardSigmoid",
            "HardSwish",
            "LeakyRelu",
            "Neg",
            "Softplus",
            "Tanh",
        ]
    },
}
SAMPLE = noise(2, 3, 9, 10)


def build(folder, case, opset=17):
    g = Graph(opset)
    result = case(g, conv(g, g.input("x", SAMPLE.shape), 8, 3))
    return g.save(folder / "model.onnx", *([result] if isinstance(result, str) else result))
