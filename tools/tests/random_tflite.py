# SPDX-License-Identifier: MIT
"""Random TFLite graphs, worked out by LiteRT's reference kernels.

Half of the files give every computed tensor a shape of ones, as converters do for sizes that
they do not know.
"""

import litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from random_graphs import F32, I8, I32, I64, U8, Grower, Node, NodeRejected, Recipe, Value, largest

BYTES = (I8, I8, U8)
REALS = (F32, F32, *BYTES)
ANY = (*REALS, I32, I64)
DETECT = "TFLite_Detection_PostProcess"
TRANSPOSE_BIAS = "Convolution2DTransposeBias"
# The reference kernels lack the first, and leave a channel out of the second's window.
NO_REFERENCE = (TRANSPOSE_BIAS, "LOCAL_RESPONSE_NORMALIZATION")
MOST_BLEND_STEPS = 2
RECIPES = []


def recipe(*kinds):
    def register(function):
        RECIPES.extend(Recipe(kind, function) for kind in kinds)
        return function

    return register


class TfliteGrower(Grower):
    recipes = RECIPES

    def fresh(self, shape, dtype, wild=False, constant=None):
        # LiteRT's kernels promise nothing about NaN and infinity.
        value = super().fresh(shape, dtype, wild and dtype != F32, constant)
        return self.encoded(value, dtype)

    def encoded(self, value, dtype, reach=None):
        """`reach` is about the largest real value that it should hold."""
        if dtype in BYTES:
            usual = self.one_of(0.125, 0.03125, self.random.uniform(0.01, 0.05))
            value.scale = float(F32(usual if reach is None else reach / 110))
            value.zero = self.between(-20, 20) + 128 * (dtype == U8)
        return value

    def result(self, dtype, reach=None):
        return self.encoded(Value(np.zeros(0, dtype)), dtype, reach)

    def like(self, x, differs=0.15):
        """Now and then it has another scale, which some kernels ignore and others refuse."""
        if self.chance(differs):
            return self.result(x.type)
        return Value(np.zeros(0, x.type), scale=x.scale, zero=x.zero)

    def partner(self, x, shape, **options):
        """A second operand in the encoding of the first."""
        other = self.pick([x.type], shape=shape, suits=lambda one: one.scale == x.scale, **options)
        if other not in self.values:
            other.scale, other.zero = x.scale, x.zero
        return other

    def list(self, values):
        return self.constant(values, I32)

    def __call__(self, kind, inputs, outputs, options=None, error=0, **fields):
        outputs = outputs if isinstance(outputs, list) else [outputs]
        return self.add(Node(kind, inputs, {"options": options, **fields}, outputs), error)

    def model(self, nodes, inputs, outputs, shapes):
        model, indices = litert.Model(), {None: -1}
        for node in nodes:
            for value in (*node.inputs, *node.outputs):
                if value not in indices:
                    known = shapes or node.kind == TRANSPOSE_BIAS or value not in node.outputs
                    indices[value] = model.tensor(
                        value.shape if known else [1] * value.rank,
                        value.type,
                        value.scale,
                        value.zero,
                        value.data if value.constant else None,
                        value.axis,
                        f"v{len(indices)}",
                        **value.form,
                    )
            ends = ([indices[value] for value in side] for side in (node.inputs, node.outputs))
            if node.kind in (DETECT, TRANSPOSE_BIAS):
                model.operator("CUSTOM", *ends)
                model.codes[-1].customCode = node.kind
                custom = {name: one for name, one in node.attributes.items() if name != "options"}
                model.operators[-1].customOptions = list(
                    node.attributes["options"] or flexbuffers.Dumps(custom)
                )
            else:
                model.operator(node.kind, *ends, **node.attributes)
        return model.bytes(*([indices[value] for value in side] for side in (inputs, outputs)))

    def evaluate(self, node, arrays):
        fed = {v: a for v, a in zip(node.inputs, arrays, strict=True) if v and not v.constant}
        kernels = OpResolverType.AUTO if node.kind in NO_REFERENCE else OpResolverType.BUILTIN_REF
        try:
            interpreter = Interpreter(
                model_content=self.model([node], fed, node.outputs, False),
                experimental_op_resolver_type=kernels,
            )
            interpreter.allocate_tensors()
            for detail, array in zip(interpreter.get_input_details(), fed.values(), strict=True):
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
            ports = interpreter.get_output_details()
            return [np.asarray(interpreter.get_tensor(port["index"])) for port in ports]
        except (RuntimeError, ValueError) as error:
            raise NodeRejected from error

    def write(self, path, inputs, outputs):
        path.write_bytes(self.model(self.nodes, inputs, outputs, self.chance(0.5)))


def real(x):
    return x.data.astype(float) if x.scale is None else (x.data.astype(float) - x.zero) * x.scale


def reach(*values):
    return max(0.1, *(largest(real(value)) for value in values))


def activation(g):
    return g.some_of(fusedActivationFunction=g.between(0, 3))


@recipe("ABS", "NEG")
def signed(g, kind):
    x = g.pick(ANY if kind == "NEG" else REALS)
    if kind == "NEG" and x.type in BYTES:
        raise NodeRejected
    g(kind, [x], g.like(x, 0.5), error=int(x.type in BYTES))


@recipe("ELU", "GELU", "HARD_SWISH", "LEAKY_RELU", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")
def smooth(g, kind):
    x = g.pick(REALS)
    options = {
        "GELU": {"options": "GeluOptions", "approximate": g.chance(0.5)},
        "LEAKY_RELU": {"options": "LeakyReluOptions", "alpha": g.one_of(0.1, 0.5, 1.5)},
    }
    g(kind, [x], g.like(x, 0.5), error=1, **options.get(kind, {}))


@recipe("LOGISTIC", "TANH", "SOFTMAX")
def bounded(g, kind):
    x = g.pick(REALS, (1, 4))
    result = g.result(x.type)
    if x.type in BYTES:
        result.scale = 1 / (128 if kind == "TANH" else 256)
        result.zero = np.iinfo(x.type).min + 128 * (kind == "TANH")
    options = {"options": "SoftmaxOptions", "beta": g.one_of(1, 0.6)} if kind == "SOFTMAX" else {}
    g(kind, [x], result, error=1, **options)


@recipe("EXP", "LOG", "RSQRT", "SQRT", "SQUARE", "FLOOR")
def steep(g, kind):
    x = g.pick([F32] if kind in ("SQUARE", "FLOOR") else (F32, F32, I8), exact=True)
    if kind in ("LOG", "RSQRT", "SQRT") and real(x).min() <= 0:
        x = g.fresh(x.shape, x.type)
        x.data = np.asarray(np.abs(x.data) + F32(0.1) if x.type == F32 else np.maximum(x.data, 25))
    g(kind, [x], g.result(x.type), error=int(kind != "FLOOR"))


@recipe("ADD", "ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "POW", "SQUARED_DIFFERENCE", "PRELU")
def binary(g, kind):
    exact = kind in ("DIV", "FLOOR_DIV", "POW")
    x = g.pick(REALS if kind == "PRELU" else ANY, (0, 4), exact=exact)
    operands = [x, g.pick([x.type], exact=exact, shape=g.broadcast(x.shape))]
    if kind != "PRELU" and g.chance(0.3):
        operands.reverse()
    first, second = map(real, operands)
    if "DIV" in kind and (second == 0).any():
        raise NodeRejected
    if kind == "POW" and not (np.abs(first**second) < 2**30).all():
        raise NodeRejected
    if kind == "FLOOR_DIV" and x.type in BYTES and g.chance(0.9):
        raise NodeRejected
    if kind == "DIV" and x.type in BYTES:
        # LiteRT's fixed-point division overflows where the divisor has many times the steps.
        divisor = operands[1] = g.fresh(operands[1].shape, x.type)
        steps = g.random.choice([-7, -2, -1, 1, 3, 6], divisor.shape)
        divisor.data = np.asarray(divisor.zero + steps).astype(x.type)
    multiplies = kind in ("MUL", "SQUARED_DIFFERENCE", "PRELU")
    result = g.result(x.type, reach(*operands) * (max(1, reach(*operands)) if multiplies else 2))
    name = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}.get(kind)
    options = {"options": f"{name}Options", **activation(g)} if name else {}
    rounds = x.type == F32 and kind in ("POW", "SQUARED_DIFFERENCE")
    g(kind, operands, result, error=int(x.type in BYTES or rounds), **options)


@recipe("MAXIMUM", "MINIMUM")
def extreme(g, kind):
    x = g.pick(ANY, (0, 4), wild=True)
    shape = g.broadcast(x.shape)
    other = g.partner(x, shape, wild=True) if g.chance(0.8) else g.pick([x.type], shape=shape)
    g(kind, [x, other], g.like(x))


@recipe("CAST")
def cast(g, kind):
    x, target = g.pick(ANY, exact=True, wild=True), g.one_of(*ANY)
    if x.type == F32 and largest(x.data) >= 2**31:
        raise NodeRejected
    g(kind, [x], g.result(target))


@recipe("QUANTIZE", "QUANTIZE", "DEQUANTIZE")
def convert(g, kind):
    if kind == "DEQUANTIZE":
        x = g.pick(BYTES) if g.chance(0.8) else g.fresh([3, 4], np.float16, constant=True)
        return g(kind, [x], g.result(F32))
    x = g.pick(REALS)
    return g(kind, [x], g.result(g.one_of(*BYTES)), error=int(x.type != F32 or x.slack > 0))


@recipe("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def reduction(g, kind):
    x = g.pick(ANY, (1, 4))
    picks = kind.startswith("REDUCE")
    result = g.like(x) if picks else g.result(x.type, reach(x) * (4 if kind == "SUM" else 1))
    error = 0 if picks else {F32: 10, I8: 1, U8: 1}.get(x.type, 0)
    axes = g.list(g.axes(x.rank, int(g.chance(0.9))))
    g(kind, [x, axes], result, "ReducerOptions", error, keepDims=g.chance(0.5))


@recipe("ARG_MAX", "ARG_MIN")
def arg_max(g, kind):
    x, wide = g.pick((*REALS, I32), (1, 4), exact=True), g.chance(0.5)
    result = g.result(I64 if wide else I32)
    g(
        kind,
        [x, g.list([g.axis(x.rank)])],
        result,
        kind.title().replace("_", "") + "Options",
        outputType=4 if wide else 2,
    )


@recipe("TOPK_V2")
def top_k(g, kind):
    x = g.pick(ANY, (1, 4), exact=True)
    g(kind, [x, g.list(g.between(1, x.shape[-1]))], [g.like(x), g.result(I32)])


def window(g):
    return {"padding": g.between(0, 1), "strideH": g.between(1, 3), "strideW": g.between(1, 3)}


@recipe("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(g, kind):
    x = g.pick(REALS, (4, 4))
    fields = {"filterHeight": g.between(1, 4), "filterWidth": g.between(1, 4), **window(g)}
    error = int(kind == "AVERAGE_POOL_2D")
    g(kind, [x], g.like(x), "Pool2DOptions", error, **fields, **activation(g))


def weighted(g, x, shape, axis, hybrid_types=BYTES):
    """Returns the weights, the bias, the output, and the operator's own error."""
    count = shape[axis]
    depth = np.prod(shape) / count
    result = g.result(x.type, reach(x) * 2)
    if x.type == F32 and g.chance(0.6):
        weights = g.fresh(shape, F32, constant=True)
        return weights, g.fresh([count], F32, constant=True), result, 3
    weights = g.fresh(shape, g.one_of(*hybrid_types) if x.type == F32 else x.type, constant=True)
    weights.scale = float(F32(1 / 74 / np.sqrt(depth)))
    if weights.type == I8:
        weights.data, weights.zero = np.maximum(weights.data, -127), 0
        if count > 1 and g.chance(0.5):
            weights.scale, weights.axis = weights.scale * g.random.uniform(0.5, 1, count), axis
    if x.type == F32:
        # Quantisers never write -128, on which LiteRT's hybrid kernels overflow.
        weights.data[weights.data == 128] = 0
        # LiteRT rounds the input to eight bits too, where we keep it as it is.
        return weights, g.fresh([count], F32, constant=True), result, 3000
    bias = g.constant(g.random.integers(-999, 999, count), I32)
    bias.scale = weights.scale * x.scale
    return weights, bias, result, 1


@recipe("CONV_2D", "CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(g, kind):
    x = g.pick(REALS, (4, 4))
    channels, kernel = x.shape[3], g.sizes(2, 1, 3)
    fields = window(g) | activation(g) | g.some_of(dilationHFactor=g.between(1, 2))
    fields |= g.some_of(dilationWFactor=g.between(1, 3))
    if kind == "CONV_2D":
        groups = 2 if channels % 2 == 0 and x.type != F32 and g.chance(0.2) else 1
        shape = [groups * g.one_of(1, 3, 17), *kernel, channels // groups]
        *constants, result, error = weighted(g, x, shape, 0)
        return g(kind, [x, *constants], result, "Conv2DOptions", error, **fields)
    fields["depthMultiplier"] = g.between(1, 2)
    shape = [1, *kernel, channels * fields["depthMultiplier"]]
    *constants, result, error = weighted(g, x, shape, 3, [I8])
    if x.type == F32 and constants[0].type == I8 and np.size(constants[0].scale) != shape[3]:
        raise NodeRejected  # The hybrid kernel takes a scale for each channel for granted.
    return g(kind, [x, *constants], result, "DepthwiseConv2DOptions", error, **fields)


@recipe("TRANSPOSE_CONV")
def transposed(g, kind):
    x, fields = g.pick(REALS, (4, 4)), window(g)
    shape = [g.one_of(1, 3, 17), *g.sizes(2, 1, 4), x.shape[3]]
    weights, bias, result, error = weighted(g, x, shape, 0, [I8])
    plane = [
        (size - 1) * stride + (kernel if fields["padding"] else 1) + g.between(0, stride - 1)
        for size, kernel, stride in zip(
            x.shape[1:3], shape[1:3], (fields["strideH"], fields["strideW"]), strict=True
        )
    ]
    inputs = [g.list([x.shape[0], *plane, shape[0]]), weights, x] + [bias] * g.chance(0.7)
    g(kind, inputs, result, "TransposeConvOptions", error, **fields, **activation(g))


@recipe("FULLY_CONNECTED", "FULLY_CONNECTED")
def dense(g, kind):
    x, keeps = g.pick(REALS, (1, 4)), g.chance(0.5)
    depth = x.shape[-1] if keeps or g.chance(0.5) else int(np.prod(x.shape[1:]))
    weights, bias, result, error = weighted(g, x, [g.one_of(1, 5, 8, 20), depth], 0)
    inputs = [x, weights, bias if g.chance(0.7) else None]
    fields = activation(g) | g.some_of(asymmetricQuantizeInputs=True)
    g(kind, inputs, result, "FullyConnectedOptions", error, keepNumDims=keeps, **fields)


@recipe("BATCH_MATMUL")
def product(g, kind):
    x, flips = g.pick((F32, I8), (2, 4)), {"adjX": g.chance(0.3), "adjY": g.chance(0.5)}
    depth = x.shape[-2 if flips["adjX"] else -1]
    matrix = [depth, g.one_of(1, 4, 9)][:: -1 if flips["adjY"] else 1]
    right = g.pick([x.type], shape=[*g.one_of([], [2]), *g.broadcast(x.shape[:-2]), *matrix])
    result = g.result(x.type, reach(x) * reach(right) * np.sqrt(depth))
    g(kind, [x, right], result, "BatchMatMulOptions", 3 if x.type == F32 else 1, **flips)


@recipe("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "RESIZE_NEAREST_NEIGHBOR")
def resize(g, kind):
    x = g.pick(REALS, (4, 4)) if g.chance(0.6) else g.fresh([1, *g.sizes(2, 1, 30), 2], F32)
    size, linear = g.list(g.sizes(2, 1, 50)), kind == "RESIZE_BILINEAR"
    if g.chance(0.3):
        shape = g("SHAPE", [x], g.result(I32), "ShapeOptions", outType=2)
        plane = g("SLICE", [shape, g.list([1]), g.list([2])], g.result(I32))
        size = g("MUL", [plane, g.list(g.between(1, 3))], g.result(I32), "MulOptions")
    options = "ResizeBilinearOptions" if linear else "ResizeNearestNeighborOptions"
    fields = {"alignCorners": g.chance(0.3), "halfPixelCenters": g.chance(0.5)}
    # LiteRT places an int8 blend to ten bits, with an error that grows along the axis.
    error = (10 if x.type == F32 else MOST_BLEND_STEPS) if linear else 0
    if linear and x.type == I8 and size.data.max() > 12:
        raise NodeRejected
    g(kind, [x, size], g.like(x), options, error, **fields)


@recipe("RESHAPE")
def reshape(g, kind):
    x = g.pick(ANY, wild=True)
    shape = [int(size) for size in g.random.permutation([*x.shape, 1])][: 5 + (x.rank == 5)]
    if g.chance(0.5):
        shape[g.axis(len(shape))] = -1
    if x.data.size == 1 and g.chance(0.5):
        return g(kind, [x, g.list([])], g.like(x))
    if g.chance(0.3):
        return g(kind, [x], g.like(x), "ReshapeOptions", newShape=shape)
    return g(kind, [x, g.list(shape)], g.like(x))


@recipe("SQUEEZE")
def squeeze(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    axes = [axis for axis in g.axes(x.rank) if x.shape[axis] == 1]
    g(kind, [x], g.like(x), "SqueezeOptions", squeezeDims=axes or None)


@recipe("EXPAND_DIMS")
def unsqueeze(g, kind):
    x = g.pick(ANY, (0, 4), wild=True)
    g(kind, [x, g.list(g.axis(x.rank + 1))], g.like(x))


@recipe("TRANSPOSE")
def transpose(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    g(kind, [x, g.list(g.random.permutation(x.rank))], g.like(x))


@recipe("CONCATENATION", "PACK")
def join(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    packs, parts = kind == "PACK", [x]
    axis = g.axis(x.rank + packs)
    for _ in range(g.between(0, 2)):
        shape = x.shape
        if not packs:
            shape[axis] = g.one_of(shape[axis], 1, 16)
        parts.append(g.partner(x, shape, wild=True))
    if packs:
        return g(kind, parts, g.like(x, 0), "PackOptions", axis=axis, valuesCount=len(parts))
    result = g.like(x, 0.3 * (x.type == U8))
    error = int(any((one.scale, one.zero) != (result.scale, result.zero) for one in parts))
    return g(kind, parts, result, "ConcatenationOptions", error, axis=axis)


@recipe("SPLIT", "SPLIT_V", "UNPACK")
def split(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    axis = g.axis(x.rank)
    length = x.shape[axis]
    count = length if kind == "UNPACK" else g.between(1, min(length, 3))
    results = [g.like(x) for _ in range(count)]
    if kind == "UNPACK":
        return g(kind, [x], results, "UnpackOptions", num=count, axis=axis)
    if kind == "SPLIT":
        return g(kind, [g.list(axis), x], results, "SplitOptions", numSplits=count)
    sizes = g.random.multinomial(length - count, [1 / count] * count) + 1
    if g.chance(0.5):
        sizes[g.axis(count)] = -1
    return g(kind, [x, g.list(sizes), g.list(axis)], results, "SplitVOptions", numSplits=count)


@recipe("SLICE")
def cut(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    begin = [g.between(0, size - 1) for size in x.shape]
    sizes = [g.one_of(-1, g.between(1, size - at)) for size, at in zip(x.shape, begin, strict=True)]
    g(kind, [x, g.list(begin), g.list(sizes)], g.like(x))


@recipe("STRIDED_SLICE", "STRIDED_SLICE")
def strided(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    shape = x.shape[: g.between(1, x.rank)]
    masks = {name: g.between(0, 2 ** len(shape) - 1) for name in ("beginMask", "endMask")}
    masks |= g.some_of(shrinkAxisMask=g.between(0, 2 ** len(shape) - 1))
    if g.chance(0.1) and len(shape) == x.rank:
        masks = g.one_of({"ellipsisMask": 1}, {"newAxisMask": 1}, {"offset": True})
    shrinks = [masks.get("shrinkAxisMask", 0) >> axis & 1 for axis in range(len(shape))]
    pairs = list(zip(shape, shrinks, strict=True))
    begin = [g.axis(size + 2 * (not shrunk)) for size, shrunk in pairs]
    steps = [1 if shrunk else g.one_of(1, 1, 2, -1, -2) for _, shrunk in pairs]
    ends = [g.axis(size + 2) for size in shape]
    if "offset" in masks:  # LiteRT does not keep an offset within its input.
        begin, ends, steps = [0] * x.rank, shape, [1] * x.rank
    lists = map(g.list, (begin, ends, steps))
    g(kind, [x, *lists], g.like(x), "StridedSliceOptions", **masks)


@recipe("PAD", "PADV2")
def pad(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    amounts = g.list([[g.one_of(0, 0, 1, 2) for _ in "ab"] for _ in x.shape])
    value = [g.partner(x, [], wild=True)] if kind == "PADV2" else []
    g(kind, [x, amounts, *value], g.like(x, 0))


@recipe("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def blocks(g, kind):
    block = g.between(1, 3)
    factors = [1, 1, 1, block**2] if kind == "DEPTH_TO_SPACE" else [1, block, block, 1]
    x = g.pick(ANY, wild=True, shape=[factor * g.between(1, 3) for factor in factors])
    g(kind, [x], g.like(x), kind.title().replace("_", "") + "Options", blockSize=block)


def indices(g, shape, size, dtype=None):
    picked = g.fresh(shape, dtype or g.one_of(I32, I64), constant=g.chance(0.5))
    picked.data = np.asarray(g.random.integers(0, size, shape)).astype(picked.type)
    return picked


@recipe("GATHER")
def gather(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    axis = g.axis(x.rank)
    picked = indices(g, g.sizes(g.between(0, 2), 1, 3), x.shape[axis])
    g(kind, [x, picked], g.like(x), "GatherOptions", axis=axis)


@recipe("GATHER_ND")
def gather_places(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    shape = [*g.sizes(g.between(0, 2), 1, 3), g.between(1, x.rank)]
    g(kind, [x, indices(g, shape, min(x.shape))], g.like(x))


@recipe("EMBEDDING_LOOKUP")
def embedding(g, kind):
    table = g.fresh(g.sizes(g.between(2, 3), 2, 9), g.one_of(*REALS), constant=True)
    hybrid = table.type in BYTES and g.chance(0.7)
    if hybrid:
        table.zero = 0
        if g.chance(0.4):
            table.scale = g.random.uniform(0.01, 0.05, table.shape[0])
    picked = indices(g, [g.between(1, 5)], table.shape[0], I32)
    g(kind, [picked, table], g.result(F32) if hybrid else g.like(table), error=int(hybrid))


@recipe(DETECT)
def detect(g, kind):
    count, classes = g.between(5, 40), g.between(1, 4)
    columns = classes + g.between(0, 1)
    # Distinct scores leave no ties, and a low threshold leaves no place unfilled.
    scores = Value(
        (g.random.permutation(count * columns) + 1).reshape(1, count, columns) / F32(200)
    )
    scores.data = scores.data.astype(F32)
    anchors = g.constant(np.c_[g.random.random((count, 2)) * 3, np.full((count, 2), 0.3)], F32)
    options = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": classes}
    options |= {"nms_score_threshold": 0.001, "nms_iou_threshold": g.one_of(0.3, 0.6)}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    options |= g.some_of(use_regular_nms=g.chance(0.5), detections_per_class=g.between(2, 3))
    if not options.get("use_regular_nms"):
        options["max_classes_per_detection"] = g.between(1, classes)
    inputs = [g.fresh([1, count, 4], F32), scores, anchors]
    g(kind, inputs, [g.result(F32) for _ in "1234"], error=1, **options)
