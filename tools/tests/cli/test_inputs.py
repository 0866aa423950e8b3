# SPDX-License-Identifier: MIT
"""The files that `rocket run` reads, as users' tools write them."""

import litert
import numpy as np
import pytest
from PIL import Image, ImageOps
from programs import DEMO, error_of, output_for, rocket_json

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
