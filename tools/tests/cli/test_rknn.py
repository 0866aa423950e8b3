# SPDX-License-Identifier: MIT
"""The loader of .rknn files, on files written here."""

import copy

import frameworks
import numpy as np
import pytest
import rknn_cases
import rknn_files
import rocket_npu
from programs import error_of, rocket, rocket_json
from rknn_cases import BN, BS, FEATURES, OUTPUT, SHAPE, SOURCE, TILE, WEIGHTS
from rknn_files import Node

X = np.random.default_rng(1).integers(-128, 128, SHAPE, np.int8)


@pytest.fixture(scope="module")
def borrowed(tmp_path_factory):
    return rknn_cases.convolution(tmp_path_factory.mktemp("layer"))


@pytest.fixture(scope="module")
def norm(tmp_path_factory):
    return rknn_cases.norm(tmp_path_factory.mktemp("norm"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.rknn"


def run(model, x):
    return rocket_npu.Session(model, device="sim").run(x)[0]


def planar(x):
    return x.transpose(0, 3, 1, 2)


def register_at(task, register):
    return [word & 0xFFFF for word in task.words].index(register)


def relocate(task, register, target):
    task.relocations[register_at(task, register)] = target


def test_it_runs_like_any_model(borrowed, path):
    rknn_cases.layer(borrowed).save(path)
    expected = planar(run(borrowed.model, X))
    assert np.array_equal(run(path, X), expected)
    assert np.array_equal(frameworks.rocket_run(path, [X], "--core", 1)[0], expected)
    plan = rocket_json("inspect", path)
    assert ([op["operator"] for op in plan["operators"]], plan["warnings"]) == (["Conv"], [])
    assert "output_address=y+0x0" in rocket("dump", path).stdout
    assert "is compiled already" in error_of("run", path, "--compare")


def test_operators_left_to_the_cpu_run_there(borrowed, path):
    rknn_cases.with_cpu_steps(borrowed).save(path)
    between = run(borrowed.model, X).swapaxes(1, 2).reshape(SHAPE)
    assert np.array_equal(run(path, X), planar(run(borrowed.model, between)))
    assert rocket_json("inspect", path)["submits"] == 2


def test_an_input_is_normalised_as_the_file_says(borrowed, path):
    model = rknn_cases.layer(borrowed)
    means, deviations = np.arange(32.0), np.linspace(1, 9, 32)
    model.normalisations = [(means, deviations)]
    given = (X - 3.0) * 0.05 * deviations + means
    assert np.array_equal(run(model.save(path), given), planar(run(borrowed.model, X)))


def test_a_file_with_several_shapes_runs_the_graph_for_its_input(path, tmp_path):
    model, sources = rknn_cases.two_shapes(tmp_path)
    model.save(path)
    for rows, source in sources.items():
        x = np.resize(X, (1, rows, 8, 32))
        assert np.array_equal(frameworks.rocket_run(path, [x])[0], planar(run(source, x)))
    assert "only inputs of 1x4x8x32, or 1x12x8x32" in error_of("run", path, "--shape", "1x5x8x32")


def _task(model):
    return model.plans[0][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: setattr(m, "chip", "rk3566"),
            "compiled for 'rk3566', not for the RK3576 or RK3588",
        ),
        (lambda m: setattr(m, "version", 7), "version 7, and only version 6"),
        (lambda m: relocate(_task(m), FEATURES, ("x", TILE)), "address 1024 lies outside 'x'"),
        (lambda m: relocate(_task(m), OUTPUT, ("y", 16)), "of 'y', which has 1024"),
        (lambda m: relocate(_task(m), WEIGHTS, ("z", 0)), "'z', which is no one tensor"),
        (lambda m: relocate(_task(m), OUTPUT, ("w", 0)), "writes to a constant"),
        (lambda m: relocate(_task(m), 0x4020, ("y", 0)), "register 0x4020, which holds none"),
        (lambda m: _task(m).relocations.popitem(), "points into no buffer"),
        (lambda m: _task(m).words.append(0x0101_0000_1000_0010), "controls the fetcher"),
        (lambda m: setattr(_task(m), "node", 5), "is of no operator"),
        (lambda m: setattr(m.tensors["x"], "offset", 2**32 - 64), "limit of 2048 MiB"),
        (
            lambda m: m.nodes.extend(Node(kind, ["y"], ["x"], False) for kind in ("Foo", "Bar")),
            "not supported: Bar, Foo",
        ),
    ],
)
def test_a_file_is_refused_with_its_reason(borrowed, path, change, message):
    model = rknn_cases.layer(borrowed)
    change(model)
    assert message in error_of("run", model.save(path))


def test_so_is_one_that_is_encrypted_or_cut_anywhere(borrowed, path):
    whole = rknn_cases.layer(borrowed).save(path).read_bytes()
    for size in [*range(4, 80), *range(80, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(rocket_npu.InputError, match="truncated"):
            rocket_npu.Model(path, device="sim")
    path.write_bytes(b"CYPTRKNN" + whole[8:])
    assert "encrypted" in error_of("run", path)


def test_a_task_that_only_the_sim_lacks_loads_and_fails_by_field(borrowed, path):
    model = rknn_cases.layer(borrowed)
    addresses = {FEATURES: ("x", 0), OUTPUT: ("y", 0)}
    model.plans = [[borrowed.task(0, "w", addresses, {0x4014: 5})]]
    assert rocket_json("inspect", model.save(path))["submits"] == 1
    assert "(0x4014) is 0x5; the model knows only 0x0" in error_of("run", path, status=1)


def test_every_address_around_an_exnorm_is_the_files(norm, path):
    model, tasks = norm
    assert rocket_json("compile", model.save(path), "-o", path.parent / "saved")["warnings"] == []
    program = rknn_files.saved_program(path.parent / "saved")
    assert [(fill["start"]["offset"], fill["value"]) for fill in program["fills"]] == [(0, 0)]
    assert program["fills"][0]["size"] == program["buffers"][0]["size"]
    for given, loaded in zip(tasks.values(), program["tasks"], strict=True):
        targets = {one["word"]: one["target"] for one in loaded["relocations"]}
        assert targets.keys() == given.relocations.keys()
        for word, (name, offset) in given.relocations.items():
            if data := model.tensors[name].data:
                constants = program["buffers"][targets[word]["buffer"]]["constants"]
                assert constants[targets[word]["offset"] :].startswith(data[offset:])
            else:
                assert targets[word] == {"buffer": 0, "offset": model.offsets()[name] + offset}


@pytest.mark.parametrize(
    ("task", "register", "target", "message"),
    [
        (("statistics", 1), OUTPUT, "x", "writes neither the scratch nor the output"),
        (("reformat", 1), OUTPUT, "x", "writes neither the scratch nor the output"),
        (("reformat", 0), SOURCE, "scaled", "uses another operator's tensor"),
        (("convolution", 1), FEATURES, "normal", "reads the output"),
        (("convolution", 0), BS, "gamma", "applies what the last pass applies again"),
        (("last", 1), OUTPUT, "normal", "writes the output again"),
        (("last", 1), SOURCE, "x", "has the last pass read the input"),
        (("batch norm", 0), SOURCE, "scratch", "uses another operator's scratch"),
        (("next", 1), FEATURES, "scratch", "uses another operator's scratch"),
    ],
)
@pytest.mark.parametrize("scratch_at", [3, 1])
def test_each_misrouting_is_refused(norm, path, task, register, target, message, scratch_at):
    """The scratch is known by what it is, wherever the operator lists it."""
    model, tasks = copy.deepcopy(norm)
    inputs = model.nodes[0].inputs
    if scratch_at == 1:
        if target == "gamma":
            target, message = "y", "uses another operator's tensor"
        inputs.insert(1, inputs.pop(3))
    assert rocket_json("inspect", model.save(path))["warnings"] == []
    relocate(tasks[task], register, (target, 0))
    error = error_of("run", model.save(path))
    assert f"task {list(tasks).index(task)} is misrouted: " in error
    assert f"({register:#x}) {message}" in error
    with pytest.raises(rocket_npu.InputError, match=message):
        rocket_npu.Model(path, device="sim")


@pytest.mark.parametrize("target", ["normal", "scratch"])
def test_no_pass_can_write_elsewhere_unnoticed(norm, path, target):
    for name, task in norm[1].items():
        if task.node == 0 and task.relocations[register_at(task, OUTPUT)] != (target, 0):
            model, tasks = copy.deepcopy(norm)
            relocate(tasks[name], OUTPUT, (target, 0))
            assert "misrouted" in error_of("run", model.save(path)), name


@pytest.mark.parametrize("register", [BS, BN])
def test_batch_normalization_cannot_lose_an_operand(norm, path, register):
    model, tasks = copy.deepcopy(norm)
    task = tasks["batch norm", 1]
    del task.relocations[register_at(task, register)]
    assert f"({register:#x})" in rocket("inspect", model.save(path), status=2).stderr
