# SPDX-License-Identifier: MIT
"""Running shell scripts in the test machine."""

import re

from programs import ROOT, call

DRIVER = "/sys/bus/platform/drivers/rocket"
CORES = ["27700000.npu", "27708000.npu"]
SWEEP = "rocket-test --channels 56 sweep"
NEWEST = ["--kernel", "newest"]
UNTIL_OFF = (
    "until grep -q '^npu  *off' /sys/kernel/debug/pm_genpd/pm_genpd_summary; do sleep 0.1; done"
)


def vm(script, *options, sim="", status=0, timeout=900):
    """Any kernel warning or violation gives the status 1. So does one client meeting another."""
    settings = ",".join(filter(None, ["isolation=all", sim]))
    command = [ROOT / "tools/vm", "--no-build", "--sim", settings, "--timeout", timeout, *options]
    # Filling this folder takes a quarter of a boot.
    if "/sys/kernel/debug/clk" not in script:
        command += ["--append", "initcall_blacklist=clk_debug_init"]
    return call(*command, "--", "sh", "-ec", script, status=status, timeout=timeout + 100)


def passed(result):
    """The names of the cases that passed. None may have been skipped."""
    assert "# SKIP" not in result.stdout
    return re.findall(r"^ok \d+ (.*)", result.stdout, re.M)


def expect(*patterns):
    return [word for pattern in patterns for word in ["--expect", pattern]]


def tree(folder, changes, base="test-machine.dts"):
    """The options for a machine whose device tree is changed so."""
    path = folder / "changed.dts"
    path.write_text(f'#include "{base}"\n{changes}\n')
    return ["--device-tree", path]


def kernel_source(name):
    script = f'source "{ROOT}/tools/lib/all.sh"; kernel_folder {name}'
    return ROOT / call("bash", "-c", script).stdout.strip() / "source"
