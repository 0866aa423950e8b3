# SPDX-License-Identifier: MIT
"""Recipes of random ONNX graphs whose data decides a size."""

import numpy as np
from random_graphs import BOOL, F32, I32, I64, U8, Value
from random_onnx import NUMBERS, recipe


@recipe("NonZero")
def non_zero(g, kind):
    g(kind, g.pick([F32, I32, I64, U8, BOOL], exact=True, wild=True))


@recipe("NonMaxSuppression")
def suppression(g, kind):
    images, classes, boxes = g.between(1, 2), g.between(1, 3), g.between(1, 20)
    limits = [
        Value(np.array([value], dtype), constant=g.chance(0.7))
        for value, dtype in (
            (g.one_of(1, 3, 2**62), I64),
            (g.one_of(0, 0.1, 0.5, 1), F32),
            (g.one_of(-np.inf, 0, 0.5), F32),
        )
    ]
    g(
        kind,
        g.pick([F32], exact=True, shape=[images, boxes, 4]),
        g.pick([F32], exact=True, shape=[images, classes, boxes]),
        *limits[: g.between(1, 3)],
        **g.some_of(center_point_box=g.between(0, 1)),
    )


@recipe("TopK", "Tile", "Reshape")
def fed_sizes(g, kind):
    x = g.pick(NUMBERS, (1, 3), exact=True)
    sizes = {
        "TopK": [g.between(1, x.shape[-1])],
        "Tile": g.sizes(x.rank, 1, 3),
        "Reshape": x.shape[::-1],
    }
    g(kind, x, Value(np.array(sizes[kind], I64)), outputs=2 if kind == "TopK" else 1)
