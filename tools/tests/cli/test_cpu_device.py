# SPDX-License-Identifier: MIT
"""The device "cpu", and the threads of the CPU's operators."""

import sys

import frameworks
import numpy as np
import pytest
from onnx_builder import Graph
from programs import OUT, call, error_of, output_for, rocket, rocket_json

RANDOM = np.random.default_rng(2)


@pytest.fixture
def files(tmp_path):
    """Returns a network that is large enough for fp16 and for threads, and an input."""
    g = Graph()
    x = g("Conv", g.input("image", [1, 16, 40, 40]), RANDOM.normal(0, 0.1, (24, 16, 3, 3)))
    x = g("Mul", x, g("Sigmoid", x))
    x = g("ConvTranspose", x, RANDOM.normal(0, 0.1, (24, 5, 3, 3)), strides=[2, 2], pads=[1] * 4)
    np.save(tmp_path / "image.npy", RANDOM.standard_normal((1, 16, 40, 40), np.float32))
    return g.save(tmp_path / "model.onnx", g("Softmax", x, axis=1)), tmp_path / "image.npy"


def test_it_runs_in_float32_and_gives_the_same_bytes_on_any_threads(files, monkeypatch):
    model, image = files
    assert rocket_json("bench", model, "--device", "cpu", "--runs", 1)["npu_mac_share"] == 0
    outputs = []
    for threads in "125":
        monkeypatch.setenv("ROCKET_CPU_THREADS", threads)
        outputs.append(output_for(model, image, "--device", "cpu"))
    assert len({output.tobytes() for output in outputs}) == 1
    (theirs,) = frameworks.onnx_runtime(model, [np.load(image)])
    np.testing.assert_allclose(outputs[0], theirs, atol=1e-6)


def test_a_saved_program_must_have_been_compiled_for_it(files, tmp_path):
    model, image = files
    rocket("compile", model, "--device", "cpu", "-o", tmp_path / "cpu")
    rocket("compile", model, "-o", tmp_path / "npu")
    np.testing.assert_array_equal(
        output_for(tmp_path / "cpu", image, "--device", "cpu"),
        output_for(model, image, "--device", "cpu"),
    )
    refusal = error_of("run", tmp_path / "npu", "--input", image, "--device", "cpu")
    assert "needs an NPU or the sim" in refusal


def test_a_bad_count_of_threads_is_named(files, monkeypatch):
    monkeypatch.setenv("ROCKET_CPU_THREADS", "many")
    error = error_of("run", files[0], "--input", files[1], "--device", "cpu")
    assert "ROCKET_CPU_THREADS is 'many', and must be 1 to 64" in error


UNLOADING = """
import _ctypes, ctypes, os, pathlib, sys, threading, time
import numpy as np, rocket_npu

def helpers():
    names = pathlib.Path("/proc/self/task").glob("*/comm")
    return sum(name.read_text() == "rocket-cpu\\n" for name in names)

def run():
    rocket_npu.Session(rocket_npu.Model(sys.argv[1], device="cpu")).run(np.load(sys.argv[2]))

# The C library unloads nothing that a living thread has thread-local objects of.
thread = threading.Thread(target=run)
thread.start()
thread.join()
time.sleep(0.2)
print(helpers())
maps = pathlib.Path("/proc/self/maps")
path = next(line.split()[-1] for line in maps.open() if "librocket_npu" in line)
handle = ctypes.CDLL(path)._handle
for _ in range(2):
    _ctypes.dlclose(handle)
time.sleep(0.2)
print(helpers(), path in maps.read_text(), flush=True)
os._exit(0)
"""


def test_the_threads_end_when_the_library_is_unloaded(files):
    environment = {"ROCKET_CPU_THREADS": "3", "PYTHONPATH": str(OUT / "host/python")}
    assert (
        call(
            sys.executable, "-Werror::UserWarning", "-c", UNLOADING, *files, env=environment
        ).stdout
        == "2\n0 False\n"
    )
