# SPDX-License-Identifier: MIT
"""What `rocket run` makes of images, samples and detectors."""

import os
import pty
import subprocess

import frameworks
import numpy as np
import onnx_cases
import pytest
from onnx_builder import Graph
from PIL import Image
from programs import DEMO, OUT, error_of, output_for, rocket, rocket_json

PIXELS = np.random.default_rng(1).integers(0, 256, (64, 96, 3), np.uint8)
CELLS = 8 * 12 + 4 * 6 + 2 * 3
# Centre, size, class and score. The second hides behind the first; the last is too faint.
BOXES = [
    (24, 32, 24, 32, 1, 0.9),
    (25, 32, 24, 32, 1, 0.8),
    (25, 32, 24, 32, 2, 0.7),
    (80, 9, 8, 8, 0, 0.3),
]


@pytest.fixture
def image(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "image.png")
    return tmp_path / "image.png"


def yolo(folder, version=8, unit=(1, 1)):
    rows = np.zeros((CELLS if version == 8 else 3 * CELLS, 7 if version == 8 else 8))
    for row, (*box, kind, score) in zip(rows, BOXES, strict=False):
        row[:4], row[-3 + kind] = np.divide(box, unit * 2), score
    if version == 5:
        rows[:, 4], rows[:, 5:] = 0.5, rows[:, 5:] * 2
    g = Graph()
    g.input("image", [1, 3, 64, 96])
    return g.save(folder / "yolo.onnx", g("Identity", (rows.T if version == 8 else rows)[None]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("none", PIXELS),
        ("unit", PIXELS / 255),
        ("signed", PIXELS / 127.5 - 1),
        ("imagenet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
    ],
)
def test_an_image_becomes_planes_of_floats(tmp_path, image, name, expected):
    g = Graph()
    model = g.save(tmp_path / "same.onnx", g("Identity", g.input("image", [1, 3, 64, 96])))
    result = output_for(model, image, "--normalize", name)
    np.testing.assert_allclose(result[0].transpose(1, 2, 0), expected, atol=1e-6)


@pytest.mark.parametrize(("version", "unit"), [(8, (1, 1)), (8, (96, 64)), (5, (1, 1))])
def test_yolo_boxes_are_suppressed_by_class(tmp_path, version, unit):
    model = yolo(tmp_path, version, unit)
    found = rocket_json("run", model)["detections"]
    assert [box["class"] for box in found] == [1, 2]
    assert [*found[0]["box"], found[0]["score"]] == pytest.approx([0.125, 0.25, 0.375, 0.75, 0.9])
    assert len(rocket_json("run", model, "--threshold", 0.2)["detections"]) == 3


@pytest.mark.parametrize("text", ["a\nb\nc\n", "???\na\nb\nc", "__background__\r\na\r\nb\r\nc\r\n"])
def test_a_detectors_labels_may_start_with_the_background(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    found = rocket_json("run", yolo(tmp_path), "--labels", tmp_path / "labels")["detections"]
    assert [box["label"] for box in found] == ["b", "c"]


def test_labels_may_skip_an_index_but_not_a_line(tmp_path):
    (tmp_path / "labels").write_text("0 a\n2 stop sign\n")
    found = rocket_json("run", yolo(tmp_path), "--labels", tmp_path / "labels")["detections"]
    assert [box["label"] for box in found] == ["", "stop sign"]
    (tmp_path / "labels").write_text("a\nstop sign\n")
    assert "names 2 classes" in error_of("run", yolo(tmp_path), "--labels", tmp_path / "labels")


@pytest.mark.parametrize(("name", "kind"), [("a.png", "PNG"), ("a.JPEG", "JPEG"), ("a.bmp", "BMP")])
def test_boxes_are_drawn_where_they_are(tmp_path, image, name, kind):
    (tmp_path / "labels").write_text("a\n猫\x1b\n" + "long " * 99)
    options = ["--input", image, "--normalize", "unit", "--labels", tmp_path / "labels"]
    rocket("run", yolo(tmp_path), *options, "--draw", tmp_path / name)
    drawn = Image.open(tmp_path / name)
    assert (drawn.format, drawn.size) == (kind, (96, 64))
    if kind != "JPEG":
        changed = (np.asarray(drawn) != PIXELS).any(2)
        assert changed[47, 12:36].all() and changed[16:48, 12].all()
        assert not changed[48:].any() and not changed[20:44, 16:32].any()


def test_what_cannot_be_drawn_is_refused(tmp_path, image):
    model, target = yolo(tmp_path), tmp_path / "out.png"
    assert "needs an image" in error_of("run", model, "--draw", target)
    assert "must end in" in error_of("run", model, "--input", image, "--draw", tmp_path / "a.gif")
    assert "the input itself" in error_of("run", model, "--input", image, "--draw", image)
    assert "SSD or YOLO" in error_of("run", DEMO, "--input", image, "--draw", target)


def test_compare_names_the_first_layer_that_departs():
    assert rocket_json("run", DEMO, "--compare")["first_departure"] is None
    result = rocket("run", DEMO, "--compare", "--output-form", "floor", status=1)
    first = next(
        layer["index"]
        for layer in rocket_json("accuracy", DEMO, "--output-form", "floor", status=1)["layers"]
        if layer["largest_difference"] > 1
    )
    assert f"operator {first} (" in result.stdout
    assert "is the first to depart" in result.stdout


@pytest.fixture
def float_model(tmp_path):
    g = Graph()
    return g.save(tmp_path / "float.onnx", onnx_cases.conv(g, g.input("x", [1, 3, 8, 8]), 4, 3))


def test_a_folder_as_users_keep_it_calibrates(tmp_path, float_model):
    folder = tmp_path / "samples"
    (folder / "cats").mkdir(parents=True)
    options = ["--calibrate", folder, "--normalize", "unit"]
    assert "holds no image" in error_of("run", float_model, *options)
    Image.fromarray(PIXELS).save(folder / "cats/1.jpg")
    (folder / ".DS_Store").write_text("x")
    (folder / "README.txt").write_text("x")
    result = rocket("run", float_model, *options)
    assert result.stderr == f"rocket: {folder}/README.txt is no sample, and is left out\n"
    assert "in 1 submit(s)" in result.stdout
    assert "give --normalize" in error_of("run", float_model, "--calibrate", folder)
    assert "cannot list" in error_of("run", float_model, "--calibrate", tmp_path / "none")
    assert "see --calibrate" in rocket("run", float_model).stderr
    assert "nothing to quantise" in rocket("run", DEMO, *options).stderr


def test_each_sample_of_several_inputs_is_a_folder(tmp_path):
    g = Graph()
    total = g("Add", *(onnx_cases.conv(g, g.input(name, [1, 3, 8, 8]), 4, 3) for name in "ab"))
    model = g.save(tmp_path / "two.onnx", total)
    inputs = [onnx_cases.noise(1, 3, 8, 8) * size for size in (1, 5)]
    (tmp_path / "samples/first").mkdir(parents=True)
    np.save(tmp_path / "samples/first/a.npy", inputs[0])
    assert "one for each of 2 inputs" in error_of("run", model, "--calibrate", tmp_path / "samples")
    np.save(tmp_path / "samples/first/b.npy", inputs[1])
    (ours,) = frameworks.rocket_run(model, inputs, "--calibrate", tmp_path / "samples")
    (theirs,) = frameworks.onnx_runtime(model, inputs)
    assert np.abs(ours - theirs).max() < 0.02 * np.ptp(theirs)


def test_progress_shows_on_a_terminal_alone():
    command = ["run", DEMO, "--compare", "--device", "sim"]
    assert rocket(*command).stderr == ""
    reader, writer = pty.openpty()
    subprocess.run([OUT / "host/bin/rocket", *command], stderr=writer, check=True)
    assert b"comparing: 100%" in os.read(reader, 4096)
