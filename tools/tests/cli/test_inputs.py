# SPDX-License-Identifier: MIT
"""The files that `rocket run` reads, as users' tools write them."""

import subprocess

import litert
import numpy as np
import pytest
from onnx_builder import Graph
from PIL import Image, ImageOps
from programs import DEMO, OUT, error_of, output_for, rocket, rocket_json

SHAPE = [1, 16, 24, 3]
PIXELS = np.random.default_rng(1).integers(0, 256, SHAPE, np.uint8)


@pytest.fixture
def model(tmp_path):
    return litert.identity(tmp_path, SHAPE)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [PIXELS, PIXELS[0], np.asfortranarray(PIXELS[0])])
def test_npy_in_every_form(model, tmp_path, array, version):
    with (tmp_path / "input").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    np.testing.assert_array_equal(output_for(model, tmp_path / "input"), PIXELS, strict=True)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<i4", "i1"])
def test_npy_of_every_type(tmp_path, dtype):
    array = np.arange(-3, 4).astype(dtype)
    np.save(tmp_path / "input.npy", array)
    model = litert.identity(tmp_path, [7], dtype)
    np.testing.assert_array_equal(output_for(model, tmp_path / "input.npy"), array)


@pytest.mark.parametrize("target", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("source", ["?", "f2", ">f2", "f8", ">f8", "i2", "u1", "u4", ">u8", "i8"])
def test_npy_is_converted_if_its_values_stay(tmp_path, source, target):
    array = np.random.default_rng(2).integers(0, 200, (5, 3)).astype(source).T
    np.save(tmp_path / "input.npy", array)
    result = output_for(litert.identity(tmp_path, [3, 5], target), tmp_path / "input.npy")
    np.testing.assert_array_equal(result, array.astype(target), strict=True)


def test_npy_is_converted_to_booleans_and_doubles(tmp_path):
    path = tmp_path / "input.npy"
    for target, array in ((np.float64, np.float16([0.1, 6e-8])), (bool, np.float32([1, 0]))):
        g = Graph()
        model = g.save(tmp_path / "m.onnx", g("Identity", g.input("x", [2], target)))
        np.save(path, array)
        np.testing.assert_array_equal(output_for(model, path), array.astype(target), strict=True)
    np.save(path, [0, 2])
    assert "bool cannot hold element 1" in error_of("run", model, "--input", path)


def test_a_wider_float_is_rounded(tmp_path):
    array = np.array([0.1, -1e-60, np.inf, np.nan, 2**24 + 1])
    np.save(tmp_path / "input.npy", array)
    result = output_for(litert.identity(tmp_path, [5], np.float32), tmp_path / "input.npy")
    np.testing.assert_array_equal(result, array.astype(np.float32))


@pytest.mark.parametrize(
    ("value", "target"),
    [
        (1e300, "float32"),
        (2**24 + 1, "float32"),
        (0.5, "int32"),
        (np.nan, "int32"),
        (2**31, "int32"),
        (2**63, "int64"),
    ],
)
def test_a_value_that_would_change_is_named(tmp_path, value, target):
    np.save(tmp_path / "input.npy", np.array([0, value], type(np.array(value)[()])))
    model = litert.identity(tmp_path, [2], target)
    message = error_of("run", model, "--input", tmp_path / "input.npy")
    assert f"{target} cannot hold element 1, which is {value}" in message


def test_pixels_in_an_array_are_not_taken_unscaled(tmp_path):
    np.save(tmp_path / "input.npy", PIXELS)
    options = ["--input", tmp_path / "input.npy", "--normalize", "unit"]
    model = litert.identity(tmp_path, SHAPE, np.float32)
    assert "scales only images" in error_of("run", model, *options)


@pytest.fixture
def open_model(tmp_path):
    g = Graph()
    return g.save(tmp_path / "open.onnx", g("Neg", g.input("x", ["batch", 3, "length"])))


@pytest.mark.parametrize("shape", [(1, 3, 5), (4, 3, 1), (3, 7), (1, 2, 3, 2), (0, 3, 5)])
def test_npy_gives_its_own_shape(open_model, tmp_path, shape):
    array = np.random.default_rng(3).random(shape, np.float32)
    np.save(tmp_path / "input.npy", array)
    result = output_for(open_model, tmp_path / "input.npy")
    np.testing.assert_array_equal(result, -array.reshape(-1, *shape[-2:]), strict=True)


def test_a_shape_that_cannot_be_is_refused(open_model, tmp_path):
    path = tmp_path / "input.npy"
    for shape, options, cause in [
        ((1, 4, 5), [], "has shape [batch, 3, length], but its array has 1x4x5"),
        ((1, 3, 5), ["--shape", "1x3x6"], "its shape is 1x3x5"),
    ]:
        np.save(path, np.zeros(shape, np.float32))
        assert cause in error_of("run", open_model, "--input", path, *options)


def test_each_input_has_its_own_shape_and_may_be_a_pipe(tmp_path):
    g = Graph()
    model = g.save(
        tmp_path / "m.onnx", g("Concat", g.input("a", ["m"]), g.input("b", ["n"]), axis=0)
    )
    np.save(tmp_path / "a.npy", [1.0, 2.0])
    np.save(tmp_path / "b.npy", [3.0, 4.0, 5.0])
    command = [OUT / "host/bin/rocket", "run", model, "--device", "sim"]
    command += ["--input", tmp_path / "a.npy", "--input", "/dev/stdin"]
    result = subprocess.run(command, input=(tmp_path / "b.npy").read_bytes(), capture_output=True)
    assert result.stdout.endswith(b"\n  1 2 3 4 5\n")


@pytest.mark.parametrize("command", [["inspect"], ["dump"], ["bench", "--runs", "0"]])
def test_a_model_may_be_a_pipe(command):
    line = [OUT / "host/bin/rocket", *command, "/dev/stdin"]
    result = subprocess.run(line, input=DEMO.read_bytes(), capture_output=True)
    assert result.stdout.decode() == rocket(*command, DEMO).stdout


def test_raw_data_that_starts_like_an_image(model, tmp_path):
    raw = b"BM" + PIXELS.tobytes()[2:]
    (tmp_path / "input").write_bytes(raw)
    assert output_for(model, tmp_path / "input").tobytes() == raw


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (PIXELS.transpose(0, 3, 1, 2), "uint8 1x16x24x3: its shape is 1x3x16x24"),
        (PIXELS.astype(np.float64), "its type is float64"),
        (PIXELS.astype(np.int8), "its type is int8"),
        (PIXELS.astype(object), "its type is 'O'"),
    ],
)
def test_the_wrong_array_is_refused(model, tmp_path, array, cause):
    np.save(tmp_path / "input.npy", array)
    assert cause in error_of("run", model, "--input", tmp_path / "input.npy")


@pytest.mark.parametrize("suffix", ["png", "bmp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L"])
def test_an_image_gives_its_pixels(model, tmp_path, suffix, mode):
    path = tmp_path / f"image.{suffix}"
    Image.fromarray(PIXELS[0]).convert(mode).save(path)
    np.testing.assert_array_equal(output_for(model, path)[0], Image.open(path).convert("RGB"))


def test_an_int8_input_takes_pixels_less_128(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "image.png")
    output = output_for(litert.identity(tmp_path, SHAPE, np.int8), tmp_path / "image.png")
    np.testing.assert_array_equal(output, PIXELS.astype(int) - 128)


def test_a_float_input_refuses_an_image(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "image.png")
    model = litert.identity(tmp_path, SHAPE, np.float32)
    assert "prepare a .npy file" in error_of("run", model, "--input", tmp_path / "image.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_and_resized(model, tmp_path, orientation):
    y, x = np.mgrid[:100, :200]
    photo = Image.fromarray(np.stack([x, y * 2, x * 0 + 50], axis=-1).astype(np.uint8))
    exif = photo.getexif()
    exif[0x0112] = orientation
    photo.save(tmp_path / "photo.jpg", exif=exif, quality=95, progressive=orientation % 2)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "photo.jpg")).resize((24, 16))
    output = output_for(model, tmp_path / "photo.jpg")[0]
    assert np.abs(output.astype(int) - np.asarray(expected)).max() <= 4


@pytest.mark.parametrize("suffix", ["npy", "png", "bmp", "jpg"])
def test_a_file_cut_short_is_refused(model, tmp_path, suffix):
    path = tmp_path / f"input.{suffix}"
    if suffix == "npy":
        np.save(path, PIXELS)
    else:
        Image.fromarray(PIXELS[0]).save(path)
    whole = path.read_bytes()
    for size in [*range(0, len(whole) - 20, 37), len(whole) - 20]:
        path.write_bytes(whole[:size])
        assert f"{path} cannot be the input" in error_of("run", model, "--input", path)


def test_a_huge_image_is_refused_by_its_header(model, tmp_path):
    path = tmp_path / "image.bmp"
    Image.fromarray(PIXELS[0]).save(path)
    data = bytearray(path.read_bytes())
    data[18:26] = np.int32([60000, -60000]).tobytes()
    path.write_bytes(data)
    assert "more than the limit" in error_of("run", model, "--input", path)


def test_the_number_of_inputs_is_checked(model):
    assert "takes 1 input(s), but --input gives 2" in error_of("run", model, *["--input", "x"] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"name {i}" for i in range(10)),
        "\ufeff" + "".join(f"name {i} \r\n" for i in range(10)) + "\r\n",
        "".join(f"{i}  name {i}\n" for i in range(10)),
        "".join(f"{i}:name {i}\n" for i in range(10)),
        "".join(f"{i * 3 % 10} name {i * 3 % 10}\n" for i in range(10)),
        "".join(f"{i + 1}\tname {i}\n" for i in reversed(range(10))),
    ],
)
def test_labels_in_every_form(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    top = rocket_json("run", DEMO, "--labels", tmp_path / "labels")["outputs"][0]["top"]
    assert [entry["label"] for entry in top] == [f"name {entry['class']}" for entry in top]
    assert len(top) == 5


def test_labels_for_another_model_are_refused(tmp_path):
    (tmp_path / "labels").write_text("cat\n" * 9)
    message = error_of("run", DEMO, "--labels", tmp_path / "labels")
    assert "names 9 classes, but the model has 10" in message
