# SPDX-License-Identifier: MIT
"""Recipes for what ONNX Runtime's quantiser and optimiser write."""

import numpy as np
from random_graphs import BOOL, F32, I8, I32, U8, Value
from random_onnx import (
    BYTES,
    MICROSOFT,
    convolution_operands,
    encoded,
    recipe,
    scales,
    zero_point,
)
from random_onnx_layers import recurrent_operands, small


def contribution(*names):
    return recipe(*(f"{MICROSOFT}.{name}" for name in names))


def optional(g, value):
    return value if g.chance(0.7) else None


def stored_weights(g, shape, dtype, constant=True):
    """They have seven bits, since ONNX Runtime's kernels for x86 may otherwise saturate."""
    weights = g.fresh(shape, dtype, constant=constant)
    weights.data = (weights.data // 2 + 64 * (dtype == U8)).astype(dtype)
    return weights


@recipe("QuantizeLinear", "QuantizeLinear", "DequantizeLinear", "DequantizeLinear")
def any_steps(g, kind):
    dtype, shape = g.one_of(*BYTES, np.int16, np.uint16), g.sizes(g.between(1, 4), 1, 7)
    options = {"axis": g.axis(len(shape))}
    steps = g.one_of([], [shape[options["axis"]]])
    if g.opset >= 21 and g.chance(0.5):
        options["block_size"] = 2
        steps = list(shape)
        steps[options["axis"]] = (steps[options["axis"]] + 1) // 2
    scale = Value(np.asarray(g.random.uniform(0.01, 0.1, steps), F32), constant=g.chance(0.5))
    zero = Value(np.asarray(g.random.integers(0, 99, steps), dtype), constant=g.chance(0.5))
    x = (
        g.fresh(shape, F32)
        if kind == "QuantizeLinear"
        else Value(g.random.integers(0, 999, shape).astype(dtype))
    )
    g(kind, x, scale, optional(g, zero), **options)


@recipe("DynamicQuantizeLinear")
def dynamic(g, kind):
    g(kind, g.pick([F32], exact=True), outputs=3)


def any_zero_point(g, dtype, shape=()):
    zero = zero_point(g, dtype, shape)
    zero.constant = g.chance(0.5)
    return optional(g, zero)


@recipe("MatMulInteger", "MatMulInteger")
def integer_product(g, kind):
    x, columns = g.pick(BYTES, (2, 4), exact=True), g.one_of(1, 8, 20)
    right = stored_weights(g, [x.shape[-1], columns], g.one_of(x.type, I8), g.chance(0.7))
    zeros = any_zero_point(g, x.type), any_zero_point(g, right.type, g.one_of((), [columns]))
    g(kind, x, right, *zeros)


@recipe("ConvInteger", "ConvInteger")
def integer_convolution(g, kind):
    x = g.pick([U8], (3, 5), exact=True)
    shape, _, options = convolution_operands(g, x)
    weights = g.fresh(shape, U8, constant=g.chance(0.8))
    g(kind, x, weights, any_zero_point(g, U8), any_zero_point(g, U8), **options)


@contribution("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def scaled_product(g, kind):
    quantises = "Dynamic" in kind
    x, columns = g.pick([F32 if quantises else U8], (2, 4), exact=True), g.one_of(3, 8, 20)
    right = stored_weights(g, [x.shape[-1], columns], g.one_of(*BYTES))
    scale = scales(g, g.one_of(None, columns))
    zero, bias = zero_point(g, right.type, scale.shape), optional(g, g.fresh([columns], F32))
    steps = [scale, zero] if quantises else [scales(g), scale, zero_point(g, U8), zero]
    g(kind, x, right, *steps, bias, error=3)


@contribution("DynamicQuantizeLSTM")
def quantised_lstm(g, kind):
    options = {}
    x, weights, rest = recurrent_operands(g, 4, options)
    ways, rows, _ = weights[0].shape
    stored = [stored_weights(g, [ways, one.shape[2], rows], I8) for one in weights]
    shape = g.one_of([ways], [ways, rows])
    steps = [
        g.constant(g.random.uniform(0.002, 0.004, shape), F32),
        g.constant(np.zeros(shape), I8),
    ]
    # A last bit can move the state by one of its steps.
    g(kind, x, *stored, rest[0], None, *rest[2:], *steps, *steps, outputs=3, error=200, **options)


@contribution("MatMulNBits")
def few_bits(g, kind):
    bits, block, columns = g.one_of(4, 4, 8), g.one_of(16, 32), g.between(1, 9)
    x = g.pick([F32], (2, 3))
    blocks = -(-x.shape[-1] // block)
    packed = g.fresh([columns, blocks, block * bits // 8], U8, constant=True)
    zeros = optional(g, g.fresh([columns, -(-blocks * bits // 8)], U8, constant=True))
    bias = optional(g, g.fresh([columns], F32, constant=True))
    sizes = {"K": x.shape[-1], "N": columns, "bits": bits, "block_size": block}
    g(kind, x, packed, scales(g, [columns, blocks]), zeros, None, bias, error=10, **sizes)


@contribution("GatherBlockQuantized")
def few_bit_table(g, kind):
    bits, blocks = g.one_of(4, 8), g.one_of(2, 4)
    table = g.fresh([5, blocks * 2 * bits], U8, constant=True)
    zeros = optional(g, g.fresh([5, blocks * bits // 8], U8, constant=True))
    rows = Value(g.random.integers(0, 5, g.sizes(2, 1, 3)))
    g(kind, table, rows, scales(g, [5, blocks]), zeros, bits=bits, block_size=16, error=1)


@contribution("QLinearWhere")
def quantised_choice(g, kind):
    x = g.pick(BYTES, (1, 4))
    operands = [*encoded(g, x), *encoded(g, g.fresh(x.shape, x.type)), *encoded(g, x)[1:]]
    g(kind, g.fresh(x.shape, BOOL), *operands, error=1)


@contribution("FusedConv")
def fused_convolution(g, kind):
    x = g.pick([F32], (4, 4))
    shape, outputs, options = convolution_operands(g, x)
    options |= g.one_of(
        {"activation": g.one_of("Relu", "Sigmoid", "Tanh")},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": g.one_of("Clip", "HardSigmoid"), "activation_params": [0.1, 0.6]},
    )
    constants = [g.fresh(one, F32, constant=True) for one in (shape, [outputs])]
    g(kind, x, *constants, error=10, **options)


@contribution("FusedGemm")
def fused_gemm(g, kind):
    x = g.pick([F32], (2, 2))
    options = g.some_of(alpha=0.5, beta=2.0) | g.one_of(
        {"activation": g.one_of("Relu", "Sigmoid", "Tanh", "Softsign")},
        {"activation": g.one_of("LeakyRelu", "Elu"), "activation_alpha": 0.3},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
    )
    constants = [g.fresh(one, F32, constant=True) for one in ([x.shape[1], 9], [9])]
    g(kind, x, *constants, error=10, **options)


@contribution("FusedMatMul")
def fused_product(g, kind):
    shape = [g.one_of(3, 8)] * g.between(2, 4)
    options = g.some_of(alpha=0.3, transA=1, transB=1)
    options |= g.some_of(transBatchA=1, transBatchB=1) if len(shape) > 2 else {}
    g(kind, *(g.pick([F32], shape=shape) for _ in "ab"), error=10, **options)


@contribution("QuickGelu")
def quick_gelu(g, kind):
    g(kind, g.pick([F32]), error=1, **g.some_of(alpha=1.0))


@contribution("SkipSimplifiedLayerNormalization")
def skip_rms_norm(g, kind):
    x = g.fresh([*g.sizes(2, 1, 3), g.between(8, 20)], F32)
    rows = [g.fresh(x.shape[-1:], F32, constant=True) for _ in range(g.between(1, 2))]
    g(kind, x, g.pick([F32], shape=x.shape), *rows, error=10, epsilon=0.01)


def padding_mask(g, batch, keys):
    lengths = g.random.integers(1, keys + 1, batch)
    return Value((np.arange(keys) < lengths[:, None]).astype(I32)), Value(lengths.astype(I32))


@contribution("EmbedLayerNormalization", "QEmbedLayerNormalization")
def embedding(g, kind):
    shape, quantised = g.sizes(2, 1, 4), kind.startswith(f"{MICROSOFT}.Q")
    ids = [Value(g.random.integers(0, 5, shape).astype(I32)) for _ in "ws"]
    shapes = [[5, 12]] * 3 + [[12]] * 2
    tables = [g.fresh(one, U8 if quantised else F32, constant=True) for one in shapes]
    steps = [scales(g) for _ in shapes] + [zero_point(g, U8) for _ in shapes] if quantised else []
    g(kind, *ids, *tables, padding_mask(g, *shape)[0], *steps, outputs=2, epsilon=0.01, error=5)


@contribution("Attention", "QAttention", "MultiHeadAttention")
def fused_attention(g, kind):
    (batch, heads), tokens, past = g.sizes(2, 1, 2), g.between(1, 6), g.one_of(0, 0, 3)
    shape, total = [batch, tokens, heads * 8], tokens + past
    options = {"num_heads": heads, "error": 30} | g.some_of(unidirectional=1, scale=0.3)
    bias = small(g, [3 * shape[2]], True)
    mask = optional(g, g.one_of(*padding_mask(g, batch, total)))
    added = optional(g, g.fresh([g.one_of(1, batch), heads, tokens, total], F32))
    if kind.endswith("HeadAttention"):
        cache = [small(g, [batch, heads, past, 8]) for _ in "kv" if past]
        operands = [*(small(g, shape) for _ in "qkv"), optional(g, bias), mask, added, *cache]
        return g(kind, *operands, outputs=1 + len(cache), **options)
    cache = small(g, [2, batch, heads, past, 8]) if past else None
    options["outputs"], sizes = 1 + bool(past), [shape[2], 3 * shape[2]]
    if kind.endswith(".Attention"):
        operands = [small(g, shape), small(g, sizes, True), bias, mask, cache]
        return g(kind, *operands, None if past else added, **options)
    steps = [g.constant(one, F32) for one in (0.01, 0.005)]
    operands = [g.fresh(shape, U8), stored_weights(g, sizes, I8), bias, *steps, mask]
    return g(kind, *operands, zero_point(g, U8), g.constant(0, I8), cache, **options)
