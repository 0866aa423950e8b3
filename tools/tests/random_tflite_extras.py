# SPDX-License-Identifier: MIT
"""Adds recipes to random_tflite.py: logic, indexing, sequences, subgraphs and rarer layers."""

import numpy as np
from random_graphs import BOOL, F32, I8, I32, I64, NodeRejected, Value
from random_tflite import (
    ANY,
    BYTES,
    REALS,
    TRANSPOSE_BIAS,
    activation,
    indices,
    real,
    recipe,
    weighted,
    window,
)

PLAIN = (F32, I32, I64)


@recipe("CEIL", "ROUND", "SIGN", "SIN", "COS")
def rounding(g, kind):
    g(kind, [g.pick([F32], exact=True)], g.result(F32), error=int(kind in ("SIN", "COS")))


@recipe("FLOOR_MOD", "ATAN2", "BITWISE_XOR")
def remainder(g, kind):
    x = g.pick({"FLOOR_MOD": PLAIN, "ATAN2": [F32], "BITWISE_XOR": [I32]}[kind], (0, 4), exact=True)
    y = g.fresh(x.shape if kind == "ATAN2" else g.broadcast(x.shape), x.type)
    y.data[y.data == 0] = 3
    if kind == "ATAN2" and not x.data.all():
        raise NodeRejected  # The sign of a zero decides between the angles π and -π.
    g(kind, [x, y], g.result(x.type), error=int(x.type == F32))


@recipe("ADD_N")
def total(g, kind):
    x = g.pick((F32, I32), (1, 4))
    others = [g.pick([x.type], shape=x.shape) for _ in range(g.between(1, 3))]
    g(kind, [x, *others], g.result(x.type), error=int(x.type == F32))


@recipe("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(g, kind):
    x = g.pick(ANY, (0, 4), exact=True)
    g(kind, [x, g.partner(x, g.broadcast(x.shape), exact=True)], g.result(BOOL))


@recipe("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT")
def logic(g, kind):
    x = g.pick([BOOL], (0, 4))
    other = [] if kind == "LOGICAL_NOT" else [g.pick([BOOL], shape=g.broadcast(x.shape))]
    g(kind, [x, *other], g.result(BOOL))


@recipe("SELECT", "SELECT_V2")
def select(g, kind):
    x = g.pick(ANY, (1, 4), suits=lambda value: value.data.size > 1)
    if x.data.size == 1:
        raise NodeRejected  # LiteRT then keeps the shape that the file gives the output.
    if kind == "SELECT":
        shapes = g.one_of(x.shape, x.shape[:1]), x.shape
    else:
        shapes = g.broadcast(x.shape), g.broadcast(x.shape)
    g(kind, [g.pick([BOOL], shape=shapes[0]), x, g.partner(x, shapes[1])], g.like(x))


@recipe("REDUCE_ALL", "REDUCE_ANY", "REDUCE_PROD")
def reduction(g, kind):
    multiplies = kind == "REDUCE_PROD"
    x = g.fresh(g.sizes(2, 1, 3), g.one_of(*PLAIN)) if multiplies else g.pick([BOOL], (1, 4))
    inputs, error = [x, g.list(g.axes(x.rank))], int(x.type == F32)
    g(kind, inputs, g.result(x.type), "ReducerOptions", error, keepDims=g.chance(0.5))


@recipe("CUMSUM")
def cumulative(g, kind):
    x, fields = g.pick(PLAIN, (1, 4)), g.some_of(exclusive=True, reverse=True)
    inputs = [x, g.list(g.axis(x.rank))]
    g(kind, inputs, g.result(x.type), "CumsumOptions", 3 * (x.type == F32), **fields)


@recipe("L2_NORMALIZATION", "LOG_SOFTMAX")
def normalised(g, kind):
    x = g.pick(REALS, (1, 4), exact=True)
    result, unit = g.result(x.type), kind == "L2_NORMALIZATION"
    if x.type in BYTES:
        if not unit and np.ptp(real(x)) > 7:
            raise NodeRejected  # LiteRT gives the least result to all that lie far down.
        result.scale = 1 / 128 if unit else 1 / 16
        result.zero = np.iinfo(x.type).min + (128 if unit else 255)
    g(kind, [x], result, "L2NormOptions" if unit else None, 1)


@recipe("LOCAL_RESPONSE_NORMALIZATION")
def response(g, kind):
    fields = {"radius": g.between(0, 7), "bias": g.one_of(1, 2), "alpha": 0.3, "beta": 0.75}
    x = g.pick([F32], (4, 4))
    g(kind, [x], g.result(F32), "LocalResponseNormalizationOptions", 1, **fields)


@recipe("L2_POOL_2D")
def pool(g, kind):
    fields = {"filterHeight": g.between(1, 4), "filterWidth": g.between(1, 4), **window(g)}
    g(kind, [g.pick([F32], (4, 4))], g.result(F32), "Pool2DOptions", 1, **fields, **activation(g))


@recipe("CONV_3D")
def volume(g, kind):
    x, count = g.pick([F32], (5, 5)), g.one_of(1, 3, 17)
    weights = g.fresh([*g.sizes(3, 1, 3), x.shape[4], count], F32, constant=True)
    fields = window(g) | activation(g) | {"strideD": g.between(1, 2)}
    fields |= g.some_of(dilationDFactor=2, dilationHFactor=2, dilationWFactor=2)
    bias = g.one_of(None, g.fresh([count], F32, constant=True))
    g(kind, [x, weights, bias], g.result(F32), "Conv3DOptions", 3, **fields)


@recipe(TRANSPOSE_BIAS)
def transposed(g, kind):
    x = g.fresh(g.sizes(4, 1, 5), F32, constant=False)
    shape, strides, valid = (
        [g.one_of(1, 5), *g.sizes(2, 2, 4), x.shape[3]],
        g.sizes(2, 1, 2),
        g.chance(0.5),
    )
    plane = (np.array(x.shape[1:3]) - 1) * strides + (shape[1:3] if valid else strides)
    constants = [g.fresh(sizes, F32, constant=True) for sizes in (shape, shape[:1])]
    result = Value(np.zeros([x.shape[0], *plane, shape[0]], F32))
    g(kind, [x, *constants], result, np.int32([1 + valid, *strides[::-1]]).tobytes(), 3)


@recipe("FULLY_CONNECTED")
def product_of_activations(g, kind):
    x = g.pick([F32], (2, 3))
    weights = g.fresh([g.between(1, 9), x.shape[-1]], F32, constant=False)
    bias = g.one_of(None, g.fresh(weights.shape[:1], F32))
    g(kind, [x, weights, bias], g.result(F32), "FullyConnectedOptions", 3, **activation(g))


@recipe("DENSIFY")
def densify(g, kind):
    blocks = {axis: g.between(1, 3) for axis in range(2) if g.chance(0.5)}
    x = g.fresh([6 * g.between(1, 2) for _ in range(2)], F32, constant=True)
    x.data[g.random.random(x.shape) < 0.8] = 0
    x.data[0, 0] = 1
    x.form = {"sparse": (blocks, [g.chance(0.3), True] + [False] * len(blocks))}
    g(kind, [x], g.result(F32))


@recipe("SPACE_TO_BATCH_ND", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batches(g, kind):
    """Often a convolution and the way back follow, which together are a dilated convolution."""
    x = g.pick(REALS, (3, 4))
    block = g.sizes(x.rank - 2, 1, 3)
    if kind == "SPACE_TO_BATCH_ND":
        before = np.array(g.sizes(len(block), 0, 4))
        after = -(x.shape[1:-1] + before) % block + np.array(block) * g.between(0, 1)
        x = g(kind, [x, g.list(block), g.list(np.c_[before, after])], g.like(x, 0))
        if g.chance(0.2):
            return
        flat = x.rank == 3
        x = g("EXPAND_DIMS", [x, g.list(1)], g.like(x, 0)) if flat else x
        shape = [g.one_of(3, 17), 1 if flat else g.between(1, 3), g.between(1, 3), x.shape[3]]
        *constants, result, error = weighted(g, x, shape, 0)
        fields = {"padding": int(g.chance(0.8)), "strideH": 1, "strideW": 1, **activation(g)}
        x = g("CONV_2D", [x, *constants], result, "Conv2DOptions", error, **fields)
        x = g("SQUEEZE", [x], g.like(x, 0), "SqueezeOptions", squeezeDims=[1]) if flat else x
    else:
        x = g.fresh([int(np.prod(block)) * g.between(1, 2), *x.shape[1:]], x.type)
    crops = [
        [g.between(0, (size * one - 1) // 2) for _ in "ab"]
        for size, one in zip(x.shape[1:-1], block, strict=True)
    ]
    g("BATCH_TO_SPACE_ND", [x, g.list(block), g.list(crops)], g.like(x, 0))


@recipe("MIRROR_PAD")
def mirror(g, kind):
    x, repeats = g.pick(ANY, (1, 4), wild=True), g.between(0, 1)
    amounts = [g.sizes(2, 0, min(size - 1 + repeats, 3)) for size in x.shape]
    g(kind, [x, g.list(amounts)], g.like(x, 0), "MirrorPadOptions", mode=repeats)


@recipe("REVERSE_V2")
def reverse(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    first = g.between(0, x.rank - 1)
    g(kind, [x, g.list(range(first, g.between(first + 1, x.rank)))], g.like(x, 0))


@recipe("REVERSE_SEQUENCE")
def reverse_sequences(g, kind):
    x = g.pick(PLAIN, (2, 4), wild=True)
    time, batch = map(int, g.random.permutation(x.rank)[:2])
    lengths = indices(g, [x.shape[batch]], x.shape[time] + 1)
    g(kind, [x, lengths], g.like(x), "ReverseSequenceOptions", seqDim=time, batchDim=batch)


@recipe("TILE")
def tile(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    g(kind, [x, g.list(g.sizes(x.rank, 1, 3))], g.like(x, 0))


@recipe("BROADCAST_TO", "FILL", "BROADCAST_ARGS")
def broadcast(g, kind):
    shape = g.sizes(g.between(1, 4), 1, 5)
    if kind == "BROADCAST_ARGS":
        return g(kind, [g.list([1, *g.broadcast(shape)]), g.list(shape)], g.result(I32))
    x = g.pick((*PLAIN, BOOL), shape=[] if kind == "FILL" else g.broadcast(shape))
    return g(kind, [g.list(shape), x] if kind == "FILL" else [x, g.list(shape)], g.like(x))


@recipe("RANK", "ZEROS_LIKE")
def like(g, kind):
    x = g.pick(PLAIN)
    g(kind, [x], g.result(I32 if kind == "RANK" else x.type))


@recipe("RANGE")
def count(g, kind):
    dtype, first, step = g.one_of(*PLAIN), g.between(-9, 9), g.one_of(1, 2.3, -1.7)
    numbers = first, first + step * g.between(1, 20), step
    g(kind, [g.constant(number, dtype) for number in numbers], g.result(dtype))


@recipe("WHERE")
def places(g, kind):
    g(kind, [g.pick((BOOL, *PLAIN), (1, 4), exact=True)], g.result(I64))


@recipe("ONE_HOT")
def one_hot(g, kind):
    picks, dtype = indices(g, g.sizes(g.between(0, 3), 1, 4), 6), g.one_of(*PLAIN)
    inputs = [picks, g.list(g.between(1, 7)), g.fresh([], dtype), g.fresh([], dtype)]
    g(kind, inputs, g.result(dtype), "OneHotOptions", axis=g.between(-1, picks.rank))


@recipe("GATHER")
def gather_in_batches(g, kind):
    x = g.pick(ANY, (2, 4), wild=True)
    axis = g.between(1, x.rank - 1)
    shared = g.between(1, axis)
    picks = indices(g, x.shape[:shared] + g.sizes(g.between(1, 2), 1, 3), x.shape[axis])
    shared -= picks.rank * g.chance(0.3)
    g(kind, [x, picks], g.like(x), "GatherOptions", axis=axis, batchDims=shared)


@recipe("SCATTER_ND")
def scatter(g, kind):
    shape, runs = g.sizes(g.between(1, 3), 2, 5), g.sizes(g.between(1, 2), 1, 4)
    depth = g.between(1, len(shape))
    updates = g.pick(PLAIN, shape=runs + shape[depth:])
    inputs = [indices(g, [*runs, depth], min(shape), I32), updates, g.list(shape)]
    g(kind, inputs, g.result(updates.type), error=int(updates.type == F32))


@recipe("SLICE", "DYNAMIC_UPDATE_SLICE")
def moving_part(g, kind):
    x = g.pick(PLAIN, (1, 4), wild=True)
    sizes = [g.between(1, size) for size in x.shape]
    if kind == "SLICE":
        begin = Value(I32([g.between(0, a - b) for a, b in zip(x.shape, sizes, strict=True)]))
        return g(kind, [x, begin, g.list(sizes)], g.like(x))
    return g(kind, [x, g.pick([x.type], shape=sizes), g.fresh([x.rank], I32)], g.like(x))


@recipe("STRIDED_SLICE")
def index_expression(g, kind):
    """This is x[:, ..., None, 2] and the like."""
    x = g.pick(ANY, (1, 4), wild=True)
    # LiteRT, unlike TensorFlow, takes every ellipsis to stand for at least one axis.
    lead = g.between(0, x.rank - 1)
    sizes = [*x.shape[:lead], ..., *x.shape[g.between(lead + 1, x.rank) :]]
    sizes.insert(g.between(0, len(sizes)), None)
    sizes = [size for size in sizes if size is not None or g.chance(0.5)]
    shrinks = [isinstance(size, int) and g.chance(0.3) for size in sizes]
    begin = [g.between(0, size - 1) if isinstance(size, int) else 0 for size in sizes]
    flags = {"ellipsisMask": [size is ... for size in sizes], "shrinkAxisMask": shrinks}
    flags |= {"newAxisMask": [size is None for size in sizes]}
    flags |= {"endMask": [at > 0 and not on for at, on in zip(begin, shrinks, strict=True)]}
    masks = {name: sum(on << i for i, on in enumerate(bits)) for name, bits in flags.items()}
    lists = begin, [at + g.between(1, 3) for at in begin], [1] * len(sizes)
    if len(sizes) > 5:
        raise NodeRejected
    g(kind, [x, *map(g.list, lists)], g.like(x), "StridedSliceOptions", **masks)


@recipe("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def suppression(g, kind):
    count, scored = g.between(1, 30), kind.endswith("5")
    boxes, scores = F32(g.random.random((count, 4))), F32(g.random.permutation(count) / count)
    limits = [g.constant(one, F32) for one in (g.one_of(0.1, 0.5), 0.3, *[0] * scored)]
    results = [g.result(I32), *[g.result(F32)] * scored, g.result(I32)]
    g(kind, [Value(boxes), Value(scores), g.list(g.between(1, 12)), *limits], results)


def state(batch, units):
    return Value(np.zeros((batch, units), F32), constant=True, form={"variable": True})


@recipe(
    *(f"{ways}DIRECTIONAL_SEQUENCE_{cell}" for ways in ("UNI", "BI") for cell in ("LSTM", "RNN"))
)
def sequence(g, kind):
    x, units, both = g.pick([F32], (3, 3), exact=True), g.between(1, 9), kind.startswith("BI")
    fields = {"timeMajor": g.chance(0.5), "fusedActivationFunction": g.one_of(4, 4, 1)}
    if kind.endswith("RNN") and g.chance(0.2):
        fields["fusedActivationFunction"] = 0
    batch, coupled, peeps = x.shape[fields["timeMajor"]], g.chance(0.3), g.chance(0.3)
    hybrid = not both and g.chance(0.2)

    def weights(*shape):
        if not hybrid or len(shape) == 1:
            return g.constant(g.random.normal(0, 0.5 / np.sqrt(shape[-1]), shape), F32)
        data = g.random.integers(-127, 128, shape).astype(I8)
        return Value(data, constant=True, scale=0.005 / np.sqrt(shape[-1]))

    def gates(count, *shape):
        return [None if coupled and i == 0 else weights(*shape) for i in range(count)]

    inputs = [x]
    for _ in range(1 + both):
        if kind.endswith("RNN"):
            inputs += [
                weights(units, x.shape[2]),
                weights(units, units),
                weights(units),
                state(batch, units),
            ]
            continue
        inputs += gates(4, units, x.shape[2]) + gates(4, units, units)
        inputs += gates(3, units) if peeps and not hybrid else [None] * 3
        inputs += [*gates(4, units), None, None]
    if kind.endswith("LSTM"):
        inputs += [state(batch, units) for _ in range(2 + 2 * both)]
        fields |= g.some_of(cellClip=0.3)
    inputs += [None] * both * (9 if kind.endswith("LSTM") else 3)
    # With the batch first, LiteRT finds the state of merged outputs in the wrong place.
    fields |= {"mergeOutputs": fields["timeMajor"] and g.chance(0.5)} if both else {}
    results = [g.result(F32) for _ in range(1 + (both and not fields["mergeOutputs"]))]
    options = ("Bidirectional" if both else "Unidirectional" * kind.endswith("LSTM")) + "Sequence"
    g(
        kind,
        inputs,
        results,
        options + kind.split("_")[-1] + "Options",
        2000 if hybrid else 10,
        **fields,
    )


def function(kind, shape):
    """A subgraph that applies one operator."""

    def fill(model):
        x, y = model.tensor(shape, F32), model.tensor(shape, F32)
        model.operator(kind, [x], [y])
        return [x], [y]

    return fill


@recipe("IF", "STABLEHLO_COMPOSITE")
def branch(g, kind):
    x = g.pick([F32])
    first, second = function("ABS", x.shape), function("NEG", x.shape)
    if kind == "IF":
        inputs = [g.fresh([], BOOL, constant=g.chance(0.3)), x]
        return g(
            kind, inputs, g.like(x), "IfOptions", thenSubgraphIndex=first, elseSubgraphIndex=second
        )
    fields = {
        "name": "test.abs",
        "decompositionSubgraphIndex": first,
        "compositeAttributes": [0, 0, 1, 0, 36, 1],
    }
    return g(kind, [x], g.like(x), "StableHLOCompositeOptions", **fields)


@recipe("WHILE", "WHILE")
def loop(g, kind):
    """Multiplies by the same weights for a number of steps that may be known only at run time."""
    x = g.pick([F32], (2, 2), exact=True)
    weights = g.constant(g.random.normal(0, x.shape[1] ** -0.5, [x.shape[1]] * 2), F32)
    inputs = [
        weights,
        g.list(0),
        x,
        Value(np.asarray(g.between(0, 4), I32), constant=g.chance(0.5)),
    ]

    def ports(model):
        return [model.tensor(value.shape, value.type) for value in inputs]

    def condition(model):
        given, more = ports(model), model.tensor([], BOOL)
        model.operator("LESS", given[1::2], [more])
        return given, [more]

    def body(model):
        given, made = ports(model), ports(model)
        model.operator("ADD", [given[1], model.tensor([], I32, data=1)], [made[1]], "AddOptions")
        model.operator(
            "FULLY_CONNECTED", [given[2], given[0], -1], [made[2]], "FullyConnectedOptions"
        )
        return given, [given[0], *made[1:3], given[3]]

    results = [g.result(value.type) for value in inputs]
    g(
        kind,
        inputs,
        results,
        "WhileOptions",
        5,
        condSubgraphIndex=condition,
        bodySubgraphIndex=body,
    )
    for result, value in zip(results, inputs, strict=True):
        result.slack *= value is x
