# SPDX-License-Identifier: MIT
"""Takes trained models from their makers' wheels or from Hugging Face, into a cache."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from huggingface_hub import hf_hub_download

CACHE = Path(os.environ.get("CACHE", Path.home() / ".cache/rocket-npu"), "published")


def from_wheel(requirement: str, member: str) -> Path:
    """The wheel is never installed, so it need not suit this machine."""
    model = CACHE / requirement / member
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model.parent) as work:
            flags = ["--platform=manylinux2014_x86_64", "--platform=manylinux_2_28_x86_64"]
            flags += ["--python-version=3.11", "--no-deps", "--quiet", f"--dest={work}"]
            subprocess.check_call([sys.executable, "-m", "pip", "download", *flags, requirement])
            with zipfile.ZipFile(next(Path(work).glob("*.whl"))) as wheel:
                os.replace(wheel.extract(member, work), model)
    return model


def magika() -> Path:
    return from_wheel("magika==1.0.3", "magika/models/standard_v3_3/model.onnx")


def pose_landmarks() -> Path:
    return from_wheel(
        "mediapipe==0.10.14", "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"
    )


def picture(name: str) -> Path:
    """`name` is one of scikit-image's: astronaut, chelsea, coffee or page."""
    return from_wheel("scikit-image==0.25.2", f"skimage/data/{name}.png")


def face_detector() -> Path:
    """NudeNet's YOLOv8n, whose class 1 is a face."""
    return from_wheel("nudenet==3.4.2", "nudenet/320n.onnx")


def ocr(part: str) -> Path:
    """`part` is "det", "rec" or "cls": it finds lines, reads one, or tells if it is upside down."""
    family = "ch_ppocr_mobile_v2.0" if part == "cls" else "ch_PP-OCRv4"
    member = f"rapidocr_onnxruntime/models/{family}_{part}_infer.onnx"
    return from_wheel("rapidocr-onnxruntime==1.4.4", member)


def vad(name: str = "silero_vad") -> Path:
    return from_wheel("silero-vad==6.3", f"silero_vad/data/{name}.onnx")


def minilm(file: str = "onnx/model.onnx") -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", file))


def voice(suffix: str = ".onnx") -> Path:
    """A voice of piper's. Its phonemes are listed in the file with the suffix ".onnx.json"."""
    file = f"en/en_US/ljspeech/medium/en_US-ljspeech-medium{suffix}"
    return Path(hf_hub_download("rhasspy/piper-voices", file))
