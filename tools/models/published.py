# SPDX-License-Identifier: MIT
"""Trained models from their makers' wheels, which are unpacked into the cache."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ.get("CACHE", Path.home() / ".cache/rocket-npu"), "published")


def from_wheel(requirement: str, member: str) -> Path:
    """The wheel is never installed, so it need not suit this machine."""
    folder = CACHE / requirement
    if not (folder / member).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:
            platforms = ["manylinux2014_x86_64", "manylinux_2_28_x86_64"]
            flags = [f"--platform={name}" for name in platforms]
            flags += ["--python-version=3.11", "--no-deps", "--quiet", f"--dest={work}"]
            subprocess.run(
                [sys.executable, "-m", "pip", "download", *flags, requirement], check=True
            )
            with zipfile.ZipFile(next(Path(work).glob("*.whl"))) as wheel:
                unpacked = Path(wheel.extract(member, work))
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            unpacked.replace(folder / member)
    return folder / member


def magika() -> Path:
    return from_wheel("magika==1.0.3", "magika/models/standard_v3_3/model.onnx")


def pose_landmarks() -> Path:
    return from_wheel(
        "mediapipe==0.10.14", "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"
    )
