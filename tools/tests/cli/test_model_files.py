# SPDX-License-Identifier: MIT
"""Where a model comes from: memory, a pipe, a very large file, or a file that then changes."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
import rknn_cases
import rocket_npu
from onnx import TensorProto, helper
from programs import DEMO, OUT, call, error_of, rocket

COLUMNS = 1024
ROW = np.arange(COLUMNS, dtype=np.float32)


def save_lookup(path, table):
    """Saves a model that gives one row of `table`, which the CPU reads in every run."""
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "index"], ["row"])],
        "lookup",
        [helper.make_tensor_value_info("index", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("row", TensorProto.FLOAT, [1, COLUMNS])],
        [table],
    )
    path.write_bytes(helper.make_model(graph).SerializeToString())
    return path


def save_external_lookup(folder, rows):
    """Only the table's last row is written, so its file takes no room."""
    with (folder / "table").open("wb") as file:
        file.seek((rows - 1) * ROW.nbytes)
        file.write(ROW.tobytes())
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, COLUMNS])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    return save_lookup(folder / "external.onnx", table)


@pytest.fixture(params=["tflite", "onnx", "saved", "rknn"])
def model(request, tmp_path):
    if request.param == "tflite":
        return shutil.copy(DEMO, tmp_path / "model")
    if request.param == "rknn":
        return rknn_cases.layer(rknn_cases.convolution(tmp_path)).save(tmp_path / "model")
    table = onnx.numpy_helper.from_array(np.stack([ROW, -ROW]), "table")
    path = save_lookup(tmp_path / "model.onnx", table)
    if request.param == "onnx":
        return path
    rocket("compile", path, "--output", tmp_path / "model")
    return tmp_path / "model"


def run_on_ones(session):
    return session.run(*(np.ones(one.shape, one.dtype) for one in session.inputs))[0]


def test_a_model_opens_from_memory_which_may_then_change(model):
    contents = bytearray(model.read_bytes())
    sessions = [rocket_npu.Session(given, device="sim") for given in (bytes(contents), contents)]
    contents[:] = bytes(len(contents))
    expected = run_on_ones(rocket_npu.Session(model, device="sim"))
    assert all(np.array_equal(run_on_ones(session), expected) for session in sessions)


def test_an_open_model_outlives_its_file(model):
    opened = rocket_npu.Model(model, device="sim")
    expected = run_on_ones(rocket_npu.Session(opened))
    for contents in (bytes(model.stat().st_size), b""):
        model.write_bytes(contents)
        assert np.array_equal(run_on_ones(rocket_npu.Session(opened)), expected)


def test_a_model_comes_through_a_pipe(model):
    command = [OUT / "host/bin/rocket", "inspect", "/dev/stdin"]
    piped = subprocess.run(command, input=model.read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == rocket("inspect", model).stdout


def test_external_data_needs_a_path_and_may_then_change(tmp_path):
    path = save_external_lookup(tmp_path, 2)
    with pytest.raises(rocket_npu.InputError, match="must be opened by its path"):
        rocket_npu.Model(path.read_bytes(), device="sim")
    session = rocket_npu.Session(path, device="sim")
    os.truncate(tmp_path / "table", 0)
    assert np.array_equal(run_on_ones(session), [ROW])


def test_a_tensor_over_1_gib_is_read_in_place(tmp_path):
    rows = 300_000
    np.save(tmp_path / "index.npy", np.array([rows - 1]))
    path = save_external_lookup(tmp_path, rows)
    arguments = ["run", path, "--input", tmp_path / "index.npy", "--output-dir", tmp_path / "out"]
    # The limit is on private memory that can be written, so a copy of the table would fail.
    limited = ["prlimit", f"--data={512 << 20}", OUT / "host/bin/rocket"]
    call(*limited, *arguments, env={"ROCKET_KEEP_MAPPED": "1"})
    assert np.array_equal(np.load(tmp_path / "out/output_0.npy"), [ROW])
    call(*limited, "inspect", path)


def test_only_the_formats_limit_a_file(tmp_path):
    long_tflite = shutil.copy(DEMO, tmp_path / "long.tflite")
    long_onnx = save_external_lookup(tmp_path, 2)
    for path in (long_tflite, long_onnx):
        os.truncate(path, 5 << 30)
    assert rocket("inspect", long_tflite).stdout == rocket("inspect", DEMO).stdout
    assert "protobuf's limit of 2 GiB" in error_of("inspect", long_onnx)
    assert "limit of 2047 MiB" in error_of("inspect", save_external_lookup(tmp_path, 600_000))
