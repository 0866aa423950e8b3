# SPDX-License-Identifier: MIT
"""The test machine as an RK3588, under our driver and under mainline's own."""

import json
import re
import shlex

import litert
import numpy as np
import pictures
import pytest
from programs import DEMO, OUT, corpus_jobs, rocket
from trees import RK3588_POINTS
from vm import DRIVER, NEWEST, SWEEP, UNTIL_OFF, expect, passed, tree, vm

RK3588 = ["--soc", "rk3588"]
MAINLINE = [*NEWEST, *RK3588, "--no-load"]
LOAD_MAINLINE = "insmod /machine/mainline-rocket.ko"
SWEEP_AND_PROBES = """
    rocket-test --channels 56,88,120 sweep
    rocket-test bs-ow-cfg
    rocket-test zero-init
"""
CLOCK = "/sys/kernel/debug/clk/clk_rknn_dsu0/clk_rate"


def on_mainline(script, *options, sim=""):
    """That driver leaves one client's registers for the next."""
    return vm(
        f"{LOAD_MAINLINE}\n{script}", *MAINLINE, *options, sim=f"isolation=off,{sim}".strip(",")
    )


def cases_by_core(result):
    cores = [name.split(".")[0] for name in passed(result)]
    return [cores.count(f"core{core}") for core in range(3)]


class MobileNet:
    def __init__(self, corpus, folder):
        self.folder = folder
        self.model = corpus / "models/networks/mobilenet_v2_1.0_224_int8.tflite"
        self.image = corpus / "models/samples/cat.bmp"
        self.run = shlex.join(map(str, ["rocket", "run", self.model, "--input", self.image]))
        self.shares = ["--share", corpus, "--share", folder]

    def expect_right(self, device, runs):
        folder = self.folder / "sim"
        rocket("run", self.model, "--input", self.image, "--device", device, "--output-dir", folder)
        theirs = litert.run(self.model, pictures.pixels(self.image, 224, 224))
        for run in runs:
            ours = np.load(self.folder / f"{run}/output_0.npy")
            assert ours.argmax() == theirs.argmax()
            np.testing.assert_array_equal(ours, np.load(folder / "output_0.npy"))


@pytest.fixture
def mobilenet(corpus, tmp_path):
    return MobileNet(corpus, tmp_path)


def test_our_driver_passes_the_selftests_on_three_cores():
    script = f"{SWEEP_AND_PROBES} rocket-test --core 2 operator; rocket-test cores; {UNTIL_OFF}"
    result = vm(script, *RK3588)
    assert cases_by_core(result) == [15, 15, 30]
    assert result.stderr == ""


def test_our_driver_completes_and_recovers():
    cases = "'driver.*' rig.hang rig.dma-error rig.slow-tasks rig.long-chain rig.allowed-set"
    result = vm(f"rocket-rig cases {cases}; rocket-test core1.hang; rocket info", *RK3588)
    assert len(passed(result)) >= 54
    assert "driver.mesa-pattern" in passed(result)


def test_our_driver_runs_mobilenet_in_one_submit_on_each_core(mobilenet, tmp_path):
    loop = f"for n in 0 1 2; do {mobilenet.run} --core $n --output-dir $n --json >$n.json; done"
    vm(f"cd {tmp_path}; {loop}", *RK3588, *mobilenet.shares)
    mobilenet.expect_right("sim:rk3588", range(3))
    for core in range(3):
        report = json.loads((tmp_path / f"{core}.json").read_text())
        assert (report["simulated"], report["cores"], report["submits"]) == (False, [core], 1)


def test_our_driver_runs_others_recorded_jobs(corpus):
    jobs = corpus_jobs(corpus / "rk3588")
    script = shlex.join(["rocket", "replay", "--core", "2", "--json", *map(str, jobs)])
    report = json.loads(vm(script, *RK3588, "--share", corpus).stdout)
    assert [job["wrong"] for job in report["jobs"]] == [0] * len(jobs)


def test_the_clock_is_raised_only_while_the_npu_is_on():
    """The machine reports a clock that is set, or left raised, without power."""
    script = f"""
        for round in 1 2; do
            {UNTIL_OFF}; cat {CLOCK}
            echo on >{DRIVER}/27ac0000.npu/power/control; cat {CLOCK}
            {SWEEP} >&2
            echo auto >{DRIVER}/27ac0000.npu/power/control
        done
        echo on >{DRIVER}/27ac0000.npu/power/control
        rmmod rocket; cat {CLOCK}
    """
    rates = [round(int(hz), -8) // 10**6 for hz in vm(script, *RK3588).stdout.split()]
    assert rates == [200, 600, 200, 600, 200]


def test_devfreq_reaches_the_top_point_and_never_sets_the_clock_without_power(tmp_path):
    script = f"""
        cd /sys/class/devfreq/*
        reach() {{ until [ $(cat cur_freq) = $1 ]; do sleep 0.05; done; }}
        reach 297000000; {UNTIL_OFF}
        echo 786432000 >min_freq; reach 786432000; cat {CLOCK}
        echo on >{DRIVER}/27ab0000.npu/power/control; cat {CLOCK}
        echo auto >{DRIVER}/27ab0000.npu/power/control
        {SWEEP} >&2; {UNTIL_OFF}
        cd /; rmmod rocket; cat {CLOCK}
    """
    result = vm(script, *RK3588, *tree(tmp_path, RK3588_POINTS, "test-machine-rk3588.dts"))
    assert [round(int(hz), -8) // 10**6 for hz in result.stdout.split()] == [200, 800, 200]


def test_mainlines_driver_passes_the_sweep_and_the_probes_on_three_cores():
    result = on_mainline(
        f"{SWEEP_AND_PROBES} rocket info --json >&2; rocket-test driver. || echo $?"
    )
    assert cases_by_core(result) == [15] * 3
    assert '"features": []' in result.stderr
    assert result.stdout.endswith("2\n")


def test_mainlines_driver_runs_mobilenet_on_all_cores_at_once(mobilenet, tmp_path):
    script = f"""
        cd {tmp_path}
        for n in 0 1 2; do {mobilenet.run} --output-dir $n >$n.log & done; wait
        grep npu /proc/interrupts
    """
    result = on_mainline(script, *mobilenet.shares)
    mobilenet.expect_right("sim:rk3588,driver=mainline", range(3))
    counts = [
        sum(map(int, re.findall(r" (\d+)(?= .*GIC)", line))) for line in result.stdout.splitlines()
    ]
    assert len(counts) == 3
    assert min(counts) > 50


def test_a_hang_under_mainlines_driver_is_an_error(tmp_path):
    """The first run fills the cache, so that the hang does not fall into the check on first use."""
    script = f"""
        rocket run {DEMO} --json >&2
        rocket-test core0.hang
        rocket-rig set hangs=3
        rocket run {DEMO} --output-dir {tmp_path}/hung || echo "status $?"
        rocket-rig set hangs=0
        rocket run {DEMO} --output-dir {tmp_path}/after >&2
    """
    result = on_mainline(script, "--share", tmp_path, "--share", OUT, *expect("NPU job timed out"))
    assert len(passed(result)) == 1
    assert result.stdout.endswith("status 1\n")
    assert "timed out" in result.stderr
    assert not list(tmp_path.glob("hung/*"))
    # The average has become a convolution, since this driver would time a pooling task out.
    assert '"cpu_operators": 1' in result.stderr
    rocket("run", DEMO, "--output-dir", tmp_path / "sim", "--device", "sim:rk3588,driver=mainline")
    after, expected = (np.load(tmp_path / name / "output_0.npy") for name in ("after", "sim"))
    np.testing.assert_array_equal(after, expected)
