# SPDX-License-Identifier: MIT
"""Saved Programs, read and changed here as docs/formats.md describes them."""

import json
from pathlib import Path

import frameworks
import numpy as np
import pytest
import rocket_npu
import tflite_cases
from onnx_builder import Graph
from PIL import Image
from programs import DEMO, error_of, output_for, rocket, rocket_json
from saved_programs import rewrite_program

DATA = Path(__file__).parent / "data"


@pytest.fixture
def saved(tmp_path):
    rocket("compile", DEMO, "-o", tmp_path / "demo.rocket")
    return tmp_path / "demo.rocket"


@pytest.mark.parametrize(
    "name", ["silu", "detect", "pad value", "a stride too large for its field"]
)
def test_it_gives_the_bytes_of_its_model(tmp_path, name):
    model, program = tmp_path / "model", tmp_path / "program"
    inputs = tflite_cases.build(model, tflite_cases.CASES[name])
    assert rocket_json("compile", model, "-o", program) == rocket_json("inspect", program)
    expected = [one.tobytes() for one in frameworks.rocket_run(model, inputs)]
    assert [one.tobytes() for one in frameworks.rocket_run(program, inputs)] == expected


@pytest.mark.parametrize(
    "name",
    [
        "program-v1",
        "detector-v1",
        "transformer-v2",
        "norm-v2",
        "vendor-v2",
        "image-v3",
        "float-v4",
        "halves-v5",
        "rotated-v6",
        "attention-v6",
    ],
)
def test_each_format_still_gives_its_results(name):
    """These files hold every kind of step, and most operators. They must never be written again."""
    session = rocket_npu.Session(DATA / f"{name}.rocket", device="sim")
    (info,) = session.inputs
    x = (np.arange(np.prod(info.shape)) % 17 - 8).astype(info.dtype).reshape(info.shape)
    expected = json.loads((DATA / f"{name}.json").read_text())
    for result, values in zip(session.run(x), expected, strict=True):
        # The host rounds an attention's shares to fp16, and the file does not say at which step.
        slack = 1e-5 if name.startswith("attention") else 1e-6
        np.testing.assert_allclose(result.ravel(), values, rtol=1e-5, atol=slack)


def test_compiling_twice_gives_one_file(saved, tmp_path):
    rocket("compile", DEMO, "-o", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    assert "task 0" in rocket("dump", saved).stdout


def test_the_model_is_never_overwritten(saved):
    assert "is the model itself" in error_of("compile", saved, "-o", saved)


def test_it_remembers_how_to_normalize(tmp_path):
    g, program, image = Graph(), tmp_path / "program", tmp_path / "image.png"
    model = g.save(tmp_path / "same.onnx", g("Identity", g.input("image", [1, 2, 2, 3])))
    Image.new("RGB", (2, 2), (51, 51, 51)).save(image)
    rocket("compile", model, "--normalize", "signed", "-o", tmp_path / "first")
    rocket("compile", tmp_path / "first", "-o", program)
    np.testing.assert_allclose(output_for(program, image), -0.6, rtol=1e-6)
    np.testing.assert_allclose(output_for(program, image, "--normalize", "unit"), 0.2, rtol=1e-6)
    assert "saved with another --normalize" in rocket("run", program, "--normalize", "unit").stderr


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "dump", "compile"])
def test_a_flag_of_the_compiler_is_honoured_or_refused(saved, tmp_path, command):
    plain, more = tmp_path / "plain", ["-o", tmp_path / "again"] * (command == "compile")
    rocket("compile", DEMO, "--plain", "-o", plain)
    rocket(command, plain, "--plain", "--channel-form", "padded", *more)
    for flags in (["--plain"], ["--output-form", "floor"]):
        assert f"{' '.join(flags)} cannot apply" in error_of(command, saved, *flags, *more)
    assert "does not say how" in error_of(command, DATA / "image-v3.rocket", "--plain", *more)
    assert "Rockchip's" in error_of(command, DATA / "vendor-v2.rocket", "--plain", *more)
    assert "cannot go with" in error_of(
        command, DEMO, "--plain", "--channel-form", "cheapest", *more
    )


def test_a_diff_needs_one_stream_that_its_flags_apply_to(saved):
    assert "cannot apply" in error_of("diff", saved, saved, "--plain")
    assert "cannot apply" in error_of("diff", DATA, "--plain")
    rocket("diff", saved, DEMO, "--plain", status=1)
    rocket("diff", DEMO, saved, "--plain", status=1)


def test_the_environment_counts_as_the_flag_does(saved, tmp_path, monkeypatch):
    commands = ["inspect", "dump"]
    expected = [rocket(command, DEMO, "--plain").stdout for command in commands]
    assert all(rocket(command, DEMO).stdout not in expected for command in commands)
    rocket("compile", DEMO, "--plain", "-o", tmp_path / "by flag")
    monkeypatch.setenv("ROCKET_PLAIN", "1")
    assert [rocket(command, DEMO).stdout for command in commands] == expected
    rocket("compile", DEMO, "-o", tmp_path / "plain")
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "by flag").read_bytes()
    rocket("run", tmp_path / "plain")
    rocket_npu.Model(tmp_path / "plain", device="sim")
    assert "ROCKET_PLAIN is set: --plain cannot apply" in error_of("run", saved)
    with pytest.raises(rocket_npu.InputError, match="ROCKET_PLAIN is set"):
        rocket_npu.Model(saved, device="sim")


def test_it_takes_no_other_options_later(saved, tmp_path):
    assert "cannot be calibrated" in error_of("run", saved, "--calibrate", tmp_path)
    for options in ({"cores": "frames"}, {"fp16": False}, {"norm": "host"}, {"calibrate": [0]}):
        with pytest.raises(rocket_npu.InputError, match="compiled already"):
            rocket_npu.Model(saved, device="sim", **options)
    rocket("compile", DEMO, "--cores", "frames", "-o", saved)
    rocket_npu.Model(saved, device="sim", cores="frames")
    assert "--cores one cannot apply" in error_of("run", saved, "--cores", "one")


def test_it_cannot_be_compared(saved):
    assert "give the model that it was compiled from" in error_of("run", saved, "--compare")


def test_damage_is_noticed(saved):
    whole = saved.read_bytes()
    for at in [*range(12, 40), *range(40, len(whole), len(whole) // 50)]:
        flipped = whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
        for contents in (flipped, whole[:at], whole + b"\0"):
            saved.write_bytes(contents)
            with pytest.raises(rocket_npu.InputError, match=r"truncated|checksum"):
                rocket_npu.Model(saved, device="sim")
    saved.write_bytes(whole[:8] + b"\7" + whole[9:])
    assert "of format 7, and this release reads formats 1 to 6" in error_of("run", saved)


def _task(description):
    return description["steps"][1]["tasks"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(chip="RK3568"), "compiled for the RK3568, not for the RK3576 or"),
        (lambda d: d.update(chip="RK3588"), "it is unsound"),
        (lambda d: d.update(outputs=[9999]), "there is no tensor 9999"),
        (lambda d: d["steps"].pop(0), "which nothing has written"),
        (lambda d: d["steps"].reverse(), "is read before it is written"),
        (lambda d: d["steps"][0].update(kind="jump"), "the unknown 'jump'"),
        (lambda d: d["buffers"][0].update(size=2**40), "limit of 2048 MiB"),
        (lambda d: d["cubes"][0][1].update(group_stride=1), "does not fit"),
        (lambda d: _task(d)["relocations"][0]["target"].update(offset=2**30), "reaches bytes"),
        (lambda d: _task(d).update(words=[0, 2**30]), "words must be"),
        (lambda d: d.pop("fills"), "fills"),
    ],
)
def test_it_is_verified_whatever_its_checksum(saved, change, message):
    rewrite_program(saved, change)
    assert message in error_of("run", saved)
