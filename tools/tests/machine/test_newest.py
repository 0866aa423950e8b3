# SPDX-License-Identifier: MIT
"""The newest kernel: short forms of tools/tests/soak."""

import re

import torture
from trees import ALL_POINTS
from vm import NEWEST, passed, tree, vm


def test_stress_fuzzing_and_unloading_under_kasan(tmp_path):
    cases = "rocket-test driver.buffers; rocket-rig cases rig.killed rig.fence-outlives\n"
    script = torture.stress(200) + torture.fuzz(3000) + cases + torture.unload_cycles(2)
    names = passed(torture.under_kasan(script, *tree(tmp_path, ALL_POINTS)))
    assert (names[:2], names[-1], len(names)) == (["stress", "fuzz"], "2 cycles", 13)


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
