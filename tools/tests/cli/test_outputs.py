# SPDX-License-Identifier: MIT
"""Writing files loses nothing."""

import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import onnx_cases
import pytest
from onnx_builder import Graph
from programs import DEMO, OUT, call, error_of, rocket

ROCKET = OUT / "host/bin/rocket"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a model and every other kind of file that a command reads."""
    monkeypatch.chdir(tmp_path)
    g = Graph()
    scores = g("GlobalAveragePool", onnx_cases.conv(g, g.input("x", [1, 3, 8, 8]), 4, 3))
    model = g.model(g("Flatten", scores))
    onnx.save(
        model,
        "model",
        "protobuf",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    os.mkdir("samples")
    for i, name in enumerate(["input.npy", *(f"samples/{n}.npy" for n in range(8))]):
        np.save(name, np.random.default_rng(i).random((1, 3, 8, 8), np.float32))
    (tmp_path / "labels").write_text("a\nb\nc\nd\n")
    return tmp_path


def many_outputs(path, sizes, value):
    g = Graph()
    x = g.input("x", [1])
    return g.save(path, *(g("Max", g("Min", x, [0.0]), np.full(size, value)) for size in sizes))


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["model", "weights", "input.npy", "samples/7.npy", "labels"])
def test_no_output_replaces_an_input(folder, name, link):
    link(name, "output_0.npy")
    before = contents(folder)
    commands = [["run", "--input", "input.npy", "--labels", "labels", "--output-dir", "."]]
    for target in (name, "output_0.npy") if name != "labels" else ():
        commands.append(["bench", "--input", "input.npy", "--runs", 0, "--trace", target])
        commands += [["compile", "-o", target]] * (name != "input.npy")
    for command in commands:
        message = error_of(*command, "model", "--calibrate", "samples")
        assert "that this command reads" in message or "the model itself" in message
    assert contents(folder) == before


def test_a_program_may_be_saved_among_its_samples_again(folder):
    for _ in range(2):
        rocket("compile", "model", "--calibrate", "samples", "-o", "samples/program")
    rocket("run", "samples/program")


def test_a_report_never_replaces_its_program(tmp_path):
    program = shutil.copy(OUT / "host/bin/rocket-test", tmp_path)
    assert "this command reads" in call(program, "--report", program, status=2).stderr


def test_a_replaced_file_keeps_its_links_mode_and_owner(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to("file")
    rocket("compile", DEMO, "-o", link)
    file.write_text("old")
    owner = (123, 456) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(file, *owner)
    file.chmod(0o640)
    rocket("compile", DEMO, "-o", link)
    status = file.stat()
    assert (status.st_mode & 0o7777, status.st_uid, status.st_gid) == (0o640, *owner)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [file, link]
    rocket("run", file)


def test_what_is_no_file_of_its_own_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for target in (tmp_path / "pipe", tmp_path, "/dev/stdout"):
        assert "not a regular file" in error_of("compile", DEMO, "-o", target)
    log = tmp_path / "log"
    log.write_text("earlier")
    with log.open("a") as stdout:
        result = subprocess.run([ROCKET, "compile", DEMO, "-o", "/dev/stdout"], stdout=stdout)
    assert (result.returncode, log.read_text()) == (2, "earlier")


def test_a_failed_write_changes_nothing(tmp_path):
    def run(value, folder, limit, amount):
        model = many_outputs(tmp_path / "model", [1] * 40 + [5000], value)
        return subprocess.run(
            [ROCKET, "run", model, "--device", "sim", "--output-dir", folder],
            preexec_fn=lambda: resource.setrlimit(limit, (amount, amount)),
            capture_output=True,
            text=True,
        )

    out = tmp_path / "out"
    assert run(1.0, out, resource.RLIMIT_NOFILE, 20).returncode == 0
    before = contents(out)
    assert len(before) == 41
    for target in (out, out / "new/folder"):
        assert (
            "output_40.npy: File too large" in run(2.0, target, resource.RLIMIT_FSIZE, 9999).stderr
        )
        assert contents(out) == before
    (out / "output_9.npy").unlink()
    (out / "output_9.npy").symlink_to("output_8.npy")
    assert "another output is the same file" in error_of(
        "run", tmp_path / "model", "--output-dir", out
    )
    assert np.load(out / "output_0.npy") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("moment", ["writing", "replacing"])
def test_an_interrupted_write_leaves_all_old_or_all_new(tmp_path, number, moment):
    out, count = tmp_path / "out", 100
    rocket("run", many_outputs(tmp_path / "model", [1] * count, 1.0), "--output-dir", out)
    model, first = many_outputs(tmp_path / "model", [1] * count, 2.0), out / "output_0.npy"
    old = first.stat().st_ino
    command = [ROCKET, "run", model, "--device", "sim", "--output-dir", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        while first.stat().st_ino == old and process.poll() is None:
            if moment == "writing" and len(os.listdir(f"/proc/{process.pid}/fd")) > 20:
                break
            time.sleep(0)
        if process.returncode is None:
            os.killpg(process.pid, number)
        process.communicate()
    assert len(list(out.iterdir())) == count
    assert len({path.read_bytes() for path in out.iterdir()}) == 1
