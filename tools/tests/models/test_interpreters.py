# SPDX-License-Identifier: MIT
"""The delegate with published and converted models, in Frigate's TensorFlow and in LiteRT."""

import re
import sys
from pathlib import Path

import from_tensorflow
import numpy as np
import published
import pytest
import rocket_npu
from PIL import Image
from programs import call
from test_mediapipe import MODELS

SCRIPT = Path(__file__).with_name("delegated.py")


def tensorflow():
    return from_tensorflow.tensorflow_python(published.CACHE)


@pytest.fixture(params=["TensorFlow 2.17.1", "LiteRT"])
def compare(request, tmp_path, monkeypatch):
    """Gives each model's error, as a share of its outputs, and the nodes that we took of it."""
    monkeypatch.chdir(tmp_path)
    np.save("picture.npy", Image.open(published.picture("astronaut")))
    host = [sys.executable, SCRIPT, "ai_edge_litert.interpreter"]
    if request.param != "LiteRT":
        host = [tensorflow(), SCRIPT, "tensorflow.lite.python.interpreter"]

    def run(*models, device="sim"):
        env = {"ROCKET_VERBOSE": "1", "ROCKET_DEVICE": device}
        result = call(*host, rocket_npu.delegate_path(), *models, env=env)
        counts = re.findall(r"took (\d+) of (\d+) nodes in (\d+)", result.stderr)
        for model, error, count in zip(models, result.stdout.split(), counts, strict=True):
            print(f"{request.param}, {Path(model).name}: error {float(error):.4f}, took {count}")
            yield float(error), int(count[0]) / int(count[1])

    return run


def test_mediapipes_models(compare):
    members = [f"mediapipe/modules/{name}.tflite" for name in MODELS]
    paths = [published.from_wheel("mediapipe==0.10.14", member) for member in members]
    for name, (error, taken) in zip(MODELS, compare(*paths), strict=True):
        assert error < 0.01
        assert taken == 1, name


def test_a_custom_operator_that_we_leave_goes_to_the_default_delegate(compare):
    member = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"
    assert list(compare(published.from_wheel("mediapipe==0.10.14", member), device="cpu")) == [
        (0, 0)
    ]


def test_keras_models_with_computed_shapes(compare):
    call(tensorflow(), SCRIPT, "tensorflow", "keras")
    (in_float, taken), (in_int8, taken_in_int8) = compare("float.tflite", "int8.tflite")
    assert in_float < 0.005 and in_int8 < 0.03
    assert min(taken, taken_in_int8) > 0


def test_a_quantised_classifier(compare, corpus):
    ((error, taken),) = compare(
        corpus / "models/networks/mobilenet_v1_1.0_224_embedding_uint8.tflite"
    )
    assert error < 0.1 and taken > 0.9
