# SPDX-License-Identifier: MIT
"""The commands' output and exit statuses."""

import json
import re

import litert
import numpy as np
import pytest
from PIL import Image
from programs import DEMO, OUT, ROOT, call, error_of, rocket, rocket_json, rocket_test


def test_the_demo_runs():
    """It runs as on a machine with no NPU, where nobody has asked for the sim."""
    result = call(ROOT / "tools/demo", env={"ROCKET_DEVICE": ""})
    assert re.search(r"^(Loading|Analyzing|\[\d+ / \d+\])", result.stderr, re.M), "no progress"
    output = result.stdout
    assert "pass:24 fail:0" in output
    assert "11 of 11 layers are within 1" in output


def test_info_describes_the_sim():
    info = rocket_json("info")
    assert (info["device"], info["simulated"], info["cores"]) == ("sim", True, [0, 1])


def test_run_saves_and_ranks_its_output(tmp_path):
    folder = tmp_path / "new" / "folder"
    report = rocket_json("run", DEMO, "--core", 1, "--output-dir", folder)
    assert (report["cores"], report["submits"], report["npu_operators"]) == ([1], 1, 10)
    output = np.load(folder / "output_0.npy")
    assert (output.dtype, output.shape) == (np.uint8, (1, 10))
    best = np.argsort(-output[0].astype(int), kind="stable")[:5]
    assert report["outputs"][0]["top"] == [{"class": i, "score": output[0, i] / 256} for i in best]


@pytest.mark.parametrize(("image", "expected"), [("no_person", 0), ("person", 1)])
def test_an_int8_network_tells_its_samples_apart(corpus, tmp_path, image, expected):
    model = corpus / "models/networks/person_detect_int8.tflite"
    # These samples hold the int8 input, not its pixels.
    stored = np.asarray(Image.open(corpus / f"models/samples/{image}.bmp").convert("L"))
    Image.fromarray(stored ^ 128).save(tmp_path / "picture.png")
    result = rocket("run", model, "--input", tmp_path / "picture.png", "--json")
    best = json.loads(result.stdout)["outputs"][0]["top"][0]
    assert best["class"] == expected
    assert best["score"] > 0.7
    assert result.stderr == ""


def test_inspect_says_where_operators_run_and_why():
    report = rocket_json("inspect", DEMO)
    assert [op["runs_on"] for op in report["operators"]] == ["NPU"] * 10 + ["CPU"]
    assert report["tasks"] == sum(op["tasks"] for op in report["operators"]) >= 9
    assert re.search(r"softmax +1x10 +CPU +it has no NPU form", rocket("inspect", DEMO).stdout)


@pytest.mark.parametrize("channel_form", ["padded", "true-count"])
@pytest.mark.parametrize(("form", "status"), [("floor-with-lift", 0), ("floor", 1)])
def test_accuracy_fails_on_a_floored_output(channel_form, form, status):
    options = ["--channel-form", channel_form, "--output-form", form]
    report = rocket_json("accuracy", DEMO, *options, status=status)
    assert report["layers"][0]["channels_within_1"] == (0 if status else 24)


def test_names_from_a_model_stay_text(tmp_path):
    name, shown = 'a\x1b[2J\n"{}é', 'a\\x1b[2J\\x0a"{}é'
    model = litert.identity(tmp_path, [4], name=name)
    for command in ["run", "inspect"]:
        assert shown in rocket(command, model).stdout
        assert rocket_json(command, model)["outputs"][0]["name"] == shown


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (DEMO.read_bytes()[:5000], "truncated"),
        (b"<!DOCTYPE html><html></html>", "not a TFLite"),
    ],
    ids=["empty", "truncated", "foreign"],
)
def test_a_bad_model_file_is_named(tmp_path, contents, cause):
    (tmp_path / "model").write_bytes(contents)
    assert cause in error_of("run", tmp_path / "model").split(f"{tmp_path}/model", 1)[1]


def test_an_unsupported_operator_is_named(tmp_path):
    model = litert.Model()
    source, result = model.tensor([4], np.float32), model.tensor([4], np.float32)
    path = model.save(tmp_path / "m.tflite", "RFFT2D", [source], result)
    assert "unsupported operator: RFFT2D" in error_of("run", path)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Usage"),
        (["fly"], 2, "fly"),
        (["run"], 2, "MODEL is required"),
        (["run", "absent.tflite"], 2, "absent.tflite: No such file"),
        (["run", ROOT], 2, "Is a directory"),
        (["run", DEMO, "--core", "2"], 2, "has no core 2"),
        (["run", DEMO, "--core", "one"], 2, "--core"),
        (["run", DEMO, "--output-form", "x"], 2, "equal-shifts"),
        (["run", DEMO, "--output-dir", DEMO], 2, "cannot create the folder"),
        (["info", "--device", "gpu"], 2, "unknown device 'gpu'"),
        (["--device", DEMO, "info"], 2, "is not a node of the rocket driver"),
        (["info", "--device", OUT / "accel0"], 1, "accel0: No such file"),
        (["top"], 1, "no core is bound"),
        (["top", "--interval", "0"], 2, "--interval"),
        (["replay", OUT], 2, "job.json: No such file"),
    ],
)
def test_bad_usage_is_named(arguments, status, cause):
    assert cause in error_of(*arguments, status=status)


def test_the_selftests_pass_on_the_sim():
    lines = rocket_test().stdout.splitlines()
    names = [line.split()[0] for line in rocket_test("--list").stdout.splitlines()]
    assert lines[0] == "KTAP version 1"
    assert [line for line in lines[1:] if not line.startswith("#")] == [
        f"1..{len(names)}",
        *(f"ok {number} {name}" for number, name in enumerate(names, 1)),
    ]
    sweep = [name for name in names if name.startswith("core1.sweep")]
    counts = [int(re.search(r"oc(\d+)", name)[1]) for name in sweep[::4]]
    assert counts == [56, 88, 120, 20, 50, 60, 90, 114, 1001]


def test_the_selftests_take_a_selection():
    output = rocket_test("--core", 1, "--channels", "1,33", "sweep*zp0", status=2)
    assert "no case for sim matches" in output.stderr
    output = rocket_test("--core", 1, "--channels", "1,33", "*sweep*padded.zp0").stdout
    assert re.findall(r"^ok \d+ (.*)", output, re.M) == [
        "core1.sweep.oc1.padded.zp0",
        "core1.sweep.oc33.padded.zp0",
    ]


@pytest.mark.parametrize("arguments", [["--channels", "0"], ["--core", "2"], ["--device", "x"]])
def test_the_selftests_refuse_bad_usage(arguments):
    assert rocket_test(*arguments, status=2).stderr


@pytest.mark.parametrize("arguments", [[], ["--device", "auto"], ["--probe"]])
def test_the_selftests_never_fall_back_to_the_sim(arguments):
    unasked = {"ROCKET_DEVICE": ""}
    result = rocket_test(*arguments, env=unasked, status=4)
    assert result.stdout.startswith("KTAP version 1\n1..0 # SKIP no NPU found")
    assert "--device sim" in result.stderr
    assert rocket_test(*arguments, "--list", env=unasked).stdout


def test_the_selftests_skip_without_their_device():
    assert "1..0 # SKIP cannot open" in rocket_test("--device", OUT / "accel0", status=4).stdout
