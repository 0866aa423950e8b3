# SPDX-License-Identifier: MIT
"""What `rocket run` makes of images, samples and detectors."""

import json
import os
import pty
import subprocess
import zipfile

import frameworks
import litert
import numpy as np
import onnx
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


NAMES = {0: "potted plant", 1: 'it\'s a {cat}, 1: "Tom"', 2: "über"}


def test_names_come_from_an_onnx_models_metadata(tmp_path, image):
    model = onnx.load(path := yolo(tmp_path))
    onnx.helper.set_model_props(model, {"task": "detect", "names": str(NAMES)})
    onnx.save(model, path)
    assert [box["label"] for box in rocket_json("run", path)["detections"]] == [NAMES[1], NAMES[2]]
    (tmp_path / "labels").write_text("a\nb\nc")
    assert (
        rocket_json("run", path, "--labels", tmp_path / "labels")["detections"][0]["label"] == "b"
    )
    # Names that are too few for the outputs would all be wrong.
    onnx.helper.set_model_props(model, {"names": str({0: "a", 1: "b"})})
    onnx.save(model, path)
    assert "label" not in rocket_json("run", path)["detections"][0]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(NAMES.values()),
        json.dumps({"names": NAMES, "args": {"a": 1}}, indent=2, ensure_ascii=False),
    ],
)
def test_names_come_from_a_tflite_models_archive(tmp_path, method, text):
    path = litert.identity(tmp_path, [1, 3], np.float32)
    with zipfile.ZipFile(path, "a", method) as archive:
        archive.writestr("licence.txt", "You may.")
        archive.writestr("labels", text)
    np.save(tmp_path / "x.npy", np.float32([[0.3, 0.5, 0.2]]))
    (output,) = rocket_json("run", path, "--input", tmp_path / "x.npy")["outputs"]
    assert [one["label"] for one in output["top"]] == [NAMES[1], NAMES[0], NAMES[2]]


def test_the_model_type_says_how_to_read_other_detectors(tmp_path, image):
    g = Graph()
    g.input("image", [1, 3, 64, 96])
    model = g.save(tmp_path / "m", g("Identity", [[0, 12, 16, 36, 48, 0.9, 70]]))
    options = [model, "--input", image, "--normalize", "none", "--draw", tmp_path / "drawn.png"]
    assert "--model-type" in error_of("run", *options)
    assert "outputs of 1x7 are not those" in error_of("run", *options, "--model-type", "yolox")
    (box,) = rocket_json("run", *options, "--model-type", "yolonas")["detections"]
    assert (box["class"], box["box"]) == (70, [0.125, 0.25, 0.375, 0.75])
    assert (np.asarray(Image.open(tmp_path / "drawn.png")) != PIXELS).any()


def test_a_poses_landmarks_are_no_classes(tmp_path):
    g, rows = Graph(), np.zeros((CELLS, 4 + 1 + 6))
    rows[0] = [24, 32, 24, 32, 0.9, 20, 30, 1, 28, 40, 1]
    g.input("image", [1, 3, 64, 96])
    model = g.save(tmp_path / "pose.onnx", g("Identity", rows.T[None]))
    (tmp_path / "labels").write_text("person")
    (box,) = rocket_json("run", model, "--labels", tmp_path / "labels")["detections"]
    assert (box["label"], box["score"]) == ("person", pytest.approx(0.9))


@pytest.mark.parametrize(
    ("size", "area", "box"),
    [
        ((192, 64), np.s_[16:48, :], [0.125, 0, 0.375, 1]),
        ((24, 32), np.s_[:, 24:72], [0, 0.25, 0.25, 0.75]),
    ],
)
def test_yolo_gets_a_letterbox(tmp_path, size, area, box):
    image = tmp_path / "image.png"
    Image.new("RGB", size, (200, 200, 200)).save(image)
    options = ["--input", image, "--normalize", "none"]
    rocket("compile", yolo(tmp_path), "-o", tmp_path / "program")
    for model in (yolo(tmp_path, 5), tmp_path / "program"):
        assert rocket_json("run", model, *options)["detections"][0]["box"] == pytest.approx(box)
    g = Graph()
    x = g.input("image", [1, 3, 64, 96])
    model = g.save(tmp_path / "m.onnx", g("Identity", np.zeros((1, 7, CELLS))), g("Identity", x))
    rocket("run", model, *options, "--output-dir", tmp_path)
    expected = np.full((64, 96), 114)
    expected[area] = 200
    assert (np.load(tmp_path / "output_1.npy") == expected).all()


LOGITS, SHARES = np.float32([[-1.5, 2.5, 0.25]]), np.float32([[0.25, 0.125, 0.625]])


@pytest.mark.parametrize(
    ("outputs", "best"),
    [
        ({"y": LOGITS}, [1]),
        ({"y": LOGITS, "id": np.int64([1])}, [1, None]),
        ({"y": SHARES, "z": LOGITS}, [2, None]),
        ({"logits": LOGITS, "z": LOGITS}, [1, None]),
        ({"y": np.int64([[7, 3, 9]])}, [None]),
        ({"y": np.float32([[7, 3, 9]])}, [None]),
        ({"y": np.float32([[120.5, 88.25, -3.5]])}, [None]),
        ({"landmarks": SHARES}, [None]),
        ({"y": LOGITS, "presence": np.float32([[0.99]])}, [None, None]),
    ],
)
def test_only_scores_are_shown_as_classes(tmp_path, outputs, best):
    g = Graph()
    g.input("x", [1])
    for name, values in outputs.items():
        g("Identity", values)
        g.nodes[-1].output[0] = name
    model = g.save(tmp_path / "m.onnx", *outputs)
    shown = rocket_json("run", model)["outputs"]
    for entry, values, expected in zip(shown, outputs.values(), best, strict=True):
        if expected is None:
            assert "top" not in entry and entry["values"] == values.ravel().tolist()
        else:
            assert entry["top"][0]["class"] == expected
    assert ("class" in rocket("run", model).stdout) == any(one is not None for one in best)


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
    assert result.stderr.count("is left out") == 1
    assert f"rocket: {folder}/README.txt is no sample, and is left out\n" in result.stderr
    assert "in 1 submit(s)" in result.stdout
    assert "give --normalize" in error_of("run", float_model, "--calibrate", folder)
    assert "cannot list" in error_of("run", float_model, "--calibrate", tmp_path / "none")
    assert "nothing to quantise" in rocket("run", DEMO, *options).stderr


def compiled(model, samples, *options):
    rocket("compile", model, "--calibrate", samples, *options, "-o", model.parent / "program")
    return (model.parent / "program").read_bytes()


def test_links_to_samples_are_followed_once(tmp_path, float_model):
    real, linked = tmp_path / "real", tmp_path / "linked"
    real.mkdir()
    linked.mkdir()
    for i in range(8):
        np.save(real / f"{i}.npy", np.random.default_rng(i).random((3, 8, 8)))
    np.save(tmp_path / "outside.npy", np.full((3, 8, 8), 99.0))
    for name, target in {"a": real, "b": real, "loop": ".", "up": "..", "gone": "none"}.items():
        (linked / name).symlink_to(target)
    assert compiled(float_model, linked) == compiled(float_model, real)
    assert "gone is left out" in rocket("run", float_model, "--calibrate", linked).stderr
    (real / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    options = ["--calibrate", linked, "--normalize", "unit"]
    assert "cut.jpg cannot be" in error_of("run", float_model, *options)


def test_samples_give_their_shape_and_come_in_any_batches(tmp_path):
    g, items = Graph(), np.random.default_rng(1).random((16, 3, 8, 6), np.float32)
    conv = g("Conv", g.input("x", ["n", 3, "h", "w"]), onnx_cases.noise(4, 3, 3, 3))
    model = g.save(tmp_path / "open.onnx", conv)
    for size in (1, 2, 16):
        (tmp_path / str(size)).mkdir()
        for i in range(0, 16, size):
            np.save(tmp_path / f"{size}/{i:02}.npy", items[i : i + size])
    for size in (1, 2):
        expected = compiled(model, tmp_path / str(size))
        assert rocket_json("inspect", tmp_path / "program")["inputs"][0]["shape"] == [size, 3, 8, 6]
        for other in ("1", "2", "16"):
            assert compiled(model, tmp_path / other, "--shape", f"{size}x3x8x6") == expected


def test_yolos_samples_get_a_letterbox_too(tmp_path):
    g = Graph()
    grid = g("Conv", g.input("x", [1, 3, 32, 32]), onnx_cases.noise(7, 3, 12, 32))
    model = g.save(tmp_path / "yolo.onnx", g("Reshape", grid, [1, 7, 21]))
    for name in ("wide", "square"):
        (tmp_path / name).mkdir()
    for i in range(8):
        square = np.full((32, 32, 3), 114, np.uint8)
        square[8:24] = PIXELS[i : i + 16, :32]
        Image.fromarray(square).save(tmp_path / f"square/{i}.png")
        Image.fromarray(square[8:24]).save(tmp_path / f"wide/{i}.png")
    wide, square = (
        compiled(model, tmp_path / name, "--normalize", "unit") for name in ("wide", "square")
    )
    assert wide == square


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
