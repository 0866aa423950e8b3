# SPDX-License-Identifier: MIT
"""ONNX's If against ONNX Runtime, from a model and from its saved Program."""

import copy

import frameworks
import numpy as np
import onnx_cases
import pytest
import rocket_npu
from onnx_builder import Graph
from programs import error_of, rocket, rocket_json
from saved_programs import expect_from_model_and_program, rewrite_program

pytestmark = pytest.mark.filterwarnings("ignore:most of")

X = onnx_cases.SAMPLE
DEEPEST = 6


def choose(g, condition, then, otherwise, count=1):
    """Each branch is a function of no arguments that adds nodes to `g`."""
    branches = {"then_branch": g.subgraph(then), "else_branch": g.subgraph(otherwise)}
    outputs = g.many("If", count, condition, **branches)
    return outputs[0] if count == 1 else outputs


def build(path, case):
    g = Graph()
    outputs = case(g, g.input("x", X.shape), g.input("c", [], bool))
    return g.save(path, *([outputs] if isinstance(outputs, str) else outputs))


def nested(g, x, c, depth):
    if depth == 0:
        return onnx_cases.conv(g, x, 3, 3)
    return choose(g, c, lambda: nested(g, g("Neg", x), c, depth - 1), lambda: g("Abs", x))


def outer_layer(g, x, c):
    """A branch must not fuse its Relu or its factor into the layer outside."""
    y = onnx_cases.conv(g, x, 3, 3)
    return choose(g, c, lambda: g("Relu", y), lambda: g("Mul", y, np.float32(3)))


def transposed_everywhere(g, x, c):
    y = choose(g, c, lambda: onnx_cases.conv(g, x, 3, 3), lambda: onnx_cases.conv(g, x, 3, 3))
    return g("Add", y, onnx_cases.conv(g, x, 3, 3))


def quantised(g, x, c):
    stored = g("QuantizeLinear", x, 0.05, np.int8(3))
    real = g("DequantizeLinear", stored, 0.05, np.int8(3))
    a, b = choose(
        g,
        c,
        lambda: [g("Identity", real), g("Identity", stored)],
        lambda: [g("DequantizeLinear", stored, 0.1), g("QuantizeLinear", real, 0.25, np.int8(0))],
        2,
    )
    return a, g("DequantizeLinear", b, 0.5)


def several_outputs(g, x, c):
    shared = g.constant(np.float32([1, 2]))
    nothing = g("Slice", x, [0], [0], [1])
    return choose(
        g,
        c,
        lambda: [g("Neg", nothing), g("Shape", x), g("Identity", shared), g("Not", c)],
        lambda: [g("Abs", nothing), g("Neg", [1, 2, 3, 4]), g("Neg", shared), g("Identity", c)],
        4,
    )


def by_the_data(g, x, c):
    positive = g("Greater", g("ReduceSum", g("Where", c, x, g("Neg", x))), np.float32(0))
    return choose(g, positive, lambda: g("Exp", x), lambda: g("Tanh", x))


CASES = {
    "outer layer": outer_layer,
    "transposed everywhere": transposed_everywhere,
    "quantised": quantised,
    "several outputs": several_outputs,
    "by the data": by_the_data,
    "deepest": lambda g, x, c: nested(g, x, c, DEEPEST),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("condition", [True, False])
def test_it_agrees_with_onnx_runtime(tmp_path, name, condition):
    model, inputs = build(tmp_path / "m", CASES[name]), [X, np.array(condition)]
    expect_from_model_and_program(model, inputs, frameworks.onnx_runtime(model, inputs), 1e-5)


def test_only_the_chosen_branch_runs(tmp_path):
    g = Graph()
    x, c = g.input("x", [1], np.int64), g.input("c", [1], bool)
    model = g.save(tmp_path / "m", choose(g, c, lambda: g("Div", [6], x), lambda: g("Neg", x)))
    session = rocket_npu.Session(model, device="sim")
    assert session.run([0], [False]) == [0]
    with pytest.raises(rocket_npu.InputError, match="divided by zero"):
        session.run([0], [True])
    assert session.run([3], [True]) == [2]


def test_a_constant_condition_leaves_only_its_branch(tmp_path):
    def case(g, x, c):
        is_one = g("Equal", g("Gather", g("Shape", x), 0), X.shape[0])
        return g("Neg", choose(g, is_one, lambda: g("Abs", x), lambda: g("Optional", x)))

    model = build(tmp_path / "m", case)
    assert [one["operator"] for one in rocket_json("inspect", model)["operators"]] == [
        "abs",
        "negate",
    ]
    expect_from_model_and_program(model, [X, np.array(True)], [-np.abs(X)])


def test_the_branches_may_differ_in_shape(tmp_path):
    def case(g, x, c):
        inner = g("Greater", g("ReduceSum", x), np.float32(0))

        def then():
            return choose(g, inner, lambda: g("Flatten", x), lambda: g("Flatten", x, axis=2))

        return g("Neg", choose(g, c, then, lambda: g("Flatten", x, axis=3)))

    model = build(tmp_path / "m", case)
    session = rocket_npu.Session(model, device="sim")
    for x, c, axis in ((np.abs(X), True, 1), (-np.abs(X), True, 2), (X, False, 3)):
        expected = -x.reshape(np.prod(x.shape[:axis]), -1)
        np.testing.assert_array_equal(session.run(x, c)[0], expected, strict=True)


def test_a_branch_need_not_suit_the_sizes_unless_it_is_taken(tmp_path):
    def case(g, x, c):
        return choose(g, c, lambda: g("Reshape", x, [7, -1]), lambda: g("Neg", x))

    session = rocket_npu.Session(build(tmp_path / "m", case), device="sim")
    np.testing.assert_array_equal(session.run(X, False)[0], -X)
    with pytest.raises(rocket_npu.InputError, match=r"then_branch: .* cannot become"):
        session.run(X, True)


def test_inspect_lists_it(tmp_path):
    model = build(tmp_path / "m", outer_layer)
    (_, _, choice) = rocket_json("inspect", model)["operators"]
    assert (choice["operator"], choice["runs_on"]) == ("if", "CPU")
    assert "subgraph [clip, transpose]" in rocket("inspect", model, "--after", "tabulate").stdout


def test_it_outlives_the_memory_of_its_model(tmp_path):
    def case(g, x, c):
        return choose(g, c, lambda: g("Add", x, X), lambda: g("Neg", x))

    contents = bytearray(build(tmp_path / "m", case).read_bytes())
    session = rocket_npu.Session(contents, device="sim")
    contents[:] = bytes(len(contents))
    np.testing.assert_array_equal(session.run(X, True)[0], 2 * X)


def test_between_calibrated_layers(tmp_path):
    model = build(tmp_path / "m", lambda g, x, c: onnx_cases.conv(g, outer_layer(g, x, c), 3, 3))
    samples = [(X, np.array(condition)) for condition in (False, True, False)]
    calibrated = rocket_npu.Model(model, device="sim", calibrate=samples)
    assert calibrated.npu_share == 1
    for sample in samples[:2]:
        (ours,), (theirs,) = (
            rocket_npu.Session(calibrated).run(*sample),
            frameworks.onnx_runtime(model, sample),
        )
        assert np.abs(ours - theirs).max() < 0.05 * np.ptp(theirs)


@pytest.mark.parametrize(
    ("otherwise", "message"),
    [
        (lambda g, x, c: [g("Neg", x), g("Abs", x)], "its else_branch has 2 output(s), not 1"),
        (lambda g, x, c: g("Optional", x), "else_branch: unsupported operator: Optional"),
        (lambda g, x, c: g("Neg", "nowhere"), "'nowhere' is read before it is written"),
        (lambda g, x, c: g("Abs", choose(g, x, lambda: x, lambda: x)), "is not one boolean"),
        (lambda g, x, c: nested(g, x, c, DEEPEST), "nest deeper than the limit of 6"),
    ],
)
def test_refusals(tmp_path, otherwise, message):
    def case(g, x, c):
        return choose(g, c, lambda: g("Neg", x), lambda: otherwise(g, x, c))

    assert message in error_of("run", build(tmp_path / "m", case))


def wrap(step, times):
    """Puts an If, whose inputs are x and c, into its own branch."""
    for _ in range(times):
        branch = step["operator"]["then"]
        inner = {"operator": copy.deepcopy(step["operator"]), "output": branch["outputs"][0]}
        branch["operators"] = [{**inner, "inputs": [branch["inputs"][0], *branch["inputs"]]}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda step, b: b["operators"][0].update(inputs=[99]), "there is no tensor 99"),
        (lambda step, b: b["operators"].clear(), "is read before it is written"),
        (lambda step, b: b["tensors"][-1].update(shape=[2**30]), "larger than the limit"),
        (lambda step, b: b["tensors"][-1].update(shape=[0]), "has shape 0, not"),
        (lambda step, b: b.update(outputs=b["inputs"][:1]), "its output 0 is bool"),
        (lambda step, b: step["inputs"].pop(), "it has 2 input(s), not 1"),
        (lambda step, b: step["inputs"].reverse(), "its condition is not one boolean"),
        (lambda step, b: step["operator"].pop("else"), "else"),
        (lambda step, b: wrap(step, DEEPEST), "nest deeper than the limit of 6"),
        (lambda step, b: wrap(step, 20), "nested deeper than the limit of 32"),
    ],
)
def test_the_loader_checks_a_branch(tmp_path, change, message):
    def case(g, x, c):
        return choose(g, c, lambda: g("Neg", x), lambda: g("Where", c, x, x))

    rocket("compile", build(tmp_path / "m", case), "-o", tmp_path / "saved")
    rewrite_program(
        tmp_path / "saved", lambda d: change(d["steps"][0], d["steps"][0]["operator"]["then"])
    )
    assert message in error_of("run", tmp_path / "saved")
