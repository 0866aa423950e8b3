# SPDX-License-Identifier: MIT
"""The check on first use, as users meet it. broken_forms_test.cc tries every Form and symptom."""

import os
import re
import subprocess
from pathlib import Path

import frameworks
import litert
import numpy as np
import onnx
import pytest
import rknn_cases
import rocket_npu
from broken_boards import board, boot_until_it_runs, corpus_network, seeded_board, verdicts
from onnx_builder import Graph
from programs import DEMO, OUT, ROOT, error_of, output_for, rocket, rocket_json, rocket_test
from tflite_cases import CASES, build

NOTICE = "failed its check"


@pytest.fixture
def silu(tmp_path):
    """A model that has a convolution and a table, and an input for it."""
    (values,) = build(tmp_path / "silu.tflite", CASES["silu"])
    np.save(tmp_path / "input.npy", values)
    return tmp_path / "silu.tflite", tmp_path / "input.npy"


def entries(extension=""):
    return sorted(Path(os.environ["ROCKET_CACHE_DIR"]).glob(f"*{extension}"))


def expect_litert(ours, model, input_file):
    assert np.abs(ours.astype(int) - litert.run(model, np.load(input_file))).max() <= 2


def test_the_manual_has_the_table():
    forms = {form["name"]: form for form in rocket_json("forms")["forms"]}
    for form in rocket_json("forms", "--device", "sim:rk3588")["forms"]:
        forms.setdefault(form["name"], form | {"evidence": "RK3588 only"})
    rows = "".join(
        "| `{name}` | {evidence} | {what} | {stand_in} | `{selftest}` |\n".format(**form)
        for form in forms.values()
    )
    assert f"---|\n{rows}\n" in (ROOT / "docs/first-use.md").read_text()


def test_each_selftest_fails_where_its_form_is_broken():
    for form in rocket_json("forms")["forms"]:
        arguments = form["selftest"].split()
        if form["evidence"] == "guess":
            works = f"sim:{form['name']}=works"
            sound = rocket_test(*arguments, "--device", works).stdout
            broken = subprocess.run(
                [
                    OUT / "host/bin/rocket-test",
                    *arguments,
                    "--device",
                    f"{works},broken={form['name']}",
                ],
                capture_output=True,
                text=True,
                check=False,
            )
            assert "=works, NOT" in sound and "=works, NOT" not in broken.stdout
        else:
            flags = [] if form["name"] == "second-window" else ["--core", 0, "--channels", 56]
            result = rocket_test(*arguments, *flags, "--device", board(form["name"]), status=1)
            assert "\nnot ok" in result.stdout and entries() == []


def test_plain_has_only_forms_that_have_run_on_a_board(silu):
    proven = {form["name"] for form in rocket_json("forms")["forms"] if form["evidence"] == "board"}
    assert set(rocket_json("inspect", silu[0])["forms"]) - proven
    plan = rocket_json("inspect", silu[0], "--plain")
    assert {form for op in plan["operators"] for form in op["forms"]} == set(plan["forms"]) - {
        "chain"
    }
    assert "table" in plan["forms"] and set(plan["forms"]) <= proven


def test_a_sound_board_drops_nothing_and_the_sim_is_not_checked(silu):
    on_sim = output_for(*silu)
    assert entries() == []
    assert rocket("run", silu[0], "--device", board("none")).stderr == ""
    assert np.array_equal(output_for(*silu, "--device", board("none")), on_sim)
    assert verdicts(board("none")) == []
    assert set(verdicts(board("none"), "passed")) >= set(rocket_json("inspect", silu[0])["forms"])


def test_a_failure_is_told_once_with_a_report_that_replays(silu):
    device = board("chained-table:edge")
    first = rocket("run", silu[0], "--device", device).stderr
    assert first.count(NOTICE) == 1 and "'chained-table' (task " in first
    report = re.search(r"send us the report (.*)", first)[1]
    assert "first difference" in rocket("replay", report, status=1).stdout
    assert "the same end and bytes" in rocket("replay", report, "--device", device).stdout
    assert rocket("run", silu[0], "--device", device).stderr == ""
    expect_litert(output_for(*silu, "--device", device), *silu)
    assert verdicts(device) == ["chained-table"] and verdicts(board("none")) == []
    assert "chained-table" not in rocket_json("inspect", silu[0], "--device", device)["forms"]

    rocket("forms", "--forget", "--device", device)
    assert verdicts(device) == []
    assert NOTICE in rocket("run", silu[0], "--device", device).stderr


def test_with_everything_broken_the_cpu_gives_the_answer(silu):
    result = rocket("run", silu[0], "--device", board("all"))
    assert NOTICE in result.stderr and result.stdout.startswith("0 of ")
    expect_litert(output_for(*silu, "--device", board("all")), *silu)


def test_a_form_that_froze_the_machine_is_not_tried_again(silu):
    device = board("fused-table:freeze")
    command = [OUT / "host/bin/rocket", "run", silu[0], "--device", device]
    assert subprocess.run(command, check=False).returncode < 0
    assert "'fused-table' (the machine stopped" in rocket(*command[1:]).stderr
    assert boot_until_it_runs(silu[0], device) == 0
    assert verdicts(device) == ["fused-table"]
    expect_litert(output_for(*silu, "--device", device), *silu)


@pytest.mark.parametrize("folder", ["/proc/self", "/dev/null/cache", ""])
def test_without_a_cache_each_start_checks(silu, tmp_path, monkeypatch, folder):
    monkeypatch.setenv("ROCKET_CACHE_DIR", folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for _ in range(2):
        message = rocket("run", silu[0], "--device", board("table")).stderr
        assert Path(re.search(r"send us the report (.*)", message)[1]).parent == tmp_path
    assert len(list(tmp_path.glob("*.json"))) == 1
    expect_litert(output_for(*silu, "--device", board("table")), *silu)


def test_the_cache_is_in_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("ROCKET_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rocket("run", DEMO, "--device", board("none"))
    modes = {path.stat().st_mode & 0o777 for path in (tmp_path / "rocket-npu/first-use").iterdir()}
    assert modes == {0o600}


@pytest.mark.parametrize("extension", [".verdicts", ".passed", ".program"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "pipe"])
def test_a_damaged_entry_costs_only_time(silu, extension, damage):
    device = board("fused-table")
    right = output_for(*silu, "--device", device)
    assert entries(extension)
    for path in entries(extension):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.unlink()
        if damage == "pipe":
            os.mkfifo(path)
        else:
            path.write_bytes(data[:9] if damage == "cut" else data)
    assert np.array_equal(output_for(*silu, "--device", device), right)
    assert verdicts(device) == ["fused-table"]


def test_a_changed_model_or_flag_does_not_get_the_cached_program(silu):
    device = ["--device", board("none")]
    output_for(*silu, *device)
    rocket("run", silu[0], *device, "--plain")
    assert len(entries(".program")) == 2
    status = silu[0].stat()
    data = silu[0].read_bytes()
    weights = max(
        frameworks.interpreter(silu[0], "reference").get_tensor_details(),
        key=lambda one: len(one["quantization_parameters"]["scales"]),
    )
    scale = weights["quantization_parameters"]["scales"][:1]
    assert data.count(scale.tobytes()) >= 1
    before = output_for(*silu)
    silu[0].write_bytes(data.replace(scale.tobytes(), (scale / 2).tobytes()))
    os.utime(silu[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(output_for(*silu), before)
    assert np.array_equal(output_for(*silu, *device), output_for(*silu))


def test_a_stream_of_frames_uses_both_cores_if_they_pass(silu):
    x, device = np.load(silu[1]), board("fused-table:beside")
    model = rocket_npu.Model(silu[0], device=device)
    (alone,) = rocket_npu.Session(model).run(x)
    assert verdicts(device) == []
    assert all(np.array_equal(result, alone) for (result,) in model.map([x] * 4))
    assert verdicts(device) == ["second-window"]


def test_a_library_gets_no_cached_program_for_other_external_weights(tmp_path):
    def result(factor):
        g, path = Graph(), tmp_path / "model.onnx"
        model = g.model(g("MatMul", g.input("x", [4, 64]), factor * np.eye(64)))
        (tmp_path / "weights").unlink(missing_ok=True)
        onnx.save(model, path, save_as_external_data=True, location="weights")
        return rocket_npu.Session(path, device=board("none")).run(np.ones((4, 64), np.float32))[0]

    assert [result(factor).mean() for factor in (2.0, 2.0, 3.0)] == [2, 2, 3]
    assert len(entries(".program")) == 2


def test_of_processes_that_start_together_one_checks(silu):
    command = [OUT / "host/bin/rocket", "run", silu[0], "--device", board("table:next-job")]
    starts = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(6)
    ]
    results = [(*start.communicate(), start.returncode) for start in starts]
    assert len({(output, status) for output, _, status in results}) == 1 and results[0][2] == 0
    assert sum(errors.count(NOTICE) for _, errors, _ in results) == 1


def test_the_delegate_leaves_what_fails_to_litert(silu, capfd):
    delegate = frameworks.delegate(device=board("table:unwritten"), verbose="1")
    interpreter = litert.Interpreter(str(silu[0]), experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    log = capfd.readouterr().err
    assert log.count(NOTICE) == 1 and re.search(r"\(MUL\) is left to LiteRT.*'table'", log)
    expect_litert(frameworks.invoke(interpreter, [np.load(silu[1])])[0], *silu)


def test_a_process_without_a_cache_is_told_once(silu, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("ROCKET_CACHE_DIR", "/dev/null/cache")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for _ in range(2):
        session = rocket_npu.Session(silu[0], device=board("fused-table:second-run", "table:fault"))
        expect_litert(session.run(np.load(silu[1]))[0], *silu)
    assert capfd.readouterr().err.count(NOTICE) == 1


def test_a_rknn_file_gets_a_stand_in(tmp_path, capfd):
    path = tmp_path / "model.rknn"
    rknn_cases.with_cpu_steps(rknn_cases.convolution(tmp_path)).save(path)
    x = np.random.default_rng(1).integers(-128, 128, rknn_cases.SHAPE, np.int8)
    (right,) = rocket_npu.Session(path, device="sim").run(x)
    for _ in range(2):
        assert np.array_equal(
            rocket_npu.Session(path, device=board("convolution")).run(x)[0], right
        )
    log = capfd.readouterr().err
    assert log.count(NOTICE) == 1 and "'convolution'" in log
    assert verdicts(board("convolution")) == ["convolution"]


def test_a_task_that_fails_and_has_no_stand_in_is_an_error(tmp_path):
    borrowed, path = rknn_cases.convolution(tmp_path), tmp_path / "model.rknn"
    # The sim does not know this value of the register that says how the DPU writes.
    at = [word & 0xFFFF for word in borrowed.words].index(0x40C0)
    borrowed.words[at] ^= 1 << 16
    rknn_cases.layer(borrowed).save(path)
    message = error_of("run", path, "--device", board("none"), status=1)
    assert "have no stand-in" in message and "0x40c0" in message and "send us the report" in message


def test_the_sim_names_what_it_can_break():
    assert "it has none, all, convolution" in error_of("run", DEMO, "--device", board("relu"))
    assert "it has wrong, unwritten" in error_of("run", DEMO, "--device", board("clamps:odd"))


@pytest.mark.parametrize(
    ("name", "breakages"),
    [
        ("mobilenet_v1_0.25_128_uint8", ["none", "depthwise:size", "unpadded-channels:unwritten"]),
        ("resnet8_cifar10_int8", ["chain:second-run", "convolution:freeze", "all"]),
        ("ssd_slim_120x160_int8", ["equal-shifts:one-core", "chain:next-job"]),
    ],
)
def test_published_networks(corpus, name, breakages):
    network = corpus_network(corpus, name)
    for one in breakages:
        network.expect_right(board(one))
        assert (verdicts(board(one)) == []) == (one == "none")
    for seed in range(3):
        network.expect_right(seeded_board(seed))
    network.expect_right(board("convolution:beside"), "frames")
