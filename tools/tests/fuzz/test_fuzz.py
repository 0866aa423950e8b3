# SPDX-License-Identifier: MIT
"""Seeded libFuzzer runs, from the other tests' models. $ROCKET_FUZZ_SECONDS makes them long."""

import os
import shutil
import subprocess
from pathlib import Path

import export
import onnx_cases
import pytest
import rknn_cases
import tflite_cases
from programs import OUT, rocket

RUNS = 10000


def tflite_seeds(folder):
    for i, case in enumerate(tflite_cases.CASES.values()):
        tflite_cases.build(folder / f"{i}.tflite", case)


def onnx_seeds(folder):
    forms = list(export.FORMS)
    for i, case in enumerate(onnx_cases.CASES.values()):
        source = onnx_cases.build(folder, case).rename(folder / f"{i}.onnx")
        export.quantise(source, folder / f"{i}q.onnx", forms[i % 2], [onnx_cases.SAMPLE])


def program_seeds(folder):
    tflite_seeds(folder)
    for model in list(folder.iterdir()):
        rocket("compile", model, "-o", model.with_suffix(".rocket"))
        model.unlink()


def rknn_seeds(folder):
    borrowed = rknn_cases.convolution(folder)
    models = [
        rknn_cases.layer(borrowed),
        rknn_cases.with_cpu_steps(borrowed),
        rknn_cases.norm(folder)[0],
    ]
    for file in list(folder.iterdir()):
        file.unlink()
    for i, model in enumerate(models):
        model.save(folder / f"{i}.rknn")
    if corpus := os.environ.get("ROCKET_CORPUS"):
        for file in Path(corpus).glob("vendor/raw/*.rknn"):
            shutil.copy(file, folder)


@pytest.mark.parametrize("seeds", [tflite_seeds, onnx_seeds, program_seeds, rknn_seeds])
def test_no_file_crashes_hangs_or_exhausts_memory(tmp_path, seeds):
    seeds(tmp_path)
    seconds = os.environ.get("ROCKET_FUZZ_SECONDS")
    command = [
        OUT / "fuzz/rocket-fuzz",
        f"-max_total_time={seconds}" if seconds else f"-runs={RUNS}",
        "-seed=1",
        "-max_len=200000",
        "-timeout=60",
        f"-artifact_prefix={OUT}/fuzz/",
        tmp_path,
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    assert "DONE" in result.stderr
