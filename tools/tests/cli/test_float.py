# SPDX-License-Identifier: MIT
"""Float networks in fp16, through the front doors, against ONNX Runtime."""

import frameworks
import numpy as np
import published
import pytest
import rocket_npu
from onnx_builder import Graph
from programs import rocket, rocket_json

RANDOM = np.random.default_rng(1)
IMAGE = RANDOM.uniform(0, 1, (1, 3, 64, 48)).astype(np.float32)


def conv(g, x, inputs, outputs, side=3, **attributes):
    random = np.random.default_rng(len(g.nodes))
    weights = random.normal(0, (inputs * side * side / 2) ** -0.5, (outputs, inputs, side, side))
    return g("Conv", x, weights, random.normal(0, 0.1, outputs), pads=[side // 2] * 4, **attributes)


def segmenter(path, between=lambda g, x: x):
    """It has one of each kind of block that exporters write."""
    g = Graph()
    x = conv(g, g.input("image", ["n", 3, "h", "w"]), 3, 24, strides=[2, 2])
    x = g("Div", g("Mul", x, g("Clip", g("Add", x, 3.0), 0.0, 6.0)), 6.0)
    x = between(g, conv(g, x, 24, 24))
    gates = g("Relu", conv(g, g("GlobalAveragePool", x), 24, 6, 1))
    x = g("Mul", x, g("HardSigmoid", conv(g, gates, 6, 24, 1)))
    low = g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    low = g("PRelu", conv(g, low, 24, 16), np.linspace(-1, 1, 16).reshape(16, 1, 1))
    both = [g("Resize", low, "", [1.0, 1, 2, 2], mode=mode) for mode in ("nearest", "linear")]
    x = g("Relu", g("Add", conv(g, g("Concat", x, *both, axis=1), 56, 24), x))
    weights = np.linspace(-0.3, 0.3, 24 * 16 * 4).reshape(24, 4, 4, 4)
    return g.save(path, g("ConvTranspose", x, weights, strides=[2, 2], pads=[1] * 4))


def error_of_run(model, ours, image):
    (theirs,) = frameworks.onnx_runtime(model, [image])
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours.astype(float) - theirs) / np.linalg.norm(theirs.astype(float))


@pytest.mark.usefixtures("each_chip")
def test_a_whole_network_is_one_submit(tmp_path):
    model = segmenter(tmp_path / "model.onnx")
    report = rocket_json("inspect", model, "--shape", "1x3x64x48")
    assert (report["submits"], report["npu_share"]) == (1, 1)
    assert 0.3 < report["npu_time_share"] < 1
    assert {one["operator"] for one in report["operators"] if not one["fp16"]} == {"transpose"}
    assert 1e-5 < error_of_run(model, frameworks.rocket_run(model, [IMAGE])[0], IMAGE) < 2e-3


@pytest.mark.parametrize("flag", ["--no-fp16", "--plain"])
def test_two_flags_keep_the_accuracy_of_float32(tmp_path, flag):
    model = segmenter(tmp_path / "model.onnx")
    assert error_of_run(model, frameworks.rocket_run(model, [IMAGE], flag)[0], IMAGE) < 1e-5
    share = rocket_json("inspect", model, "--shape", "1x3x64x48", flag)["npu_share"]
    assert share > 0.5 if flag == "--plain" else share == 0


def test_a_widened_layer_stays_so_at_every_size_and_in_a_saved_program(tmp_path):
    def lossy(g, x):
        return g("Sub", g("Add", g("Relu", x), 2000.0), 2000.0)

    model = segmenter(tmp_path / "model.onnx", lossy)
    session = rocket_npu.Session(model, device="sim")
    for image in (IMAGE, IMAGE[:, :, :56], np.concatenate([IMAGE, IMAGE[..., ::-1]])):
        assert error_of_run(model, session.run(image)[0], image) < 2e-3
        assert session.model.npu_share > 0.95
    rocket("compile", model, "--shape", "1x3x64x48", "-o", tmp_path / "saved")
    assert error_of_run(model, frameworks.rocket_run(tmp_path / "saved", [IMAGE])[0], IMAGE) < 2e-3


@pytest.mark.parametrize("device", ["sim", "sim:fp16-overflow=saturates", "sim:rk3588"])
def test_an_overflow_on_a_later_input_is_run_again(tmp_path, device):
    model = segmenter(tmp_path / "model.onnx")
    session = rocket_npu.Session(model, device=device)
    for gain in (0, 1, 5e4, 1, 1e9, 1e-6):
        image = IMAGE * np.float32(gain)
        assert error_of_run(model, session.run(image)[0], image) < 0.01, gain


def test_what_is_rounded_to_a_length_never_comes_from_fp16(tmp_path):
    """The rounding stands a stage after the convolution."""
    g, size = Graph(), 16 * 64 * 48
    x = g("Reshape", conv(g, g.input("image", IMAGE.shape), 3, 16), [-1])
    chosen = g("Gather", x, g("NonZero", g.input("mask", [size], bool)))
    model = g.save(tmp_path / "model.onnx", g("Ceil", g("Mul", chosen, 30.0)))
    inputs = [IMAGE, np.arange(size) % 97 == 0]
    (ours,) = frameworks.rocket_run(model, inputs)
    np.testing.assert_array_equal(ours, frameworks.onnx_runtime(model, inputs)[0])


@pytest.mark.parametrize("form", ["fp16-convolution", "fp16-table:hang", "nearest-resize:next-job"])
def test_a_board_on_which_a_form_fails_still_gives_the_answer(tmp_path, form):
    model, device = segmenter(tmp_path / "model.onnx"), f"sim:broken={form}"
    (ours,) = frameworks.rocket_run(model, [IMAGE], "--device", device)
    assert error_of_run(model, ours, IMAGE) < 2e-3
    forms = rocket_json("forms", "--device", device)["forms"]
    assert [one["name"] for one in forms if one["verdict"] == "failed"] == [form.split(":")[0]]


@pytest.mark.usefixtures("each_chip")
def test_a_trained_detector_agrees():
    model = published.ocr("det")
    page = np.ones((1, 3, 64, 128), np.float32)
    page[:, :, 24:40, 16:112] = np.sign(RANDOM.normal(size=(8, 48))).repeat(2, 0).repeat(2, 1)
    assert rocket_json("inspect", model, "--shape", "1x3x64x128")["submits"] == 1
    assert error_of_run(model, frameworks.rocket_run(model, [page])[0], page) < 0.01
