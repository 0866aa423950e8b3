# SPDX-License-Identifier: MIT
"""Recipes of random ONNX graphs: rarer functions, reductions, signals, chance and losses."""

import numpy as np
from random_graphs import BOOL, F16, F32, F64, I32, I64, U8, U32, U64, NodeRejected, Value
from random_onnx import ANY, FLOATS, INTEGERS, NUMBERS, element_type, recipe


def halves(x):
    """The evaluator rounds each step of float16, and ONNX Runtime's doubles are floats inside."""
    return 1e5 if x.type == F64 else 3


@recipe("Ceil", "Round", "Sign", "IsInf", "ThresholdedRelu", "Shrink")
def jumping(g, kind):
    x = g.pick(NUMBERS if kind == "Sign" else FLOATS, exact=True, wild=kind != "Sign")
    flags = g.some_of(detect_negative=g.between(0, 1), detect_positive=g.between(0, 1))
    options = g.some_of(alpha=0.25, bias=0.75, lambd=1.5)
    g(kind, x, error=kind == "Shrink" and halves(x), **flags, **options)


@recipe("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan", "Expm1", "Log1p")
def transcendental(g, kind):
    g(kind, g.pick(FLOATS, exact=True), error=1)


@recipe("Celu", "Selu", "Softsign", "Swish", "SwiGLU", "GeGLU")
def activation(g, kind):
    x = g.pick(FLOATS)
    gated = g.pick([x.type], shape=x.shape)
    options = g.some_of(alpha=g.one_of(0.5, 2.0), gamma=1.5, approximate=g.one_of("none", "tanh"))
    g(kind, x, gated, error=halves(x), **options)


@recipe("Mean")
def mean(g, kind):
    x = g.pick(FLOATS)
    others = [g.pick([x.type], shape=g.broadcast(x.shape)) for _ in range(g.between(0, 2))]
    g(kind, x, *others, error=1)


@recipe("Mod", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift")
def of_integers(g, kind):
    x = g.pick(NUMBERS if kind == "Mod" else INTEGERS, exact=True, wild=True)
    y = g.fresh(g.broadcast(x.shape), x.type, wild=True)
    real = x.data.dtype.kind == "f"
    fmod = int(real or (x.data.itemsize < 8 and g.chance(0.5)))  # ONNX Runtime's is of doubles.
    if kind == "BitShift":
        y.data = np.asarray(y.data % (8 * x.data.itemsize))
    if kind == "Mod" and not real:
        y.data = np.where((y.data == 0) | (y.data == -1), 3, y.data)  # The processor would trap.
    g(kind, x, y, fmod=fmod, direction=g.one_of("LEFT", "RIGHT"))


@recipe("CastLike")
def cast_like(g, kind):
    x = g.pick(ANY, exact=True)
    like = g.pick(ANY if x.data.dtype.kind != "f" else (*FLOATS, I32, I64, BOOL), wild=True)
    g(kind, x, like, **g.some_of(saturate=1, round_mode="up"))


@recipe("BitCast")
def bit_cast(g, kind):
    x = g.pick(NUMBERS, exact=True, wild=True)
    targets = [one for one in NUMBERS if np.dtype(one).itemsize == x.data.itemsize]
    target = g.one_of(*targets)
    if np.isnan(x.data).any() or np.isnan(x.data.view(target)).any():
        raise NodeRejected  # A NaN may have any bits.
    g(kind, x, to=element_type(target))


@recipe("ReduceL1", "ReduceLogSum", "ReduceLogSumExp", "ReduceProd", "ReduceSumSquare")
def reduction(g, kind):
    x = g.pick(FLOATS if "Log" in kind else (*FLOATS, I32, I64), exact=True)
    axes = g.axes(x.rank)[: 1 if kind == "ReduceProd" else None] if g.chance(0.8) else []
    if kind == "ReduceProd" and not 0 < np.prod(np.maximum(abs(x.data), 1.0), dtype=F64) < 2**30:
        x = g.fresh([min(size, 1 + (i < 3)) for i, size in enumerate(x.shape)], x.type)
    if kind == "ReduceLogSum":
        x = Value(np.asarray(abs(x.data)))  # The logarithm would magnify what cancelling leaves.
    options = g.some_of(keepdims=g.between(0, 1), noop_with_empty_axes=g.between(0, 1))
    error = 10 * (x.data.dtype.kind == "f")
    g(
        kind,
        x,
        g.list(axes) if axes else None,
        error=error,
        **({"axes": axes} if axes else {}),
        **options,
    )


@recipe("ArgMin")
def arg_min(g, kind):
    x = g.pick(NUMBERS, (1, 5), exact=True)
    flags = g.some_of(keepdims=g.between(0, 1), select_last_index=g.between(0, 1))
    g(kind, x, **g.some_of(axis=g.axis(x.rank)), **flags)


@recipe("LogSoftmax", "Hardmax", "LogCumSumExp")
def along_an_axis(g, kind):
    # The evaluator does not know that older operator sets take the later axes together.
    x = g.pick(FLOATS if g.opset >= 13 else [F32], (1, 5), exact=kind == "Hardmax")
    g(kind, x, error=3 * (kind != "Hardmax"), **g.some_of(axis=g.axis(x.rank)))


@recipe("CumSum", "CumSum", "CumProd")
def cumulative(g, kind):
    x = g.pick((*FLOATS, I32, I64, U32, U64), (1, 5), exact=kind == "CumProd")
    axis = g.constant(g.axis(x.rank), g.one_of(I32, I64))
    options = g.some_of(exclusive=g.between(0, 1), reverse=g.between(0, 1))
    g(kind, x, axis, error=10 * (x.data.dtype.kind == "f"), **options)


@recipe("Det")
def determinant(g, kind):
    shape = [*g.sizes(g.between(0, 2), 1, 3), *[g.between(1, 5)] * 2]
    g(kind, g.pick([F32, F64], exact=True, shape=shape), error=100)


@recipe("Einsum", "Einsum", "Einsum")
def einsum(g, kind):
    sizes = {label: g.one_of(1, 2, 3, 9) for label in "bAiZk"}
    dtype, unnamed = g.one_of(F32, F32, F64, I32, I64), g.sizes(g.one_of(0, 0, 1, 2), 1, 3)
    terms, operands = [], []
    for _ in range(g.one_of(1, 2, 2, 2, 3)):
        labels = [g.one_of(*sizes) for _ in range(g.between(0, 3))]
        shape, at = [sizes[label] for label in labels], g.between(0, len(labels))
        if unnamed:
            labels.insert(at, "...")
            shape[at:at] = [g.one_of(size, size, 1) for size in unnamed]
        terms.append("".join(labels))
        operands.append(g.pick([dtype], shape=shape, exact=True))
    kept = [label for label in g.random.permutation([*sizes]) if label in "".join(terms)]
    output = "..." * bool(unnamed) + "".join(kept[: g.between(0, len(kept))])
    equation = ", ".join(terms) + g.one_of("", f" -> {output}", f"->{output}")
    g(kind, *operands, equation=equation, error=100 * (dtype in (F32, F64)))


@recipe("DFT", "DFT")
def fourier(g, kind):
    inverse, onesided = g.between(0, 1), g.between(0, 1)
    shape = [*g.sizes(g.between(2, 3), 2, 13), 1 + inverse if onesided else g.between(1, 2)]
    axis = g.between(1, len(shape) - 2)
    length = g.list(g.between(2, 20)) if g.chance(0.5) else None
    x = g.pick([F32, F64], shape=shape)
    g(kind, x, length, g.list(axis), axis=axis, inverse=inverse, onesided=onesided, error=halves(x))


@recipe("STFT")
def short_time_fourier(g, kind):
    length = g.between(2, 16)
    x = g.pick([F32], shape=[g.between(1, 2), length + g.between(0, 30), 1])
    window = g.pick([F32], shape=[length]) if g.chance(0.7) else None
    step, options = g.list(g.between(1, 9)), g.some_of(onesided=g.between(0, 1))
    g(kind, x, step, window, g.list(length), error=10, **options)


@recipe("BlackmanWindow", "HammingWindow", "HannWindow")
def window(g, kind):
    options = g.some_of(periodic=g.between(0, 1), output_datatype=element_type(F32))
    g(kind, g.constant(g.between(2, 40), g.one_of(I32, I64)), error=1, **options)


@recipe("MelWeightMatrix")
def mel_filters(g, kind):
    sizes = g.between(1, 40), g.one_of(16, 64, 400), g.one_of(16000, 22050)
    edges = (g.constant(one, F32) for one in (g.one_of(0, 80), g.one_of(3000, 7600)))
    g(kind, *map(g.list, sizes), *edges, error=1, **g.some_of(output_datatype=element_type(F32)))


@recipe("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def noise_without_spread(g, kind):
    x = g.pick(FLOATS, (1, 4))
    options = g.some_of(dtype=element_type(g.one_of(F32, F64)), seed=1.5)
    g(kind, x, shape=x.shape, mean=0.25, scale=1e-30, low=-2.0, high=-2.0, **options)


@recipe("Bernoulli", "Multinomial")
def certain_draws(g, kind):
    sure = np.eye(5, dtype=F32)[g.sizes(3, 0, 4)]
    x = Value(sure if kind == "Bernoulli" else 200 * sure)
    g(kind, x, **g.some_of(dtype=element_type(I64), sample_size=4, seed=2.0))


@recipe("EyeLike")
def eye(g, kind):
    options = g.some_of(dtype=element_type(g.one_of(F16, F64, I64, U8)), k=g.between(-3, 3))
    g(kind, g.pick(NUMBERS, (2, 2), wild=True), **options)


@recipe("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(g, kind):
    x = g.pick([F32], (2, 4))
    shape = x.shape
    classes = shape.pop(1)
    labels = Value(g.random.integers(0, classes, shape).astype(g.one_of(I32, I64)))
    weights = Value(g.random.uniform(0.5, 2, classes).astype(F32)) if g.chance(0.5) else None
    options = g.some_of(ignore_index=g.between(-1, 1), reduction=g.one_of("none", "sum", "mean"))
    outputs = g.between(1, 2) if kind.startswith("Softmax") else 1
    g(kind, x, labels, weights, error=10, outputs=outputs, **options)
