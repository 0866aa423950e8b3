# SPDX-License-Identifier: MIT
"""What the random graphs cannot say of ONNX's stateless operators: chance, functions and errors."""

import frameworks
import numpy as np
import onnx
import pytest
import rocket_npu
from onnx import TensorProto, helper, parser
from onnx_builder import Graph
from onnx_cases import noise
from programs import output_for, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:most of")


def session_of(g, *outputs):
    return rocket_npu.Session(g.model(*outputs).SerializeToString(), device="sim")


def parsed(text):
    header = '<ir_version: 10, opset_import: ["" : 18, "own" : 1]>'
    function = '<domain: "own", opset_import: ["" : 18, "own" : 1]>'
    return parser.parse_model(header + text.replace("def ", function))


def test_noise_is_fresh_unless_seeded():
    g = Graph()
    shape = {"shape": [200, 500]}
    outputs = [g("RandomNormal", mean=3.0, scale=2.0, **shape) for _ in range(2)]
    outputs += [g("RandomUniform", low=-1.0, high=3.0, seed=seed, **shape) for seed in (1.0, 1.5)]
    session = session_of(g, *(g("Neg", g("Neg", one)) for one in outputs))
    first, second = session.run(), session.run()
    for a, b in [(first[0], second[0]), (first[0], first[1]), (first[2], first[3])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03
    np.testing.assert_array_equal(first[2:], second[2:])
    # The margins are more than six standard errors.
    quantiles = np.quantile(first[0], [0.0228, 0.1587, 0.5, 0.8413, 0.9772])
    np.testing.assert_allclose(quantiles, [-1, 1, 3, 5, 7], atol=0.12)
    np.testing.assert_allclose(np.quantile(first[2], [0, 0.25, 0.5, 1]), [-1, 0, 1, 3], atol=0.04)


def test_draws_follow_their_probabilities():
    g, shares = Graph(), np.array([[0.1, 0.6, 0.3]], np.float32)
    x = g.input("x", [1, 3])
    classes = g("Multinomial", g("Log", x), sample_size=20000, seed=1.0)
    coins = g("Bernoulli", g("Expand", x, [20000, 3]), seed=2.0)
    classes, coins = session_of(g, classes, coins).run(shares)
    np.testing.assert_allclose(np.bincount(classes[0]) / 20000, shares[0], atol=0.02)
    np.testing.assert_allclose(coins.mean(0), shares[0], atol=0.02)


def test_noise_that_decides_a_size_is_drawn_once():
    g = Graph()
    drawn = g("RandomUniform", shape=[1000])
    kept = g("Compress", drawn, g("Less", drawn, 0.5))
    session = session_of(g, drawn, kept)
    runs = [session.run() for _ in range(20)]
    for drawn, kept in runs:
        np.testing.assert_array_equal(kept, drawn[drawn < 0.5])
    assert len({drawn.tobytes() for drawn, _ in runs}) == len(runs)


def test_a_model_calls_its_own_functions(tmp_path):
    model = parsed("""
        main (float[2, 3] x, bool c) => (float[2, 3] y, float[2, 3] z, float[2, 3] w) {
            t = own.Bend<slope = 0.25>(x)
            y, z = own.Choose(c, t, t)
            w = If(c) <then_branch = a () => (float[2, 3] u) { u = own.Bend(x, top) },
                       else_branch = b () => (float[2, 3] v) { v = own.Bend(t) }>
        }
        def Bend <slope: float = 3.0> (x, most) => (y) {
            t = LeakyRelu<alpha: float = @slope>(x)
            y = Clip(t, , most)
        }
        def Choose (c, x, t) => (y, z) {
            z = Add(x, t)
            y = If(c) <then_branch = a () => (float[2, 3] u) { u = own.Bend<slope = -1.0>(z) },
                       else_branch = b () => (float[2, 3] v) { v = Mul(x, t) }>
        }
    """)
    model.graph.initializer.append(helper.make_tensor("top", TensorProto.FLOAT, [], [0.5]))
    onnx.save(model, tmp_path / "m")
    session = rocket_npu.Session(tmp_path / "m", device="sim")
    for inputs in ([noise(2, 3), np.array(condition)] for condition in (True, False)):
        expected = frameworks.onnx_runtime(tmp_path / "m", inputs)
        np.testing.assert_allclose(session.run(*inputs), expected, 1e-6)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ("def F0 (x) => (y) { y = own.F0(x) }", "nest deeper than the limit"),
        ("def F0 (a) => (y) { y = Neg(x) }", "is read before it is written"),
        ("def F0 (x) => (y) { y = own.Other(x) }", "unsupported operator: own.Other"),
        (
            "".join(
                f"def F{i} (x) => (y) {{ t = own.F{i + 1}(x) y = own.F{i + 1}(t) }}"
                for i in range(40)
            ),
            "past the limit",
        ),
    ],
    ids=["recursive", "reads outside", "unknown", "doubling"],
)
def test_bad_functions_are_refused(functions, message):
    model = parsed("main (float[2] x) => (float[2] y) { y = own.F0(x) }" + functions)
    with pytest.raises((rocket_npu.InputError, rocket_npu.UnsupportedError), match=message):
        rocket_npu.Session(model.SerializeToString(), device="sim")


def test_a_model_of_another_domain_alone_is_not_called_damaged():
    text = """<ir_version: 10, opset_import: ["ai.onnx.ml" : 3]>
        main (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }"""
    with pytest.raises(rocket_npu.UnsupportedError, match=r"operator: ai\.onnx\.ml\.Binarizer"):
        rocket_npu.Session(parser.parse_model(text).SerializeToString(), device="sim")


def test_uint64_is_unsigned():
    x = np.array([2**64 - 1, 2**63 + 5, 7, 2**63 - 1], np.uint64)
    g = Graph(18)
    a, b = g.input("a", [4], np.uint64), g.input("b", [4], np.uint64)
    y = x[::-1]
    cases = {
        g("Less", a, b): x < y,
        g("Div", a, b): x // y,
        g("Mod", a, b): x % y,
        g("Max", a, b): np.maximum(x, y),
        g("Abs", a): x,
        g("BitShift", a, np.uint64(3), direction="RIGHT"): x >> np.uint64(3),
        g("Cast", a, to=TensorProto.FLOAT): x.astype(np.float32),
        g("ReduceMin", a): [7],
        g("ArgMax", b): [3],
        g.many("TopK", 2, a, [2])[0]: x[:2],
    }
    for ours, expected in zip(session_of(g, *cases).run(x, y), cases.values(), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_cast_like_knows_a_narrow_type_through_other_operators():
    g, x = Graph(21), noise(50)
    given = g.input("x", [50])
    like = g("Neg", g("Reshape", g("Cast", given, to=TensorProto.FLOAT16), [5, 10]))
    widened = g("Cast", like, to=TensorProto.FLOAT)
    results = [
        g("Cast", g("CastLike", given, one), to=TensorProto.FLOAT) for one in (like, widened)
    ]
    np.testing.assert_array_equal(session_of(g, *results).run(x), [x.astype(np.float16), x])


@pytest.mark.parametrize("size", [5, "n"])
def test_float16_ports_are_float32_unless_asked_for(tmp_path, size):
    g, x = Graph(), noise(2, 5).astype(np.float16)
    given = g.input("x", [2, size], np.float16)
    model = g.save(tmp_path / "m", g("Mul", given, given), g("Identity", given))
    for asked, dtype in ((False, np.float32), (True, np.float16)):
        session = rocket_npu.Session(rocket_npu.Model(model, device="sim", float16_ports=asked))
        assert {port.dtype for port in (*session.inputs, *session.outputs)} == {np.dtype(dtype)}
        for array in (x, x.astype(np.float32)):
            expected = np.array([x * x, x], dtype)
            np.testing.assert_array_equal(np.array(session.run(array)), expected, strict=True)
        np.save(tmp_path / "x.npy", x)
        saved = output_for(model, tmp_path / "x.npy", *["--float16-ports"] * asked)
        np.testing.assert_array_equal(saved, expected[0], strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.uint32, np.uint64])
def test_npy_files_of_every_integer_type(tmp_path, dtype):
    g, x = Graph(18), np.array([np.iinfo(dtype).min, 5, np.iinfo(dtype).max], dtype)
    model = g.save(tmp_path / "m", g("BitwiseNot", g.input("x", [3], dtype)))
    np.save(tmp_path / "x.npy", x)
    np.testing.assert_array_equal(output_for(model, tmp_path / "x.npy"), ~x, strict=True)


@pytest.mark.parametrize("length", [1, 2, 97, 400, 512, 1001])
def test_fourier_transforms_of_any_length(length):
    g, x = Graph(20), noise(2, length, 1)
    spectrum = g("DFT", g.input("x", x.shape), onesided=1)
    back = g("DFT", spectrum, np.int64(length), onesided=1, inverse=1)
    spectrum, back = session_of(g, spectrum, back).run(x)
    expected = np.fft.rfft(x[..., 0].astype(float))
    np.testing.assert_allclose(spectrum @ [1, 1j], expected, 1e-6)
    np.testing.assert_allclose(back, x, atol=1e-5)


def test_einsum_is_a_product_on_the_npu(tmp_path):
    g = Graph()
    q, k = g.input("q", [2, 64, 4, 32]), g.input("k", [2, 64, 4, 32])
    projected = g("Einsum", noise(32, 48), q, equation="de,bihd->bihe")
    scores = g("Einsum", q, k, equation="bihd,bjhd->bhij")
    model, inputs = g.save(tmp_path / "m", projected, scores), noise(2, 2, 64, 4, 32)
    session = rocket_npu.Session(model, device="sim")
    assert session.model.npu_share == 1
    expected = frameworks.onnx_runtime(model, inputs)
    for ours, theirs in zip(session.run(*inputs), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())


def test_a_swish_does_not_scale_the_convolution_that_it_reads_twice():
    g, x, weights = Graph(24), noise(1, 3, 2, 2), noise(4, 3, 1, 1)
    (ours,) = session_of(g, g("Swish", g("Conv", g.input("x", x.shape), weights), alpha=3.0)).run(x)
    y = np.einsum("oc,nchw->nohw", weights[..., 0, 0], x)
    np.testing.assert_allclose(ours, y / (1 + np.exp(-3 * y)), atol=1e-5)


def test_the_operators_survive_saving(tmp_path):
    g, x = Graph(26), noise(2, 12, 1)
    given, places = g.input("x", x.shape), np.array([[[3]], [[-1]]])
    outputs = [
        g("STFT", given, np.int64(3), "", np.int64(6), onesided=0),
        g("DFT", given, np.int64(7), inverse=1),
        g("Pad", given, [0, 30, 0, 0, 2, 0], mode="reflect"),
        g("ScatterElements", given, places, noise(2, 1, 1), axis=1),
        g("GatherElements", given, places, axis=1),
        g("ScatterND", given, [[1], [1]], given, reduction="mul"),
        g("GatherND", given, places, batch_dims=1),
        g("CumSum", given, np.int64(1), exclusive=1, reverse=1),
        g("ArgMin", g("Sign", given), axis=1, select_last_index=1),
        g("Det", g("Reshape", given, [6, 2, 2])),
        g("RandomNormalLike", given, seed=-2.5),
        g("BitShift", g("BitCast", given, to=TensorProto.UINT32), np.uint32(4), direction="LEFT"),
        g("ReduceLogSumExp", given, [1]),
    ]
    model = g.save(tmp_path / "m", *outputs)
    rocket_json("compile", model, "-o", tmp_path / "saved")
    both = [rocket_npu.Session(path, device="sim").run(x) for path in (model, tmp_path / "saved")]
    for direct, saved in zip(*both, strict=True):
        np.testing.assert_array_equal(direct, saved)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lambda g, x, i: g("ScatterND", x, i, x), "'i' holds the index 4, for an axis of 2"),
        (lambda g, x, i: g("ScatterElements", x, i, x), "has shape 2x3, not 2x1"),
        (lambda g, x, i: g("GatherElements", x, i, axis=1), "holds the index 4, for an axis of 3"),
        (
            lambda g, x, i: g("GatherND", x, g("Transpose", i), batch_dims=1),
            "batch axes|pick along",
        ),
        (lambda g, x, i: g("ReverseSequence", x, [3, 1, 1]), "holds the index 2, for an axis of 2"),
        (lambda g, x, i: g("Mod", i, i), "divided by zero"),
        (lambda g, x, i: g("BitwiseAnd", x, x), "takes only integers"),
        (lambda g, x, i: g("BitCast", x, to=TensorProto.INT64), "float32 cannot be read as int64"),
        (lambda g, x, i: g("Det", x), "no square matrices"),
        (lambda g, x, i: g("DFT", x, "", np.int64(0)), "only real and imaginary parts"),
        (lambda g, x, i: g("STFT", x, np.int64(0)), "with a step of 0"),
        (lambda g, x, i: g("Pad", x, [0, -3, 0, 1], mode="edge"), "empty tensor"),
        (lambda g, x, i: g("Einsum", x, equation="ii"), "diagonal of 2x3"),
        (lambda g, x, i: g("Einsum", x, equation="ijk"), "does not name the 2 axes"),
        (lambda g, x, i: g("Einsum", x, equation="ij->k"), "label 'k' is unknown"),
        (lambda g, x, i: g("Einsum", x, equation="i.j"), "malformed"),
        (lambda g, x, i: g("Einsum", x, x, equation="ij,ji"), "do not broadcast"),
    ],
)
def test_bad_operands_are_named(case, message):
    g = Graph(26)
    output = case(g, g.input("x", [2, 3]), g.input("i", [2, 1], np.int64))
    with pytest.raises((rocket_npu.InputError, rocket_npu.UnsupportedError), match=message):
        session_of(g, output).run(noise(2, 3), np.array([[0], [4]]))
