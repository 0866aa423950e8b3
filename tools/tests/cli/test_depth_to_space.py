# SPDX-License-Identifier: MIT
"""ONNX's DepthToSpace against ONNX Runtime."""

import export
import frameworks
import numpy as np
import pytest
import rocket_npu
from onnx_builder import Graph
from onnx_cases import SAMPLE, build, conv, noise
from programs import error_of, rocket, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("options", [{}, {"mode": "DCR"}, {"mode": "CRD"}], ids=str)
@pytest.mark.parametrize("block", [1, 2, 3])
def test_from_a_model_and_from_a_saved_program(tmp_path, dtype, options, block):
    g, x = Graph(), np.abs(50 * noise(2, 36, 3, 5)).astype(dtype)
    y = g("DepthToSpace", g.input("x", x.shape, dtype), blocksize=block, **options)
    model = g.save(tmp_path / "m", y)
    rocket("compile", model, "-o", tmp_path / "saved")
    (expected,) = frameworks.onnx_runtime(model, [x])
    for path in (model, tmp_path / "saved"):
        (ours,) = rocket_npu.Session(path, device="sim").run(x)
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("calibrated", [False, True])
def test_between_layers_on_the_npu(tmp_path, mode, calibrated):
    path = build(tmp_path, lambda g, x: conv(g, g("DepthToSpace", x, blocksize=2, mode=mode), 5, 2))
    if not calibrated:
        path = export.quantise(path, tmp_path / "quantised.onnx", "qdq", [SAMPLE])
        names = [op["operator"] for op in rocket_json("inspect", path)["operators"]]
        assert names.count("transpose") == 3, "one for each port, and one for the blocks"
    model = rocket_npu.Model(path, device="sim", **({"calibrate": [SAMPLE]} if calibrated else {}))
    (ours,) = rocket_npu.Session(model).run(SAMPLE)
    (expected,) = frameworks.onnx_runtime(path, [SAMPLE])
    assert model.npu_share == 1
    assert np.abs(ours - expected).max() < 0.02 * np.ptp(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocksize": 3}, "its blocksize of 3 does not fit 8 channels"),
        ({"blocksize": 0}, "its blocksize of 0"),
        ({"blocksize": 2, "mode": "RCD"}, "DepthToSpace with mode=RCD"),
    ],
)
def test_refusals(tmp_path, options, message):
    g = Graph()
    y = g("DepthToSpace", g.input("x", [1, 8, 2, 2]), **options)
    assert message in error_of("run", g.save(tmp_path / "m", y))
