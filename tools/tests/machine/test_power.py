# SPDX-License-Identifier: MIT
"""A rail that the power domain switches, and how long a fence can take."""

import re

from programs import ROOT
from trees import ARMBIAN, SUPPLY_LINK, SWITCHED_RAIL
from vm import NEWEST, expect, kernel_source, passed, tree, vm


def test_a_switched_rail_survives_a_hundred_suspends(tmp_path):
    """The tree is Armbian's. Only the newest kernel lets a power domain switch a rail."""
    script = "insmod /machine/rocket.ko; rocket-rig cases rail.suspends; rocket info"
    options = [*NEWEST, "--no-load", "--log", *SUPPLY_LINK, *tree(tmp_path, ARMBIAN)]
    result = vm(script, *options, sim="half-reset=on")
    assert passed(result) == ["rail.suspends"]
    assert result.stderr.count("note: the rail went off") >= 100
    assert "500 MHz, at which 2 job(s)" in result.stdout


def test_nputop_has_the_clocks_that_mainline_gives_it():
    def clocks(path, node):
        listed = re.search(node + r" \{.*?clocks = (.*?);", path.read_text(), re.S)
        return re.findall(r"<&cru (\w+)>", listed[1])

    mainline = kernel_source("newest") / "arch/arm64/boot/dts/rockchip/rk3576.dtsi"
    ours = clocks(ROOT / "dts/test-machine-base.dts", "&pd_nputop")
    assert (ours, len(ours)) == (clocks(mainline, "@RK3576_PD_NPUTOP"), 8)


def test_fences_signal_though_the_power_does_not_come(tmp_path):
    eight_seconds = "&vdd_npu_s0 { regulator-enable-ramp-delay = <8000000>; };"
    slow = tree(tmp_path, SWITCHED_RAIL + eight_seconds)
    options = [*NEWEST, "--steady-clock", *SUPPLY_LINK, *expect("no core has become ready in 5 s")]
    assert passed(vm("rocket-rig cases rail.stalled", *options, *slow)) == ["rail.stalled"]


def test_a_job_has_a_deadline_and_does_not_wait_for_power_that_stays_on():
    result = vm("rocket-rig cases 'steady.*'; dmesg | grep 'was reset'", "--steady-clock")
    assert len(passed(result)) == 2
    assert result.stdout.count("ran past job_timeout_ms") == 2
