# SPDX-License-Identifier: MIT
"""A C program that links ONNX Runtime, and a network for it."""

import json
import os

import numpy as np
import provider
from onnx_builder import Graph
from onnx_cases import conv, noise
from programs import ROOT, call

IMAGE = noise(1, 16, 32, 32)
COMMAND = "./client model.onnx 1 16 32 32 <input >output"


def prepare(folder):
    """Writes the files that COMMAND reads, but for the program."""
    g = Graph()
    x = g("Relu", conv(g, g.input("x", [1, 16, "height", 32]), 32, 16, 3, 3))
    g.save(folder / "model.onnx", conv(g, x, 8, 32))
    IMAGE.tofile(folder / "input")


def build(folder, package, compiler="cc"):
    """`package` is the folder of ONNX Runtime's Python package, which has the library too."""
    (library,) = package.glob("capi/libonnxruntime.so.*")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    flags = [f"-I{os.environ['ONNXRUNTIME_HEADERS']}", "-Wl,-rpath,$ORIGIN,--allow-shlib-undefined"]
    call(compiler, ROOT / "tools/tests/ort_client.c", library, *flags, "-o", folder / "client")


def usage(result):
    """What `rocket exec --json` has said."""
    return json.loads(result.stderr.splitlines()[-1])


def expect_output(folder, on_the_npu=True):
    (expected,) = provider.on_the_cpu(folder / "model.onnx").run(None, {"x": IMAGE})
    output = np.fromfile(folder / "output", np.float32).reshape(expected.shape)
    assert np.linalg.norm(output - expected) < 0.002 * np.linalg.norm(expected)
    assert np.array_equal(output, output.astype(np.float16)) == on_the_npu
