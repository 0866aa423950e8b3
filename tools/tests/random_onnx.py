# SPDX-License-Identifier: MIT
"""Random ONNX graphs. ONNX's reference evaluator stands in where ONNX Runtime has no kernel."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from random_graphs import (
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Grower,
    Node,
    NodeRejected,
    Recipe,
    Value,
)

FLOATS = (F32, F32, F32, F32, F64, F16)
BYTES = (I8, U8)
INTEGERS = (*BYTES, I16, U16, I32, U32, I64, U64)
NUMBERS = (*FLOATS, *INTEGERS)
ANY = (*NUMBERS, BOOL)
MICROSOFT = "com.microsoft"
NEWEST_IN_RUNTIME = 26

SETTINGS = onnxruntime.SessionOptions()
SETTINGS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
SETTINGS.intra_op_num_threads = 1
SETTINGS.log_severity_level = 4
RECIPES = []


def recipe(*kinds):
    def register(function):
        RECIPES.extend(Recipe(kind, function) for kind in kinds)
        return function

    return register


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def runtime_errs(node):
    """ONNX Runtime pads a 3-D Col2Im wrongly, and does not crop or blur an unchanged axis.

    Its Bernoulli is inverted, and its one-sided inverse DFT is off at some lengths.
    """
    given = node.attributes.get
    crops = given("coordinate_transformation_mode") == "tf_crop_and_resize"
    mirrors = given("inverse") and given("onesided")
    return node.kind in ("Bernoulli", "Col2Im") or crops or mirrors or given("antialias")


class OnnxGrower(Grower):
    recipes = RECIPES

    def __init__(self, seed):
        super().__init__(seed)
        self.opset = self.one_of(self.between(7, 13), self.between(13, 26), self.between(23, 26))
        self.session = None, None

    def __call__(self, kind, *inputs, error=0, outputs=1, **attributes):
        """Inputs and attributes that this operator set lacks are left out."""
        if "." not in kind and kind != "SimplifiedLayerNormalization":
            if not self.nodes and not defs.has(kind, NEWEST_IN_RUNTIME):
                self.opset = defs.onnx_opset_version()
            if not defs.has(kind, self.opset) or defs.get_schema(kind, self.opset).deprecated:
                raise NodeRejected
            schema = defs.get_schema(kind, self.opset)
            attributes = {k: v for k, v in attributes.items() if k in schema.attributes}
            inputs = inputs[: schema.max_input]
        results = [Value(np.zeros(0)) for _ in range(outputs)]
        return self.add(Node(kind, list(inputs), attributes, results), error)

    def list(self, values):
        return self.constant(values, I64)

    def model(self, nodes, inputs, outputs):
        names, constants = {None: ""}, []
        for value in (one for node in nodes for one in (*node.inputs, *node.outputs)):
            if value not in names:
                names[value] = f"v{len(names)}"
                if value.constant:
                    constants.append(numpy_helper.from_array(value.data, names[value]))
        made = []
        for node in nodes:
            domain, _, kind = node.kind.rpartition(".")
            ends = ([names[value] for value in side] for side in (node.inputs, node.outputs))
            made.append(helper.make_node(kind, *ends, domain=domain, **node.attributes))

        def port(value):
            if value.data.size == 0:
                return onnx.ValueInfoProto(name=names[value])
            return helper.make_tensor_value_info(
                names[value], element_type(value.type), value.shape
            )

        graph = helper.make_graph(made, "g", map(port, inputs), map(port, outputs), constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        opsets.append(helper.make_opsetid("ai.onnx.preview", 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), names

    def evaluate(self, node, arrays):
        fed = {v: a for v, a in zip(node.inputs, arrays, strict=True) if v and not v.constant}
        try:
            if self.session[0] is not node:
                model, names = self.model([node], fed, node.outputs)
                try:
                    session = onnxruntime.InferenceSession(model.SerializeToString(), SETTINGS)
                except (runtime.NotImplemented, runtime.Fail) as error:
                    known = defs.has(node.kind, NEWEST_IN_RUNTIME) or MICROSOFT in node.kind
                    if isinstance(error, runtime.Fail) and known:
                        raise
                    session = ReferenceEvaluator(model)
                if runtime_errs(node):
                    session = ReferenceEvaluator(model)
                self.session = node, (session, names)
            session, names = self.session[1]
            feeds = {names[value]: array for value, array in fed.items()}
            results = [np.asarray(one) for one in session.run(None, feeds)]
        except Exception as error:
            raise NodeRejected from error
        # Where no size changes, ONNX Runtime and the evaluator disagree on whether anything does.
        if node.attributes.get("antialias") and results[0].shape == arrays[0].shape:
            raise NodeRejected
        # ONNX Runtime's Where turns -0 into 0, which a later division would show.
        if node.kind == "Where":
            results = [np.where(*arrays)]
        # Between the nodes of a whole graph, ONNX Runtime keeps float16 in float32, as we do.
        if node.kind != "Cast" and any(one.dtype == F16 and np.isinf(one).any() for one in results):
            raise NodeRejected
        return results

    def write(self, path, inputs, outputs):
        onnx.save(self.model(self.nodes, inputs, outputs)[0], path)


def half(x):
    """We compute float16 in float32, and round only at casts and outputs."""
    return int(x.type == F16)


@recipe("Abs", "Neg", "Relu", "Identity")
def plain(g, kind):
    g(kind, g.pick(NUMBERS, wild=True))


@recipe("Floor", "IsNaN")
def stepped(g, kind):
    g(kind, g.pick(FLOATS, exact=True, wild=True))


@recipe("If")
def choice(g, kind):
    shape, dtype = g.sizes(g.between(0, 3), 1, 4), g.one_of(*ANY)

    def branch(name):
        value = numpy_helper.from_array(g.noise(shape, dtype))
        node = helper.make_node("Constant", [], [name], value=value)
        port = helper.make_tensor_value_info(name, element_type(dtype), shape)
        return helper.make_graph([node], name, [], [port])

    g(kind, g.pick([BOOL], shape=[1]), then_branch=branch("then"), else_branch=branch("else"))


@recipe("Not")
def negation(g, kind):
    g(kind, g.pick([BOOL]))


@recipe("Erf", "HardSwish", "Mish", "Sigmoid", "Softplus", "Tanh", "Elu", "LeakyRelu")
@recipe("HardSigmoid", "Gelu", f"{MICROSOFT}.Gelu")
def smooth(g, kind):
    options = g.some_of(
        alpha=g.one_of(0.1, 1.5, -0.5), beta=0.3, approximate=g.one_of("none", "tanh")
    )
    x = g.pick(FLOATS)
    # In doubles, ONNX Runtime still has constants of float32.
    g(kind, x, error=1e5 if x.type == F64 else 1, **({} if "." in kind else options))


@recipe("Cos", "Exp", "Log", "Reciprocal", "Sin", "Sqrt")
def steep(g, kind):
    g(kind, g.pick(FLOATS, exact=True, wild=kind not in ("Cos", "Sin")), error=1)


@recipe("Add", "Sub", "Mul", "Add", "Mul", "Max", "Min", "Sum", "PRelu", "Div", "Pow")
@recipe("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "And", "Or", "Xor")
def binary(g, kind):
    exact = kind not in ("Add", "Sub", "Mul", "Max", "Min", "Sum", "PRelu")
    wild = kind not in ("Pow", "PRelu")
    x = g.pick([BOOL] if kind in ("And", "Or", "Xor") else ANY, exact=exact, wild=wild)
    exact |= x.data.dtype.kind != "f"
    if exact and x.slack:
        raise NodeRejected
    count = g.between(0, 2) if kind in ("Max", "Min", "Sum") else 1
    types = [x.type, F32, I64] if kind == "Pow" else [x.type]
    operands = [x] + [
        g.pick(types, exact=exact, wild=wild, shape=g.broadcast(x.shape)) for _ in range(count)
    ]
    if kind != "PRelu" and g.chance(0.3):
        operands.reverse()
    if x.data.dtype.kind != "f" and kind == "Div" and np.isin(operands[1].data, [0, -1]).any():
        raise NodeRejected  # The processor would trap.
    if kind == "Pow" and operands[0].data.dtype.kind != "f":
        powers = np.abs(operands[0].data.astype(F64) ** operands[1].data)
        if not (powers < 2**24).all() or operands[1].data.dtype.kind == "f":
            raise NodeRejected  # ONNX Runtime goes through doubles.
    compares = kind.startswith(("Equal", "Greater", "Less"))
    rounds = operands[0].data.dtype.kind == "f" and not compares
    g(kind, *operands, error=rounds and (kind in ("Pow", "Sum") or half(x)))


@recipe("Where")
def where(g, kind):
    x = g.pick(ANY, wild=True)
    other = g.pick([x.type], wild=True, shape=g.broadcast(x.shape))
    g(kind, g.pick([BOOL], shape=g.broadcast(x.shape)), *g.one_of((x, other), (other, x)))


@recipe("Clip")
def clip(g, kind):
    x = g.pick(NUMBERS, wild=g.chance(0.5), suits=lambda value: not np.isinf(value.data).any())
    if np.isinf(x.data).any():
        raise NodeRejected  # ONNX Runtime's default bounds are finite, and the evaluator's are not.
    bounds = g.one_of([0, 6], [-1, 1], g.noise([2], x.type, x.data.dtype.kind != "f"))
    if g.opset < 11:
        return g(kind, x, **g.some_of(min=float(bounds[0]), max=float(bounds[1])))
    given = [Value(np.array(one).astype(x.type), constant=g.chance(0.8)) for one in bounds]
    return g(kind, x, *(one if g.chance(0.8) else None for one in given))


@recipe("Cast", "Cast")
def cast(g, kind):
    target = g.one_of(*ANY)
    x = g.pick(ANY, exact=True, wild=True)
    cuts = x.data.dtype.kind == "f" and np.issubdtype(target, np.integer)
    if cuts and not (np.abs(x.data) < 2**31).all():
        raise NodeRejected  # The result is undefined.
    if cuts and target in (U32, U64) and (x.data < 0).any():
        raise NodeRejected  # The result is undefined.
    g(kind, x, to=element_type(target), **g.some_of(saturate=1, round_mode="up"))


@recipe("ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum")
def reduction(g, kind):
    picks = kind in ("ReduceMax", "ReduceMin")
    x = g.pick(ANY if picks else (*FLOATS, I32, I64), exact=kind == "ReduceL2")
    axes = g.axes(x.rank) if g.chance(0.8) else []
    options = g.some_of(keepdims=g.between(0, 1), noop_with_empty_axes=g.between(0, 1))
    error = 0 if picks or x.data.dtype.kind != "f" else 10
    listed = {"axes": axes} if axes else {}
    g(kind, x, g.list(axes) if axes else None, error=error, **listed, **options)


@recipe("ArgMax")
def arg_max(g, kind):
    x = g.pick(NUMBERS, (1, 5), exact=True)
    options = g.some_of(axis=g.axis(x.rank), keepdims=g.between(0, 1))
    g(kind, x, **options, **g.some_of(select_last_index=g.between(0, 1)))


@recipe("TopK")
def top_k(g, kind):
    x = g.pick(NUMBERS, (1, 5), exact=True)
    axis = g.axis(x.rank)
    k = g.between(1, x.shape[axis])
    # With sorted=0 the order is undefined, unless there is only one result.
    options = g.some_of(largest=g.between(0, 1), sorted=int(k > 1))
    g(kind, x, g.list([k]), outputs=2, axis=axis, k=k, **options)


@recipe("DepthToSpace")
def depth_to_space(g, kind):
    block = g.between(1, 3)
    x = g.pick(NUMBERS, shape=[factor * g.between(1, 3) for factor in (1, block**2, 1, 1)])
    g(kind, x, blocksize=block, **g.some_of(mode=g.one_of("DCR", "CRD")))


@recipe("GlobalAveragePool", "GlobalMaxPool")
def global_pool(g, kind):
    g(kind, g.pick(FLOATS, (3, 5)), error=1)


@recipe("Softmax")
def softmax(g, kind):
    x = g.pick(FLOATS, (1, 5))
    g(kind, x, error=1, **g.some_of(axis=g.axis(x.rank)))


def window(g, rank, dilates=True):
    kernel = g.sizes(rank - 2, 1, 4)
    options = g.some_of(strides=g.sizes(rank - 2, 1, 3))
    if g.chance(0.3):
        options["auto_pad"] = g.one_of("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    elif g.chance(0.7):
        options["pads"] = [g.between(0, size - 1) for size in kernel * 2]
    if g.chance(0.3):
        options["dilations"] = g.sizes(rank - 2, 1, 2 if dilates else 1)
    return kernel, options


@recipe("AveragePool", "MaxPool")
def pool(g, kind):
    x = g.pick((*FLOATS, *BYTES) if kind == "MaxPool" else FLOATS, (3, 4))
    kernel, options = window(g, x.rank, g.chance(0.2))
    options |= g.some_of(ceil_mode=1, count_include_pad=g.between(0, 1), storage_order=1)
    if x.type == F64:
        options.pop("ceil_mode", None)  # Only the evaluator takes doubles, and it then gives NaN.
    g(kind, x, kernel_shape=kernel, error=int(kind == "AveragePool"), **options)


def scales(g, count=None):
    chosen = g.one_of(0.25, 0.125, g.random.uniform(0.02, 0.1))
    return g.constant(chosen if count is None else g.random.uniform(0.01, 0.03, count), F32)


def zero_point(g, dtype, shape=()):
    return g.constant(g.random.integers(-20, 20, shape) + 128 * (dtype == U8), dtype)


def weights(g, shape, axis, like):
    """Eight-bit ones through DequantizeLinear, most likely if the input has come that way."""
    source = next((node.kind for node in g.nodes if like in node.outputs), "")
    if like.type != F32 or g.opset < 13 or not g.chance(0.9 if "Dequantize" in source else 0.1):
        return g.fresh(shape, like.type, constant=True)
    dtype, count = g.one_of(*BYTES), g.one_of(None, shape[axis])
    stored = g.fresh(shape, dtype, constant=True)
    if g.chance(0.2):
        stored.data = (stored.data % 3 + 127 * (dtype == U8)).astype(dtype)
    scale = scales(g, count)
    scale.data /= 1 if g.chance(0.3) else 16
    return g("DequantizeLinear", stored, scale, zero_point(g, dtype, scale.shape), axis=axis)


def convolution_operands(g, x, transposed=False):
    channels = x.shape[1]
    kernel, options = window(g, x.rank)
    group = g.one_of(1, 1, 1, channels, 2 - channels % 2) if not transposed or g.chance(0.1) else 1
    outputs = group * g.one_of(1, 1, 2, 5, 17)
    shape = [channels, outputs // group] if transposed else [outputs, channels // group]
    options |= g.some_of(kernel_shape=kernel) | (
        {"group": group} if group > 1 else g.some_of(group=1)
    )
    return [*shape, *kernel], outputs, options


@recipe("Conv", "Conv", "ConvTranspose")
def convolution(g, kind, x=None):
    transposed = kind == "ConvTranspose"
    x = x or g.pick((F32, F32, F32, F16), (3 + transposed, 4))
    shape, outputs, options = convolution_operands(g, x, transposed)
    if transposed and g.chance(0.3):
        options["output_padding"] = [
            g.between(0, one - 1) for one in options.get("strides", [1, 1])
        ]
    if transposed and g.chance(0.05):
        options["output_shape"] = [2 * size for size in x.shape[2:]]
    bias = g.fresh([outputs], x.type, constant=True) if g.chance(0.7) else None
    return g(kind, x, weights(g, shape, int(transposed), x), bias, error=3, **options)


@recipe("MatMul", "MatMul")
def product(g, kind, x=None):
    x = x or g.pick(FLOATS, (1, 4), wild=True)
    shape = [x.shape[-1], g.one_of(1, 3, 8, 20)]
    if g.chance(0.5):
        return g(kind, x, weights(g, shape, 1, x), error=3)
    shape = [*g.broadcast(x.shape[:-2]), *shape] if g.chance(0.9) else shape[:1]
    return g(kind, x, g.pick([x.type], wild=True, shape=shape), error=3)


@recipe("Gemm")
def gemm(g, kind, x=None):
    x = x or g.pick(FLOATS, (2, 2))
    options = g.some_of(alpha=0.7, beta=g.one_of(0.0, 1.0, -2.0), transA=g.between(0, 1), transB=1)
    rows, depth = x.shape[:: -1 if options.get("transA") else 1]
    columns, flipped = g.one_of(1, 3, 8, rows), options.get("transB", 0)
    shape = [columns, depth] if flipped else [depth, columns]
    right = weights(g, shape, 1 - flipped, x) if g.chance(0.7) else g.pick([x.type], shape=shape)
    bias = g.pick([x.type], shape=g.broadcast([rows, columns])) if g.chance(0.8) else None
    return g(kind, x, right, bias, error=3, **options)


@recipe("BatchNormalization")
def batch_norm(g, kind, x=None):
    x = x or g.pick(FLOATS, (2, 5))
    constant = g.chance(0.9)
    scale, bias, mean, variance = (g.fresh(x.shape[1:2], x.type, constant=constant) for _ in "1234")
    variance.data = np.abs(variance.data) + x.type(0.2)
    options = g.some_of(epsilon=0.01, momentum=0.5, spatial=1, training_mode=0)
    return g(kind, x, scale, bias, mean, variance, error=3 + 1e5 * (x.type == F64), **options)


@recipe("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_norm(g, kind):
    x = g.pick(FLOATS, (1, 4), exact=True)
    options = g.some_of(axis=g.axis(x.rank), stash_type=1) | g.some_of(epsilon=0.01)
    shape = x.shape[options.get("axis", -1) :]
    if x.data.reshape(-1, np.prod(shape)).astype(F64).std(1).min() < 0.1:
        raise NodeRejected
    beta = [g.pick([x.type], shape=shape)] if kind == "LayerNormalization" and g.chance(0.6) else []
    g(kind, x, g.pick([x.type], shape=shape), *beta, error=1e7 if x.type == F64 else 10, **options)


@recipe(f"{MICROSOFT}.SkipLayerNormalization")
def skip_norm(g, kind):
    x = g.fresh([*g.sizes(2, 1, 3), g.between(8, 20)], F32)
    rows = [g.fresh(x.shape[-1:], F32, constant=True) for _ in range(g.between(1, 3))]
    g(kind, x, g.pick([F32], shape=x.shape), *rows, error=10, **g.some_of(epsilon=0.01))


@recipe(f"{MICROSOFT}.BiasGelu", f"{MICROSOFT}.FastGelu")
def biased_gelu(g, kind):
    x = g.pick([F32], (1, 4))
    g(kind, x, g.pick([F32], shape=x.shape[-1:]), error=1)


@recipe("Attention", "Attention")
def attention(g, kind):
    dtype, (batch, shared, group) = g.one_of(F32, F32, F32, F16), g.sizes(3, 1, 2)
    queries, keys, size, width = g.sizes(2, 1, 9) + [g.one_of(4, 8, 12) for _ in "12"]
    shapes = [(shared * group, queries, size), (shared, keys, size), (shared, keys, width)]
    options = g.some_of(is_causal=g.between(0, 1), scale=0.3, qk_matmul_output_mode=g.between(0, 3))
    if g.chance(0.5):
        operands = [g.fresh([batch, *shape], dtype) for shape in shapes]
    else:
        operands = [g.fresh([batch, tokens, heads * each], dtype) for heads, tokens, each in shapes]
        options |= {"q_num_heads": shared * group, "kv_num_heads": shared}
    if g.chance(0.4):
        options |= g.some_of(softcap=2.0, softmax_precision=1, left_window_size=g.between(-1, 3))
        options |= {} if options.get("is_causal") else g.some_of(right_window_size=g.between(-1, 3))
    if g.chance(0.6):
        shape = [*g.broadcast([batch, shared * group]), queries, keys]
        operands.append(g.fresh(shape, g.one_of(dtype, BOOL), constant=g.chance(0.4)))
    g(kind, *operands, error=10, **options)


@recipe("Resize", "Resize", "Resize", "Upsample")
def resize(g, kind):
    if kind == "Upsample" and not g.nodes:
        g.opset = g.between(7, 9)  # No later set has it.
    mode = g.one_of("nearest", "nearest", "linear", "cubic" if g.chance(0.3) else "linear")
    x = g.pick((F32, F32, U8, I8, I32), (4, 4))
    if mode == "cubic" or g.chance(0.3):
        x = g.fresh([1, 2, *g.sizes(2, 1, 30)], F32, constant=mode == "cubic")
    factors = [g.one_of(1, 2, 3, 1 / 3, 0.5, 0.6, 1.5, g.random.uniform(0.3, 3)) for _ in "yx"]
    factors = [1, 1, *factors] if mode == "cubic" or g.chance(0.8) else [1, *factors, 1]
    options = {"mode": mode} | g.some_of(
        coordinate_transformation_mode=g.one_of(
            "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
        ),
        nearest_mode=g.one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        cubic_coeff_a=-0.5,
        extrapolation_value=1.0,
        antialias=0,
        keep_aspect_ratio_policy="stretch",
        exclude_outside=int(mode == "cubic" and g.chance(0.3)),
    )
    if g.chance(0.2):
        options |= g.one_of(
            {"antialias": 1},
            {"axes": [0, 1, 2, 3]},
            {"keep_aspect_ratio_policy": "not_larger"},
            {
                "coordinate_transformation_mode": g.one_of(
                    "half_pixel_symmetric", "tf_crop_and_resize"
                )
            },
        )
    error = 0 if mode == "nearest" else 1 if x.type != F32 else 10
    listed, nothing = g.constant(factors, F32), g.constant([], F32)
    if kind == "Upsample" or g.opset < 11:
        return g(kind, x, listed, scales=listed.data.tolist(), error=error, mode=mode)
    if g.chance(0.5):
        return g(kind, x, nothing, listed, error=error, **options)
    sizes = g.list(np.maximum(np.array(x.shape) * factors, 1))
    return g(kind, x, nothing, nothing if g.opset < 13 else None, sizes, error=error, **options)


def quantised(g, x, prefix=""):
    if not np.isfinite(x.data).all():
        raise NodeRejected
    dtype = g.one_of(*BYTES)
    scale = scales(g)
    if g.chance(0.7):
        scale.data = F32(max(np.abs(x.data).max(), 0.1) / 100).reshape(())
    options = g.some_of(axis=0, block_size=0, saturate=1, precision=TensorProto.FLOAT)
    zero = zero_point(g, dtype) if g.chance(0.9) else None
    if zero is None:
        options |= g.some_of(output_dtype=element_type(dtype))
    options = g.some_of(axis=0) if prefix else options
    return g(f"{prefix}QuantizeLinear", x, scale, zero, error=int(x.slack > 0), **options)


def dequantised(g, x, prefix=""):
    node = next((node for node in g.nodes if x in node.outputs and "Quantize" in node.kind), None)
    same = node and g.chance(0.9)
    encoding = node.inputs[1:] if same else [scales(g), zero_point(g, x.type)]
    options = {} if prefix else g.some_of(axis=0, block_size=0, output_dtype=TensorProto.FLOAT)
    return g(f"{prefix}DequantizeLinear", x, *encoding, **options)


@recipe("", "", f"{MICROSOFT}.")
def quantise(g, prefix):
    stored = quantised(g, g.pick([F32]), prefix)
    if g.chance(0.6):
        dequantised(g, stored, prefix)


@recipe("", f"{MICROSOFT}.")
def dequantise(g, prefix):
    dequantised(g, g.pick(BYTES), prefix)


@recipe("Conv", "Conv", "ConvTranspose", "MatMul", "Gemm", "BatchNormalization")
def quantised_layer(g, kind):
    """As QDQ quantisers write it, perhaps with float steps before the rounding."""
    make, ranks = {
        "MatMul": (product, (2, 4)),
        "Gemm": (gemm, (2, 2)),
        "BatchNormalization": (batch_norm, (2, 4)),
    }.get(kind, (convolution, (4, 4)))
    x = make(g, kind, dequantised(g, g.pick(BYTES, ranks)))
    if g.chance(0.4):
        by_channel = x.shape[-1:] if make in (product, gemm) else [x.shape[1]] + [1] * (x.rank - 2)
        x = g(g.one_of("Add", "Sub", "Mul"), x, g.fresh(by_channel, F32, constant=True))
    if g.chance(0.4):
        x = g("Relu", x)
    if g.chance(0.8):
        quantised(g, x)


@recipe("Add", "Sub", "Mul", "Concat")
def quantised_pair(g, kind):
    first = g.pick(BYTES, (1, 4))
    pair = [dequantised(g, one) for one in (first, g.pick(BYTES, shape=first.shape))]
    # The NPU is within a step, even where float arithmetic is exact.
    quantised(g, g(kind, *pair, error=1, axis=g.axis(first.rank)))


def encoded(g, x):
    return [x, scales(g), zero_point(g, x.type)]


@recipe("QLinearConv", "QLinearMatMul", f"{MICROSOFT}.QGemm")
def quantised_product(g, kind):
    convolves, dense = kind == "QLinearConv", kind.endswith("QGemm")
    x = g.pick(BYTES, (3, 4) if convolves else (2, 2 if dense else 4))
    if convolves:
        shape, outputs, options = convolution_operands(g, x)
    else:
        options = g.some_of(alpha=0.5, transA=0, transB=1) if dense else {}
        outputs = g.one_of(3, 8, 20)
        shape = [x.shape[-1], outputs][:: -1 if options.get("transB") else 1]
    # On x86, ONNX Runtime's kernels saturate for unsigned inputs with signed weights.
    right = g.fresh(shape, x.type, constant=convolves or g.chance(0.7))
    scale = scales(g, outputs if right.constant and g.chance(0.5) else None)
    zero = g.constant(np.full(scale.shape, 128 * (x.type == U8)), x.type)
    bias = g.constant(g.random.integers(-999, 999, outputs), I32) if g.chance(0.7) else None
    result = [g.constant(g.random.uniform(1, 4), F32), zero_point(g, x.type)]
    tail = [bias, *result] if dense else [*result, bias]
    g(kind, *encoded(g, x), right, scale, zero, *tail, error=1, **options)


@recipe("Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "Softmax")
@recipe("AveragePool", "GlobalAveragePool")
def quantised_contribution(g, name):
    x = g.pick(BYTES, (4, 4) if "Pool" in name else (1, 4))
    operands, result, options = encoded(g, x), encoded(g, x)[1:], {}
    if name in ("Add", "Mul", "Concat"):
        shape = x.shape if name == "Concat" else g.broadcast(x.shape)
        operands += encoded(g, g.pick([x.type], shape=shape))
    if name == "Softmax":
        result = [g.constant(1 / 256, F32), g.constant(np.iinfo(x.type).min, x.type)]
        options = {"opset": g.one_of(11, 13)} | g.some_of(axis=g.axis(x.rank))
    elif name == "AveragePool":
        kernel, options = window(g, 4)
        options.pop("dilations", None)
        options |= {"kernel_shape": kernel} | g.some_of(count_include_pad=1, channels_last=0)
    else:
        by_name = {"Concat": {"axis": g.axis(x.rank)}, "LeakyRelu": g.some_of(alpha=0.3)}
        options = by_name.get(name, g.some_of(channels_last=0) if "Pool" in name else {})
    inputs = [*result, *operands] if name == "Concat" else [*operands, *result]
    g(f"{MICROSOFT}.QLinear{name}", *inputs, error=1, **options)


@recipe("Reshape")
def reshape(g, kind):
    x = g.pick(ANY, wild=True)
    shape = [int(size) for size in g.random.permutation([*x.shape, 1])]
    if len(shape) > 1 and g.chance(0.5):
        shape[:2] = [shape[0] * shape[1]]
    if g.chance(0.5):
        shape[g.axis(len(shape))] = -1
    if x.shape[:1] == shape[:1] and g.chance(0.5):
        return g(kind, x, g.list([0, *shape[1:]]), **g.some_of(allowzero=0))
    return g(kind, x, g.list(shape), **g.some_of(allowzero=1))


@recipe("Flatten")
def flatten(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    g(kind, x, **g.some_of(axis=g.between(-x.rank, x.rank)))


@recipe("Squeeze", "Unsqueeze")
def squeeze(g, kind):
    x = g.pick(ANY, (0, 4), wild=True)
    if kind == "Squeeze":
        axes = [axis for axis in g.axes(x.rank) if x.shape[axis] == 1]
    else:
        axes = g.axes(x.rank + 2, 2)[:2]
    g(kind, x, *([g.list(axes)] if axes else []), **({"axes": axes} if axes else {}))


@recipe("Transpose", "Transpose")
def transpose(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    g(kind, x, **g.some_of(perm=g.random.permutation(x.rank).tolist()))


@recipe("Concat")
def concat(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    axis, parts = g.axis(x.rank), [x]
    for _ in range(g.between(0, 2)):
        shape = x.shape
        shape[axis] = g.one_of(shape[axis], 1, 16)
        parts.insert(g.between(0, 1), g.pick([x.type], wild=True, shape=shape))
    g(kind, *parts, axis=axis)


@recipe("Split")
def split(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    options, count = g.some_of(axis=g.axis(x.rank)), g.between(1, 3)
    length = x.shape[options.get("axis", 0)]
    if g.chance(0.5) or length < count:
        return g(kind, x, outputs=count, num_outputs=count, **options)
    sizes = (g.random.multinomial(length - count, [1 / count] * count) + 1).tolist()
    return g(kind, x, g.list(sizes), split=sizes, outputs=count, **options)


@recipe("Slice", "Slice")
def cut(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    axes = g.axes(x.rank)[:2]

    def places():
        far = [2**63 - 1, -(2**63), 2**31 - 1, -99]
        return [g.one_of(*far) if g.chance(0.3) else g.axis(x.shape[axis] + 1) for axis in axes]

    starts, ends = places(), places()
    steps = g.list([g.one_of(1, 2, -1, -2, 9) for _ in axes]) if g.chance(0.7) else None
    g(kind, x, *map(g.list, (starts, ends, axes)), steps, starts=starts, ends=ends, axes=axes)


@recipe("Pad")
def pad(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance(0.4) else None
    pads = [g.one_of(0, 0, 1, 2, -1) for _ in range(2 * len(axes or x.shape))]
    if min(pads) < 0 and min(x.shape) < 3:
        raise NodeRejected
    value = g.fresh([], x.type, True, g.chance(0.7)) if g.chance(0.6) else None
    options = g.some_of(mode="constant", value=1.5)
    g(kind, x, g.list(pads), value, axes and g.list(axes), pads=pads, **options)


def indices(g, shape, size, dtype=None, constant=None):
    picked = g.fresh(shape, dtype or g.one_of(I32, I64), constant=constant)
    picked.data = np.asarray(g.random.integers(-size, size, shape)).astype(picked.type)
    return picked


@recipe("Gather", "GatherElements")
def gather(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    options = g.some_of(axis=g.axis(x.rank))
    size = x.shape[options.get("axis", 0)]
    if kind == "Gather":
        return g(kind, x, indices(g, g.sizes(g.between(0, 2), 1, 3), size), **options)
    shape = [g.between(1, one) for one in x.shape]
    return g(kind, x, indices(g, shape, size), **options)


@recipe("GatherND")
def gather_places(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    shape = [*g.sizes(g.between(0, 2), 1, 3), g.between(1, x.rank)]
    g(kind, x, indices(g, shape, min(x.shape), I64), **g.some_of(batch_dims=0))


@recipe("Expand")
def expand(g, kind):
    x = g.pick(ANY, (0, 4), wild=True)
    shape = [g.between(1, 3) if size == 1 else g.one_of(1, size) for size in x.shape]
    g(kind, x, g.list(g.one_of([2, *shape], shape, shape[1:])))


@recipe("Tile")
def tile(g, kind):
    x = g.pick(ANY, (1, 4), wild=True)
    g(kind, x, g.list(g.sizes(x.rank, 1, 2)))


@recipe("Trilu")
def triangle(g, kind):
    diagonal = g.list(g.between(-3, 3)) if g.chance(0.7) else None
    g(kind, g.pick(ANY, (2, 4), wild=True), diagonal, **g.some_of(upper=g.between(0, 1)))


@recipe("Dropout")
def dropout(g, kind):
    training = g.constant(False, BOOL) if g.chance(0.5) else None
    g(kind, g.pick(FLOATS), g.constant(0.3, F32), training, **g.some_of(ratio=0.3, seed=1))


@recipe("Shape")
def measure(g, kind):
    x = g.pick(ANY, (1, 5), wild=True)
    shape = g(kind, x, **g.some_of(start=g.between(-6, 2), end=g.between(-2, 6)))
    if g.chance(0.5):
        value = numpy_helper.from_array(g.noise([1], g.one_of(*ANY), True))
        g("ConstantOfShape", shape, **g.some_of(value=value))


@recipe("Constant")
def literal(g, kind):
    tensor = numpy_helper.from_array(g.noise(g.sizes(g.between(0, 3), 1, 4), g.one_of(*ANY), True))
    forms = {
        "value_float": 0.1,
        "value_floats": [0.1],
        "value_int": 2**60 + 1,
        "value_ints": [3, 4],
    }
    name = g.one_of("value", *forms) if g.opset >= 12 else "value"
    g(kind, **{name: forms.get(name, tensor)})


@recipe("Range")
def count(g, kind):
    dtype = g.one_of(F32, F64, I32, I64)
    start = g.between(-5, 5) + (2**60 if dtype == I64 and g.chance(0.3) else 0)
    step = g.one_of(1, 3, -2) * (1 if dtype in (I32, I64) else g.one_of(1, 0.1))
    limit = start + g.between(1, 9) * (step if g.chance(0.5) else int(np.sign(step)))
    bounds = (g.constant(one, dtype) for one in (start, limit, step))
    g(kind, *bounds, error=10 * (dtype in (F32, F64)), **g.some_of(stash_type=1))
