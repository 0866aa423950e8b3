# SPDX-License-Identifier: MIT
"""A detector from its image's bytes to its boxes, against ONNX Runtime."""

import export
import frameworks
import numpy as np
import pytest
from onnx_builder import Graph
from PIL import Image
from programs import DEMO, error_of, output_for, rocket, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")

NORMALISED = {
    "unit": lambda x: x / 255,
    "signed": lambda x: x / 127.5 - 1,
    "imagenet": lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
}


def kinds(model, *flags):
    return [op["operator"] for op in rocket_json("inspect", model, *flags)["operators"]]


def head(path, random, kind):
    """Saves YOLOv8's decoder for levels of seeded sizes, and returns inputs for it."""
    g, bins, classes = Graph(), int(random.integers(2, 20)), int(random.integers(1, 90))
    levels, inputs = [], []
    for index, sizes in enumerate(random.integers(1, 24, (random.integers(2, 5), 2))):
        shape = [1, *map(int, sizes), 4 * bins + classes]
        level = g.input(f"level{index}", shape, kind)
        if kind == np.float32:
            inputs.append(random.normal(0, 30 ** random.random(), shape).astype(kind))
        else:
            inputs.append(random.integers(0, 256, shape).astype(kind))
            level = g("DequantizeLinear", level, 0.02 * 500 ** random.random(), kind(index + 9))
        levels.append(g("Reshape", g("Transpose", level, perm=[0, 3, 1, 2]), [0, 0, -1]))
    sides, scores = g.many("Split", 2, g("Concat", *levels, axis=2), [4 * bins, classes], axis=1)
    sides = g("Transpose", g("Reshape", sides, [1, 4, bins, -1]), perm=[0, 2, 1, 3])
    means = g("Conv", g("Softmax", sides, axis=1), random.normal(0, 4, (1, bins, 1, 1)))
    g.save(path, g("Reshape", means, [1, 4, -1]), g("Sigmoid", scores))
    return inputs


@pytest.mark.parametrize("kind", [np.float32, np.int8, np.uint8])
@pytest.mark.parametrize("seed", range(4))
def test_boxes_and_scores_are_read_straight_from_the_levels(tmp_path, seed, kind):
    model, saved = tmp_path / "head.onnx", tmp_path / "saved"
    inputs = head(model, np.random.default_rng(seed), kind)
    assert set(kinds(model)) - {"reshape"} == {"anchors' boxes", "anchors' scores"}
    rocket("compile", model, "-o", saved)
    for file in model, saved:
        pairs = frameworks.rocket_run(file, inputs), frameworks.onnx_runtime(model, inputs)
        for ours, theirs in zip(*pairs, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("how", NORMALISED)
@pytest.mark.parametrize("form", ["float", "planes first", "channels last", "qdq"])
def test_pixels_give_what_their_normalised_floats_give(each_chip, tmp_path, form, how):
    random, g, model = np.random.default_rng(1), Graph(), tmp_path / "model.onnx"
    pixels = random.integers(0, 256, (1, 40, 48, 3), np.uint8)
    floats = NORMALISED[how](pixels).astype(np.float32)
    if form == "channels last":
        x = g("Transpose", g.input("image", floats.shape), perm=[0, 3, 1, 2])
    else:
        floats = np.ascontiguousarray(floats.transpose(0, 3, 1, 2))
        x = g.input("image", floats.shape)
    x = g("Softmax", x, axis=3) if form == "planes first" else x
    g.save(model, g("Conv", x, random.normal(0, 0.2, (16, 3, 3, 3)), pads=[1] * 4, strides=[2, 2]))
    if form == "qdq":
        model = export.quantise(model, tmp_path / "qdq.onnx", "qdq", [floats * 1.1])
    (expected,) = frameworks.onnx_runtime(model, [floats])
    flags, saved = ("--pixels", "--normalize", how), tmp_path / "saved"
    (result,) = frameworks.rocket_run(model, [pixels], *flags)
    np.testing.assert_allclose(result, expected, atol=np.ptp(expected) / 200)

    # No layer on the NPU goes to the normalisation.
    tasks = (rocket_json("bench", model, "--runs", 0, *one)["traffic"] for one in (flags, ()))
    assert next(tasks) == next(tasks)
    rocket("compile", model, *flags, "-o", saved)
    Image.fromarray(pixels[0]).save(tmp_path / "image.png")
    np.testing.assert_array_equal(output_for(saved, tmp_path / "image.png"), result)


def test_pixels_are_only_for_a_float_image(tmp_path):
    flags = "--pixels", "--normalize", "unit"
    assert "a float image of three channels" in error_of("inspect", DEMO, *flags)
    rocket("compile", DEMO, "-o", tmp_path / "saved")
    assert "ports cannot change" in error_of("inspect", tmp_path / "saved", *flags)
