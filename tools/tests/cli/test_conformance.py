# SPDX-License-Identifier: MIT
"""Whatever a format can say is either computed as it defines, or refused by name."""

import json
import os
from collections import Counter

import numpy as np
import onnx_backend
import pytest
import random_graphs
import random_indexing  # noqa: F401
import random_numeric  # noqa: F401
import random_onnx_contrib  # noqa: F401
import random_sizes  # noqa: F401
import random_tflite_extras  # noqa: F401
from onnx import defs
from onnx_builder import Graph
from programs import error_of, rocket, rocket_json
from random_onnx import OnnxGrower
from random_tflite import TfliteGrower
from tflite_cases import Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")

GRAPHS = int(os.environ.get("ROCKET_RANDOM_GRAPHS", 1500))


def test_onnx_backend_cases(tmp_path):
    verdicts, wrong = Counter(), []
    for case, model, inputs, outputs in onnx_backend.cases():
        stored = onnx_backend.with_constants(model, inputs), [one for one in inputs if one is None]
        for form, given in (("fed", (model, inputs)), ("stored", stored)):
            verdict = onnx_backend.verdict(case, *given, outputs, tmp_path / "model.onnx")
            verdicts[form, verdict] += 1
            wrong += [f"{case.name} ({form})"] * (verdict == "wrong")
    print(verdicts)
    assert wrong == []
    assert verdicts.total() == 2 * 2251
    for form in ("fed", "stored"):
        assert verdicts[form, "right"] >= 2003
        assert verdicts[form, "as evaluated"] <= 14 and verdicts[form, "random"] <= 6


@pytest.mark.parametrize(("name", "grower"), [("onnx", OnnxGrower), ("tflite", TfliteGrower)])
def test_random_graphs(tmp_path, name, grower):
    known = rocket_json("operators")[name]
    defined = {
        (schema.name, attribute)
        for schema in defs.get_all_schemas_with_history()
        if name == "onnx" and schema.name in known and schema.since_version in range(7, 27)
        for attribute in schema.attributes
    }
    defined -= {("Constant", one) for one in ("sparse_value", "value_string", "value_strings")}
    tally = random_graphs.compare(grower, range(GRAPHS), tmp_path / "model")
    print(f"{tally.right} right, {len(tally.refusals)} refused, {len(tally.wrong)} wrong")
    assert len(tally.refusals) < 0.03 * GRAPHS, tally.refusals
    # An operator or an attribute that chance has passed over gets more graphs.
    for turn in range(100):
        missed = set(known) - set(tally.right_kinds) | {
            kind for kind, _ in defined - tally.attributes
        }
        seeds = grower.seeds_for(missed, GRAPHS + turn)
        random_graphs.compare(grower, seeds, tmp_path / "model", tally)
    assert tally.wrong == []
    assert sorted(tally.right_kinds) == known
    assert defined - tally.attributes == set()


@pytest.mark.parametrize(
    ("opset", "case", "message"),
    [
        (30, lambda g, x: g("Relu", x), "operator set is 30; sets 7 to 29"),
        (17, lambda g, x: g("Relu", x, slope=0.5), "Relu with slope"),
        (17, lambda g, x: g("Abs", g("Neg", x, slope=1), x), "Abs with input 1 ('x'), Neg with"),
        (17, lambda g, x: g("Pad", x, [0] * 8, mode="mirror"), "Pad with mode=mirror"),
        (17, lambda g, x: g("Dropout", x, 0.5, True), "training_mode is on"),
        (9, lambda g, x: g.many("BatchNormalization", 5, x, *[[1.0]] * 4)[0], "with output 1"),
        (20, lambda g, x: g("Gelu", x, approximate="quick"), "Gelu with approximate=quick"),
        (
            17,
            lambda g, x: g(
                "MaxPool", x, kernel_shape=[1, 1], strides=[4, 4], auto_pad="SAME_UPPER"
            ),
            "ONNX and ONNX Runtime disagree",
        ),
    ],
)
def test_onnx_is_refused_by_name(tmp_path, opset, case, message):
    g = Graph(opset)
    assert message in error_of("run", g.save(tmp_path / "m", case(g, g.input("x", [1, 1, 4, 4]))))


def test_we_know_the_newest_operator_set(tmp_path):
    g = Graph(defs.onnx_opset_version())
    assert rocket_json("run", g.save(tmp_path / "m", g("Relu", g.input("x", [4]))))["outputs"]


def test_tflite_is_refused_by_name(tmp_path):
    net = Net()
    x = net.input()
    y = net.op(
        "FULLY_CONNECTED", [net.op("TANH", [x]), x], None, "FullyConnectedOptions", weightsFormat=1
    )
    net.codes[0].version = 4
    message = error_of("run", net.write(tmp_path / "m", [x], [y]))
    assert "FULLY_CONNECTED with weights_format, TANH of version 4" in message


def test_a_tflite_size_may_come_from_an_input(tmp_path):
    net = Net()
    x, size = net.input(), net.tensor([2], np.int32, name="size")
    path = net.write(tmp_path / "m", [x, size], [net.op("RESIZE_BILINEAR", [x, size])])
    np.save(tmp_path / "x.npy", net.samples()[0])
    np.save(tmp_path / "size.npy", np.int32([3, 7]))
    report = rocket_json(
        "run", path, "--input", tmp_path / "x.npy", "--input", tmp_path / "size.npy"
    )
    assert report["outputs"][0]["shape"] == [1, 3, 7, 32]


def test_a_tflite_input_takes_the_sizes_that_its_signature_leaves_open(tmp_path):
    net = Net()
    x = net.input((1, 1, 1, 32))
    net.tensors[x].shapeSignature = [1, -1, -1, 32]
    model = net.write(tmp_path / "m", [x], [net.conv(x, (1, 1, 1, 8))])
    np.save(tmp_path / "x.npy", net.noise((1, 5, 7, 32)))
    for flags, shape in (
        ([], [1, 1, 1, 8]),
        (["--shape", "1x2x3x32"], [1, 2, 3, 8]),
        (["--input", tmp_path / "x.npy"], [1, 5, 7, 8]),
    ):
        assert rocket_json("run", model, *flags)["outputs"][0]["shape"] == shape
    assert "cannot be 2x2x3x32" in error_of("run", model, "--shape", "2x2x3x32")


def test_the_cases_that_a_release_got_wrong_or_refused(corpus, tmp_path):
    cases = [*corpus.parent.glob("cases/wrong/*"), *corpus.parent.glob("cases/files/*")]
    cases += [model.parent for model in corpus.parent.glob("cases/refused/*/model.onnx")]
    assert cases
    for case in cases:
        inputs = [word for path in sorted(case.glob("input_*")) for word in ("--input", path)]
        pixels = ["--normalize", "none"] * (case.parent.name == "files")
        rocket("run", *case.glob("model.*"), *inputs, *pixels, "--output-dir", tmp_path)
        tolerance = json.loads((case / "case.json").read_text())["tolerance"]
        for path in case.glob("expect_*"):
            ours, expected = (
                np.load(tmp_path / path.name.replace("expect", "output")),
                np.load(path),
            )
            assert ours.shape == expected.shape, case.name
            if tolerance == 0:
                np.testing.assert_array_equal(ours, expected, case.name)
            np.testing.assert_allclose(1.0 * ours, expected, 0, tolerance, err_msg=case.name)
