# SPDX-License-Identifier: MIT
"""RKNNLite as applications call it, and `rocket exec --rknn` around unchanged programs."""

import logging
import sys

import numpy as np
import pytest
import rknn_cases
import rknn_client
import rocket_npu
from onnx_builder import Graph
from ort_client import usage
from programs import DEMO, call, rocket
from rknn_api import FOLDER
from rknnlite.api import RKNNLite

FRAME = np.random.default_rng(1).integers(0, 256, (1, 64, 64, 3), np.uint8)


@pytest.fixture(autouse=True)
def on_the_sim(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCKET_DEVICE", "sim")
    monkeypatch.chdir(tmp_path)


def opened(path, **options):
    runtime = RKNNLite(verbose=False)
    runtime.rknn_log.logger.setLevel(logging.ERROR)
    assert runtime.load_rknn(str(path)) == runtime.init_runtime(**options) == 0
    return runtime


def scores():
    session = rocket_npu.Session(DEMO)
    (port,) = session.outputs
    return (session.run(FRAME)[0] - np.float32(port.zero_point)) * np.float32(port.scale)


def test_it_takes_arrays_as_applications_hold_them():
    runtime, planes = opened(DEMO, core_mask=RKNNLite.NPU_CORE_0_1_2), FRAME.transpose(0, 3, 1, 2)
    for inputs, layout in [
        ([FRAME], None),
        ([FRAME[0]], ["nhwc"]),
        ([planes], "nchw"),
        ([planes.copy().transpose(0, 2, 3, 1)], None),
    ]:
        (result,) = runtime.inference(inputs=inputs, data_format=layout)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, scores(), 1e-6)
    assert "rocket" in runtime.get_sdk_version()
    runtime.release()
    runtime.release()


def test_the_shapes_follow_the_arrays(tmp_path):
    model, _ = rknn_cases.two_shapes(tmp_path)
    runtime = opened(model.save(tmp_path / "two.rknn"))
    for rows in (12, 4):
        assert runtime.inference([np.zeros((1, 32, rows, 8))], data_format="nchw")[0].shape == (
            1,
            32,
            rows,
            8,
        )
    g = Graph()
    runtime = opened(g.save(tmp_path / "found.onnx", g("NonZero", g.input("ids", [1, "length"]))))
    for ids in ([[0, 5, 7]], [[1, 0, 0, 2, 3]]):
        assert np.array_equal(
            runtime.inference([np.int16(ids)], data_format="nchw")[0], np.nonzero(ids)
        )


def test_a_failure_is_returned_and_says_why(tmp_path, caplog, capfd):
    runtime = RKNNLite()
    assert runtime.inference([FRAME]) is None
    assert runtime.load_rknn("none.rknn") == runtime.init_runtime() == -1
    assert "No such file" in caplog.text
    (tmp_path / "empty").touch()
    assert (runtime.load_rknn("empty"), runtime.init_runtime()) == (0, -6)
    runtime = opened(DEMO)
    assert (
        runtime.inference([FRAME, FRAME]) is runtime.inference([FRAME], data_format="chw") is None
    )
    assert "1 input(s), not 2" in caplog.text and "not 'chw'" in caplog.text
    # It has the right number of bytes, but would give a wrong answer.
    assert runtime.inference([FRAME.transpose(0, 3, 1, 2)]) is None
    assert "1x3x64x64" in capfd.readouterr().err
    assert runtime.inference([FRAME]) is not None


def test_a_python_program_gets_rknnlite_only_when_asked(tmp_path):
    np.save("frame.npy", FRAME)
    script = """if True:
        import sys, numpy
        from rknnlite.api import RKNNLite
        runtime = RKNNLite()
        runtime.load_rknn(sys.argv[1]), runtime.init_runtime()
        numpy.save("scores.npy", runtime.inference([numpy.load("frame.npy")])[0])
    """
    command = ["--", sys.executable, "-c", script, DEMO]
    error = rocket("exec", *command, status=1).stderr
    assert "No module named 'rknnlite'" in error and "add --rknn" in error
    counted = usage(rocket("exec", "--rknn", "--json", *command))
    assert (counted["contexts"], counted["runs"], counted["npu_share"]) == (1, 1, 1)
    np.testing.assert_allclose(np.load("scores.npy"), scores(), 1e-6)


def test_ours_replaces_a_library_that_a_program_brings_along_or_opens_by_its_path(tmp_path):
    rknn_client.build(tmp_path, FOLDER, "-Wl,--disable-new-dtags,-rpath,$ORIGIN")
    # This takes the place of Rockchip's library, which fails without its own driver.
    (tmp_path / "other.c").write_text("int rknn_init(void) { return -3; }")
    call("cc", "-shared", "other.c", "-o", "librknnrt.so")
    FRAME.tofile("input")
    call("./client", DEMO, "input", "output", status=3)
    result = rocket("exec", "--rknn", "--", "./client", DEMO, "input", "output")
    assert "2 run(s) of models, in 1 session(s), did 100.0%" in result.stderr
    np.testing.assert_allclose(np.fromfile("output", np.float32), scores().ravel(), 1e-6)
    script = f"import ctypes; ctypes.CDLL('{tmp_path}/librknnrt.so').rknn_query"
    call(sys.executable, "-c", script, status=1)
    assert "opened no model" in rocket("exec", "--rknn", "--", sys.executable, "-c", script).stderr
