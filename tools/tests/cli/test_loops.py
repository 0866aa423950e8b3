# SPDX-License-Identifier: MIT
"""ONNX's Loop and Scan against ONNX Runtime."""

import frameworks
import numpy as np
import pytest
import rocket_npu
from onnx_builder import Graph
from programs import error_of, rocket, rocket_json
from saved_programs import expect_from_model_and_program, rewrite_program

pytestmark = pytest.mark.filterwarnings("ignore:most of")

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 16), np.float32)
WEIGHTS = RANDOM.standard_normal((16, 16), np.float32) / 4


def loop(g, count, body, *states, rows=0):
    """`body` takes the iteration's number, the condition and the states."""
    ports = [([], np.int64), ([], bool), *[(None, np.float32)] * len(states)]
    graph = g.subgraph(body, ports)
    return g.many("Loop", len(states) + rows, count, True, *states, body=graph)


def layers(g, x, count):
    """The body reads weights, a variable and the iteration's number."""
    weights = g.constant(WEIGHTS)

    def body(number, goes_on, state):
        turned = g("Tanh", g("Add", g("MatMul", state, weights), x))
        return [g("Identity", goes_on), turned, g("Mul", turned, g("Cast", number, to=1))]

    return loop(g, count, body, x, rows=1)


def doubling(g, x, rows):
    def body(number, goes_on, state):
        doubled = g("Add", state, state)
        small = g("Less", g("ReduceMax", doubled, keepdims=0), 1000.0)
        return [small, doubled, *[g("Neg", doubled)] * rows]

    return loop(g, "", body, g("Abs", x), rows=rows)


def growing(g, x, stops):
    def body(number, goes_on, state):
        longer = g("Concat", state, g("Sin", g("Slice", state, [-1], [99], [0])), axis=0)
        more = g("Less", g("ReduceSum", g("Abs", longer), keepdims=0), 90.0)
        return [more if stops else g("Identity", goes_on), longer]

    return loop(g, 20, body, x)


def nested(g, x, count):
    def body(number, goes_on, state):
        return [g("Identity", goes_on), layers(g, state, count)[0]]

    return loop(g, count, body, x)


def build(path, case):
    g = Graph()
    return g.save(path, *case(g, g.input("x", X.shape)))


FIXED = {
    "unrolled": lambda g, x: layers(g, x, 3),
    "long": lambda g, x: layers(g, x, 12),
    "while": lambda g, x: doubling(g, x, 0),
    "growing": lambda g, x: growing(g, x, False),
    "nested": lambda g, x: nested(g, g("Mul", x, 4.0), 9),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_loop_agrees_with_onnx_runtime(tmp_path, name):
    model = build(tmp_path / "m", FIXED[name])
    expect_from_model_and_program(model, [X], frameworks.onnx_runtime(model, [X]), 1e-4)


@pytest.mark.parametrize("case", [lambda g, x: doubling(g, x, 1), lambda g, x: growing(g, x, True)])
def test_the_data_may_decide_a_loops_sizes(tmp_path, case):
    model = build(tmp_path / "m", case)
    session, lengths = rocket_npu.Session(model, device="sim"), set()
    for x in (X, 3 * X, X / 9, X):
        for ours, theirs in zip(session.run(x), frameworks.onnx_runtime(model, [x]), strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)
        lengths.add(len(theirs))
    assert len(lengths) == 3


def test_the_count_may_be_an_input(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", *layers(g, g.input("x", X.shape), g.input("n", [], np.int64)))
    session = rocket_npu.Session(model, device="sim")
    for count in (2, 11):
        expected = frameworks.onnx_runtime(model, [X, np.array(count)])
        for ours, theirs in zip(session.run(X, count), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, strict=True)
    state, rows = session.run(X, 0)
    assert np.array_equal(state, X) and rows.shape == (0, *X.shape)


def test_a_short_loop_reaches_the_npu(tmp_path):
    def places(name):
        report = rocket_json("inspect", build(tmp_path / "m", FIXED[name]))
        return [(one["operator"], one["runs_on"]) for one in report["operators"]]

    assert places("unrolled").count(("fully connected", "NPU")) == 3
    assert places("long") == [("loop", "CPU")]


@pytest.mark.parametrize("foreseen", [True, False])
def test_a_loop_without_end_is_stopped(tmp_path, foreseen):
    def body(number, goes_on, state):
        return [goes_on if foreseen else given, state]

    g = Graph()
    given = g.input("c", [], bool)
    model = g.save(tmp_path / "m", *loop(g, "", body, g.constant([1.0])))
    with pytest.raises(rocket_npu.InputError, match="passes the limit of 1000000 iterations"):
        rocket_npu.Session(model, device="sim").run(True)


def test_a_loop_that_grows_without_end_is_refused(tmp_path):
    def body(number, goes_on, state):
        return [goes_on, g("Concat", state, [1.0], axis=0)]

    g = Graph()
    model = g.save(tmp_path / "m", *loop(g, "", body, g.input("x", [1])))
    assert "passes the limit of 4096 iterations" in error_of("run", model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda loop: loop.update(states=3), "its body has not 3 states"),
        (lambda loop: loop.update(states=0), "has shape 2x16, not 12x2x16"),
        (lambda loop: loop.update(iterations=11), "has shape 12x2x16, not 11x2x16"),
        (lambda loop: loop["body"]["outputs"].reverse(), "its output 0 is float32"),
        (lambda loop: loop["body"]["inputs"].reverse(), "its input 0 is float32"),
    ],
)
def test_the_loader_checks_a_body(tmp_path, change, message):
    rocket("compile", build(tmp_path / "m", FIXED["long"]), "-o", tmp_path / "saved")
    rewrite_program(tmp_path / "saved", lambda saved: change(saved["steps"][0]["operator"]))
    assert message in error_of("run", tmp_path / "saved")
