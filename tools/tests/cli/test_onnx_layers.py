# SPDX-License-Identifier: MIT
"""What the random graphs cannot show of ONNX's layers: their size, their place and their files."""

import frameworks
import numpy as np
import onnx
import onnxruntime
import pytest
import rocket_npu
from onnx_builder import Graph
from onnxruntime import quantization
from programs import rocket_json
from saved_programs import expect_from_model_and_program

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def noise(*shape, scale=1.0):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) * np.float32(scale)


def run(model, *inputs):
    return rocket_npu.Session(model, device="sim").run(*inputs)


def lstm(g, x, size, units):
    weights = [noise(2, 4 * units, depth, scale=0.2) for depth in (size, units)]
    return g("LSTM", x, *weights, noise(2, 8 * units), hidden_size=units, direction="bidirectional")


SAVED = {
    "recurrent": lambda g, x: [lstm(g, g("Reshape", x, [6, 4, 8]), 8, 8)],
    "resample": lambda g, x: [g("Resize", x, "", [1, 1, 0.6, 1.7], mode="cubic", antialias=1)],
    "indices": lambda g, x: g.many("MaxPool", 2, x, kernel_shape=[2, 3], dilations=[2, 1]),
    "grid": lambda g, x: [g("GridSample", x, noise(1, 3, 5, 2), padding_mode="reflection")],
    "boxes": lambda g, x: [g("RoiAlign", x, [[0.5, 1, 6, 4]], [0], output_height=2)],
    "dynamic steps": lambda g, x: g.many("DynamicQuantizeLinear", 3, x),
    "wide steps": lambda g, x: [
        g("DequantizeLinear", g("QuantizeLinear", x, 1e-4, np.uint16(9999)), 1e-4, np.uint16(9999))
    ],
}


@pytest.mark.parametrize("name", SAVED)
def test_a_layer_can_be_saved(tmp_path, name):
    g, x = Graph(21), noise(1, 4, 6, 8)
    model = g.save(tmp_path / "m", *SAVED[name](g, g.input("x", x.shape)))
    expect_from_model_and_program(model, [x], frameworks.onnx_runtime(model, [x]), 1e-5)


def test_causal_attention_over_2048_tokens(tmp_path):
    g, x = Graph(23), noise(1, 1, 2048, 4)
    value = g.input("x", x.shape)
    # No layer may keep a mask of its own, which would pass the limit on constants.
    unused = [g("Attention", value, value, value, is_causal=1) for _ in range(8)]
    model = g.save(tmp_path / "m", unused[-1])
    np.testing.assert_allclose(run(model, x)[0], frameworks.onnx_runtime(model, [x])[0], 0, 1e-5)


@pytest.mark.parametrize("fed", [False, True])
def test_an_integer_product_is_exact_beyond_the_reach_of_floats(tmp_path, fed):
    random = np.random.default_rng(1)
    left, right = (random.integers(240, 256, s, np.uint8) for s in ([3, 3000], [3000, 9]))
    zeros = np.uint8(3), random.integers(0, 9, 9, np.uint8)
    g = Graph()
    operands = [g.input("a", left.shape, np.uint8), right, *zeros]
    if fed:
        operands[1:3] = g.input("b", right.shape, np.uint8), g.input("z", [], np.uint8)
    model = g.save(tmp_path / "m", g("MatMulInteger", *operands))
    exact = (left.astype(np.int32) - zeros[0]) @ (right.astype(np.int32) - zeros[1])
    np.testing.assert_array_equal(run(model, left, *[right, zeros[0]] * fed)[0], exact, strict=True)
    assert rocket_npu.Model(model, device="sim").npu_share == 1


def test_a_transposed_1d_convolution_multiplies_no_zeros(tmp_path):
    g = Graph()
    y = g("ConvTranspose", g.input("x", [1, 8, 100]), noise(8, 4, 16), strides=[8], pads=[4, 4])
    report = rocket_json("inspect", g.save(tmp_path / "m", y))
    assert sum(one["macs"] for one in report["operators"]) == 101 * 8 * 4 * 16


def test_a_negative_real_bin_has_a_phase_of_plus_pi(tmp_path):
    """The steps are those that PyTorch writes for atan2, where the real part is negative."""
    g, x = Graph(), np.tile(np.float32([-5, -1]), (1, 10)) + noise(1, 20, scale=0.1)
    spectrum = g("STFT", g.input("x", x.shape), np.int64(20), "", np.int64(20))
    real, imaginary = (g("Gather", spectrum, np.int64(part), axis=3) for part in (0, 1))
    turn = g("Where", g("Greater", imaginary, 0.0), np.pi, -np.pi)
    phases = g("Add", g("Atan", g("Div", imaginary, real)), turn)
    ours = run(g.save(tmp_path / "m", phases), x)[0][0, 0]
    np.testing.assert_allclose(ours[[0, 10]], np.angle(np.fft.rfft(x[0]))[[0, 10]], 1e-6)


def speech_network(path):
    """A convolution, an LSTM and two products, with what an optimiser can fuse between them."""
    g = Graph(21)
    x = g("Conv", g.input("x", [1, 16, 12]), noise(32, 16, 3, scale=0.2), noise(32), pads=[1, 1])
    x = lstm(g, g("Transpose", g("LeakyRelu", x, alpha=0.2), perm=[2, 0, 1]), 32, 16)
    x = g("Reshape", x, [12, 32])
    x = g("Tanh", g("Gemm", x, noise(32, 64, scale=0.3), noise(64)))
    x = g("Mul", x, g("Sigmoid", g("Mul", x, 1.702)))
    x = g("Add", g("MatMul", g("Reshape", x, [1, 12, 64]), noise(64, 24, scale=0.3)), noise(24))
    return g.save(path, g("Mul", g("MatMul", x, g("Transpose", x, perm=[0, 2, 1])), 0.1))


def optimise(source, target):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, settings)


def quantise_dynamically(source, target):
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)


def quantise_by_channel_and_optimise(source, target):
    kinds = ["MatMul", "LSTM"]
    quantization.quantize_dynamic(source, target, kinds, per_channel=True, reduce_range=True)
    optimise(target, target)


def quantise_narrowly(source, target):
    class Samples(quantization.CalibrationDataReader):
        feeds = iter([{"x": noise(1, 16, 12)}])

        def get_next(self):
            return next(self.feeds, None)

    types = quantization.QuantType
    quantization.quantize_static(
        source, target, Samples(), activation_type=types.QUInt16, weight_type=types.QInt4
    )


@pytest.mark.parametrize(
    ("tool", "writes"),
    [
        (optimise, "FusedConv FusedGemm FusedMatMul QuickGelu"),
        (quantise_dynamically, "ConvInteger DynamicQuantizeLSTM MatMulInteger"),
        (quantise_by_channel_and_optimise, "DynamicQuantizeMatMul DynamicQuantizeLSTM"),
        (quantise_narrowly, "QuantizeLinear DequantizeLinear"),
    ],
)
def test_what_onnx_runtimes_tools_write(tmp_path, tool, writes):
    model, x = tmp_path / "written.onnx", noise(1, 16, 12)
    tool(speech_network(tmp_path / "float.onnx"), model)
    assert set(writes.split()) <= {node.op_type for node in onnx.load(model).graph.node}
    (expected,) = frameworks.onnx_runtime(model, [x])
    # A last bit can move a quantised value by a step.
    np.testing.assert_allclose(run(model, x)[0], expected, 0, 2e-3 * np.ptp(expected))
    assert rocket_npu.Model(model, device="sim").npu_share > 0.4


@pytest.mark.parametrize("name", SAVED)
def test_a_layer_between_calibrated_ones(tmp_path, name):
    g, x = Graph(21), noise(1, 4, 6, 8)
    first, *others = SAVED[name](g, g("Conv", g.input("x", x.shape), noise(4, 4, 1, 1, scale=0.1)))
    if name == "dynamic steps":
        first = g("DequantizeLinear", first, *others)
    y = g("Conv", g("Reshape", first, [1, 4, 1, -1]), noise(8, 4, 1, 1))
    model = g.save(tmp_path / "m", y)
    calibrated = rocket_npu.Model(model, device="sim", calibrate=[x, -x])
    (ours,), (theirs,) = rocket_npu.Session(calibrated).run(x), frameworks.onnx_runtime(model, [x])
    assert np.abs(ours - theirs).max() < 0.05 * np.ptp(theirs)


def integer_convolution(g, x):
    stored, scale, zero = g.many("DynamicQuantizeLinear", 3, x)
    weights = np.random.default_rng(2).integers(0, 256, (32, 32, 3), np.uint8)
    sums = g("ConvInteger", stored, weights, zero, np.uint8(120), pads=[2, 2], dilations=[2])
    return g("Mul", g("Cast", sums, to=1), scale)


def instance_norm(g, x):
    x = g("Conv", x, noise(32, 32, 3, scale=0.1), pads=[1, 1])
    x = g("InstanceNormalization", x, noise(32), noise(32))
    return g("Conv", x, noise(32, 32, 3, scale=0.1), pads=[1, 1])


LARGE = {
    "3-D": ([1, 8, 6, 12, 12], lambda g, x: g("Conv", x, noise(16, 8, 3, 3, 3), pads=[1] * 6)),
    "1-D transposed": (
        [1, 32, 200],
        lambda g, x: g("ConvTranspose", x, noise(32, 16, 16), noise(16), strides=[8], pads=[4, 4]),
    ),
    "grouped transposed": (
        [1, 32, 16, 16],
        lambda g, x: g("ConvTranspose", x, noise(32, 16, 4, 4), strides=[2, 2], group=2),
    ),
    "wide padding": ([1, 32, 32, 32], lambda g, x: g("Conv", x, noise(32, 32, 1, 1), pads=[2] * 4)),
    "integer": ([1, 32, 400], integer_convolution),
    "instance norm": ([1, 32, 400], instance_norm),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_layer_runs_on_the_npu(tmp_path, name):
    shape, case = LARGE[name]
    g, x = Graph(), noise(*shape)
    model = g.save(tmp_path / "m", case(g, g.input("x", shape)))
    (expected,) = frameworks.onnx_runtime(model, [x])
    compiled = rocket_npu.Model(model, device="sim")
    # All but the integers are as exact as fp16.
    tolerance = 0 if name == "integer" else 2e-3 * np.abs(expected).max()
    np.testing.assert_allclose(rocket_npu.Session(compiled).run(x)[0], expected, 0, tolerance)
    assert compiled.npu_share == 1
