# SPDX-License-Identifier: MIT
"""The operators of transformers, as exporters spell them, against ONNX Runtime."""

import export
import frameworks
import numpy as np
import pytest
import rocket_npu
from dinov2 import gelu, layer_norm
from onnx import TensorProto
from onnx_builder import Graph
from onnx_cases import noise
from programs import rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")

X = noise(2, 10, 48)
GAMMA, BETA = noise(2, 48)
CAUSAL = np.tril(np.ones((10, 10), bool))


def linear(g, x, columns=48, depth=48, seed=0):
    return g("MatMul", x, noise(seed + 1, depth, columns)[0] / np.sqrt(depth))


def heads(g, x, seed, order=(0, 2, 1, 3)):
    return g("Transpose", g("Reshape", linear(g, x, seed=seed), [0, 0, -1, 12]), perm=order)


def attention(masked):
    def case(g, x):
        scores = g("MatMul", heads(g, x, 0), heads(g, x, 1, (0, 2, 3, 1)))
        return g("MatMul", g("Softmax", masked(g, scores)), heads(g, x, 2))

    return case


def rms_norm(g, x):
    mean = g("ReduceMean", g("Mul", x, x), axes=[2])
    return g("Mul", GAMMA, g("Mul", x, g("Reciprocal", g("Sqrt", g("Add", mean, 1e-6)))))


def tanh_gelu(g, x):
    inner = g("Mul", g("Add", x, g("Mul", g("Pow", x, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return g("Mul", g("Mul", x, 0.5), g("Add", 1.0, g("Tanh", inner)))


def softmax(g, x):
    powers = g("Exp", g("Sub", x, g("ReduceMax", x, axes=[-1])))
    return g("Div", powers, g("ReduceSum", powers, [-1]))


def other_axis(g, x):
    centred = g("Sub", x, g("ReduceMean", x, axes=[1]))
    return g("Div", centred, g("Sqrt", g("ReduceMean", g("Pow", centred, 2.0), axes=[1])))


def shared_norm(g, x):
    plain = g("LayerNormalization", x, np.ones(48))
    return g("Add", g("Mul", plain, GAMMA), plain)


# The operator set, the graph, and the operators that it must come to, but for moves and layers.
CASES = {
    "layer norm": (14, lambda g, x: layer_norm(g, x, GAMMA, BETA, 1e-5), ["layer norm"]),
    "LayerNormalization": (
        17,
        lambda g, x: g("LayerNormalization", x, GAMMA, BETA),
        ["layer norm"],
    ),
    "of two axes": (
        17,
        lambda g, x: g("LayerNormalization", x, noise(10, 48), axis=1),
        ["layer norm"],
    ),
    "a norm with two readers": (17, shared_norm, ["layer norm", "multiply", "add"]),
    "rms norm": (14, rms_norm, ["rms norm"]),
    "RMSNormalization": (23, lambda g, x: g("RMSNormalization", x, GAMMA), ["rms norm"]),
    "gelu": (14, gelu, ["gelu"]),
    "tanh gelu": (14, tanh_gelu, ["gelu"]),
    "softmax": (14, softmax, ["softmax"]),
    "attention": (14, attention(lambda g, s: g("Div", s, 3.0)), ["attention"]),
    "masked": (
        14,
        attention(lambda g, s: g("Add", np.where(CAUSAL, 0, -np.inf), g("Mul", s, 0.3))),
        ["attention"],
    ),
    "chosen": (
        14,
        attention(lambda g, s: g("Where", g("Trilu", CAUSAL | True, upper=0), s, -1e9)),
        ["matmul", "choose", "softmax", "matmul"],
    ),
    "Attention": (
        23,
        lambda g, x: g(
            "Attention",
            x,
            linear(g, x, 24),
            linear(g, x, 24, seed=1),
            is_causal=1,
            q_num_heads=4,
            kv_num_heads=2,
        ),
        ["slice", "slice", "attention"],
    ),
    "no norm": (14, other_axis, None),
    "no gelu": (14, lambda g, x: g("Mul", x, g("Add", g("Erf", g("Div", x, 1.4)), 1.0)), None),
    "broadcast": (14, lambda g, x: g("MatMul", g("Unsqueeze", x, [1]), noise(3, 48, 9)), None),
    "vectors": (14, lambda g, x: g("MatMul", noise(2), g("MatMul", x, noise(48))), None),
    "on the right": (14, lambda g, x: g("MatMul", noise(7, 10), x), ["matmul"]),
    "Gemm": (
        14,
        lambda g, x: g("Gemm", *[g("Flatten", x, axis=2)] * 2, noise(48, 1), transA=1, alpha=0.5),
        None,
    ),
    "logic": (
        16,
        lambda g, x: g(
            "Where",
            g("And", g("Not", g("Less", x, -1.0)), g("Xor", g("GreaterOrEqual", x, 1.0), True)),
            g("Sin", x),
            g("Cast", g("Cast", g("Relu", x), to=TensorProto.BOOL), to=TensorProto.FLOAT),
        ),
        None,
    ),
    "picks": (
        14,
        lambda g, x: g(
            "GatherND",
            g("GatherElements", g("Tile", x, [2, 1, 2]), [[[95, -1], [0, 50]]] * 3, axis=2),
            [[2, 1], [0, 0]],
        ),
        None,
    ),
    "length": (14, lambda g, x: g("Div", x, g("ReduceL2", x, axes=[-1])), None),
}


def build(folder, case, opset=14, shape=X.shape):
    g = Graph(opset)
    return g.save(folder / "model.onnx", case(g, g.input("x", shape)))


def run(model, *inputs, **options):
    return rocket_npu.Session(rocket_npu.Model(model, device="sim", **options)).run(*inputs)[0]


@pytest.mark.parametrize("name", CASES)
def test_it_is_fused_and_right(tmp_path, name):
    opset, case, expected = CASES[name]
    model = build(tmp_path, case, opset)
    (theirs,) = frameworks.onnx_runtime(model, [X])
    for options in ({"fp16": False}, {}):
        np.testing.assert_allclose(run(model, X, **options), theirs, atol=1e-5 * np.ptp(theirs))
    plan = rocket_json("compile", model, "-o", tmp_path / "saved")
    assert np.array_equal(run(tmp_path / "saved", X), run(model, X))
    names = [op["operator"] for op in plan["operators"]]
    if expected is None:
        assert not {"layer norm", "rms norm", "gelu"} & set(names)
    else:
        moves = ("reshape", "transpose", "fully connected")
        assert [one for one in names if one not in moves] == expected
        assert plan["npu_share"] == 1


@pytest.mark.parametrize("name", ["layer norm", "LayerNormalization"])
def test_layer_norm_of_hard_rows(tmp_path, name):
    x = X.copy()
    x[0, :3] += [[1e3], [1e5], [-3e6]]
    x[0, 3:6, :2] = [[1000, 0], [1000, -1000], [-1000, -1000]]
    x[0, 6:9] = [[0], [0.1], [7e8]]
    exact = x.astype(float) - x.astype(float).mean(-1, keepdims=True)
    exact = exact / np.sqrt(exact.var(-1, keepdims=True) + 1e-5) * GAMMA + BETA
    opset, case, _ = CASES[name]
    np.testing.assert_allclose(run(build(tmp_path, case, opset), x), exact, atol=2e-6)


def test_an_embedding_refuses_a_token_that_it_lacks(tmp_path):
    g = Graph()
    table = noise(50, 8)
    model = g.save(tmp_path / "m.onnx", g("Gather", table, g.input("ids", [1, 3], np.int64)))
    assert np.array_equal(run(model, [[49, 0, -2]]), table[None, [49, 0, -2]])
    with pytest.raises(rocket_npu.InputError, match="index 50, for an axis of 50"):
        run(model, [[1, 50, 2]])


def mlp(g, x):
    x = linear(g, x)
    y = linear(g, gelu(g, linear(g, layer_norm(g, x, GAMMA, BETA, 1e-5), 96)), depth=96)
    return linear(g, g("Add", x, y), seed=1)


@pytest.mark.parametrize(("form", "submits"), [("npu", 1), ("host", 2)])
def test_a_calibrated_block_has_its_norm_where_it_is_asked_for(tmp_path, form, submits):
    model = build(tmp_path, mlp)
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples/x.npy", X)
    flags = ["--calibrate", tmp_path / "samples", "--norm", form]
    assert rocket_json("inspect", model, *flags)["submits"] == submits
    (ours,) = frameworks.rocket_run(model, [X], *flags, "--compare")
    (theirs,) = frameworks.onnx_runtime(model, [X])
    np.testing.assert_allclose(ours, theirs, atol=0.025 * np.ptp(theirs))
    assert np.array_equal(run(model, X, calibrate=[X], norm=form), ours)


@pytest.mark.parametrize("form", export.FORMS)
def test_quantised_attention(tmp_path, form):
    source = build(tmp_path, CASES["attention"][1])
    model = export.quantise(source, tmp_path / "quantised.onnx", form, [X])
    (ours,) = frameworks.rocket_run(model, [X], "--compare")
    (theirs,) = frameworks.onnx_runtime(model, [X])
    np.testing.assert_allclose(ours, theirs, atol=0.03 * np.ptp(theirs))
    assert rocket_json("inspect", model)["npu_share"] == 1
