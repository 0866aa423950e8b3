# SPDX-License-Identifier: MIT
"""TopK against ONNX Runtime and LiteRT."""

import frameworks
import numpy as np
import onnx_cases
import pytest
import rocket_npu
from onnx_builder import Graph
from programs import error_of
from saved_programs import expect_from_model_and_program
from tflite_cases import Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def with_ties(shape, dtype):
    """Few distinct values. Among floats are NaN and infinity; int64s are too large for a double."""
    picks = np.random.default_rng(1).integers(0, 7, shape)
    if np.dtype(dtype).kind == "f":
        return np.array([-np.inf, -1.5, -0.0, 0, 2, np.inf, np.nan], dtype)[picks]
    return (picks + (2**60 if dtype == np.int64 else 0)).astype(dtype)


def expect_equal(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("axis", "k", "largest"), [(-1, 4, 1), (1, 1, 0), (0, 3, 0), (1, 9, 1)])
def test_onnx(tmp_path, dtype, axis, k, largest):
    g, x = Graph(), with_ties((3, 9, 20), dtype)
    outputs = g.many("TopK", 2, g.input("x", x.shape, dtype), [k], axis=axis, largest=largest)
    model = g.save(tmp_path / "m", *outputs)
    expect_from_model_and_program(model, [x], frameworks.onnx_runtime(model, [x]))


def test_onnx_with_k_as_an_attribute(tmp_path):
    g, x = Graph(9), with_ties((3, 9), np.float32)
    model = g.save(tmp_path / "m", *g.many("TopK", 2, g.input("x", x.shape), k=2))
    expect_from_model_and_program(model, [x], frameworks.onnx_runtime(model, [x]))


def test_onnx_unsorted_gives_the_same_elements(tmp_path):
    g, x = Graph(), onnx_cases.noise(3, 20)
    model = g.save(tmp_path / "m", *g.many("TopK", 2, g.input("x", x.shape), [5], sorted=0))
    ours = rocket_npu.Session(model, device="sim").run(x)
    expect_equal(np.sort(ours), np.sort(frameworks.onnx_runtime(model, [x])))


def test_onnx_of_quantised_values_and_of_a_constant(tmp_path):
    g, x = Graph(), with_ties((3, 20), np.int8)
    reals = g("DequantizeLinear", g.input("x", x.shape, np.int8), 0.5, np.int8(3))
    values, indices = g.many("TopK", 2, reals, [4])
    best, places = g.many("TopK", 2, onnx_cases.noise(9), [4])
    stored = g("QuantizeLinear", values, 0.25, np.uint8(100))
    model = g.save(tmp_path / "m", stored, g("Add", indices, places), best)
    expect_from_model_and_program(model, [x], frameworks.onnx_runtime(model, [x]))


def test_onnx_between_calibrated_layers(tmp_path):
    def case(g, x):
        values, indices = g.many("TopK", 2, x, [4], axis=1)
        return [onnx_cases.conv(g, values, 8, 4), indices]

    path, x = onnx_cases.build(tmp_path, case), onnx_cases.SAMPLE
    expected, indices = frameworks.onnx_runtime(path, [x])
    model = rocket_npu.Model(path, device="sim", calibrate=[x])
    ours = rocket_npu.Session(model).run(x)
    assert model.npu_share == 1
    assert np.abs(ours[0] - expected).max() < 0.03 * np.ptp(expected)
    assert np.mean(ours[1] == indices) > 0.9


@pytest.mark.parametrize(
    ("k", "message"),
    [
        ([-1], "its k is -1, and must be 0 to 9"),
        ([10], "its k is 10"),
    ],
)
def test_onnx_refusals(tmp_path, k, message):
    g = Graph()
    outputs = g.many("TopK", 2, g.input("x", [9]), k)
    assert message in error_of("run", g.save(tmp_path / "m", *outputs))


def top_k(net, x, k):
    shape = (*net.tensors[x].shape[:-1], k)
    quantised = net.tensors[x].quantization is not None
    values = net.map(shape) if quantised else net.tensor(shape, net.dtype)
    return net.op("TOPK_V2", [x, net.numbers(k)], [values, net.tensor(shape, np.int32)])


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("k", [1, 6, 20])
def test_tflite(tmp_path, dtype, k):
    net, x = Net(dtype), with_ties((3, 20), dtype)
    source = net.input(x.shape) if x.itemsize == 1 else net.tensor(x.shape, dtype)
    model = net.write(tmp_path / "m", [source], top_k(net, source, k))
    expected = frameworks.invoke(frameworks.interpreter(model, "reference"), [x])
    expect_from_model_and_program(model, [x], expected)


def test_tflite_after_a_layer_and_through_the_delegate(tmp_path):
    net = Net()
    scores = net.conv(net.input())
    model = net.write(tmp_path / "m", net.inputs, [scores, *top_k(net, scores, 5)])
    inputs = net.samples()
    ours = rocket_npu.Session(model, device="sim").run(*inputs)
    indices = np.argsort(-ours[0].astype(int), kind="stable")[..., :5].astype(np.int32)
    expect_equal(ours[1:], [np.take_along_axis(ours[0], indices, -1), indices])
    expect_equal(frameworks.invoke(frameworks.interpreter(model, "delegate"), inputs), ours)
