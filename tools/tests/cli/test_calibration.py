# SPDX-License-Identifier: MIT
"""Calibration either keeps a model's answers or says why it cannot."""

import random
import re
import sysconfig
from pathlib import Path

import frameworks
import numpy as np
import pictures
import published
import pytest
import rocket_npu
from onnx_builder import Graph
from onnx_cases import conv, noise
from PIL import Image
from programs import error_of, rocket, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def network(folder, channels=3, head=lambda g, x: x):
    g = Graph()
    x = g("Relu", conv(g, g.input("x", [1, channels, 16, 16]), 16, channels, 3, 3))
    return g.save(folder / "model.onnx", head(g, conv(g, g("Relu", conv(g, x, 16, 16)), 8, 16)))


def draws(count, shape=(1, 5, 16, 16)):
    return list(np.random.default_rng(count).standard_normal((count, *shape), np.float32))


def calibrated(path, samples):
    return rocket_npu.Model(path, device="sim", calibrate=samples)


def error(ours, path, x):
    (theirs,) = frameworks.onnx_runtime(path, [x])
    return np.sqrt(np.mean((ours - theirs) ** 2)) / theirs.std()


def error_on(model, path, x):
    return error(rocket_npu.Session(model).run(x)[0], path, x)


PIXELS = np.random.default_rng(1).integers(0, 256, (2, 16, 16, 3), np.uint8)
NORMALISED = {
    "none": lambda pixels: pixels,
    "unit": lambda pixels: pixels / 255,
    "signed": lambda pixels: pixels / 127.5 - 1,
    "imagenet": lambda pixels: (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
}


@pytest.mark.parametrize("normalisation", NORMALISED)
def test_one_dark_image_still_covers_a_bright_one(tmp_path, normalisation):
    def planar(pixels):
        return NORMALISED[normalisation](pixels).transpose(2, 0, 1)[None].astype(np.float32)

    path, dark, bright = network(tmp_path), PIXELS[0] // 16, planar(PIXELS[1])
    (tmp_path / "samples").mkdir()
    Image.fromarray(dark).save(tmp_path / "samples/dark.png")
    flags = ["--calibrate", tmp_path / "samples", "--normalize", normalisation]
    (ours,) = frameworks.rocket_run(path, [bright], *flags)
    assert error(ours, path, bright) < 0.05
    model = calibrated(path, [planar(dark)])
    assert error_on(model, path, bright) < 0.05 and model.npu_share == 1


def test_many_dark_frames_and_no_bias(tmp_path):
    g = Graph()
    x = g("Relu", g("Conv", g.input("x", [1, 3, 16, 16]), noise(8, 3, 3, 3)))
    path = g.save(tmp_path / "model.onnx", g("Conv", x, noise(8, 8, 1, 1)))
    bright, *frames = np.random.default_rng(1).random((13, 1, 3, 16, 16), np.float32)
    model = calibrated(path, [frame / 20 for frame in frames])
    assert error_on(model, path, bright) < 0.05 and model.npu_share == 1


@pytest.mark.parametrize("change", [lambda x: x / 100, np.abs], ids=["small", "positive"])
def test_other_data_of_three_channels_is_not_taken_for_dark_images(tmp_path, change):
    g = Graph()
    path = g.save(tmp_path / "m", g("Conv", g.input("x", [1, 3, 16, 16]), noise(8, 3, 3, 3)))
    x, *samples = map(change, draws(5, (1, 3, 16, 16)))
    assert error_on(calibrated(path, samples), path, x) < 0.03


def test_a_black_image_is_no_sample(tmp_path):
    with pytest.raises(rocket_npu.InputError, match="flat colour"):
        calibrated(network(tmp_path), [np.zeros((1, 3, 16, 16))])


@pytest.mark.parametrize("count", [2, 5, 20])
@pytest.mark.parametrize("spoilt", [np.s_[0, 0, 0, 0], np.s_[...]], ids=["a value", "a sample"])
def test_an_outlier_does_not_set_the_ranges(tmp_path, count, spoilt):
    path, (x, *samples) = network(tmp_path, 5), draws(count + 1)
    samples[1][spoilt] *= 1e4
    if count == 2 and spoilt is ...:
        with pytest.raises(rocket_npu.UnsupportedError, match=r"does not agree(.|\n)*off by"):
            calibrated(path, samples)
        return
    model = calibrated(path, samples)
    assert "sample 1 reaches" in model.calibration
    assert error_on(model, path, x) < 0.08 and model.npu_share == 1


def test_an_outlier_in_the_only_sample_is_refused(tmp_path):
    (sample,) = draws(1)
    sample[0, 0, 0, 0] = 1e4
    with pytest.raises(rocket_npu.InputError, match="no other sample"):
        calibrated(network(tmp_path, 5), [sample])


def test_an_input_far_beyond_the_samples_is_refused(tmp_path):
    path, (x, quiet) = network(tmp_path, 5), draws(2)
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/quiet.npy", quiet / 20)
    rocket("compile", path, "--calibrate", tmp_path / "samples", "-o", tmp_path / "saved")
    np.save(tmp_path / "x.npy", x)
    message = error_of("run", tmp_path / "saved", "--input", tmp_path / "x.npy")
    assert re.search(r"'x' holds -?\d.*, but was calibrated from -0\.\d+ to 0\.\d+", message)
    assert error(frameworks.rocket_run(tmp_path / "saved", [x / 20])[0], path, x / 20) < 0.08


def test_the_layer_that_spoils_an_output_stays_in_float_and_no_other(tmp_path):
    def head(g, x):
        # A large offset comes and goes, and eight bits cannot hold the signal beside it.
        lifted = g("Conv", x, np.eye(8).reshape(8, 8, 1, 1), np.full(8, 300.0))
        return g("Sub", g("Abs", lifted), 300.0)

    path, (x, *samples) = network(tmp_path, 5, head), draws(9)
    model = calibrated(path, samples)
    assert "1 layer(s) stay in float" in model.calibration
    assert "3 layer(s) are in int8" in model.calibration
    assert error_on(model, path, x) < 0.08


def two_layers(path, first, between, second, bias=None):
    """`between(g, x)` stands between two 1x1 convolutions with the given weights."""
    g = Graph()
    x = g.input("x", [1, first.shape[1], 16, 16])
    x = g(
        "Conv", x, np.float32(first)[..., None, None], *([] if bias is None else [np.float32(bias)])
    )
    return g.save(path, g("Conv", between(g, x), np.float32(second)[..., None, None]))


def all_in_int8(path, samples):
    model = calibrated(path, samples)
    assert "2 layer(s) are in int8" in model.calibration
    return model


@pytest.mark.parametrize("top", [np.inf, 6])
def test_small_channels_beside_large_ones_keep_their_precision(tmp_path, top):
    sizes, (x, *samples) = np.repeat([0.5, 0.01], 8), draws(9)
    first, second = noise(16, 5) * sizes[:, None], noise(8, 16) / sizes
    path = two_layers(tmp_path / "m", first, lambda g, x: g("Clip", x, 0.0, float(top)), second)
    assert error_on(all_in_int8(path, samples), path, x) < 0.05


def test_a_channel_that_the_samples_leave_quiet_keeps_its_room(tmp_path):
    first, (x, *samples) = np.eye(5), draws(9)
    path = two_layers(tmp_path / "m", first, lambda g, x: g("Relu", x), noise(8, 5))
    for sample in samples:
        sample[:, 0] = 0.1 - np.abs(sample[:, 0])
    assert error_on(all_in_int8(path, samples), path, x) < 0.05


def test_no_steps_are_spent_on_what_an_activation_flattens(tmp_path):
    bias, (x, *samples) = np.repeat([0, -150], [15, 1]), draws(9)
    path = two_layers(
        tmp_path / "m", noise(16, 5), lambda g, x: g("Mul", x, g("Sigmoid", x)), noise(8, 16), bias
    )
    assert error_on(all_in_int8(path, samples), path, x) < 0.05


def test_the_rounding_of_a_flat_background_leaves_no_offset(tmp_path):
    x, *samples = draws(9)
    for one in (x, *samples):
        one[:, 1:] = np.float32([0.3, -0.7, 1.1, 20]).reshape(4, 1, 1)
    g = Graph()
    weights = np.float32([1, 1, -1, 1, 0]).reshape(1, 5, 1, 1)
    path = g.save(tmp_path / "m", g("Conv", g.input("x", [1, 5, 16, 16]), weights))
    (ours,) = rocket_npu.Session(calibrated(path, samples)).run(x)
    assert abs(np.mean(ours - frameworks.onnx_runtime(path, [x])[0])) < 0.015


def test_every_output_is_compared_and_printed(tmp_path):
    g = Graph()
    x = conv(g, g.input("x", [1, 5, 16, 16]), 16, 5)
    score = g("Sigmoid", conv(g, g("GlobalAveragePool", x), 1, 16))
    path = g.save(tmp_path / "two.onnx", x, score)
    (tmp_path / "samples").mkdir()
    for i, sample in enumerate(draws(8)):
        np.save(tmp_path / f"samples/{i}.npy", sample)
    printed = rocket("inspect", path, "--calibrate", tmp_path / "samples").stderr
    assert "calibrated on 6 sample(s), and checked on 2 other(s)" in printed
    assert re.search(rf"output '{x}': off by \d\.\d% of its deviation", printed)
    assert re.search(rf"output '{score}', before its sigmoid: off by 0\.0\d", printed)


def test_nothing_that_stays_on_the_cpu_is_quantised(tmp_path):
    g = Graph()
    x = conv(g, g.input("x", [1, 5, 20, 20]), 16, 5)
    x = g("Div", x, g("Sqrt", g("ReduceSum", g("Mul", x, x), [1])))
    too_wide = conv(g, conv(g, x, 16, 16), 8, 16, strides=[9, 9])
    path = g.save(tmp_path / "model.onnx", too_wide)
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/x.npy", noise(1, 5, 20, 20))
    # This scores each operator whose output has eight bits.
    scored = rocket_json("accuracy", path, "--calibrate", tmp_path / "samples")["layers"]
    moves = ("convert", "transpose")
    working = [(one["operator"], one["runs_on"]) for one in scored if one["operator"] not in moves]
    assert working == [("convolution", "NPU")] * 2


def file_bytes(path):
    """As Magika reads a file: its first and last 1,024 bytes, with 256 for padding."""
    contents = path.read_bytes()
    head, tail = contents[:4096].lstrip()[:1024], contents[-4096:].rstrip()[-1024:]
    return np.array([[*head, *[256] * (2048 - len(head) - len(tail)), *tail]], np.int32)


def pinned_files(count, seed):
    """Files of many kinds, from packages whose versions tools/requirements.txt fixes."""
    by_kind = {}
    for package in ("dtschema", "mypy", "numpy", "onnx", "onnxruntime"):
        for path in sorted(Path(sysconfig.get_path("purelib"), package).rglob("*.*")):
            if path.is_file() and path.suffix != ".pyc" and 16 < path.stat().st_size < 1e6:
                by_kind.setdefault(path.suffix, []).append(path)
    draw = random.Random(seed)
    pool = [one for paths in by_kind.values() for one in draw.sample(paths, min(len(paths), 4))]
    return draw.sample(pool, count)


def magika_agreement(seed):
    samples = [file_bytes(path) for path in pinned_files(64, seed)]
    model = calibrated(published.magika(), samples[:24])
    session = rocket_npu.Session(model)
    (theirs,) = frameworks.onnx_runtime(published.magika(), [np.concatenate(samples[24:])])
    ours = [session.run(x)[0].argmax() for x in samples[24:]]
    share = float(re.search(r"in int8, with ([\d.]+)%", model.calibration)[1])
    return np.sum(ours == theirs.argmax(1)), len(set(ours)), share


def test_magika_keeps_its_labels():
    same, kinds, share = magika_agreement(0)
    assert same >= 39 and kinds >= 10 and share >= 90


def test_the_pose_model_keeps_its_presence_scores(corpus, tmp_path):
    photographs = pictures.photographs(corpus / "models/samples")
    crops = pictures.crops(photographs, 4, tmp_path)
    images = [pictures.pixels(crop, 256, 256, 3) / np.float32(255) for crop in crops]
    session = rocket_npu.Session(calibrated(published.pose_landmarks(), images[::4]))
    interpreter = frameworks.interpreter(published.pose_landmarks(), "optimised")
    others = [x for i, x in enumerate(images) if i % 4]
    ours = np.ravel([session.run(x)[1] for x in others])
    theirs = np.ravel([frameworks.invoke(interpreter, [x])[1] for x in others])
    print(session.model.calibration, np.abs(ours - theirs).max(), theirs)
    assert np.abs(ours - theirs).max() < 0.05 and np.ptp(theirs) > 0.9
