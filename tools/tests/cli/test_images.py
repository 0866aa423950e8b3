# SPDX-License-Identifier: MIT
"""Images as cameras and editors write them, against Pillow's pixels."""

import io
import struct
import zlib

import litert
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from programs import error_of, output_for

PIXELS = np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return litert.identity(tmp_path_factory.mktemp("model"), [1, 32, 32, 3])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image"


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_decodes(model, path, contents, expected=None, tolerance=0):
    path.write_bytes(contents)
    if expected is None:
        expected = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    difference = output_for(model, path)[0].astype(int) - np.asarray(expected)
    assert np.abs(difference).max() <= tolerance


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(depth, colour_type, rows, interlaced=False):
    header = struct.pack(">IIBBBBB", 32, 32, depth, colour_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"subsampling": 0}),
        ("RGB", {"subsampling": 1, "restart_marker_blocks": 1}),
        ("RGB", {"progressive": True}),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
        ("CMYK", {"progressive": True, "exif": exif_of(6)}),
    ],
)
def test_each_kind_of_jpeg(model, path, mode, options):
    inks = np.dstack([PIXELS, PIXELS[::-1, :, 0]]).tobytes()
    image = Image.frombytes(mode, (32, 32), inks) if mode == "CMYK" else PHOTO.convert(mode)
    assert_decodes(model, path, encoded(image, "JPEG", **options), tolerance=2)


def test_a_webcams_frame(model, path):
    """It has no Huffman tables, and padding on both sides of its end marker."""
    frame = whole = encoded(PHOTO, "JPEG")
    while (at := frame.find(b"\xff\xc4", 0, frame.index(b"\xff\xda"))) >= 0:
        frame = frame[:at] + frame[at + 2 + int.from_bytes(frame[at + 2 : at + 4]) :]
    assert len(frame) < len(whole) - 400
    for padding in (b"", b"\x12\x34", bytes(300), b"\xff" * 300):
        padded = frame[:-2] + padding + frame[-2:] + padding
        assert_decodes(model, path, padded, Image.open(io.BytesIO(whole)), 2)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("1", {}), ("LA", {}), ("P", {"bits": 2}), ("P", {"transparency": 3}), ("RGBA", {})],
)
def test_each_kind_of_png(model, path, mode, options):
    image = PHOTO.quantize(4) if mode == "P" else PHOTO.convert(mode)
    assert_decodes(model, path, encoded(image, "PNG", **options))


def test_a_png_of_16_bits_or_interlaced(model, path):
    wide = (PIXELS.astype(int) * 257).astype(">u2")
    assert_decodes(model, path, png(16, 2, wide), PIXELS)
    assert_decodes(model, path, png(16, 0, wide[..., 0]), PIXELS[..., :1])
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in PIXELS[y::dy, x::dx]]
    assert_decodes(model, path, png(8, 2, rows, interlaced=True), PIXELS)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_png_is_turned_upright(model, path, orientation):
    exif, plain = exif_of(orientation), encoded(PHOTO, "PNG")
    assert_decodes(model, path, encoded(PHOTO, "PNG", exif=exif))
    upright = ImageOps.exif_transpose(Image.open(path))
    assert not np.array_equal(upright, PIXELS)
    assert_decodes(model, path, plain[:-12] + chunk(b"eXIf", exif[6:]) + plain[-12:], upright)
    info = PngImagePlugin.PngInfo()
    digits = exif.hex("\n", 18)
    info.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{digits}\n", zip=True)
    assert_decodes(model, path, encoded(PHOTO, "PNG", pnginfo=info), upright)


def test_a_bmp_with_a_short_palette_or_a_gap(model, path):
    def bmp(header, between, pixels):
        at = 14 + len(header) + len(between)
        return b"BM" + struct.pack("<III", 0, 0, at) + header + between + pixels.tobytes()

    def header(bits):
        return struct.pack("<IiiHH24x", 40, 32, -32, 1, bits)

    assert_decodes(model, path, bmp(header(24), bytes(10), PIXELS[..., ::-1]), PIXELS)
    indices, greys = PIXELS[..., :1], np.arange(256, dtype=np.uint8)
    short = bmp(header(8), greys[:100].repeat(4).tobytes(), indices)
    assert_decodes(model, path, short, np.where(indices < 100, indices, 0))
    os2 = bmp(struct.pack("<IHHHH", 12, 32, 32, 1, 8), greys.repeat(3).tobytes(), indices[::-1])
    assert_decodes(model, path, os2, indices)


def test_a_grey_input_takes_the_brightness(tmp_path, path):
    grey = np.asarray(PHOTO.convert("L"))[..., None]
    model = litert.identity(tmp_path, [1, 32, 32, 1])
    assert_decodes(model, path, encoded(PHOTO, "PNG"), grey, 1)


@pytest.mark.parametrize("options", [{}, {"progressive": True}])
def test_a_jpeg_that_lacks_data_is_refused(model, path, options):
    whole = encoded(PHOTO, "JPEG", **options)
    last_scan = whole.rindex(b"\xff\xda")
    for contents, cause in [
        (whole[:-2], "cut short"),
        (whole[:last_scan], "cut short"),
        (whole[:-100] + whole[-2:], "premature end of data"),
        (whole[:-100] + bytes(100), "cut short"),
        (whole[:-2] + bytes(range(1, 200)) + whole[-2:], "extraneous bytes"),
    ]:
        path.write_bytes(contents)
        message = error_of("run", model, "--input", path)
        assert str(path) in message and cause in message


def test_a_damaged_png_is_refused(model, path):
    whole = encoded(PHOTO, "PNG", exif=exif_of(6))
    for at in (whole.index(b"eXIf") + 20, whole.index(b"IDAT") + 99):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert "the PNG cannot be decoded" in error_of("run", model, "--input", path)
    path.write_bytes(png(8, 2, PIXELS[:-1]))
    assert "Not enough image data" in error_of("run", model, "--input", path)


def test_a_huge_jpeg_or_png_is_refused_by_its_header(model, path):
    jpeg, small = encoded(PHOTO, "JPEG"), encoded(PHOTO, "PNG")
    at = jpeg.index(b"\xff\xc0") + 5
    header = chunk(b"IHDR", struct.pack(">II", 60000, 60000) + small[24:29])
    for contents in (jpeg[:at] + b"\xf0\0\xf0\0" + jpeg[at + 4 :], small[:8] + header + small[33:]):
        path.write_bytes(contents)
        assert "more than the limit" in error_of("run", model, "--input", path)


def test_raw_pixels_may_start_as_a_jpeg_does(model, path):
    raw = b"\xff\xd8\xff" * 1024
    assert_decodes(model, path, raw, np.uint8([255, 216, 255]))
