# SPDX-License-Identifier: MIT
"""Seeded libFuzzer runs, from the other tests' models. $ROCKET_FUZZ_SECONDS makes them long."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import export
import language_models
import numpy as np
import onnx
import onnx_cases
import pytest
import random_indexing  # noqa: F401
import random_numeric  # noqa: F401
import random_onnx_contrib  # noqa: F401
import random_sizes  # noqa: F401
import random_tflite_extras  # noqa: F401
import rknn_cases
import tflite_cases
from onnx_builder import Graph
from PIL import Image
from programs import OUT, rocket
from random_onnx import OnnxGrower
from random_tflite import TfliteGrower

RUNS = 10000


def grow(grower, folder):
    """Between them, these random graphs have most operators."""
    for seed in range(150):
        graph = grower(seed)
        graph.grow(seed)
        graph.write(folder / f"grown{seed}", *graph.ports())


def build_tflite_cases(folder):
    for i, case in enumerate(tflite_cases.CASES.values()):
        tflite_cases.build(folder / f"{i}.tflite", case)


def tflite_seeds(folder):
    build_tflite_cases(folder)
    grow(TfliteGrower, folder)


def onnx_seeds(folder):
    grow(OnnxGrower, folder)
    forms = list(export.FORMS)
    for i, case in enumerate(onnx_cases.CASES.values()):
        source = onnx_cases.build(folder, case).rename(folder / f"{i}.onnx")
        export.quantise(source, folder / f"{i}q.onnx", forms[i % 2], [onnx_cases.SAMPLE])


def program_seeds(folder):
    build_tflite_cases(folder)
    g = Graph()
    x = g("Conv", g.input("x", [1, 16, 20, 20]), np.full((24, 16, 3, 3), 0.01), pads=[1] * 4)
    g.save(folder / "fp16.onnx", g("Tanh", x))
    for model in list(folder.iterdir()):
        rocket("compile", model, "-o", model.with_suffix(".rocket"))
        model.unlink()


def rknn_seeds(folder):
    borrowed = rknn_cases.convolution(folder)
    models = [
        rknn_cases.layer(borrowed),
        rknn_cases.with_cpu_steps(borrowed),
        rknn_cases.norm(folder)[0],
        rknn_cases.two_shapes(folder)[0],
        rknn_cases.image(),
    ]
    for file in list(folder.iterdir()):
        file.unlink()
    for i, model in enumerate(models):
        model.save(folder / f"{i}.rknn")
    if corpus := os.environ.get("ROCKET_CORPUS"):
        for file in Path(corpus).glob("vendor/raw/*.rknn"):
            shutil.copy(file, folder)


def gguf_seeds(folder):
    language_models.outline(folder / "outline.gguf", language_models.TINY)
    small = language_models.Sizes(1, 8, 8, 1, 1, 8, 260, "qwen3")
    language_models.seeded(folder / "whole.gguf", small)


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
    named = onnx.ModelProto(ir_version=9)
    onnx.helper.set_model_props(named, {"names": str({0: "a", 1: "b's", 2: "c, d"})})
    onnx.save(named, folder / "named.onnx")
    with zipfile.ZipFile(folder / "named.zip", "w") as archive:
        archive.writestr("labels.txt", "a\nb")
        archive.writestr("metadata.json", '{"names": {"0": "a"}}', zipfile.ZIP_DEFLATED)
    frame = {"shape": [1, 2, 2, 3], "dtype": "uint8", "model_type": "ssd"}
    for i, header in enumerate([frame, {"model_data": True, "model_name": "a"}]):
        (folder / f"{i}.request").write_text(f"{json.dumps(header)}\n123456789abc")
    for i in range(60):
        values = np.float32([0.5, 0.6, 1, 0, 0.9, 1, 1, 20]).tobytes()
        (folder / f"{i}.outputs").write_bytes(bytes([0xF0 + i % 6, i // 6, 32, 32]) + values)


@pytest.mark.parametrize(
    "seeds", [tflite_seeds, onnx_seeds, program_seeds, rknn_seeds, gguf_seeds, input_seeds]
)
def test_no_file_crashes_hangs_or_exhausts_memory(tmp_path, seeds):
    seeds(tmp_path)
    fuzz("rocket-fuzz-inputs" if seeds is input_seeds else "rocket-fuzz", tmp_path, RUNS, 200_000)


def test_nor_does_a_whole_network_of_the_vendors(tmp_path, corpus):
    for i, file in enumerate([*corpus.glob("networks/*.rknn"), *corpus.glob("rk3588/rknn/*.rknn")]):
        shutil.copy(file, tmp_path / f"{i}.rknn")
    fuzz("rocket-fuzz", tmp_path, 150, 5_000_000)


def fuzz(program, folder, runs, most_bytes):
    seconds = os.environ.get("ROCKET_FUZZ_SECONDS")
    command = [
        OUT / "fuzz" / program,
        f"-max_total_time={seconds}" if seconds else f"-runs={runs}",
        "-seed=1",
        f"-max_len={most_bytes}",
        "-timeout=60",
        f"-artifact_prefix={OUT}/fuzz/",
        folder,
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    assert "DONE" in result.stderr
