# SPDX-License-Identifier: MIT
"""Whole networks from Rockchip's compiler, under its API, on arm64 through the real modules."""

import numpy as np
import pytest
import rknn_client
from programs import OUT
from rknn_networks import Network
from test_rk3588 import RK3588, on_mainline
from vm import vm


@pytest.mark.parametrize(
    ("device", "boot"),
    [
        ("sim", vm),
        ("sim:rk3588", lambda script, *more: vm(script, *RK3588, *more)),
        ("sim:rk3588", on_mainline),
    ],
    ids=["rk3576", "rk3588", "mainline"],
)
def test_an_unchanged_program_reads_the_plate(corpus, tmp_path, device, boot):
    """Our driver checks each of the vendor's words. Mainline's would time the pooling out."""
    network = Network(corpus, device, "lprnet")
    rknn_client.build(tmp_path, OUT / "arm64/lib/rknn", compiler="aarch64-linux-gnu-gcc")
    network.inputs[0].tofile(tmp_path / "input")
    script = f"cd {tmp_path}; rocket exec --rknn -- ./client {network.path} input output"
    result = boot(script, "--share", tmp_path, "--share", corpus)
    assert result.stderr.startswith("rocket: 2 run(s) of models, in 1 session(s), did 100.0%")
    network.expect_answer(np.fromfile(tmp_path / "output", np.float32).reshape(1, 68, 18))


@pytest.mark.parametrize("device", ["sim", "sim:rk3588"])
def test_our_driver_runs_the_text_detector_on_all_cores(corpus, tmp_path, device):
    network = Network(corpus, device, "ppocrv4_det")
    script = f"rocket run {network.path} --input {network.input_paths[0]} --cores layers"
    script += f" --output-dir {tmp_path}"
    result = vm(
        script, *(RK3588 if device != "sim" else []), "--share", tmp_path, "--share", corpus
    )
    assert result.stderr == ""
    network.expect_answer((np.load(tmp_path / "output_0.npy") + 128.0) / 255)
