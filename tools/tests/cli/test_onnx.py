# SPDX-License-Identifier: MIT
"""Small ONNX graphs against ONNX Runtime: in float, then in each quantised form."""

import re

import export
import frameworks
import numpy as np
import onnx
import pytest
import rocket_npu
from onnx import TensorProto
from onnx_builder import Graph
from onnx_cases import CASES, SAMPLE, build, conv, flattened, noise, norm
from programs import ROOT, error_of, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def run(model, *inputs, **options):
    return rocket_npu.Session(rocket_npu.Model(model, device="sim", **options)).run(*inputs)


def expect_close(ours, theirs, share):
    """No element is off by more than `share` of the output's range."""
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        assert np.abs(one.astype(float) - other).max() <= share * np.ptp(other.astype(float))


def expect_like_onnx_runtime(model, *inputs, share=1e-5, **options):
    expect_close(run(model, *inputs, **options), frameworks.onnx_runtime(model, inputs), share)


@pytest.mark.parametrize("name", CASES)
def test_float_and_calibrated(tmp_path, name):
    model = build(tmp_path, CASES[name])
    expect_like_onnx_runtime(model, SAMPLE)
    expect_like_onnx_runtime(model, SAMPLE, share=0.04, calibrate=[SAMPLE])
    assert rocket_npu.Model(model, device="sim", calibrate=[SAMPLE]).npu_share == 1


@pytest.mark.parametrize("form", export.FORMS)
@pytest.mark.parametrize("name", CASES)
def test_quantised(tmp_path, name, form):
    source = build(tmp_path, CASES[name])
    options = {"per_channel": len(name) % 2 == 0}
    model = export.quantise(source, tmp_path / "quantised.onnx", form, [SAMPLE], **options)
    expect_like_onnx_runtime(model, SAMPLE, share=0.02)
    frameworks.rocket_run(model, [SAMPLE], "--compare")


@pytest.mark.parametrize(
    "options",
    [
        {"extra_options": {"AddQDQPairToWeight": True}},
        {"extra_options": {"DedicatedQDQPair": True}},
        {"extra_options": {"ActivationSymmetric": True}},
        {"extra_options": {"QuantizeBias": False}},
        {"extra_options": {"UseQDQContribOps": True}},
        {
            "activation_type": export.quantization.QuantType.QUInt8,
            "weight_type": export.quantization.QuantType.QUInt8,
        },
    ],
    ids=str,
)
def test_every_dialect_of_qdq_stays_on_the_npu(tmp_path, options):
    source = build(tmp_path, CASES["residual"])
    model = export.quantise(source, tmp_path / "quantised.onnx", "qdq", [SAMPLE], **options)
    expect_like_onnx_runtime(model, SAMPLE, share=0.01)
    plan = rocket_json("inspect", model)
    assert (plan["npu_share"], plan["submits"]) == (1, 1)


@pytest.mark.parametrize(
    ("opset", "case"),
    [
        (9, lambda g, x: g("Softmax", x, axis=2)),
        (9, lambda g, x: g("Upsample", x, [1.0, 1, 2, 2])),
        (9, lambda g, x: g("Slice", g("Clip", x, min=-0.5), starts=[1], ends=[4], axes=[1])),
        (10, lambda g, x: g("Pad", x, pads=[0, 0, 1, 1] * 2, value=2.0)),
        (10, lambda g, x: g("Resize", x, [1.0, 1, 2, 2], mode="linear")),
        (11, lambda g, x: g("Resize", x, np.zeros(0), [1.0, 1, 2, 2])),
        (11, lambda g, x: g("Unsqueeze", g.many("Split", 2, x, split=[1, 8], axis=2)[1], axes=[0])),
        (17, lambda g, x: g("ArgMax", x, axis=1, keepdims=0)),
        (17, lambda g, x: g("Cast", g("Floor", g("Mul", x, 9.0)), to=TensorProto.INT32)),
        (17, lambda g, x: g("Add", x, g("Constant", value_floats=[0.5] * 10))),
        (18, lambda g, x: g("ReduceMax", x, [1, 3])),
        (18, lambda g, x: g.many("Split", 3, x, axis=1, num_outputs=3)),
        (20, lambda g, x: g("Gelu", g("Mish", x), approximate="tanh")),
    ],
)
def test_other_operator_sets(tmp_path, opset, case):
    expect_like_onnx_runtime(build(tmp_path, case, opset), SAMPLE)


def test_a_tensor_that_is_an_output_and_is_read(tmp_path):
    model = build(tmp_path, lambda g, x: [x, g("Relu", x), norm(g, x), conv(g, x, 4), "x"])
    expect_like_onnx_runtime(model, SAMPLE)
    expect_like_onnx_runtime(model, SAMPLE, share=0.02, calibrate=[SAMPLE])


def test_an_add_of_two_quantised_inputs(tmp_path):
    g = Graph()
    a = g("DequantizeLinear", g.input("a", [1, 20, 5, 6], np.int8), 0.03, np.int8(-128))
    b = g("DequantizeLinear", g.input("b", [1, 20, 5, 6], np.uint8), 0.01, np.uint8(200))
    model = g.save(tmp_path / "add.onnx", g("QuantizeLinear", g("Add", a, b), 0.041, np.int8(-80)))
    data = np.random.default_rng(1).integers(0, 256, (2, 1, 20, 5, 6), np.uint8)
    expect_like_onnx_runtime(model, data[0].view(np.int8), data[1], share=1 / 200)
    assert [op["runs_on"] for op in rocket_json("inspect", model)["operators"]] == ["NPU"]


def test_calibration_keeps_scores_that_are_joined_to_boxes(tmp_path):
    def head(g, x):
        boxes = g("Mul", g("Sigmoid", conv(g, x, 4)), 640.0)
        return g("Concat", boxes, g("Sigmoid", conv(g, x, 6)), axis=1)

    model = build(tmp_path, head)
    (ours,), (theirs,) = run(model, SAMPLE, calibrate=[SAMPLE]), run(model, SAMPLE)
    assert np.abs(ours - theirs)[:, 4:].max() < 0.03


def test_calibration_keeps_a_layer_in_float_if_one_scale_would_ruin_it(tmp_path):
    gains = np.repeat([1000, 1], [2, 8]).reshape(10, 1, 1, 1)
    model = build(tmp_path, lambda g, x: g("Conv", x, noise(10, 8, 1, 1) * gains))
    (ours,), (theirs,) = run(model, SAMPLE, calibrate=[SAMPLE]), run(model, SAMPLE)
    expect_close([ours[:, 2:]], [theirs[:, 2:]], 0.02)


def test_symbolic_sizes(tmp_path):
    g = Graph()
    x = conv(g, g.input("image", ["batch", 3, "height", "width"]), 8, 3)
    model = g.save(tmp_path / "open.onnx", flattened(g, x))
    assert "'image' has shape [batch, 3, height, width]; give its sizes" in error_of("run", model)
    for shape in ("2x3x9x10", "image=2,3,9,10", "[2, 3, 9, 10]"):
        assert rocket_json("run", model, "--shape", shape)["outputs"][0]["shape"] == [2, 720]
    expect_like_onnx_runtime(model, SAMPLE, shape={"image": SAMPLE.shape})
    assert "cannot be 2x4x9x10" in error_of("run", model, "--shape", "2x4x9x10")
    assert "inputs are: image" in error_of("run", model, "--shape", "x=2x3x9x10")
    assert "is no shape" in error_of("run", model, "--shape", "2x3x0x")
    assert "limit" in error_of("run", model, "--shape", "1x3x99999x99999")


def test_external_data(tmp_path):
    model = onnx.load(build(tmp_path, CASES["gemm"]))
    path = tmp_path / "sub/model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    expect_like_onnx_runtime(path, SAMPLE, fp16=False)

    weights = path.with_name("weights")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1])
    assert "weights is truncated" in error_of("run", path)
    weights.unlink()
    assert "weights is missing" in error_of("run", path)
    (tmp_path / "weights").write_bytes(whole)
    for location in ("../weights", str(tmp_path / "weights")):
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        assert "outside the model's folder" in error_of("run", path)


@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE])
def test_constants_in_typed_lists(tmp_path, kind):
    g = Graph()
    g.constants.append(onnx.helper.make_tensor("c", kind, [3], [0.5, -2, 7]))
    g.constants.append(onnx.helper.make_tensor("i", TensorProto.INT8, [3], [-128, 0, 127]))
    parts = [g("Cast", name, to=TensorProto.FLOAT) for name in "ci"]
    model = g.save(tmp_path / "lists.onnx", g("Sum", g.input("x", [3]), *parts))
    assert run(model, np.ones(3))[0].tolist() == [-126.5, -1, 135]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (
            lambda g, x: g("SequenceLength", g("SplitToSequence", x)),
            "unsupported operators: SequenceLength, SplitToSequence",
        ),
        (lambda g, x: g("Add", x, "Add1:0"), "operator 1 (Add Add1): 'Add1:0' is read before"),
        (lambda g, x: g("Reshape", x, [7, -1]), "operator 1 (Reshape Reshape1): float32"),
        (lambda g, x: conv(g, x, 4, 7), "has 8 channels, and its weights 1 groups of 7"),
        (lambda g, x: g("MatMul", x, x), "cannot be multiplied"),
        (lambda g, x: g("Pad", x, [0] * 8, mode="mirror"), "Pad with mode=mirror"),
        (lambda g, x: g("ConstantOfShape", [2**14] * 2), "past the limit of 64 MiB"),
        (lambda g, x: g("Expand", x, [2**20, 2, 8, 9, 10]), "limit of 2047 MiB"),
    ],
)
def test_errors_name_the_operator_or_the_limit(tmp_path, case, message):
    assert message in error_of("run", build(tmp_path, case))


def test_every_truncation_is_refused(tmp_path):
    whole = build(tmp_path, CASES["silu"]).read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(rocket_npu.InputError, match=r"truncated|not a TFLite model"):
            rocket_npu.Model(tmp_path / "cut", device="sim")


def test_our_field_numbers_are_the_schemas():
    header = (ROOT / "userspace/frontends/onnx/fields.h").read_text()
    known = {}
    for message in onnx.ModelProto.DESCRIPTOR.file.message_types_by_name.values():
        known[message.name] = message.fields
        if message.name in ("TypeProto", "TensorShapeProto", "AttributeProto", "TensorProto"):
            known |= {inner.name: inner.fields for inner in message.nested_types}
            known |= {inner.name: inner.values for inner in message.enum_types}
    checked = 0
    for enum, body in re.findall(r"enum class (\w+) \{(.*?)\}", header, re.DOTALL):
        numbers = {one.name.title().replace("_", ""): one.number for one in known[enum]}
        for name, number in re.findall(r"k(\w+) = (\d+)", body):
            assert numbers[name] == int(number), (enum, name)
            checked += 1
    assert checked == header.count(" = ")


def test_a_float16_table_is_not_widened(tmp_path):
    g, table = Graph(), noise(4096, 64).astype(np.float16)
    model = g.save(tmp_path / "m", g("Gather", table, g.input("x", [3], np.int64)))
    rocket_json("compile", model, "-o", tmp_path / "saved")
    assert (tmp_path / "saved").stat().st_size < 1.1 * table.nbytes
    (rows,) = run(tmp_path / "saved", np.array([7, -1, 0]))
    assert rows.dtype == np.float32
    np.testing.assert_array_equal(rows, table[[7, -1, 0]])
