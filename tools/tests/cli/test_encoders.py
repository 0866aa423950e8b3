# SPDX-License-Identifier: MIT
"""Transformers for pictures and sound, which run in fp16, against ONNX Runtime."""

import encoders
import frameworks
import numpy as np
import onnx
import pytest
from programs import rocket
from saved_programs import rewrite_program

MODELS = {
    "pictures": (lambda: encoders.clip_image_encoder(2, 448), (1, 3, 224, 224)),
    "sound": (lambda: encoders.whisper_encoder(2, 192, 602), (1, 80, 602)),
    # Its three heads go two and then one at a time.
    "long sound": (lambda: encoders.whisper_encoder(1, 192, 3000), (1, 80, 3000)),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_from_its_file_and_when_saved_for_all_cores(each_chip, tmp_path, name):
    (build, shape), model, saved = MODELS[name], tmp_path / "model.onnx", tmp_path / "saved"
    onnx.save(build(), model)
    x = np.random.default_rng(2).standard_normal(shape, np.float32)
    (expected,), (result,) = frameworks.onnx_runtime(model, [x]), frameworks.rocket_run(model, [x])
    # Float32 would be closer than the lower bound.
    assert 1e-5 < np.linalg.norm(result - expected) / np.linalg.norm(expected) < 5e-3
    rocket("compile", model, "--cores", "layers", "-o", saved)
    np.testing.assert_array_equal(frameworks.rocket_run(saved, [x])[0], result)
    products = []
    rewrite_program(saved, lambda description: products.extend(description["products"]))
    assert sum(product["softmax_beta"] is not None for product in products) == 2
