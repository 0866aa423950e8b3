# SPDX-License-Identifier: MIT
"""Values as the formats define them, each written out here, under default settings."""

import litert
import numpy as np
import pytest
import rocket_npu
from onnx import TensorProto, numpy_helper
from onnx_builder import Graph
from onnx_cases import noise
from programs import rocket_json
from tflite_cases import Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")

I8, U8, I32, I64, F32, F64 = np.int8, np.uint8, np.int32, np.int64, np.float32, np.float64
INF, NAN = np.inf, np.nan


def build(folder, case, *inputs, opset=21):
    g = Graph(opset)
    names = [g.input(f"x{i}", one.shape, one.dtype) for i, one in enumerate(inputs)]
    return g.save(folder / "model.onnx", case(g, *names))


def run(model, *inputs):
    return rocket_npu.Session(model, device="sim").run(*inputs)[0]


def double(g, number):
    return g("Constant", value=numpy_helper.from_array(np.array(number, F64)))


def node(kind, *constants, **attributes):
    return lambda g, *inputs: g(kind, *inputs, *constants, **attributes)


def through(*types):
    def case(g, x):
        for kind in types:
            x = g("Cast", x, to=getattr(TensorProto, kind))
        return x

    return case


def seconds_since(g, x):
    return through("FLOAT")(g, g("Sub", through("DOUBLE")(g, x), double(g, 1.8e9 + 0.25)))


def requantised(g, x):
    return g("QuantizeLinear", g("DequantizeLinear", x, 1.0, I8(0)), 2.0, I8(1))


ROW = np.arange(12, dtype=F32).reshape(1, 1, 1, 12)
TIES = F32([0.5, 1.5, 2.5, -0.5, -1.5, 126.5, 300, -300])
EXACT = {
    "cast wraps": (through("UINT8"), [I32([256, -1, 300, 2**31 - 1])], U8([0, 255, 44, 255])),
    "cast of int64": (through("INT32"), [I64([2**32 + 5, -(2**31) - 1])], I32([5, 2**31 - 1])),
    "cast to bool": (through("BOOL"), [F32([0, -0.0, 0.1, NAN])], np.bool_([0, 0, 1, 1])),
    "cast to float16": (through("FLOAT16", "FLOAT"), [F32([2049, 7e4])], F32([2048, INF])),
    "add wraps": (node("Add"), [U8([200, 255]), U8([100, 1])], U8([44, 0])),
    "subtract wraps": (node("Sub"), [U8([1, 0]), U8([2, 255])], U8([255, 1])),
    "multiply wraps": (node("Mul", I8(3)), [I8([100, -128, 2])], I8([44, -128, 6])),
    "int32 wraps": (node("Mul"), [I32([2**30 + 1]), I32([2**30 + 3])], I32([3])),
    "negate wraps": (node("Neg"), [I8([-128, 5])], I8([-128, -5])),
    "divide truncates": (node("Div"), [I8([7, -7, 7, -1]), I8([2, 2, -2, 2])], I8([3, -3, -3, 0])),
    "divide by a variable": (lambda g, x: g("Div", U8(9), x), [U8([2, 5, 10])], U8([4, 1, 0])),
    "int64 difference": (node("Sub", 2**62), [I64([2**62 + 89, 2**62 - 1])], I64([89, -1])),
    "int64 comparison": (node("Less", 2**62 + 1), [I64([2**62, 2**62 + 1])], np.bool_([1, 0])),
    "int64 sum": (node("ReduceSum"), [I64([2**62, 1, 2])], I64([2**62 + 3])),
    "int64 arg-max": (node("ArgMax"), [I64([2**62, 2**62 + 1])], I64([1])),
    "int64 power": (node("Pow", 39), [I64([3])], I64([3**39])),
    "int64 padding": (node("Pad", [1, 0], 2**62 + 1), [I64([7])], I64([2**62 + 1, 7])),
    "int32 bound": (node("Clip", I32(0), I32(2**24 + 1)), [I32([2**25, -4])], I32([2**24 + 1, 0])),
    "double inside": (seconds_since, [I64([1_800_000_050])], F32([49.75])),
    "double ports": (node("Add"), [F64([1e9]), F64([1e-6])], F64([1e9 + 1e-6])),
    "maximum of NaN": (node("Max"), [F32([NAN, 1, 2]), F32([1, NAN, INF])], F32([NAN, NAN, INF])),
    "minimum of NaN": (node("Min"), [F32([NAN, 1, 2]), F32([1, NAN, INF])], F32([NAN, NAN, 2])),
    "largest of NaN": (node("ReduceMax"), [F32([1, NAN, 2])], F32([NAN])),
    "expanded zero": (
        lambda g, x: g("Reciprocal", g("Expand", x, [2])),
        [F32([-0.0])],
        F32([-INF, -INF]),
    ),
    "ties": (node("QuantizeLinear", 1.0, I8(1)), [TIES], I8([1, 3, 3, 1, -1, 127, 127, -128])),
    "ties of a sum": (
        lambda g, x: g("QuantizeLinear", g("Add", x, 0.5), 1.0, I8(0)),
        [F32([0, 1, 2, -3])],
        I8([0, 2, 2, -2]),
    ),
    "ties of a requantisation": (requantised, [I8([1, 3, 5, -1, -3])], I8([1, 3, 3, 1, -1])),
    "dequantised in float32": (
        lambda g, x: g("Floor", g("DequantizeLinear", x, 0.7, I8(0))),
        [I8([10, 20])],
        F32([7, 14]),
    ),
    "a third": (
        node(
            "Resize",
            "",
            [1, 1, 1, 1 / 3],
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ),
        [ROW],
        ROW[..., ::3],
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact(tmp_path, name):
    case, inputs, expected = EXACT[name]
    model = build(tmp_path, case, *inputs)
    np.testing.assert_array_equal(run(model, *inputs), expected, strict=True)
    rocket_json("compile", model, "-o", tmp_path / "saved")
    np.testing.assert_array_equal(run(tmp_path / "saved", *inputs), expected, strict=True)


def test_integers_wrap_between_layers_of_the_npu(tmp_path):
    def case(g, x):
        pooled = [g("MaxPool", x, kernel_shape=[2, 2], pads=pads) for pads in ([0] * 4, [0] * 4)]
        return g("MaxPool", g("Add", *pooled), kernel_shape=[2, 2])

    def pool(x):
        return np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3)).max((4, 5))

    x = np.random.default_rng(1).integers(0, 256, (1, 16, 6, 6), U8)
    assert np.array_equal(run(build(tmp_path, case, x), x), pool(pool(x) + pool(x)))


def test_an_integer_division_by_zero_is_an_error(tmp_path):
    model = build(tmp_path, node("Div"), I32([1]), I32([1]))
    with pytest.raises(rocket_npu.InputError, match="divided by zero"):
        run(model, I32([1]), I32([0]))


def test_a_resize_of_set_10_rounds_up_when_it_shrinks(tmp_path):
    model = build(tmp_path, node("Resize", [1, 1, 1, 0.6]), ROW, opset=10)
    assert run(model, ROW).ravel().tolist() == [0, 2, 4, 5, 7, 9, 10]


@pytest.mark.parametrize("rounds", [False, True])
def test_a_float_bias_is_not_rounded_to_the_sums(tmp_path, rounds):
    x = np.random.default_rng(1).integers(-3, 4, (1, 16, 4, 4), I8)
    weights, bias = np.sign(noise(8, 16, 1, 1)).astype(I8), np.linspace(-0.45, 0.45, 8, dtype=F32)

    def case(g, x):
        y = g("Conv", *(g("DequantizeLinear", one, 1.0, I8(0)) for one in (x, weights)), bias)
        return g("DequantizeLinear", g("QuantizeLinear", y, 0.25, I8(0)), 0.25) if rounds else y

    exact = np.einsum("nchw,oc->nohw", x.astype(F64), weights[..., 0, 0]) + bias[:, None, None]
    expected = np.clip(np.round(exact * 4), -128, 127) / 4 if rounds else exact
    np.testing.assert_allclose(run(build(tmp_path, case, x), x), expected, atol=1e-5)


def test_a_float_add_is_not_rounded_into_a_quantised_product(tmp_path):
    x, weights = np.random.default_rng(1).integers(-9, 10, (2, 16, 16), I8)
    offsets = noise(16)

    def case(g, x):
        product = g("MatMul", *(g("DequantizeLinear", one, 2.0, I8(0)) for one in (x, weights)))
        return g("Add", product, offsets)

    model = build(tmp_path, case, x)
    np.testing.assert_allclose(run(model, x), 4.0 * x @ weights + offsets, atol=1e-3)
    assert rocket_json("inspect", model)["npu_share"] == 1


def attended(q, k, v, bias):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + bias
    with np.errstate(invalid="ignore"):
        shares = np.exp(scores - scores.max(-1, keepdims=True))
    return np.nan_to_num(shares / shares.sum(-1, keepdims=True)) @ v


AHEAD = np.arange(9) - np.arange(9)[:, None]
PADDED = np.arange(9)[:, None] < np.full(9, 7)


@pytest.mark.parametrize(
    ("mask", "attributes", "bias"),
    [
        (AHEAD.astype(I32), {}, AHEAD),
        (PADDED.astype(U8), {}, PADDED),
        (PADDED, {}, np.where(PADDED, 0, -INF)),
        (np.ones((9, 5), bool), {}, np.where(np.arange(9) < 5, 0, -INF)),
        (None, {"is_causal": 1, "left_window_size": 2}, np.where(abs(AHEAD + 1) <= 1, 0, -INF)),
        (None, {"right_window_size": 1}, np.where(AHEAD <= 1, 0, -INF)),
    ],
    ids=["int32 mask", "uint8 mask", "blind rows", "short mask", "left window", "right window"],
)
def test_attention(tmp_path, mask, attributes, bias):
    inputs = [*noise(3, 1, 2, 9, 8), *([] if mask is None else [mask])]
    model = build(tmp_path, node("Attention", **attributes), *inputs, opset=25)
    np.testing.assert_allclose(run(model, *inputs), attended(*inputs[:3], bias), atol=1e-5)
    assert rocket_json("inspect", model)["npu_share"] == 1


def standardised():
    """Pressure, year and the like, whose means the weights and the bias take out again."""
    means, deviations = np.tile([101325, 2020, 48, 1], 3), np.tile([50, 2, 0.01, 1], 3)
    weights = (noise(12, 8) / deviations[:, None]).astype(F32)
    return (means + noise(4, 12) * deviations).astype(F32), weights


def spectrum():
    """A loud bin over faint ones, and filters that each take one bin."""
    x = np.abs(noise(4, 16)) * F32(1e-12)
    x[:, 3] = 1e5
    return x, np.eye(16, dtype=F32) * F32(0.7)


def with_value(operand, value):
    pair = [noise(4, 16), np.abs(noise(16, 8))]
    pair[operand][2, 3] = value
    return pair


@pytest.mark.parametrize("fed", [False, True], ids=["stored", "fed"])
@pytest.mark.parametrize(
    "operands",
    [
        standardised(),
        spectrum(),
        [spectrum()[1], np.tile(spectrum()[0].T, 2)],
        [noise(5, 5000), noise(5000, 9)],
        [noise(4, 16) * F32(1e30), noise(16, 8) * F32(1e-36)],
        *(with_value(operand, value) for operand in (0, 1) for value in (-INF, NAN, 1e30)),
    ],
)
def test_a_float_product_on_the_npu_is_as_good_as_float32(tmp_path, operands, fed):
    x, weights = operands
    inputs = [x, weights] if fed else [x]
    model = build(tmp_path, node("MatMul", *([] if fed else [weights])), *inputs)
    plan = rocket_json("compile", model, "-o", tmp_path / "saved")
    assert plan["npu_share"] == 1
    ours, exact = run(tmp_path / "saved", *inputs), x.astype(F64) @ weights
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(ours[~finite], exact[~finite])
    # A float32 sum may be off by a few roundings of its terms' magnitudes.
    bound = 2**-21 * (np.abs(x).astype(F64) @ np.abs(weights))
    assert (np.abs(ours[finite] - exact[finite]) <= bound[finite]).all()


def test_a_log_mel_front_end_hears_faint_noise_beside_a_tone(tmp_path):
    time, bins = np.arange(128), np.arange(64)
    x = (np.sin(2 * np.pi * 5 * time / 128) + 1e-4 * noise(4, 128)).astype(F32)
    angles = 2 * np.pi * np.outer(time, bins) / 128
    cosines, sines = np.cos(angles).astype(F32), np.sin(angles).astype(F32)
    bank = np.repeat(np.eye(16, dtype=F32), 4, 0)

    def case(g, x):
        power = g("Add", *(g("Pow", g("MatMul", x, basis), 2.0) for basis in (cosines, sines)))
        return g("Log", g("Max", g("MatMul", power, bank), 1e-10))

    wide = x.astype(F64)
    exact = np.log(((wide @ cosines) ** 2 + (wide @ sines) ** 2) @ bank)
    assert np.ptp(exact) > 20
    np.testing.assert_allclose(run(build(tmp_path, case, x), x), exact, atol=0.02)


@pytest.mark.parametrize("divisor", [1.0, 3.0])
def test_whole_numbers_that_a_product_picks_stay_whole(tmp_path, divisor):
    table = 3 * np.random.default_rng(1).integers(0, 2**24 // 3, (16, 8))
    x = np.eye(16, dtype=F32)

    def case(g, x):
        return through("INT64")(g, g("Div", g("MatMul", x, table.astype(F32)), divisor))

    assert np.array_equal(run(build(tmp_path, case, x), x), table // divisor)


def written(folder, net, inputs, output):
    return net.write(folder / "model.tflite", inputs, [output])


@pytest.mark.parametrize("operator", ["FULLY_CONNECTED", "CONV_2D", "EMBEDDING_LOOKUP"])
def test_dynamic_range_weights_are_signed_whatever_their_type(tmp_path, operator):
    net, signed = Net(), np.random.default_rng(1).integers(-127, 128, (9, 16), I8)
    shape = (9, 1, 1, 16) if operator == "CONV_2D" else (9, 16)
    weights = net.tensor(shape, U8, 0.01, data=signed.view(U8))
    output = net.tensor([1], F32)
    if operator == "EMBEDDING_LOOKUP":
        x, expected = I32([8, 0]), 0.01 * signed[[8, 0]]
        net.op(operator, [source := net.tensor(x.shape, I32), weights], output)
    else:
        x = noise(1, 1, 3, 16) if operator == "CONV_2D" else noise(3, 16)
        expected, source = x @ (0.01 * signed.T), net.tensor(x.shape, F32)
        strides = {"options": "Conv2DOptions", "strideH": 1, "strideW": 1}
        net.op(operator, [source, weights], output, **(strides if operator == "CONV_2D" else {}))
    ours = run(written(tmp_path, net, [source], output), x)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_tflite_quantises_a_tie_away_from_zero(tmp_path):
    net, x = Net(), I8([1, 3, -1, -3])
    source = net.input([4], 1, 0)
    real = net.op("DEQUANTIZE", [source], net.tensor([4], F32))
    model = written(tmp_path, net, [source], net.op("QUANTIZE", [real], net.map([4], 2, 0)))
    assert run(model, x).tolist() == [1, 2, -1, -2]


def test_a_nearest_resize_picks_as_litert_does(tmp_path):
    for outputs in range(1, 60):
        net, x = Net(), np.arange(14, dtype=F32).reshape(1, 14, 1, 1)
        source, output = net.tensor(x.shape, F32), net.tensor([1] * 4, F32)
        net.op("RESIZE_NEAREST_NEIGHBOR", [source, [outputs, 1]], output)
        model = written(tmp_path, net, [source], output)
        assert np.array_equal(run(model, x), litert.run(model, x)), outputs


def test_a_size_that_the_file_does_not_know_is_worked_out(tmp_path):
    net, x, other = Net(), noise(1, 2, 3, 4), noise(1, 4, 6, 4)
    source = net.tensor(x.shape, F32)
    shape = net.op("SHAPE", [source], net.tensor([4], I32))
    plane = net.op("SLICE", [shape, [1], [2]], net.tensor([2], I32))
    size = net.op("MUL", [plane, [2]], net.tensor([2], I32))
    wide = net.op("RESIZE_NEAREST_NEIGHBOR", [source, size], net.tensor([1, 1, 1, 4], F32))
    total = net.op("ADD", [wide, net.tensor(other.shape, F32, data=other)], net.tensor([1], F32))
    ours = run(written(tmp_path, net, [source], total), x)
    assert np.array_equal(ours, x.repeat(2, 1).repeat(2, 2) + other)
