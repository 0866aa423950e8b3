# SPDX-License-Identifier: MIT
"""librknnrt.so, on models written here."""

import ctypes
import mmap
import os
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref

import numpy as np
import pytest
import rknn_api as api
import rknn_cases
import rocket_npu
from onnx_builder import Graph
from programs import DEMO, call
from rknn_api import INPUT, NC1HWC2, NCHW, NHWC, OUTPUT, Context, library, shape
from rknn_cases import DEVIATIONS, MEANS, SHAPE

RANDOM = np.random.default_rng(1)
PIXELS = RANDOM.integers(0, 256, (2, 5, 10, 3), np.uint8)
X = RANDOM.integers(-128, 128, SHAPE, np.int8)


@pytest.fixture(autouse=True)
def on_the_sim(monkeypatch):
    monkeypatch.setenv("ROCKET_DEVICE", "sim")


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    """A file, and its output for X."""
    folder = tmp_path_factory.mktemp("layer")
    borrowed = rknn_cases.convolution(folder)
    (expected,) = rocket_npu.Session(borrowed.model, device="sim").run(X)
    return rknn_cases.layer(borrowed).save(folder / "layer.rknn"), planar(expected)


@pytest.fixture
def image(tmp_path):
    return Context(rknn_cases.image().save(tmp_path / "image.rknn"))


def planar(x):
    return x.transpose(0, 3, 1, 2)


def normalised(pixels):
    return (pixels.astype(np.float32) - MEANS) / DEVIATIONS


def steps(pixels):
    return np.clip(np.rint(normalised(pixels) / np.float32(0.02)) - 14, -128, 127).astype(np.int8)


def in_groups(nhwc):
    return np.stack(np.split(nhwc, nhwc.shape[3] // 16, 3), 1)


def test_it_exports_what_its_headers_declare_and_nothing_else():
    headers = "".join(path.read_text() for path in api.FOLDER.glob("include/*.h"))
    declared = set(re.findall(r"^(?:int|rknn_tensor_mem\*) (rknn_\w+)\(", headers, re.M))
    listed = call(
        "nm", "-D", "--defined-only", "--just-symbols", api.FOLDER / "librknnrt.so"
    ).stdout
    assert set(listed.split()) == declared and len(declared) == 32
    assert b"librknnrt version: 2." in (api.FOLDER / "librknnrt.so").read_bytes()


def test_the_queries_answer_as_the_vendors_do(image, layer):
    x, y = image.port(INPUT), image.port(OUTPUT)
    assert (x.name, shape(x), x.fmt, x.type, x.qnt_type, x.zp) == (
        b"x",
        (2, 5, 10, 3),
        NHWC,
        2,
        2,
        -14,
    )
    assert (x.n_elems, x.size, x.w_stride, x.size_with_stride, x.scale) == (
        300,
        300,
        16,
        480,
        np.float32(0.02),
    )
    assert (y.name, shape(y), y.fmt, y.w_stride, y.size) == (b"y", (2, 3, 5, 10), NCHW, 0, 300)
    assert image.port(api.NATIVE_INPUT).fmt == NHWC
    context = Context(layer[0])
    native = context.port(api.NATIVE_OUTPUT)
    assert (native.fmt, shape(native)) == (NC1HWC2, (1, 2, 4, 8, 16))
    assert shape(context.port(api.NHWC_OUTPUT)) == SHAPE
    counts, versions, sizes = (ctypes.c_uint32 * 2)(), (api.Name * 2)(), (ctypes.c_uint32 * 16)()
    assert context.ask(0, counts) == context.ask(5, versions) == context.ask(6, sizes) == 0
    assert (list(counts), versions[0].value, sizes[1]) == ([1, 1], b"2.3.2 (rocket)", 2048)
    assert sizes[0] >= 32 * 32


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16", "int16", "int64"])
@pytest.mark.parametrize("layout", [NHWC, NCHW])
def test_an_input_of_any_type_and_layout_is_normalised_and_quantised(
    image, tmp_path, dtype, layout
):
    given = (PIXELS if layout == NHWC else planar(PIXELS)).astype(dtype)
    assert np.array_equal(image.infer(given, layout), planar(steps(PIXELS)))
    np.testing.assert_allclose(image.result(floats=True), planar(steps(PIXELS) + 14.0) * 0.02, 1e-6)
    halves = Context(rknn_cases.image("float16").save(tmp_path / "halves.rknn"))
    assert np.array_equal(halves.infer(given, layout), planar(normalised(PIXELS)).astype("float16"))


def test_int8_and_what_passes_through_are_taken_as_stored(image, layer):
    stored = PIXELS.view(np.int8)
    assert np.array_equal(image.infer(stored), planar(stored))
    padded = np.pad(stored, [(0, 0), (0, 0), (0, 6), (0, 0)], constant_values=99)
    assert np.array_equal(image.infer(padded.view(np.uint8), NCHW, raw=True), planar(stored))
    assert image.give(stored, raw=True) == api.BAD_INPUT
    assert np.array_equal(Context(layer[0]).infer(in_groups(X), raw=True), layer[1])


def test_inputs_are_copied_and_each_fetch_has_its_own_memory(layer):
    path, expected = layer
    context, contents, x = Context(), bytearray(path.read_bytes()), X.copy()
    address = (ctypes.c_char * len(contents)).from_buffer(contents)
    assert library.rknn_init(byref(context.handle), address, len(contents), 0, None) == 0
    assert 0 < context.handle.value < 2**32
    assert context.give(x) == 0
    contents[:], x[:] = bytes(len(contents)), 0
    assert context.set_core_mask(2) == context.run(None) == 0
    assert context.outputs_get(1, byref(early := api.Output()), None) == 0
    assert not np.array_equal(context.infer(x), expected)
    assert np.array_equal(api.view(early.buf, np.int8, expected.shape), expected)


def test_outputs_that_all_have_the_index_0_come_in_order(tmp_path):
    g = Graph()
    x = g.input("x", [1, 4])
    context = Context(g.save(tmp_path / "two.onnx", g("Neg", x), g("Abs", x)))
    results = np.zeros((2, 4), np.float32)
    outputs = (api.Output * 2)(
        *(api.Output(1, 1, 0, row.ctypes.data, row.nbytes) for row in results)
    )
    assert (
        context.give(np.float32([1, -2, 3, -4]))
        == context.run(None)
        == context.outputs_get(2, outputs, None)
        == 0
    )
    assert results.tolist() == [[-1, 2, -3, 4], [1, 2, 3, 4]]


def test_bound_memory_is_converted_at_each_run_with_its_strides(image):
    x, y = image.port(INPUT), image.port(OUTPUT)
    x.type, x.h_stride, y.type, y.fmt = 3, 7, 0, NHWC
    given, result = image.bind(x, (2, 7, 16, 3)), image.bind(y, PIXELS.shape)
    for pixels in (PIXELS, ~PIXELS):
        given[:, :5, :10] = pixels
        assert image.run(None) == 0
        np.testing.assert_allclose(result, (steps(pixels) + 14.0) * 0.02, 1e-6)


def test_native_layouts_and_a_part_of_a_descriptor_can_be_bound(layer):
    context, fd = Context(layer[0]), os.memfd_create("frame")
    os.write(fd, bytes(100) + in_groups(X).tobytes())
    with mmap.mmap(fd, 0) as mapping:
        memory = context.create_mem_from_fd(fd, None, X.size, 100)
        assert not context.create_mem_from_fd(fd, None, X.size, 101)
        os.close(fd)
        assert context.set_io_mem(memory, byref(context.port(api.NATIVE_INPUT))) == 0
        result = context.bind(context.port(api.NATIVE_OUTPUT), (1, 2, 4, 8, 16))
        assert context.mem_sync(memory, 3) == context.destroy_mem(memory) == context.run(None) == 0
        assert np.array_equal(result, in_groups(layer[1].transpose(0, 2, 3, 1)))
        mapping[100:] = bytes(X.size)
        assert np.array_equal(context.result(), Context(layer[0]).infer(0 * X))


@pytest.mark.parametrize("device", ["sim", "sim:rk3588", "sim:rk3588,driver=mainline"])
def test_duplicates_run_at_once_under_any_core_mask(device, monkeypatch):
    monkeypatch.setenv("ROCKET_DEVICE", device)
    first = Context(DEMO)
    frames = RANDOM.integers(0, 256, (7, 1, 64, 64, 3), np.uint8)
    expected = [rocket_npu.Session(DEMO).run(frame)[0] for frame in frames]
    copies = [first.copy() for _ in frames]
    assert first.destroy() == 0

    def work(context, mask, frame):
        assert context.set_core_mask(mask) == 0
        return [context.infer(frame) for _ in range(3)][-1]

    with ThreadPoolExecutor(len(copies)) as pool:
        results = list(pool.map(work, copies, [0, 1, 2, 4, 3, 7, 0xFFFF], frames))
    assert np.array_equal(results, expected)


def test_a_file_lists_its_shapes_and_runs_each(tmp_path, capfd):
    model, sources = rknn_cases.two_shapes(tmp_path)
    context = Context(model.save(tmp_path / "two.rknn"))
    assert context.ask(api.RANGE, listed := api.Range()) == 0
    assert [one[: listed.n_dims] for one in listed.shapes[: listed.count]] == [
        [1, 4, 8, 32],
        [1, 12, 8, 32],
    ]
    for rows in (12, 4, 12):
        x = np.resize(X, (1, rows, 8, 32))
        assert context.reshape(x.shape) == 0
        assert (context.run(None), shape(context.port(15))) == (api.BAD_INPUT, (1, 32, rows, 8))
        assert np.array_equal(context.infer(x), planar(rocket_npu.Session(sources[rows]).run(x)[0]))
    assert context.reshape((1, 5, 8, 32)) == api.BAD_PARAMETER
    assert "takes 1x4x8x32, or 1x12x8x32, but not 1x5x8x32" in capfd.readouterr().err


def test_an_onnx_model_takes_any_size_and_needs_to_be_told_how_pixels_are_scaled(
    tmp_path, monkeypatch, capfd
):
    g = Graph()
    path = g.save(tmp_path / "model.onnx", g("Neg", g.input("x", ["n", 3, "h", "w"])))
    context = Context(path)
    assert (context.reshape((2, 5, 10, 4)), context.reshape(PIXELS.shape)) == (api.BAD_PARAMETER, 0)
    assert shape(context.port(OUTPUT)) == (2, 3, 5, 10)
    assert np.array_equal(context.infer(normalised(PIXELS)), -planar(normalised(PIXELS)))
    assert context.give(PIXELS) == api.BAD_INPUT
    assert "set ROCKET_MEAN and ROCKET_STD" in capfd.readouterr().err
    monkeypatch.setenv("ROCKET_MEAN", ", ".join(map(str, MEANS)))
    monkeypatch.setenv("ROCKET_STD", "255")
    context = Context(path)
    assert context.reshape(PIXELS.shape) == 0
    assert np.array_equal(context.infer(PIXELS), -planar((PIXELS - MEANS) / 255))
    for text in ("0", "1,2", "1;2;3", "nan"):
        monkeypatch.setenv("ROCKET_STD", text)
        assert Context().open(path) == api.BAD_MODEL
        assert "ROCKET_STD" in capfd.readouterr().err


def test_each_failure_has_its_code_and_its_reason(layer, tmp_path, monkeypatch, capfd):
    path, expected = layer
    context, gone, port = Context(path), Context(path), api.Attributes()
    assert gone.destroy() == 0
    (tmp_path / "cut").write_bytes(path.read_bytes()[:300])
    small, named = context.create_mem(16), context.port(INPUT)
    narrow, unsigned = context.port(INPUT), context.port(OUTPUT)
    narrow.w_stride, unsigned.type = 7, 3
    for attempt, code, reason in [
        (lambda: Context().open(tmp_path / "none"), api.BAD_MODEL, "No such file"),
        (lambda: Context().open(tmp_path / "cut"), api.BAD_MODEL, "truncated"),
        (lambda: Context().open(path, 0x40), api.BAD_PARAMETER, "flags 0x40 are not supported"),
        (lambda: library.rknn_init(None, bytes(path), 0, 0, None), api.BAD_PARAMETER, "NULL"),
        (lambda: gone.run(None), api.BAD_CONTEXT, "no such context"),
        (lambda: context.run(None), api.BAD_INPUT, "'x' is not set"),
        (
            lambda: context.outputs_get(1, byref(api.Output()), None),
            api.BAD_OUTPUT,
            "no run has succeeded",
        ),
        (
            lambda: context.outputs_get(1, byref(api.Output(1, 1, 0, 8, 9)), None),
            api.BAD_OUTPUT,
            "needs 4096 bytes",
        ),
        (lambda: context.give(X[:, 1:]), api.BAD_INPUT, "1024 bytes, not 768"),
        (lambda: context.give(np.tile(X, 2)), api.BAD_INPUT, "1024 bytes, not 2048"),
        (lambda: context.give(X, index=1), api.BAD_INPUT, "no input 1"),
        (lambda: context.give(X, 9), api.BAD_INPUT, "no tensor format 9"),
        (
            lambda: context.inputs_set(1, byref(api.Input(type=10))),
            api.BAD_INPUT,
            "type 10 is not supported",
        ),
        (lambda: context.ask(OUTPUT, api.Attributes(1)), api.BAD_OUTPUT, "no output 1"),
        (lambda: context.query(INPUT, byref(port), 375), api.BAD_PARAMETER, "needs 376 bytes"),
        (lambda: context.ask(api.RANGE, api.Range()), api.BAD_PARAMETER, "no list of shapes"),
        (lambda: context.ask(3, port), api.BAD_PARAMETER, "not supported"),
        (lambda: context.ask(99, port), api.BAD_PARAMETER, "query 99 is not supported"),
        (lambda: context.set_core_mask(-1), api.BAD_PARAMETER, "no core mask"),
        (lambda: context.set_io_mem(small, byref(named)), api.BAD_PARAMETER, "the memory has 16"),
        (lambda: context.set_io_mem(small, byref(port)), api.BAD_PARAMETER, "is named ''"),
        (lambda: context.set_io_mem(small, byref(narrow)), api.BAD_PARAMETER, "strides 7 and 0"),
        (lambda: context.set_io_mem(small, byref(unsigned)), api.BAD_PARAMETER, "not as uint8"),
        (
            lambda: context.set_io_mem(byref(api.Memory()), byref(named)),
            api.BAD_PARAMETER,
            "no such memory",
        ),
        (lambda: bool(context.create_mem_from_phys(0, None, 16)), False, "not supported"),
        (lambda: bool(context.create_mem(0)), False, "from 1 to"),
    ]:
        assert attempt() == code, reason
        assert reason in capfd.readouterr().err
    assert np.array_equal(context.infer(X), expected)
    for device, code, reason in [
        ("sim:rk3588", api.OTHER_CHIP, "RK3576"),
        ("/none", api.UNAVAILABLE, "/none"),
    ]:
        monkeypatch.setenv("ROCKET_DEVICE", device)
        assert Context().open(path) == code
        assert reason in capfd.readouterr().err
