# SPDX-License-Identifier: MIT
"""The newest kernel: short forms of tools/tests/soak, and mainline's own driver."""

import json
import re

import numpy as np
import torture
from programs import DEMO, OUT, rocket
from trees import ALL_POINTS
from vm import NEWEST, expect, passed, tree, vm

# Mainline's driver takes only the RK3588, whose model runs the RK3576's programs.
BOTH = 'compatible = "rockchip,rk3576-rknn-core", "rockchip,rk3588-rknn-core";'
AS_BOTH = "".join(f"&rknn_core_{core} {{ {BOTH} }};" for core in range(3))


def test_stress_fuzzing_and_unloading_under_kasan(tmp_path):
    cases = "rocket-test driver.buffers; rocket-rig cases rig.killed rig.fence-outlives\n"
    script = torture.stress(200) + torture.fuzz(3000) + cases + torture.unload_cycles(2)
    names = passed(torture.under_kasan(script, *tree(tmp_path, ALL_POINTS)))
    assert (names[:2], names[-1], len(names)) == (["stress", "fuzz"], "2 cycles", 12)


def test_a_kernel_without_the_settle_delay_is_refused_before_it_hangs():
    script = """
        insmod /machine/rocket.ko || echo refused
        echo 'would hang now' >/dev/console
        insmod /machine/rocket.ko skip_board_checks=1
    """
    # KASAN slows the kernel so much that the window has to be wider than a board's.
    late = "rocket-rig set settle-us=100000\n"
    refusal = "could hang the board: the kernel seems to lack the settle delay"
    result = vm(late + script, *NEWEST, "--no-load", "--log", status=1)
    before, after = result.stderr.split("vm: would hang now")
    assert result.stdout == "refused\n"
    assert refusal in before
    assert re.search(r"violation: access to a QoS register \d+ ns after NPUTOP left idle", after)


def test_our_userspace_runs_on_mainlines_driver(tmp_path):
    script = f"""
        insmod /machine/mainline-rocket.ko
        cd {tmp_path}
        rocket info --json >info.json || echo "info $?"
        rocket run {DEMO} --json --output-dir . >run.json
        rocket-test --channels 56 sweep
        rocket-test core0.hang
        rocket-test driver. || echo "status $?"
    """
    options = [*NEWEST, "--soc", "rk3588", "--no-load", "--share", tmp_path, "--share", OUT]
    options += tree(tmp_path, AS_BOTH, "test-machine-rk3588.dts")
    result = vm(script, *options, *expect("NPU job timed out"), sim="isolation=off")
    assert len(passed(result)) == 5
    assert "this driver does not count tasks" in result.stdout
    assert result.stdout.startswith("info 1\n")
    assert result.stdout.endswith("status 2\n")
    assert json.loads((tmp_path / "info.json").read_text())["features"] == []
    assert not json.loads((tmp_path / "run.json").read_text())["simulated"]
    # The average has become a convolution, since this driver would time a pooling task out.
    assert json.loads((tmp_path / "run.json").read_text())["cpu_operators"] == 1

    rocket("run", DEMO, "--output-dir", tmp_path / "sim")
    theirs, ours = (np.load(folder / "output_0.npy") for folder in [tmp_path, tmp_path / "sim"])
    assert np.abs(theirs.astype(int) - ours).max() <= 1
