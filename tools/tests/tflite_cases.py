# SPDX-License-Identifier: MIT
"""Small quantised TFLite graphs, one for each way that an operator is used."""

import litert
import numpy as np
from flatbuffers import flexbuffers

SHAPE = (1, 6, 10, 32)
SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


class Net(litert.Model):
    """Zero points are given as for int8."""

    def __init__(self, dtype=np.int8):
        super().__init__()
        self.dtype, self.inputs = dtype, []
        self.shift = 128 if dtype == np.uint8 else 0
        self.random = np.random.default_rng(1)

    def map(self, shape=SHAPE, scale=0.05, zero=3, **more):
        name = f"t{len(self.tensors)}"
        return self.tensor(shape, self.dtype, scale, zero + self.shift, name=name, **more)

    def input(self, *arguments, **options):
        self.inputs.append(self.map(*arguments, **options))
        return self.inputs[-1]

    def noise(self, shape):
        return (self.random.integers(-127, 128, shape) + self.shift).astype(self.dtype)

    def numbers(self, values):
        return self.tensor(np.shape(values), np.int32, data=values)

    def op(self, operator, inputs, output=None, options=None, **fields):
        """`output` is a tensor, a shape, or a list of tensors. An input list is a constant."""
        if output is None or isinstance(output, tuple):
            output = self.map(output or SHAPE)
        inputs = [self.numbers(one) if isinstance(one, list) else one for one in inputs]
        self.operator(
            operator, inputs, output if isinstance(output, list) else [output], options, **fields
        )
        return output

    def weighted(self, x, shape, axis=0, zero=0, bias=True):
        """int8 weights have a scale for each channel."""
        count = shape[axis]
        depth = np.prod(shape) / count
        scale = 0.4 / np.sqrt(depth) / np.hypot(74, zero * 2)
        scales = scale * (self.random.uniform(0.5, 1, count) if self.dtype == np.int8 else 1)
        weights = self.map(shape, scales, zero, data=self.noise(shape), axis=axis)
        units = scales * self.tensors[x].quantization.scale[0]
        values = self.random.integers(-999, 999, count)
        return [weights, self.tensor([count], np.int32, units, data=values) if bias else -1]

    def conv(self, x, output=SHAPE, kernel=(1, 1), depth=None, zero=0, bias=True, **fields):
        out = output if isinstance(output, tuple) else self.tensors[output].shape
        shape = (out[3], *kernel, depth or self.tensors[x].shape[3])
        fields = {"strideH": 1, "strideW": 1, **fields}
        constants = self.weighted(x, shape, 0, zero, bias)
        return self.op("CONV_2D", [x, *constants], output, "Conv2DOptions", **fields)

    def samples(self):
        return [self.noise(self.tensors[index].shape) for index in self.inputs]


def _pool(operator, output, padding, **more):
    fields = {"filterHeight": 3, "filterWidth": 2, "strideH": 1, "strideW": 2, **more}
    return lambda n, x: n.op(operator, [x], output, "Pool2DOptions", padding=padding, **fields)


def _resize(operator, options, corners, half):
    fields = {"alignCorners": corners, "halfPixelCenters": half}
    shape = (1, 15, 7, 32)
    return lambda n, x: n.conv(n.op(operator, [x, [15, 7]], shape, options, **fields), shape)


def _binary(operator, options):
    def case(n, x):
        inputs = [x, n.conv(x, n.map(scale=0.04, zero=-20))]
        return n.op(operator, inputs, n.map(scale=0.07), options, fusedActivationFunction=RELU6)

    return case


def _sigmoid(n, x):
    return n.op("LOGISTIC", [x], n.map(scale=1 / 256, zero=-128))


def _split(n, x):
    halves = [n.map((1, 6, 10, 16)) for _ in range(2)]
    return n.op("SPLIT", [[3], x], halves, "SplitOptions", numSplits=2)


def _uneven_split(n, x):
    parts = [n.map((1, 6, 10, size)) for size in (5, 27)]
    return n.op("SPLIT_V", [x, [5, -1], [-1]], parts, "SplitVOptions", numSplits=2)


def _transposed(n, x):
    weights, bias = n.weighted(x, (8, 3, 4, 32))
    shape = (1, 12, 30, 8)
    inputs = [list(shape), weights, x, bias]
    return n.op("TRANSPOSE_CONV", inputs, shape, "TransposeConvOptions", strideH=2, strideW=3)


def _product(right, output, **fields):
    return lambda n, x: n.op(
        "BATCH_MATMUL", [x, n.input(right)], n.map(output, 0.8), "BatchMatMulOptions", **fields
    )


def _detect(regular):
    def case(n, x):
        boxes = n.op("RESHAPE", [n.conv(x, (1, 6, 10, 4)), [1, 60, 4]], (1, 60, 4))
        # Distinct scores leave no ties.
        values = n.random.permutation(240).reshape(1, 60, 4) / 240
        scores = n.tensor((1, 60, 4), np.float32, data=values)
        anchors = n.tensor((60, 4), np.float32, data=n.random.uniform(0.3, 0.6, (60, 4)))
        codes = n.op("DEQUANTIZE", [boxes], n.tensor((1, 60, 4), np.float32))
        outputs = n.op(
            "CUSTOM", [codes, scores, anchors], [n.tensor([], np.float32) for _ in "1234"]
        )
        n.codes[-1].customCode = "TFLite_Detection_PostProcess"
        options = {
            "max_detections": 5,
            "max_classes_per_detection": 1,
            "num_classes": 3,
            "nms_score_threshold": 0.2,
            "nms_iou_threshold": 0.5,
            "use_regular_nms": regular,
            "y_scale": 10.0,
            "x_scale": 10.0,
            "h_scale": 5.0,
            "w_scale": 5.0,
        }
        n.operators[-1].customOptions = list(flexbuffers.Dumps(options))
        return outputs

    return case


# Each takes a feature map of SHAPE, which a convolution has made.
ON_THE_NPU = {
    "add": _binary("ADD", "AddOptions"),
    "subtract": _binary("SUB", "SubOptions"),
    "add of two inputs": lambda n, x: [
        x,
        n.op("ADD", [n.input(), n.input(scale=0.02)], None, "AddOptions"),
    ],
    "an output that is read": lambda n, x: [n.conv(x), x],
    "zero point -128": lambda n, x: n.conv(n.conv(x, n.map(zero=-128)), n.map(zero=-128), (3, 3)),
    "no bias": lambda n, x: n.op(
        "FULLY_CONNECTED",
        [x, *n.weighted(x, (9, 32), bias=False)],
        (1, 6, 10, 9),
        "FullyConnectedOptions",
        keepNumDims=True,
    ),
    "offset": lambda n, x: n.op(
        "ADD", [x, n.map((32,), 0.01, data=n.noise(32))], None, "AddOptions"
    ),
    "dilated": lambda n, x: n.conv(x, SHAPE, (3, 2), dilationHFactor=2, dilationWFactor=3),
    "grouped": lambda n, x: n.conv(x, (1, 3, 10, 12), (3, 3), 8, strideH=2),
    "multiplier": lambda n, x: n.op(
        "DEPTHWISE_CONV_2D",
        [x, *n.weighted(x, (1, 2, 3, 64), 3)],
        (1, 6, 5, 64),
        "DepthwiseConv2DOptions",
        strideH=1,
        strideW=2,
        depthMultiplier=2,
        dilationHFactor=2,
    ),
    "padded": lambda n, x: n.conv(
        n.op("PAD", [x, [[0, 0], [1, 1], [0, 2], [0, 0]]], (1, 8, 12, 32)),
        SHAPE,
        (3, 3),
        padding=VALID,
    ),
    "max pool": _pool("MAX_POOL_2D", (1, 6, 5, 32), SAME, fusedActivationFunction=RELU),
    "average pool": _pool("AVERAGE_POOL_2D", (1, 4, 5, 32), VALID),
    "mean": lambda n, x: n.op("MEAN", [x, [1, 2]], n.map((1, 32), 0.02), "ReducerOptions"),
    "concatenate": lambda n, x: n.op(
        "CONCATENATION",
        [n.conv(x, (1, 6, 10, 7)), x],
        (1, 6, 10, 39),
        "ConcatenationOptions",
        axis=-1,
    ),
    "split": _split,
    "uneven split": _uneven_split,
    "slice": lambda n, x: n.op("SLICE", [x, [0, 0, 0, 9], [-1, -1, 10, 12]], (1, 6, 10, 12)),
    "requantise": lambda n, x: n.op("QUANTIZE", [x], n.map(scale=0.03, zero=-9)),
    # These are steep, and would multiply a difference in what comes before them.
    "sigmoid": lambda n, x: [_sigmoid(n, n.input()), x],
    "tanh": lambda n, x: [n.op("TANH", [n.input()], n.map(scale=1 / 128, zero=0)), x],
    "leaky relu": lambda n, x: n.op("LEAKY_RELU", [x], None, "LeakyReluOptions", alpha=0.2),
    "gelu": lambda n, x: n.op("GELU", [x], None, "GeluOptions", approximate=True),
    "silu": lambda n, x: n.op("MUL", [x, _sigmoid(n, x)], None, "MulOptions"),
    **{
        name: lambda n, x, name=name: n.op(name, [x])
        for name in ("HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1")
    },
}

PARTLY_ON_THE_CPU = {
    "a stride too large for its field": lambda n, x: n.conv(x, (1, 6, 2, 32), strideW=9),
    "multiply": _binary("MUL", "MulOptions"),
    "flattened": lambda n, x: n.op(
        "FULLY_CONNECTED",
        [x, *n.weighted(x, (5, 1920))],
        (1, 5),
        "FullyConnectedOptions",
        fusedActivationFunction=RELU,
    ),
    "product": _product((1, 6, 10, 32), (1, 6, 10, 10), adjY=True),
    "broadcast product": _product((2, 1, 10, 9), (2, 6, 32, 9), adjX=True),
    "transposed convolution": _transposed,
    "padded average": _pool("AVERAGE_POOL_2D", (1, 6, 5, 32), SAME),
    "pad value": lambda n, x: n.op(
        "PADV2", [x, [[0, 0], [1, 0], [0, 2], [1, 0]], n.map((), data=n.noise(1))], (1, 7, 12, 33)
    ),
    "strided slice": lambda n, x: n.conv(
        n.op(
            "STRIDED_SLICE",
            [x, [0, 1, -1, 0], [1, 5, 0, 32], [1, 2, -3, 1]],
            (1, 2, 4, 32),
            "StridedSliceOptions",
            endMask=4,
        ),
        (1, 2, 4, 8),
    ),
    "shrunk": lambda n, x: n.op(
        "STRIDED_SLICE",
        [x, [0, -2], [0, 0], [1, 1]],
        (1, 10, 32),
        "StridedSliceOptions",
        beginMask=1,
        endMask=1,
        shrinkAxisMask=2,
    ),
    "transpose": lambda n, x: n.op("TRANSPOSE", [x, [0, 3, 1, 2]], (1, 32, 6, 10)),
    "to depth": lambda n, x: n.op(
        "SPACE_TO_DEPTH", [x], (1, 3, 5, 128), "SpaceToDepthOptions", blockSize=2
    ),
    "to space": lambda n, x: n.op(
        "DEPTH_TO_SPACE", [x], (1, 12, 20, 8), "DepthToSpaceOptions", blockSize=2
    ),
    "pack": lambda n, x: n.op(
        "PACK", [x, n.conv(x)], (1, 6, 2, 10, 32), "PackOptions", valuesCount=2, axis=2
    ),
    "unpack": lambda n, x: n.op(
        "UNPACK", [x], [n.map((1, 10, 32)) for _ in range(6)], "UnpackOptions", num=6, axis=1
    ),
    "gather": lambda n, x: n.op("GATHER", [x, [4, 0, 4]], (1, 6, 3, 32), "GatherOptions", axis=2),
    "gather nd": lambda n, x: n.op("GATHER_ND", [x, [[0, 5, 1], [0, 0, 9]]], (2, 32)),
    "largest": lambda n, x: n.op("REDUCE_MAX", [x, [-1]], (1, 6, 10), "ReducerOptions"),
    "maximum": lambda n, x: n.op("MAXIMUM", [x, n.conv(x)]),
    "prelu": lambda n, x: n.op("PRELU", [x, n.map((1, 1, 32), 0.005, data=n.noise(32))]),
    "shape": lambda n, x: [
        x,
        n.op("SHAPE", [x], n.tensor([4], np.int32), "ShapeOptions", outType=2),
    ],
    "detect": _detect(False),
    "detect by class": _detect(True),
    **{
        f"{operator} {corners} {half}": _resize(operator, options, corners, half)
        for operator, options in (
            ("RESIZE_BILINEAR", "ResizeBilinearOptions"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions"),
        )
        for corners, half in ((False, False), (True, False), (False, True))
    },
}

CASES = {**ON_THE_NPU, **PARTLY_ON_THE_CPU}


def build(path, case, dtype=np.int8):
    """Returns inputs for it."""
    net = Net(dtype)
    outputs = case(net, net.conv(net.input((1, 6, 10, 5), zero=-7)))
    net.write(path, net.inputs, outputs if isinstance(outputs, list) else [outputs])
    return net.samples()
