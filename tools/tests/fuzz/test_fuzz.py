# SPDX-License-Identifier: MIT
"""Seeded libFuzzer runs, from the other tests' models. $ROCKET_FUZZ_SECONDS makes them long."""

import os
import shutil
import subprocess
from pathlib import Path

import export
import numpy as np
import onnx_cases
import pytest
import rknn_cases
import tflite_cases
from PIL import Image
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


def input_seeds(folder):
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (9, 11, 3), np.uint8))
    exif = image.getexif()
    exif[0x0112] = 6
    (folder / "exif").write_bytes(exif.tobytes())
    for name in ("RGB.jpg", "CMYK.jpg", "L.jpg", "RGBA.png", "P.png", "RGB.bmp", "P.bmp", "1.bmp"):
        mode = name.split(".")[0]
        image.convert(mode).save(folder / name, exif=exif, progressive=mode == "L")
    for dtype in ("?", "f2", ">f8", "u8"):
        np.save(folder / dtype, np.arange(6).astype(dtype).reshape(3, 2).T)
    for i, text in enumerate(["a\r\nb\r\nc", "{2: 'a',\n 0: 'b'}", "name,id\na,1\nb,3\nc,2"]):
        (folder / f"{i}.txt").write_text(text)


@pytest.mark.parametrize(
    "seeds", [tflite_seeds, onnx_seeds, program_seeds, rknn_seeds, input_seeds]
)
def test_no_file_crashes_hangs_or_exhausts_memory(tmp_path, seeds):
    seeds(tmp_path)
    seconds = os.environ.get("ROCKET_FUZZ_SECONDS")
    command = [
        OUT / "fuzz" / ("rocket-fuzz-inputs" if seeds is input_seeds else "rocket-fuzz"),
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
