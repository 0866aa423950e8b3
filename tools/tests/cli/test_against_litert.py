# SPDX-License-Identifier: MIT
"""The importer, the reference and the NPU's programs, held to another implementation."""

import re

import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from programs import DEMO, ROOT, output_for, rocket_json


def noise(rng, shape, dtype):
    if dtype == np.float32:
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def expect_agreement(model, data, tolerance=1):
    """LiteRT rounds twice, so its results can be one off those of exact arithmetic."""
    np.save(model.parent / "input.npy", data)
    ours, theirs = output_for(model, model.parent / "input.npy"), litert.run(model, data)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert np.abs(ours.astype(float) - theirs).max() <= tolerance
    assert len(np.unique(theirs)) > 2


def window(rng, shape, dilation=(1, 1)):
    kernel, stride, valid = rng.integers(1, 5, 2), rng.integers(1, 4, 2), int(rng.integers(2))
    size = np.array(shape[1:3]) - valid * (kernel - 1) * dilation
    fields = {"padding": valid, "strideH": stride[0], "strideW": stride[1]}
    return kernel, [shape[0], *(-(-size // stride))], fields


@pytest.mark.parametrize("seed", range(48))
def test_a_convolution_agrees(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype, depthwise = [np.int8, np.uint8][seed % 2], seed % 3 == 0
    middle = np.iinfo(dtype).min + 128
    shape = [rng.integers(1, 3), *rng.integers(9, 15, 2), rng.integers(1, 40)]
    dilation = rng.integers(1, 3, 2) if seed % 5 == 0 else (1, 1)
    kernel, plane, fields = window(rng, shape, dilation)
    fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    fields["fusedActivationFunction"] = rng.integers(4)
    if depthwise:
        fields["depthMultiplier"] = 1 + (seed % 4 == 0)
    channels = shape[3] * fields["depthMultiplier"] if depthwise else rng.integers(2, 70)
    weight_shape = [1, *kernel, channels] if depthwise else [channels, *kernel, shape[3]]
    taps = np.prod(weight_shape) / channels
    scales = rng.uniform(0.5, 1, channels if dtype == np.int8 else 1) / 150 / np.sqrt(taps)

    model = litert.Model()
    inputs = [
        model.tensor(shape, dtype, 0.05, middle + rng.integers(-30, 30)),
        model.tensor(
            weight_shape,
            dtype,
            scales,
            0 if dtype == np.int8 else rng.integers(100, 156),
            noise(rng, weight_shape, dtype),
            axis=3 if depthwise else 0,
        ),
        model.tensor([channels], np.int32, scales * 0.05, 0, rng.integers(-999, 999, channels)),
    ]
    output = model.tensor([*plane, channels], dtype, 0.05, middle + rng.integers(-30, 30))
    operator = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
    options = "DepthwiseConv2DOptions" if depthwise else "Conv2DOptions"
    path = model.save(tmp_path / "m.tflite", operator, inputs, output, options, **fields)
    expect_agreement(path, noise(rng, shape, dtype))


@pytest.mark.parametrize("seed", range(16))
def test_a_pool_agrees(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype, shape = [np.int8, np.uint8][seed % 2], [1, *rng.integers(6, 15, 2), 19]
    kernel, plane, fields = window(rng, shape)
    fields |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
    model = litert.Model()
    source, result = model.tensor(shape, dtype, 0.1, 7), model.tensor([*plane, 19], dtype, 0.1, 7)
    path = tmp_path / "m.tflite"
    model.save(path, "AVERAGE_POOL_2D", [source], result, "Pool2DOptions", **fields)
    expect_agreement(path, noise(rng, shape, dtype))


@pytest.mark.parametrize(
    ("operator", "source", "result", "tolerance"),
    [
        ("QUANTIZE", (np.float32,), (np.int8, 0.02, -9), 0),
        ("QUANTIZE", (np.uint8, 0.02, 100), (np.int8, 0.03, 5), 1),
        ("DEQUANTIZE", (np.uint8, 0.02, 100), (np.float32,), 1e-6),
        ("SOFTMAX", (np.uint8, 0.05, 100), (np.uint8, 1 / 256, 0), 1),
        ("SOFTMAX", (np.int8, 0.05, -3), (np.int8, 1 / 256, -128), 1),
    ],
)
def test_a_host_operator_agrees(tmp_path, operator, source, result, tolerance):
    model, shape = litert.Model(), [7, 12]
    inputs, output = [model.tensor(shape, *source)], model.tensor(shape, *result)
    options = {"options": "SoftmaxOptions", "beta": 0.7} if operator == "SOFTMAX" else {}
    path = model.save(tmp_path / "m.tflite", operator, inputs, output, **options)
    expect_agreement(path, noise(np.random.default_rng(1), shape, source[0]), tolerance)


def test_litert_runs_the_model_that_we_write(tmp_path):
    model = tmp_path / "demo.tflite"
    model.write_bytes(DEMO.read_bytes())
    # Differences of one add up over the layers, and the softmax widens them.
    expect_agreement(model, noise(np.random.default_rng(1), [1, 64, 64, 3], np.uint8), 8)


def test_operators_have_the_names_of_literts_schema():
    text = (ROOT / "userspace/frontends/tflite/tflite.fbs").read_text()
    names = re.findall(r"\w+", re.search(r"enum Builtin : int \{(.*?)\}", text, re.S)[1])
    assert [getattr(schema.BuiltinOperator, name) for name in names] == list(range(210))


@pytest.mark.parametrize("name", ["0.25_128_uint8", "1.0_224_embedding_uint8"])
def test_mobilenets_convolutions_are_nearly_exact(corpus, name):
    model = corpus / f"models/networks/mobilenet_v1_{name}.tflite"
    report = rocket_json("accuracy", model, "--input", corpus / "models/samples/grace_hopper.bmp")
    convolutions = [layer for layer in report["layers"] if "convolution" in layer["operator"]]
    assert len(convolutions) >= 27
    assert {layer["runs_on"] for layer in convolutions} == {"NPU"}
    assert min(layer["identical_share"] for layer in convolutions) >= 0.995
    assert max(layer["largest_difference"] for layer in report["layers"]) <= 1
