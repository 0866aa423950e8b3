# SPDX-License-Identifier: MIT
"""Recipes for the rarer forms of ONNX's layers, for its recurrent ones and for its loops."""

import numpy as np
from onnx import helper, numpy_helper
from random_graphs import BOOL, F32, F64, I32, I64, NodeRejected, Value
from random_onnx import element_type, recipe, window

GATE_FUNCTIONS = ["Sigmoid", "Tanh", "HardSigmoid", "ScaledTanh", "Softsign"]
UNBOUNDED_FUNCTIONS = ["Relu", "Affine", "LeakyRelu", "Elu", "Softplus"]


def newest(g):
    """Only a graph's first node can choose the operator set."""
    if not g.nodes:
        g.opset = 29


def small(g, shape, constant=None):
    value = g.fresh(shape, F32, constant=constant)
    value.data = (value.data / (1 + np.abs(value.data).max(initial=0))).astype(F32)
    return value


def feature_map(g, axes, channels=None):
    shape = [g.between(1, 2), channels or g.between(1, 4), *g.sizes(axes, 2, 6)]
    return g.pick([F32], shape=shape)


@recipe("Conv", "ConvTranspose", "ConvTranspose")
def any_convolution(g, kind):
    axes, group, depth, outputs = g.between(1, 3), g.one_of(1, 1, 2, 3), *g.sizes(2, 1, 3)
    x = feature_map(g, axes, group * depth)
    kernel, options = window(g, x.rank)
    shape = [group * outputs, depth] if kind == "Conv" else [group * depth, outputs]
    if kind == "Conv" and "auto_pad" not in options:
        options["pads"] = g.sizes(2 * axes, 0, 4)
    strides = options.get("strides", [1] * axes)
    if kind != "Conv" and g.chance(0.3):
        options["output_padding"] = [g.between(0, one - 1) for one in strides]
    elif kind != "Conv" and g.chance(0.3):
        options.pop("pads", None)
        options["output_shape"] = (np.array(x.shape[2:]) * strides - g.between(0, 1)).tolist()
    weights = g.fresh([*shape, *kernel], F32, constant=g.chance(0.7))
    bias = g.fresh([group * outputs], F32, constant=g.chance(0.8)) if g.chance(0.7) else None
    g(kind, x, weights, bias, error=3, group=group, **options)


@recipe("AveragePool", "MaxPool", "MaxPool", "LpPool")
def any_pool(g, kind):
    x = g.pick([F32], (3, 5), exact=kind == "MaxPool")
    kernel, options = window(g, x.rank)
    options |= g.some_of(ceil_mode=1, count_include_pad=1, storage_order=1, p=g.between(1, 3))
    if options.get("auto_pad") == "VALID":
        options.pop("ceil_mode", None)
    elif "auto_pad" in options:
        options.pop("dilations", None)
    outputs = g.between(1, 2) if kind == "MaxPool" else 1
    g(kind, x, kernel_shape=kernel, outputs=outputs, error=3 * (kind != "MaxPool"), **options)


@recipe("GlobalLpPool")
def global_norm(g, kind):
    g(kind, g.pick([F32], (3, 5)), error=3, **g.some_of(p=g.between(1, 3)))


@recipe("MaxUnpool")
def unpool(g, kind):
    x = feature_map(g, g.between(1, 3))
    axes = x.rank - 2
    options = {"kernel_shape": [3] * axes} | g.some_of(strides=[2] * axes, pads=[1] * 2 * axes)
    places = g.constant(g.random.permutation(x.data.size).reshape(x.shape), I64)
    g(kind, x, places, **options)


def window_positions(sizes, kernel, options):
    count = len(kernel)
    pads = np.reshape(options.get("pads", [0] * 2 * count), (2, count)).sum(0)
    spans = (np.array(kernel) - 1) * options.get("dilations", 1) + 1
    positions = (np.array(sizes) + pads - spans) // options.get("strides", 1) + 1
    if positions.min() < 1:
        raise NodeRejected
    return positions.tolist()


@recipe("Col2Im")
def fold(g, kind):
    image = g.sizes(g.between(2, 3), 3, 6)
    kernel, options = window(g, len(image) + 2)
    options.pop("auto_pad", None)
    windows = np.prod(window_positions(image, kernel, options))
    x = g.fresh([g.between(1, 2), g.between(1, 2) * np.prod(kernel), windows], F32)
    g(kind, x, g.list(image), g.list(kernel), error=3, **options)


@recipe("DeformConv")
def deformed(g, kind):
    group, sets = g.sizes(2, 1, 2)
    x = feature_map(g, 2, 4)
    kernel, options = window(g, 4)
    options.pop("auto_pad", None)
    positions, taps = window_positions(x.shape[2:], kernel, options), sets * np.prod(kernel)
    weights = g.fresh([2 * group, 4 // group, *kernel], F32, constant=g.chance(0.8))
    offsets, mask = (g.fresh([x.shape[0], n * taps, *positions], F32) for n in (2, 1))
    rest = [one if g.chance(0.6) else None for one in (g.fresh([2 * group], F32), mask)]
    options |= {"group": group, "offset_group": sets} | g.some_of(kernel_shape=kernel)
    g(kind, x, weights, offsets, *rest, error=10, **options)


@recipe("Resize", "Resize")
def any_resize(g, kind):
    if g.opset < 19:
        raise NodeRejected
    mode = g.one_of("nearest", "linear", "cubic")
    x = feature_map(g, 2 if mode == "cubic" else g.between(1, 3))
    axes = list(range(2, x.rank))
    transformation = g.one_of(
        "half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners", "tf_crop_and_resize"
    )
    options = {"mode": mode, "axes": axes, "coordinate_transformation_mode": transformation}
    options |= g.some_of(extrapolation_value=7.0, cubic_coeff_a=-0.5)
    if mode != "nearest" and x.rank == 4 and transformation.startswith("half") and g.chance(0.5):
        options |= {"antialias": 1} | g.some_of(exclude_outside=1)
    roi = g.random.uniform(-0.2, 0.4, (2, len(axes))) + np.array([[0], [0.8]])
    roi = g.constant(roi.ravel(), F32) if transformation.startswith("tf") else None
    error = 10 * (mode != "nearest")
    if g.chance(0.5):
        return g(
            kind,
            x,
            roi,
            g.constant(g.random.uniform(0.5, 3, len(axes)), F32),
            error=error,
            **options,
        )
    options |= g.some_of(keep_aspect_ratio_policy=g.one_of("not_larger", "not_smaller"))
    return g(kind, x, roi, None, g.list(g.sizes(len(axes), 2, 9)), error=error, **options)


@recipe("GridSample", "GridSample")
def sample(g, kind):
    x = feature_map(g, 2 + (g.opset >= 20 and g.chance(0.3)))
    mode = g.one_of("nearest", "linear", "cubic" if x.rank == 4 else "linear")
    options = g.some_of(
        mode=mode if g.opset >= 20 or mode == "nearest" else f"bi{mode}",
        padding_mode=g.one_of("zeros", "border", "reflection"),
        align_corners=1,
    )
    grid = g.fresh([x.shape[0], *g.sizes(x.rank - 2, 1, 4), x.rank - 2], F32)
    g(kind, x, grid, error=10, **options)


@recipe("AffineGrid")
def grid(g, kind):
    batch, axes = g.between(1, 2), g.between(2, 3)
    size = g.list([batch, 3, *g.sizes(axes, 2, 5)])
    g(kind, g.fresh([batch, axes, axes + 1], F32), size, error=3, **g.some_of(align_corners=1))


@recipe("RoiAlign")
def boxes(g, kind):
    x, count = feature_map(g, 2), g.between(1, 3)
    corners = np.sort(g.random.uniform(-2, 8, (count, 2, 2)), 1).reshape(count, 4)
    options = g.some_of(
        coordinate_transformation_mode=g.one_of("half_pixel", "output_half_pixel"),
        mode=g.one_of("avg", "max"),
        output_height=2,
        output_width=3,
        sampling_ratio=g.between(0, 2),
        spatial_scale=0.5,
    )
    images = Value(g.random.integers(0, x.shape[0], count))
    g(kind, x, Value(corners.astype(F32)), images, error=10, **options)


@recipe("InstanceNormalization", "GroupNormalization")
def group_norm(g, kind):
    groups = g.between(1, 3)
    x = g.fresh([g.between(1, 2), groups * g.between(1, 3), *g.sizes(g.between(1, 3), 3, 5)], F32)
    count = groups if kind == "GroupNormalization" and g.opset < 21 else x.shape[1]
    options = {"num_groups": groups, "epsilon": 0.01} | g.some_of(stash_type=1)
    g(kind, x, *(g.pick([F32], shape=[count]) for _ in "12"), error=30, **options)


@recipe("LRN")
def local_norm(g, kind):
    options = g.some_of(alpha=0.5, beta=0.4, bias=2.0)
    g(kind, g.pick([F32], (4, 4)), size=g.one_of(1, 3, 5), error=3, **options)


@recipe("LpNormalization")
def unit_norm(g, kind):
    x = g.pick([F32, F64], (1, 4), exact=True)
    g(kind, x, error=3, **g.some_of(axis=g.axis(x.rank), p=g.between(1, 2)))


@recipe("MeanVarianceNormalization")
def standardise(g, kind):
    x = Value(g.random.standard_normal(g.sizes(4, 3, 5)).astype(F32))
    g(kind, x, error=30, **g.some_of(axes=g.one_of([1, 2], [2, 3], [0, 1, 2, 3])))


def recurrent_operands(g, gates, options):
    steps, batch, size, units = g.between(1, 5), g.between(1, 3), *g.sizes(2, 1, 18)
    options |= g.some_of(direction=g.one_of("forward", "reverse", "bidirectional"))
    options["hidden_size"] = units
    ways = 1 + (options.get("direction") == "bidirectional")
    x, constant = small(g, [steps, batch, size]), g.chance(0.8)
    weights = [small(g, [ways, gates * units, depth], constant) for depth in (size, units)]
    lengths = Value(g.random.integers(1, steps + 1, batch).astype(I32))
    rest = [small(g, [ways, 2 * gates * units], constant), lengths, small(g, [ways, batch, units])]
    rest += [small(g, [ways, batch, units]), small(g, [ways, 3 * units], constant)]
    return x, weights, [one if g.chance(0.6) else None for one in rest]


@recipe("RNN", "GRU", "LSTM", "LSTM")
def recurrent(g, kind):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[kind]
    options = g.some_of(clip=0.7, layout=0, linear_before_reset=1, input_forget=g.between(0, 1))
    x, weights, rest = recurrent_operands(g, gates, options)
    if g.chance(0.4):
        count = functions * weights[0].shape[0]
        names = GATE_FUNCTIONS + UNBOUNDED_FUNCTIONS * ("clip" in options)
        options["activations"] = [g.one_of(*names) for _ in range(count)]
        options |= {"activation_alpha": [0.4] * count, "activation_beta": [0.6] * count}
    g(kind, x, *weights, *rest, outputs=2 + (kind == "LSTM"), error=10, **options)


def body(inputs, nodes, outputs):
    """Each port is a name, a type and a shape. Each node is a kind, its inputs and its output."""
    ports = [
        [helper.make_tensor_value_info(name, element_type(t), shape) for name, t, shape in side]
        for side in (inputs, outputs)
    ]
    made = [helper.make_node(kind, names.split(), [output]) for kind, names, output in nodes]
    return helper.make_graph(made, "body", *ports, [numpy_helper.from_array(I64(10), "ten")])


@recipe("Loop", "Loop")
def loop(g, kind):
    x, stops = g.pick([F32], (0, 3)), g.chance(0.5)
    graph = body(
        [("i", I64, []), ("on", BOOL, []), ("state", F32, x.shape)],
        [
            ("Less", "i ten", "more") if stops else ("Identity", "on", "more"),
            ("Tanh", "state", "next"),
            ("Neg", "next", "row"),
        ],
        [("more", BOOL, []), ("next", F32, x.shape), ("row", F32, x.shape)],
    )
    count = Value(np.array(g.between(1, 14)), constant=g.chance(0.6))
    if stops and g.chance(0.3):
        count = None
    g(kind, count, Value(np.array(True), constant=g.chance(0.6)), x, body=graph, outputs=2, error=3)


@recipe("Scan", "Scan")
def scan(g, kind):
    if not g.nodes and g.chance(0.3):
        g.opset = 8
    shape, axis = g.sizes(g.between(0, 2), 1, 3), 0
    graph = body(
        [("state", F32, shape), ("entry", F32, shape)],
        [("Sub", "entry state", "next"), ("Abs", "next", "row")],
        [("next", F32, shape), ("row", F32, shape)],
    )
    options = g.some_of(directions=[1], scan_input_directions=[1], scan_output_directions=[1])
    if g.opset > 8 and g.chance(0.5):
        axis = g.between(0, len(shape))
        options |= {"scan_input_axes": [axis], "scan_output_axes": [g.between(0, len(shape))]}
    batch = [2] * (g.opset == 8)
    sequence = g.fresh([*batch, *shape[:axis], g.between(1, 14), *shape[axis:]], F32)
    inputs = [None] * len(batch) + [g.fresh(batch + shape, F32), sequence]
    g(kind, *inputs, body=graph, num_scan_inputs=1, outputs=2, **options)


@recipe("CausalConvWithState")
def causal_convolution(g, kind):
    newest(g)
    x, taps, dilation = feature_map(g, 1), g.between(2, 4), g.between(1, 2)
    batch, channels, _ = x.shape
    weights = g.fresh([channels, 1, taps], F32, constant=g.chance(0.8))
    rest = [g.fresh([channels], F32), g.fresh([batch, channels, (taps - 1) * dilation], F32)]
    rest = [one if g.chance(0.6) else None for one in rest]
    options = {"dilation": dilation} | g.some_of(activation="silu")
    g(kind, x, weights, *rest, outputs=2, error=3, **options)


@recipe("GroupedMatMul")
def experts(g, kind):
    newest(g)
    rows, depth, columns, groups = g.sizes(4, 1, 9)
    options = g.some_of(transB=1)
    weights = g.fresh([groups, *([columns, depth] if options else [depth, columns])], F32)
    choices = Value(g.random.integers(0, groups, (rows, 2)))
    bias = g.fresh([groups, columns], F32) if g.chance(0.5) else None
    g(kind, g.fresh([rows, depth], F32), weights, choices, bias, error=3, **options)


@recipe("LinearAttention")
def linear_attention(g, kind):
    newest(g)
    batch, heads, group = g.sizes(3, 1, 2)
    tokens, depth, width = g.between(1, 12), *g.sizes(2, 2, 4)
    rule = g.one_of("linear", "gated", "delta", "gated_delta")
    operands = [small(g, [batch, tokens, heads * n]) for n in (group * depth, depth, width)]
    operands.append(small(g, [batch, heads, depth, width]) if g.chance(0.5) else None)
    decay = Value(-np.abs(g.noise([batch, tokens, heads * g.one_of(1, depth)], F32)))
    operands.append(decay if "gated" in rule else None)
    operands.append(small(g, [batch, tokens, g.one_of(1, heads)]) if "delta" in rule else None)
    options = {"q_num_heads": heads * group, "kv_num_heads": heads} | g.some_of(scale=0.4)
    g(kind, *operands, update_rule=rule, outputs=2, error=10, **options)


@recipe("ai.onnx.preview.FlexAttention")
def flexible_attention(g, kind):
    newest(g)
    if g.opset < 29:
        raise NodeRejected
    queries, keys = g.sizes(2, 1, 9)
    shape = [1, 2, queries, keys]
    change = body([("given", F32, shape)], [("Tanh", "given", "new")], [("new", F32, shape)])
    operands = [g.fresh([1, *sizes, 8], F32) for sizes in ([2, queries], [1, keys], [1, keys])]
    g(kind, *operands, error=10, **g.some_of(score_mod=change, prob_mod=change, scale=0.2))


@recipe("Attention")
def cached_attention(g, kind):
    batch, shared, group = g.sizes(3, 1, 2)
    queries, past = g.sizes(2, 1, 5)
    operands = [
        g.fresh([batch, heads, queries, 8], F32) for heads in (shared * group, shared, shared)
    ]
    cache = [g.fresh([batch, shared, past, 8], F32) for _ in "kv"]
    mask = g.fresh([queries, past + queries], F32) if g.chance(0.5) else None
    options = g.some_of(is_causal=1, qk_matmul_output_mode=g.one_of(0, 3))
    g(kind, *operands, mask, *cache, outputs=g.between(3, 4), error=10, **options)


@recipe("RotaryEmbedding", "com.microsoft.RotaryEmbedding")
def rotary(g, kind):
    batch, heads, tokens = g.sizes(3, 1, 3)
    options = {"num_heads": heads} | g.some_of(interleaved=1, rotary_embedding_dim=4)
    x = g.fresh(g.one_of([batch, heads, tokens, 8], [batch, tokens, heads * 8]), F32)
    caches = [g.fresh([9, options.get("rotary_embedding_dim", 8) // 2], F32) for _ in "cs"]
    positions = Value(g.random.integers(0, 9, (batch, tokens)))
    if "." not in kind:
        return g(kind, x, *caches, positions, error=3, **options)
    return g(kind, x, g.one_of(positions, g.list([2])), *caches, error=3, **options)
