# SPDX-License-Identifier: MIT
"""Empty tensors, float16 and symbolic sizes, against ONNX Runtime and LiteRT."""

import frameworks
import numpy as np
import onnx_cases
import pytest
import rocket_npu
from onnx import TensorProto
from onnx_builder import Graph
from onnx_cases import noise
from programs import error_of, rocket, rocket_json
from saved_programs import expect_from_model_and_program, rewrite_program
from tflite_cases import Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")

# Each takes x of 2x3x4 and e of 2x0x4.
WITH_EMPTY = {
    "concat": lambda g, x, e: g("Concat", e, x, np.zeros((2, 0, 4)), x, axis=1),
    "concat of nothing": lambda g, x, e: g("Concat", e, e, axis=2),
    "slice": lambda g, x, e: g("Relu", g("Slice", x, [2], [1], [1])),
    "slice of nothing": lambda g, x, e: g("Slice", e, [-1, 1], [-9, 3], [1, 2], [-1, 1]),
    "split": lambda g, x, e: g("Concat", *g.many("Split", 3, x, [1, 0, 2], axis=1)[::-1], axis=1),
    "broadcast": lambda g, x, e: g("Add", e, g("ReduceMax", x, axes=[1])),
    "reshape": lambda g, x, e: g("Reshape", g("Transpose", e), [-1, 8]),
    "flatten": lambda g, x, e: g("Flatten", e, axis=2),
    "shape": lambda g, x, e: g("Shape", e),
    "softmax": lambda g, x, e: g("Softmax", e, axis=1),
    "norm": lambda g, x, e: g("LayerNormalization", e, noise(4)),
    "sum": lambda g, x, e: g("Add", x, g("ReduceSum", e, [1])),
    "largest": lambda g, x, e: g("ReduceMax", e, axes=[1]),
    "least integer": lambda g, x, e: g("ReduceMin", g("Cast", e, to=TensorProto.INT64), axes=[1]),
    "pad": lambda g, x, e: g("Pad", e, [0, 1, 0, 0, 2, 0], np.float32(7)),
    "no rows": lambda g, x, e: g("MatMul", e, noise(4, 5)),
    "no depth": lambda g, x, e: g("MatMul", g("Transpose", e, perm=[0, 2, 1]), e),
    "no indices": lambda g, x, e: g("Gather", x, np.zeros(0, np.int64)),
    "tile": lambda g, x, e: g("Tile", x, [1, 0, 2]),
    "range": lambda g, x, e: g("Range", 3, 1, 1),
    "top 0": lambda g, x, e: g.many("TopK", 2, x, [0])[1],
    "no batch": lambda g, x, e: g("Conv", g("Transpose", e, perm=[1, 0, 2]), noise(5, 2, 3)),
    "the input itself": lambda g, x, e: e,
}


def with_empty(path, case):
    g = Graph()
    return g.save(path, case(g, g.input("x", [2, 3, 4]), g.input("e", [2, 0, 4])))


@pytest.mark.parametrize("name", WITH_EMPTY)
def test_onnx_with_an_empty_tensor(tmp_path, name):
    model, inputs = with_empty(tmp_path / "m", WITH_EMPTY[name]), [noise(2, 3, 4), noise(2, 0, 4)]
    expected = frameworks.onnx_runtime(model, inputs)
    expect_from_model_and_program(model, inputs, expected)
    np.testing.assert_array_equal(frameworks.rocket_run(model, inputs)[0], expected[0], strict=True)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lambda g, x, e: g("ReduceMean", e, axes=[1]), "ReduceMean0): it cannot read the empty"),
        (lambda g, x, e: g("ArgMax", e, axis=1), "cannot read the empty tensor 'e'"),
        (lambda g, x, e: g("Gather", e, [0], axis=1), "cannot read the empty tensor 'e'"),
        (lambda g, x, e: g("Conv", e, np.zeros((5, 0, 1))), "its weights have shape 5x0x1"),
        (lambda g, x, e: g("MaxPool", e, kernel_shape=[2]), "its windows cannot make"),
        (lambda g, x, e: g("Reshape", x, [0, 4], allowzero=1), "2x3x4 cannot become float32 0x4"),
        (lambda g, x, e: g("Reshape", e, [-1, 0]), "leave the -1 open"),
        (lambda g, x, e: g("Add", x, e), "do not broadcast"),
    ],
)
def test_what_cannot_be_made_from_nothing_is_refused(tmp_path, case, message):
    assert message in error_of("run", with_empty(tmp_path / "m", case))


def test_the_loader_refuses_a_step_on_empty_tensors(tmp_path):
    def empty_all(description):
        for tensor in description["tensors"]:
            tensor["shape"] = [0]

    rocket("compile", with_empty(tmp_path / "m", lambda g, x, e: g("Neg", x)), "-o", tmp_path / "p")
    rewrite_program(tmp_path / "p", empty_all)
    assert "cannot read the empty tensor 'x'" in error_of("run", tmp_path / "p")


@pytest.mark.parametrize("past", [0, 3])
def test_an_attention_cache_may_start_empty(tmp_path, past):
    g = Graph()
    x = g.input("x", [1, "tokens", 32])
    cache = g("Concat", g.input("past", [1, "past", 32]), g("MatMul", x, noise(32, 32)), axis=1)
    scores = g("Softmax", g("MatMul", x, g("Transpose", cache, perm=[0, 2, 1])))
    model = g.save(tmp_path / "m", g("MatMul", scores, cache), cache)
    inputs = [noise(1, 16, 32) / 8, noise(1, past, 32)]
    expected = frameworks.onnx_runtime(model, inputs)
    opened = rocket_npu.Model(model, device="sim", shape={"x": [1, 16, 32], "past": [1, past, 32]})
    assert opened.npu_share == 1
    for results in (next(opened.map([tuple(inputs)])), frameworks.rocket_run(model, inputs)):
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_calibration_with_an_empty_input(tmp_path):
    g, sample = Graph(), (onnx_cases.SAMPLE, noise(2, 0, 9, 10))
    joined = g("Concat", g.input("x", sample[0].shape), g.input("e", sample[1].shape), axis=1)
    model = g.save(tmp_path / "m", onnx_cases.conv(g, joined, 3, 3), "e")
    calibrated = rocket_npu.Model(model, device="sim", calibrate=[sample])
    ours, theirs = (
        rocket_npu.Session(calibrated).run(*sample),
        frameworks.onnx_runtime(model, sample),
    )
    assert calibrated.npu_share == 1 and ours[1].shape == theirs[1].shape
    assert np.abs(ours[0] - theirs[0]).max() < 0.03 * np.ptp(theirs[0])


def expect_like_litert(model, inputs):
    expected = frameworks.invoke(frameworks.interpreter(model, "reference"), inputs)
    expect_from_model_and_program(model, inputs, expected)
    for ours, theirs in zip(frameworks.rocket_run(model, inputs), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_tflite_with_empty_tensors(tmp_path):
    net, whole, none = Net(), (1, 6, 10, 32), (1, 6, 10, 0)
    x, e = net.input(whole), net.input(none)
    sliced = net.op("SLICE", [x, [0, 0, 0, 5], list(none)], none)
    joined = net.op("CONCATENATION", [e, x, sliced], whole, "ConcatenationOptions", axis=3)
    model = net.write(tmp_path / "m", net.inputs, [joined, net.op("RELU", [sliced], none)])
    expect_like_litert(model, net.samples())
    total = net.op("SUM", [e, [3]], whole[:3], "ReducerOptions")
    assert "reduces an empty axis" in error_of("run", net.write(model, net.inputs, [total]))


def test_tflite_with_float16_ports_and_casts(tmp_path):
    net, shape = Net(), (2, 3)
    half, full = net.tensor(shape, np.float16), net.tensor(shape, np.float32)

    def op(kind, inputs, dtype):
        return net.op(kind, inputs, net.tensor(shape, dtype))

    narrowed = op("CAST", [full], np.float16)
    total = op(
        "ADD",
        [op("DEQUANTIZE", [half], np.float32), op("CAST", [narrowed], np.float32)],
        np.float32,
    )
    model = net.write(tmp_path / "m", [half, full], [total, op("CAST", [total], np.float16)])
    inputs = [
        np.float16([[0.1, 6e-8, -3], [6e4, 1, 0]]),
        np.float32([[2049, 0, 0.3], [6e4, 65519, 1e-9]]),
    ]
    expect_like_litert(model, inputs)
    assert rocket_json("inspect", model)["inputs"][0]["type"] == "float16"


def test_onnx_with_float16_ports_and_casts(tmp_path):
    g, x = Graph(), noise(4, 16).astype(np.float16)
    wide = g("Cast", g.input("x", x.shape, np.float16), to=TensorProto.FLOAT)
    model = g.save(
        tmp_path / "m", g("Cast", g("Mul", wide, np.float32(1.1)), to=TensorProto.FLOAT16)
    )
    expected = frameworks.onnx_runtime(model, [x])[0].astype(np.float32)
    expect_from_model_and_program(model, [x], [expected])
    np.testing.assert_array_equal(frameworks.rocket_run(model, [x])[0], expected)


def test_inputs_that_share_a_symbol_need_one_shape_but_may_differ(tmp_path):
    g = Graph()
    a, b = g.input("a", ["batch", "tokens"]), g.input("b", ["batch", "tokens"])
    model = g.save(tmp_path / "m", g("Add", a, b))
    for given in ("a=2x5", "b=2x5"):
        assert rocket_json("run", model, "--shape", given)["outputs"][0]["shape"] == [2, 5]
    assert "'a' has shape [batch, tokens]; give its sizes" in error_of("run", model)
    differing = ["--shape", "a=2x5", "--shape", "b=2x1"]
    assert rocket_json("run", model, *differing)["outputs"][0]["shape"] == [2, 5]
    np.save(tmp_path / "a.npy", noise(2, 5))
    np.save(tmp_path / "b.npy", noise(2, 1))
    files = ["--input", tmp_path / "a.npy", "--input", tmp_path / "b.npy"]
    assert rocket_json("run", model, *files)["outputs"][0]["shape"] == [2, 5]

    g = Graph()
    a, b, c = (g.input(name, ["batch", "tokens"]) for name in "abc")
    model = g.save(tmp_path / "m", g("Add", g("Add", a, b), c))
    assert "'c' has shape [batch, tokens]; give its sizes" in error_of("run", model, *differing)


@pytest.mark.parametrize("size", [None, "?", -1])
def test_sizes_without_a_name_are_independent(tmp_path, size):
    g = Graph()
    model = g.save(tmp_path / "m", g("Concat", g.input("a", [size]), g.input("b", [size]), axis=0))
    shapes = ["--shape", "a=2", "--shape", "b=3"]
    assert rocket_json("run", model, *shapes)["outputs"][0]["shape"] == [5]
