# SPDX-License-Identifier: MIT
"""Recipes of random ONNX graphs that read or write elements at computed positions."""

import numpy as np
from random_graphs import BOOL, F32, F64, I32, I64, Value
from random_onnx import ANY, NUMBERS, indices, recipe


@recipe("Scatter", "ScatterElements", "ScatterND", "ScatterND")
def scatter(g, kind):
    reduction = g.one_of("none", "add", "mul", "max", "min") if g.opset >= 18 else "none"
    x = g.pick(ANY if reduction == "none" else (F32, F64, I32, I64), (1, 4))
    options = g.some_of(axis=g.axis(x.rank))
    # Without a reduction, the result is undefined if two updates have the same position.
    if kind == "ScatterND":
        front = x.shape[: g.between(1, x.rank)]
        count = g.between(1, min(5, np.prod(front)))
        flat = g.random.choice(np.prod(front), count, replace=reduction != "none")
        places = np.stack(np.unravel_index(flat, front), -1) - np.array(front) * g.between(0, 1)
        shape = [count, *x.shape[len(front) :]]
    else:
        axis = options.get("axis", 0)
        ranked = g.random.random(x.shape).argsort(axis) // (1 if reduction == "none" else 2)
        places = ranked[tuple(slice(g.between(1, size)) for size in x.shape)]
        places = (places - x.shape[axis] * g.between(0, 1)).astype(g.one_of(I32, I64))
        shape = list(places.shape)
    error = reduction in ("add", "mul") and x.type in (F32, F64)
    given = Value(places, constant=g.chance(0.3))
    g(kind, x, given, g.pick([x.type], shape=shape), error=error, reduction=reduction, **options)


@recipe("GatherND")
def gather_by_batch(g, kind):
    x = g.pick(ANY, (2, 4), wild=True)
    batch = g.between(1, x.rank - 1) if g.opset >= 12 else 0
    shape = [*x.shape[:batch], *g.sizes(g.between(0, 2), 1, 3), g.between(1, x.rank - batch)]
    g(kind, x, indices(g, shape, min(x.shape[batch:]), I64), batch_dims=batch)


@recipe("TensorScatter")
def cache_update(g, kind):
    x = g.pick(ANY, (3, 4), wild=True)
    options = g.some_of(axis=g.between(1, x.rank - 1), mode=g.one_of("linear", "circular"))
    axis, shape = options.get("axis", -2), x.shape
    shape[axis] = g.between(1, shape[axis])
    last = 99 if options.get("mode") == "circular" else x.shape[axis] - shape[axis]
    starts = Value(np.array(g.sizes(shape[0], 0, last), I64)) if g.chance(0.8) else None
    g(kind, x, g.pick([x.type], wild=True, shape=shape), starts, **options)


@recipe("OneHot")
def one_hot(g, kind):
    depth, shape = g.between(1, 6), g.sizes(g.between(1, 3), 1, 4)
    places = indices(g, shape, depth + 2, g.one_of(I64, I32, F32))
    values = g.pick([F32, I64, I32], shape=[2])
    g(kind, places, g.list(depth), values, **g.some_of(axis=g.axis(len(shape) + 1)))


@recipe("ReverseSequence")
def reverse(g, kind):
    x, batch = g.pick(ANY, (2, 4), wild=True), g.between(0, 1)
    lengths = Value(np.array(g.sizes(x.shape[batch], 1, x.shape[1 - batch]), I64))
    axes = {} if batch == 1 and g.chance(0.5) else {"batch_axis": batch, "time_axis": 1 - batch}
    g(kind, x, lengths, **axes)


@recipe("Pad", "Pad")
def pad_with_copies(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    mode = g.one_of("edge", "reflect", "wrap" if g.opset >= 19 else "edge")
    pads = [g.between(0, min(size - 1, 3)) + (mode == "edge") for size in x.shape * 2]
    if x.shape[0] > 4 and x.type == F32:
        pads[0] = -1
    g(kind, x, g.list(pads), pads=pads, mode=mode)


@recipe("CenterCropPad")
def centre(g, kind):
    x = g.pick((F32, F64, I32, I64), (1, 4), wild=True)
    options = g.some_of(axes=g.axes(x.rank))
    g(kind, x, g.list(g.sizes(len(options.get("axes", x.shape)), 1, 8)), **options)


@recipe("SpaceToDepth")
def space_to_depth(g, kind):
    block = g.between(1, 3)
    x = g.pick(NUMBERS, shape=[factor * g.between(1, 3) for factor in (1, 1, block, block)])
    g(kind, x, blocksize=block)


@recipe("Size")
def size(g, kind):
    g(kind, g.pick(ANY, wild=True))


@recipe("Compress")
def compress(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    options = g.some_of(axis=g.axis(x.rank))
    most = x.shape[options["axis"]] if options else x.data.size
    g(kind, x, g.pick([BOOL], shape=[g.between(1, most)]), **options)


@recipe("Unique")
def unique(g, kind):
    x = Value(g.random.integers(-1, 2, g.sizes(g.between(1, 3), 1, 5)).astype(g.one_of(F32, I64)))
    options = g.some_of(axis=g.axis(x.rank), sorted=g.between(0, 1))
    g(kind, x, outputs=g.between(1, 4), **options)
