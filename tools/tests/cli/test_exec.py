# SPDX-License-Identifier: MIT
"""`rocket exec` around programs that know nothing of the NPU."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import onnxruntime
import ort_client
import pytest
from onnx_builder import Graph
from onnx_cases import conv
from ort_client import expect_output, usage
from programs import OUT, call, rocket

PROGRAM = """
import numpy as np
from onnxruntime import InferenceSession, SessionOptions

options = SessionOptions()
def infer(*arguments, **more):
    session = InferenceSession("model.onnx", *arguments, **more)
    session.disable_fallback()
    session.run(None, {"x": np.fromfile("input", "f4").reshape(1, 16, 32, 32)})[0].tofile("output")
    return session
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ort_client.prepare(tmp_path)


def python(lines, **options):
    return rocket("exec", "--json", "--", sys.executable, "-c", PROGRAM + lines, **options)


@pytest.mark.parametrize(
    ("lines", "sessions"),
    [
        ("infer()", 1),
        ("infer(None, [('CPUExecutionProvider', {'arena_extend_strategy': 'x'})])", 1),
        ("infer(sess_options=options, providers=['CUDAExecutionProvider']); infer(options)", 2),
        (
            "from multiprocessing import Process; infer(); p = Process(target=infer)\n"
            "p.start(); p.join()",
            2,
        ),
        (
            "import rocket_npu, onnxruntime as o\n"
            "o.register_execution_provider_library('rocket', rocket_npu.onnxruntime_path())\n"
            "options.add_provider_for_devices(o.get_ep_devices()[1:], {'core': '1'})\n"
            "infer(options)",
            1,
        ),
    ],
)
def test_a_python_program_gets_the_npu(tmp_path, lines, sessions):
    result = python(lines, env={"PYTHONPATH": str(OUT / "host/python")})
    assert "rocket: model.onnx: took 3 of 3 nodes in 1 partition(s), on sim" in result.stderr
    counts = usage(result)
    assert not any(counts.pop("ggml").values())
    assert counts == {
        "sessions": sessions,
        "contexts": 0,
        "nodes": 3 * sessions,
        "nodes_taken": 3 * sessions,
        "layers_left": 0,
        "runs": sessions,
        "failed_runs": 0,
        "runs_left": 0,
        "npu_share": 1,
    }
    expect_output(tmp_path)


def test_a_forked_child_goes_on_with_its_parents_session(tmp_path):
    lines = """
import os
session, x = infer(), np.fromfile("input", "f4").reshape(1, 16, 32, 32)
os.remove("output")
if os.fork() == 0:
    session.run(None, {"x": x})[0].tofile("output")
    os._exit(0)
os.wait()
"""
    assert usage(python("options.intra_op_num_threads = 1" + lines))["runs"] == 2
    expect_output(tmp_path)


def test_a_session_that_saves_its_optimised_model_is_left_alone(tmp_path):
    result = python("infer(options); options.optimized_model_filepath = 'saved'; infer(options)")
    assert "saves its optimised model" in result.stderr
    assert Path("saved").exists()
    expect_output(tmp_path, on_the_npu=False)


def test_a_programs_own_error_stays_its_own():
    result = python("InferenceSession('absent.onnx')", status=1)
    assert "NoSuchFile" in result.stderr and "without the NPU" not in result.stderr


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    Path("sitecustomize.py").write_text("mine = 7")
    lines = "import sitecustomize; print(sitecustomize.mine); infer()"
    assert python(lines, env={"PYTHONPATH": str(tmp_path)}).stdout == "7\n"
    expect_output(tmp_path)


def test_a_c_program_gets_the_npu(tmp_path):
    ort_client.build(tmp_path, Path(onnxruntime.__file__).parent)
    result = rocket("exec", "--", "sh", "-c", ort_client.COMMAND)
    assert "did 100.0% of their multiply-accumulates on the NPU" in result.stderr
    expect_output(tmp_path)
    result = rocket("exec", "--", "sh", "-c", ort_client.COMMAND, env={"OPTIMISED": "saved"})
    assert "a session goes without the NPU" in result.stderr
    expect_output(tmp_path, on_the_npu=False)


def test_onnx_runtime_takes_over_at_a_size_that_we_refuse(tmp_path):
    """It lets a window be larger than its input."""
    g = Graph()
    x = conv(g, g.input("x", [1, 16, "height", 32]), 8, 16)
    g.save(tmp_path / "model.onnx", g("MaxPool", x, kernel_shape=[33, 1], strides=[2, 1]))
    ort_client.build(tmp_path, Path(onnxruntime.__file__).parent)
    result = rocket("exec", "--json", "--", "sh", "-c", ort_client.COMMAND)
    assert "ONNX Runtime takes over a run of a partition: operator 1 (MaxPool" in result.stderr
    assert [usage(result)[key] for key in ("sessions", "runs", "runs_left")] == [1, 1, 1]
    expect_output(tmp_path, on_the_npu=False)


def test_the_variables_alone_are_enough(tmp_path):
    """A container has the folder of the libraries, but no `rocket`."""
    ort_client.build(tmp_path, Path(onnxruntime.__file__).parent)
    call("sh", "-c", ort_client.COMMAND, env={"LD_PRELOAD": f"{OUT}/host/lib/librocket_preload.so"})
    expect_output(tmp_path)
    Path("output").unlink()
    call(sys.executable, "-c", PROGRAM + "infer()", env={"PYTHONPATH": f"{OUT}/host/lib/site"})
    expect_output(tmp_path)


def test_it_says_why_nothing_ran(tmp_path):
    assert "made no ONNX Runtime session" in rocket("exec", "--", "true").stderr
    opens = PROGRAM + "InferenceSession('model.onnx')"
    assert "no partition was run" in rocket("exec", "--", sys.executable, "-c", opens).stderr
    result = python("infer()", env={"ROCKET_DEVICE": "/no/node"})
    assert "The command runs without the NPU" in result.stderr
    expect_output(tmp_path, on_the_npu=False)


def test_the_command_keeps_its_words_its_output_and_its_status():
    words = ["--json", "a b", "", "$HOME", "[1,2]", "--", "run", "-h"]
    assert rocket("exec", "--", "printf", "%s\n", *words).stdout.splitlines() == words
    rocket("exec", "--", "sh", "-c", "exit 9", status=9)
    rocket("exec", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot run absent" in rocket("exec", "--", "absent", status=127).stderr


def test_a_signal_reaches_the_command():
    script = "trap 'exit 5' TERM; echo ready; while :; do sleep 0.01; done"
    command = [OUT / "host/bin/rocket", "exec", "--device", "sim", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGTERM)
        assert process.wait(60) == 5
