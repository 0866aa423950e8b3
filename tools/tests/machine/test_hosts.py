# SPDX-License-Identifier: MIT
"""A camera's frames, and ONNX Runtime, on arm64 through the real module."""

import shutil
import sys
from importlib import metadata

import numpy as np
import ort_client
import pytest
import rocket_npu
from programs import DEMO, OUT, ROOT, call
from tflite_cases import Net
from vm import kernel_source, vm

# Each comes after those that it needs.
CAMERA_MODULES = """font fb cfbcopyarea cfbfillrect cfbimgblt fb_io_fops mc videodev v4l2-dv-timings
    v4l2-tpg videobuf2-common videobuf2-v4l2 videobuf2-memops videobuf2-vmalloc videobuf2-dma-contig
    vivid"""
COMPILER = "aarch64-linux-gnu-gcc"


def classifier(path, width, zero):
    net = Net(np.uint8)
    x = net.input((1, 64, width, 3), zero=zero - 128)
    first = net.conv(x, (1, 32, width // 2, 32), (3, 3), strideH=2, strideW=2)
    return net.write(path, [x], [net.conv(first, net.map((1, 32, width // 2, 4), 0.1))])


@pytest.fixture
def camera(tmp_path):
    flags = [f"-I{OUT}/arm64/include", f"-L{OUT}/arm64/lib", "-Wl,--allow-shlib-undefined"]
    flags += ["-Wall", "-Wextra", "-Werror", "-lrocket_npu"]
    call(COMPILER, ROOT / "examples/camera.c", *flags, "-o", tmp_path / "camera")
    spy = ROOT / "tools/tests/machine/frames.c"
    call(COMPILER, "-shared", "-fPIC", spy, "-o", tmp_path / "frames.so")
    modules = {path.stem: path for path in kernel_source("oldest").parent.glob("build/**/*.ko")}
    for name in CAMERA_MODULES.split():
        shutil.copy(modules[name], tmp_path)
    loads = "".join(f"insmod {name}.ko; " for name in CAMERA_MODULES.split()).removesuffix("; ")
    return f"cd {tmp_path}; {loads} node_types=1 num_inputs=2 input_types=0xc"


def test_the_npu_reads_a_cameras_frames_which_nothing_maps(tmp_path, camera):
    # vivid's webcam has frames of 320 pixels across, and its HDMI input scales to any size.
    cases = [
        (classifier(tmp_path / "as-it-is", 320, 0), 0, False),
        (classifier(tmp_path / "flipped", 320, 128), 0, False),
        (shutil.copy(DEMO, tmp_path / "strided"), 0, False),
        (classifier(tmp_path / "copied", 100, 0), 0, True),
    ]
    script = camera + "".join(
        f"; INPUT={source} LD_PRELOAD=./frames.so ./camera {model} /dev/video0 5 >{model}.txt 2>&1"
        f"; mv frame {model}.frame"
        for model, source, _ in cases
    )
    vm(script, "--share", tmp_path)
    for model, _, copied in cases:
        *lines, last = model.with_suffix(".txt").read_text().splitlines()
        session = rocket_npu.Session(model, device="sim")
        _, height, width, _ = session.inputs[0].shape
        frame = np.fromfile(model.with_suffix(".frame"), np.uint8)
        image = frame.reshape(-1, int(last.split()[1]) // 3, 3)[:height, :width]
        assert len(np.unique(image)) > 1
        (scores,) = session.run(image)
        results = [line for line in lines if line.startswith("class")]
        assert results == [f"class {scores.argmax()}, score {scores.max()}"] * 5
        assert ("a frame was mapped" in lines) == (lines != results) == copied


def test_an_unchanged_program_gets_the_provider(tmp_path):
    wheel = f"onnxruntime=={metadata.version('onnxruntime')}"
    flags = ["--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]
    call(sys.executable, "-m", "pip", "install", *flags, "--target", tmp_path / "site", wheel)
    ort_client.prepare(tmp_path)
    ort_client.build(tmp_path, tmp_path / "site/onnxruntime", COMPILER)
    for name in ("libdl.so.2", "libpthread.so.0", "librt.so.1"):
        shutil.copy(call(COMPILER, f"-print-file-name={name}").stdout.strip(), tmp_path)
    script = f"cd {tmp_path}; LD_LIBRARY_PATH=$LD_LIBRARY_PATH:. "
    result = vm(f"{script} rocket exec --json -- {ort_client.COMMAND}", "--share", tmp_path)
    assert "took 3 of 3 nodes in 1 partition(s), on /dev/accel/accel0" in result.stderr
    usage = ort_client.usage(result)
    assert (usage["runs"], usage["npu_share"]) == (1, 1)
    ort_client.expect_output(tmp_path)
