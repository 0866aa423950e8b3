# SPDX-License-Identifier: MIT
"""Sizes that are found at run time, from the inputs' shapes or from their data."""

import math
import os

import frameworks
import numpy as np
import pytest
import rocket_npu
from onnx_builder import Graph
from PIL import Image
from programs import error_of, rocket, rocket_json
from tflite_cases import Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def noise(*shape, seed=1):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def expect_right(session, path, *inputs):
    for ours, theirs in zip(
        session.run(*inputs), frameworks.onnx_runtime(path, list(inputs)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)


@pytest.fixture
def convolution(tmp_path):
    g = Graph()
    x = g.input("image", ["batch", 3, "height", "width"])
    y = g("Relu", g("Mul", g("Conv", x, noise(8, 3, 3, 3), pads=[1] * 4), noise(8, 1, 1)))
    return g.save(
        tmp_path / "convolution.onnx", g("Div", y, g("Cast", g("Shape", x, start=3), to=1))
    )


@pytest.fixture
def filtered(tmp_path):
    """The rows that a product makes positive go through another, and then the best k are kept."""
    g = Graph()
    x, k = g.input("x", ["rows", 16]), g.input("k", [1], np.int64)
    hidden = g("Relu", g("MatMul", x, noise(16, 32)))
    chosen = g("NonZero", g("Greater", g("Gather", hidden, 0, axis=1), 0.0))
    rows = g("GatherND", hidden, g("Transpose", chosen))
    best = g.many("TopK", 2, g("MatMul", rows, noise(32, 24)), k)
    return g.save(tmp_path / "filtered.onnx", *best, hidden)


def test_a_session_takes_any_size_that_its_model_allows(convolution):
    session = rocket_npu.Session(convolution, device="sim")
    assert session.model.resizable and math.isnan(session.model.npu_share)
    assert session.inputs[0].shape == (-1, 3, -1, -1)
    for shape in [(1, 3, 5, 7), (2, 3, 1, 9), (1, 3, 7, 5), (1, 3, 5, 7)]:
        expect_right(session, convolution, noise(*shape))
    assert 0 <= session.model.npu_share <= 1
    assert session.run(noise(3, 4, 6))[0].shape == (1, 8, 4, 6)
    assert session.run(noise(0, 3, 4, 6))[0].shape == (0, 8, 4, 6)
    with pytest.raises(rocket_npu.InputError, match=r"width\], which cannot be 1x4x5x7"):
        session.run(noise(1, 4, 5, 7))
    expect_right(session, convolution, noise(1, 3, 2, 2))


def test_given_sizes_are_only_the_first(convolution):
    session = rocket_npu.Session(convolution, device="sim", shape=(1, 3, 4, 4))
    assert session.outputs[0].shape == (1, 8, 4, 4)
    for shape in [(1, 3, 4, 4), (3, 3, 2, 6), (1, 3, 4, 4)]:
        expect_right(session, convolution, noise(*shape))


def test_an_open_first_size_need_not_suit_one(tmp_path):
    g = Graph()
    path = g.save(tmp_path / "m", *g.many("TopK", 2, g.input("x", ["length"]), [3]))
    session = rocket_npu.Session(path, device="sim")
    expect_right(session, path, noise(7))
    with pytest.raises(rocket_npu.InputError, match="its k is 3"):
        session.run(noise(2))


def test_layers_with_rewritten_weights_are_right_at_each_size(tmp_path):
    g = Graph()
    x = g("Conv", g.input("x", [1, 64, "h", "w"]), noise(64, 64, 3, 3) / 24, pads=[1] * 4)
    shared = g.constant(noise(64, 32, 3, 3) / 17)
    for dilations in ([2, 1], [1, 2], [1, 1]):
        x = g("Conv", x, shared, group=2, dilations=dilations, pads=dilations * 2)
    path = g.save(tmp_path / "m", x)
    session = rocket_npu.Session(path, device="sim")
    for x in (noise(1, 64, 6, 7), noise(1, 64, 9, 5), noise(1, 64, 1, 40)):
        (theirs,) = frameworks.onnx_runtime(path, [x])
        np.testing.assert_allclose(session.run(x)[0], theirs, atol=0.02, strict=True)
        assert session.model.npu_share == 1


def test_calibration_fixes_the_sizes(convolution):
    x = noise(1, 3, 4, 4)
    with pytest.raises(rocket_npu.InputError, match="give its sizes"):
        rocket_npu.Model(convolution, device="sim", calibrate=[x])
    session = rocket_npu.Session(convolution, device="sim", shape=x.shape, calibrate=[x])
    assert not session.model.resizable
    with pytest.raises(rocket_npu.InputError, match="has shape"):
        session.run(noise(1, 3, 4, 5))


def test_a_tflite_batch_equals_its_images(tmp_path):
    net = Net()
    x = net.input((1, 4, 4, 32))
    net.tensors[x].shapeSignature = [-1, 4, 4, 32]
    path = net.write(tmp_path / "m", [x], [net.conv(x, (1, 4, 4, 8))])
    session, batch = rocket_npu.Session(path, device="sim"), net.noise((3, 4, 4, 32))
    alone = [session.run(image)[0] for image in batch]
    np.testing.assert_array_equal(session.run(batch)[0], np.concatenate(alone), strict=True)


def test_new_sizes_need_neither_the_file_nor_the_memory(convolution, tmp_path):
    copy, contents = tmp_path / "copy.onnx", bytearray(convolution.read_bytes())
    copy.write_bytes(contents)
    sessions = [
        rocket_npu.Session(source, device="sim", shape=shape)
        for source in (copy, contents)
        for shape in (None, (1, 3, 2, 2))
    ]
    copy.write_bytes(b"")
    contents[:] = bytes(len(contents))
    for session in sessions:
        expect_right(session, convolution, noise(1, 3, 2, 2))
        expect_right(session, convolution, noise(1, 3, 6, 5))


def test_the_data_decides_sizes(filtered):
    session = rocket_npu.Session(filtered, device="sim")
    for seed in (1, 2, 3, 1, 4, 2):
        for rows, k in ((9, 3), (9, 5), (4, 3)):
            expect_right(session, filtered, noise(rows, 16, seed=seed), np.array([k]))
    assert 0 < session.model.npu_share < 1  # The product that is compared stays on the CPU.
    assert session.run(np.zeros((9, 16), np.float32), np.array([3]))[0].shape == (0, 3)
    with pytest.raises(rocket_npu.InputError, match="its k is 25"):
        session.run(noise(9, 16), np.array([25]))
    expect_right(session, filtered, noise(9, 16), np.array([24]))


def test_threads_and_a_forked_child_compile_for_themselves(filtered):
    model = rocket_npu.Model(filtered, device="sim")
    frames = [(noise(5 + seed % 3, 16, seed=seed), np.array([2])) for seed in range(24)]
    alone = rocket_npu.Session(filtered, device="sim")
    expected = [alone.run(*frame)[0] for frame in frames]
    for ours, theirs in zip(model.map(frames, depth=4), expected, strict=True):
        np.testing.assert_array_equal(ours[0], theirs)
    if (child := os.fork()) == 0:
        right = False
        try:
            right = np.array_equal(rocket_npu.Session(model).run(*frames[0])[0], expected[0])
        finally:
            os._exit(not right)
    assert os.waitpid(child, 0)[1] == 0


def test_a_fault_of_large_tasks_is_found_at_a_later_size(tmp_path, capfd):
    net = Net()
    x = net.input((1, 2, 4, 80))
    net.tensors[x].shapeSignature = [1, -1, -1, 80]
    path = net.write(tmp_path / "m", [x], [net.conv(x, (1, 2, 4, 80))])
    board = rocket_npu.Session(path, device="sim:broken=convolution:size")
    sound = rocket_npu.Session(path, device="sim")
    for width in (4, 9, 48, 49, 100):
        image = net.noise((1, 2, width, 80))
        assert np.abs(board.run(image)[0].astype(int) - sound.run(image)[0]).max() <= 1
    assert capfd.readouterr().err.count("failed its check") == 1


def test_the_commands(filtered, convolution, tmp_path):
    x, k = noise(9, 16), np.array([3])
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "k.npy", k)
    inputs = ["--input", tmp_path / "x.npy", "--input", tmp_path / "k.npy"]
    report = rocket_json("run", filtered, *inputs, "--output-dir", tmp_path)
    assert report["submits"] == 1 and report["cpu_operators"] > 4
    expected = frameworks.onnx_runtime(filtered, [x, k])[1]
    np.testing.assert_array_equal(np.load(tmp_path / "output_1.npy"), expected)
    assert "input 'image', float32 -1x3x-1x-1" in rocket("inspect", convolution).stdout
    assert "2 stage(s) are for the inputs given" in rocket("inspect", filtered, *inputs).stdout
    listing = rocket_json("inspect", filtered, *inputs)
    assert listing["outputs"] == [
        {key: output[key] for key in ("name", "type", "shape")} for output in report["outputs"]
    ]
    # The first product is needed in both stages, and must be computed only once.
    products = [one["stage"] for one in listing["operators"] if one["macs"] > 0]
    assert products == [0, 1]
    for command in (["compile", "--output", tmp_path / "saved"], ["bench"], ["accuracy"]):
        message = error_of(command[0], filtered, *command[1:], "--shape", "x=9x16")
        assert "compiled in stages as it runs" in message


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        (["n", 3, "h", "w"], [1, 3, 64, 96]),
        (["n", 3, 48, "w"], [1, 3, 48, 64]),
        ([1, "h", "w", 1], [1, 64, 96, 1]),
    ],
)
def test_an_image_gives_open_sizes(tmp_path, declared, shape):
    g = Graph()
    path = g.save(tmp_path / "m", g("Neg", g.input("x", declared)))
    Image.new("RGB", (100, 70)).save(tmp_path / "image.png")
    report = rocket_json("run", path, "--input", tmp_path / "image.png", "--normalize", "unit")
    assert report["outputs"][0]["shape"] == shape
