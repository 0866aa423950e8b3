# SPDX-License-Identifier: MIT
"""TFLite graphs from their files and through the delegate, against LiteRT's reference kernels."""

import gc
import re
import sys

import frameworks
import litert
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate
from programs import OUT, call, rocket_json
from tflite_cases import CASES, ON_THE_NPU, SHAPE, Net, build

LIBRARY = OUT / "host/lib/librocket_delegate.so"


def delegated(model, capfd, **options):
    """The interpreter, and the delegate's counts of nodes taken and of partitions."""
    delegate = frameworks.delegate(verbose="1", **options)
    interpreter = Interpreter(str(model), experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    counts = re.search(r"took (\d+) of (\d+) nodes in (\d+)", capfd.readouterr().err)
    return interpreter, tuple(map(int, counts.groups()))


def expect_close(ours, theirs):
    """Each of up to three layers rounds once, and most elements come out the same."""
    for one, other in zip(ours, theirs, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        difference = np.abs(one.astype(float) - other)
        assert difference.max() <= (0.01 if one.dtype == np.float32 else 2)
        assert difference.mean() < 0.3


def check(model, inputs, capfd, on_the_npu=True):
    reference = frameworks.invoke(frameworks.interpreter(model, "reference"), inputs)
    assert np.ptp(reference[0].astype(float)) > 0
    expect_close(frameworks.rocket_run(model, inputs, "--compare"), reference)
    interpreter, (taken, nodes, partitions) = delegated(model, capfd)
    expect_close(frameworks.invoke(interpreter, inputs), reference)
    assert taken > 0
    if on_the_npu:
        plan = rocket_json("inspect", model)
        assert ({op["runs_on"] for op in plan["operators"]}, plan["submits"]) == ({"NPU"}, 1)
        assert (taken, partitions) == (nodes, 1)


@pytest.mark.parametrize(
    ("name", "dtype"),
    # LiteRT has no uint8 matrix product.
    [(name, np.int8) for name in CASES]
    + [(name, np.uint8) for name in CASES if "product" not in name],
)
def test_operators(tmp_path, capfd, name, dtype):
    inputs = build(tmp_path / "model.tflite", CASES[name], dtype)
    check(tmp_path / "model.tflite", inputs, capfd, name in ON_THE_NPU)


@pytest.mark.parametrize("zero", [-128, -90, 100, 127])
def test_uint8_weights_with_a_zero_point_far_from_the_middle(tmp_path, capfd, zero):
    def case(net, x):
        return net.conv(x, net.map(scale=0.1), (3, 3), zero=zero)

    check(tmp_path / "m", build(tmp_path / "m", case, np.uint8), capfd)


def _with_and_without(tmp_path, change):
    """LiteRT refuses these, so the same model in its usual form is the reference."""

    def case(net, x):
        result = net.conv(x)
        net.tensors[net.operators[-1].inputs[2]].buffer = len(net.buffers)
        net.tensor([32], np.int32, data=np.zeros(32))
        return result

    def changed(net, x):
        result = case(net, x)
        change(net, net.operators[-1])
        return result

    inputs = build(tmp_path / "usual", case)
    build(tmp_path / "changed", changed)
    reference = frameworks.invoke(frameworks.interpreter(tmp_path / "usual", "reference"), inputs)
    expect_close(frameworks.rocket_run(tmp_path / "changed", inputs), reference)


def test_many_weight_scales_with_one_zero_point(tmp_path):
    def change(net, op):
        net.tensors[op.inputs[1]].quantization.zeroPoint = [0]

    _with_and_without(tmp_path, change)


@pytest.mark.parametrize("rest", [[], [-1]])
def test_a_convolution_with_no_bias(tmp_path, rest):
    def change(_net, op):
        op.inputs = op.inputs[:2] + rest

    _with_and_without(tmp_path, change)


def test_a_reshape_to_a_scalar(tmp_path):
    net = Net()
    x, empty = net.input((1, 1)), net.tensor([0], np.int32)
    net.write(tmp_path / "m", [x], [net.op("RESHAPE", [x, empty], net.map(()))])
    assert frameworks.rocket_run(tmp_path / "m", [np.full((1, 1), 7, np.int8)]) == [7]


@pytest.mark.parametrize("stored", [np.float32, np.float16, np.int8])
def test_a_small_float_model_is_left_to_litert_and_can_be_calibrated(tmp_path, capfd, stored):
    net, path = Net(), tmp_path / "float.tflite"
    values = net.noise((8, 1, 1, 32))
    x, real = net.tensor(SHAPE, np.float32), net.tensor(values.shape, np.float32)
    weights = net.tensor(values.shape, stored, 0.01 if stored == np.int8 else None, data=values)
    if stored != np.float32:
        weights = net.op("DEQUANTIZE", [weights], real)
    bias = net.tensor([8], np.float32, data=np.arange(8))
    y = net.tensor((1, 6, 10, 8), np.float32)
    net.write(
        path, [x], [net.op("CONV_2D", [x, weights, bias], y, "Conv2DOptions", strideH=1, strideW=1)]
    )
    sample = net.noise(SHAPE).astype(np.float32)
    interpreter, (taken, _, _) = delegated(path, capfd)
    (theirs,) = frameworks.invoke(interpreter, [sample])
    assert taken == 0
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/0.npy", sample)
    for options, share in (([], 1e-5), (["--calibrate", tmp_path / "samples"], 0.01)):
        (ours,) = frameworks.rocket_run(path, [sample], *options)
        assert np.abs(ours - theirs).max() < share * np.ptp(theirs)


def float_layer(net, x, stored=np.float32):
    shape = net.tensors[x].shape
    values = np.float32(net.noise((32, 3, 3, 32)))
    data = values if stored == np.int8 else values / 1024
    weights = net.tensor(values.shape, stored, 1 / 1024 if stored == np.int8 else None, data=data)
    if stored != np.float32:
        weights = net.op("DEQUANTIZE", [weights], net.tensor(values.shape, np.float32))
    inputs = [x, weights, net.tensor([32], np.float32, data=np.arange(32) / 32)]
    y = net.tensor(shape, np.float32, name=f"y{len(net.tensors)}")
    return net.op("CONV_2D", inputs, y, "Conv2DOptions", strideH=1, strideW=1)


def expect_floats(interpreter, path, x, share=0.002):
    alone = Interpreter(str(path))
    for one in (interpreter, alone):
        one.resize_tensor_input(one.get_input_details()[0]["index"], x.shape)
        one.allocate_tensors()
    (ours,), (theirs,) = frameworks.invoke(interpreter, [x]), frameworks.invoke(alone, [x])
    assert ours.shape == theirs.shape
    assert np.linalg.norm(ours - theirs) <= share * np.linalg.norm(theirs)
    return ours


FLOATS = np.random.default_rng(1).standard_normal((1, 16, 16, 32), np.float32)


@pytest.mark.parametrize("stored", [np.float32, np.float16, np.int8])
def test_a_float_model_runs_in_fp16_at_any_size(tmp_path, capfd, stored):
    net = Net()
    x = net.tensor(FLOATS.shape, np.float32)
    path = net.write(tmp_path / "m", [x], [float_layer(net, float_layer(net, x, stored), stored)])
    interpreter, (taken, nodes, partitions) = delegated(path, capfd)
    assert (taken, partitions) == (nodes, 1)
    for sample in (FLOATS, np.tile(FLOATS, (2, 1, 2, 1)), FLOATS):
        result = expect_floats(interpreter, path, sample)
        assert np.array_equal(result, result.astype(np.float16))
    # These values do not fit fp16, which the check of precision notices.
    expect_floats(interpreter, path, FLOATS * 1e6, 1e-5)
    assert delegated(path, capfd, fp16="0")[1][0] == 0


def test_weights_are_widened_for_whoever_reads_them(tmp_path, capfd):
    net = Net()
    x = net.tensor(FLOATS.shape, np.float32)
    first = float_layer(net, x, np.float16)
    turned = net.op("REVERSE_V2", [first, [1]], net.tensor(FLOATS.shape, np.float32))
    second = float_layer(net, turned, np.float16)
    shared = net.operators[0].outputs[0]
    results = [second, net.op("SIN", [shared], net.tensor((32, 3, 3, 32), np.float32))]
    # The last output is weights that a layer of ours reads too.
    path = net.write(tmp_path / "m", [x], [*results, net.operators[3].outputs[0]])
    interpreter, (_, _, partitions) = delegated(path, capfd)
    assert partitions == 2
    expected = frameworks.invoke(frameworks.interpreter(path, "reference"), [FLOATS])
    for ours, theirs in zip(frameworks.invoke(interpreter, [FLOATS]), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_shape_that_is_computed(tmp_path, capfd):
    net = Net()
    x = net.tensor(FLOATS.shape, np.float32)
    sizes = net.op("SHAPE", [x], net.tensor([4], np.int32), "ShapeOptions", outType=2)
    swapped = net.op("GATHER", [sizes, [0, 2, 1, 3]], net.tensor([4], np.int32), "GatherOptions")
    y = net.op("RESHAPE", [float_layer(net, x), swapped], net.tensor(FLOATS.shape, np.float32))
    path = net.write(tmp_path / "m", [x], [float_layer(net, y)])
    interpreter, (taken, _, partitions) = delegated(path, capfd)
    assert (taken, partitions) == (2, 2)
    for sample in (FLOATS, np.tile(FLOATS, (1, 1, 3, 1))):
        expect_floats(interpreter, path, sample)


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_a_pool_with_unequal_scales(tmp_path, capfd, operator):
    def case(net, x):
        sizes = {"filterHeight": 2, "filterWidth": 2, "strideH": 2, "strideW": 2}
        output = net.map((1, 3, 5, 32), 0.2, -40)
        return net.op(operator, [net.conv(x)], output, "Pool2DOptions", **sizes)

    check(tmp_path / "m", build(tmp_path / "m", case, np.uint8), capfd)


def test_an_unknown_operator_splits_the_model(tmp_path, capfd):
    def case(net, x):
        return net.conv(net.op("REVERSE_V2", [x, [1]]))

    inputs = build(tmp_path / "m", case)
    interpreter, counts = delegated(tmp_path / "m", capfd)
    assert counts == (2, 3, 2)
    expect_close(frameworks.invoke(interpreter, inputs), [litert.run(tmp_path / "m", *inputs)])


def test_a_partition_that_cannot_be_loaded_is_left_to_litert(tmp_path, capfd):
    net = Net()
    x = net.input((1, 9000, 8000, 1))
    net.write(tmp_path / "huge", [x], [net.conv(x, (1, 9000, 8000, 1))])
    delegate = frameworks.delegate(verbose="1")
    Interpreter(str(tmp_path / "huge"), experimental_delegates=[delegate])
    assert "took 0 of 1" in capfd.readouterr().err


def test_an_input_can_be_resized(tmp_path, capfd):
    (x,) = build(tmp_path / "m", CASES["add"])
    interpreter, _ = delegated(tmp_path / "m", capfd)
    (single,) = frameworks.invoke(interpreter, [x])
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], (2, *x.shape[1:]))
    interpreter.allocate_tensors()
    (double,) = frameworks.invoke(interpreter, [np.concatenate([x, x])])
    assert np.array_equal(double, np.concatenate([single, single]))


def test_interpreters_share_a_delegate(tmp_path):
    (x,) = build(tmp_path / "m", CASES["add"])
    delegate = frameworks.delegate(core="1")
    first, second = (
        Interpreter(str(tmp_path / "m"), experimental_delegates=[delegate]) for _ in "12"
    )
    first.allocate_tensors()
    second.allocate_tensors()
    expected = frameworks.invoke(first, [x])
    del first, delegate
    gc.collect()
    assert np.array_equal(frameworks.invoke(second, [x]), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "/no/node"}, "/no/node"),
        ({"device": "sim", "core": "2"}, "core 2"),
        ({"device": "sim", "core": "one"}, "is no number"),
        ({"colour": "red"}, "there is no option 'colour'"),
    ],
)
def test_a_bad_option_is_a_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(str(LIBRARY), options)


def test_a_failed_job_is_an_error_unless_the_board_was_checked(tmp_path, capfd):
    inputs = build(tmp_path / "m", CASES["silu"])
    interpreter, _ = delegated(tmp_path / "m", capfd, device="sim:chained-table-load=hangs")
    with pytest.raises(RuntimeError, match="rocket: "):
        frameworks.invoke(interpreter, inputs)
    checked = "sim:broken=none,chained-table-load=hangs"
    interpreter, _ = delegated(tmp_path / "m", capfd, device=checked)
    expect_close(frameworks.invoke(interpreter, inputs), [litert.run(tmp_path / "m", *inputs)])


def test_it_exports_two_symbols_and_needs_nothing_of_litert():
    def symbols(kind):
        return [line.split()[-1] for line in call("nm", "-D", kind, LIBRARY).stdout.splitlines()]

    assert symbols("--defined-only") == [
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    ]
    assert not [
        name for name in symbols("--undefined-only") if re.search("tflite|GLIBCXX", name, re.I)
    ]


def test_as_frigate_calls_it(corpus):
    """In a process of its own, with no options, and reading the outputs by position."""
    script = f"""
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from PIL import Image
models = {str(corpus / "models")!r}
interpreter = Interpreter(model_path=models + "/networks/ssd_mobilenet_v1_coco_uint8.tflite",
                          experimental_delegates=[load_delegate({str(LIBRARY)!r})])
interpreter.allocate_tensors()
image = np.asarray(Image.open(models + "/samples/cat.bmp").resize((300, 300)))[None]
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
interpreter.invoke()
boxes, classes, scores, count = (
    interpreter.tensor(detail["index"])()[0] for detail in interpreter.get_output_details())
print([int(classes[i]) for i in range(int(count)) if scores[i] >= 0.4][0])
"""
    result = call(sys.executable, "-c", script, env={"ROCKET_VERBOSE": "1"})
    labels = (corpus / "models/samples/ssd_mobilenet_v1_coco_labels.txt").read_text().splitlines()
    assert labels[int(result.stdout) + 1] == "cat"
    assert "in 1 partition(s)" in result.stderr
