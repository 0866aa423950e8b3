# SPDX-License-Identifier: MIT
"""The long runs. Their figures are printed, for pytest -rP."""

import torture
from trees import ARMBIAN, SUPPLY_LINK
from vm import passed, tree, vm


def run(script, *options):
    result = torture.under_kasan(script, *options)
    print(result.stdout)
    return passed(result)


def test_eight_clients_and_ten_thousand_jobs():
    assert run(torture.stress(10_000)) == ["stress"]


def test_a_hundred_unload_cycles():
    assert run(torture.unload_cycles(100)) == ["100 cycles"]


def test_a_hundred_thousand_random_calls():
    assert run(torture.fuzz(100_000)) == ["fuzz"]


def test_each_allocation_fails_once():
    script = "rocket-rig fail-each; rocket-test dispatch"
    assert run(script, *torture.OUT_OF_MEMORY) == ["fail-each", "driver.dispatch"]


def test_every_case_under_kasan():
    script = "rocket-test; rocket-rig cases 'rig.*'"
    failed_enable = ["--expect", "MMU_DTE_ADDR is not functioning|cannot power up or attach"]
    options = [*torture.NEWEST, "--leaks", *failed_enable]
    assert len(passed(vm(script, *options, sim="both-writers=on", timeout=3000))) >= 185


def test_every_selftest_and_a_hundred_system_suspends_on_a_switched_rail(tmp_path):
    """The module comes after Linux has cut the unused rails, which it does 30 s into the boot."""
    script = """
        until [ $(cut -d. -f1 /proc/uptime) -ge 40 ]; do sleep 1; done
        insmod /machine/rocket.ko
        rocket-test >/tmp/results
        echo 0 >/sys/module/suspend/parameters/pm_test_delay
        echo platform >/sys/power/pm_test
        rocket-rig load /tmp/jobs & load=$!
        for round in $(seq 100); do
            : >/tmp/jobs
            until [ -s /tmp/jobs ]; do kill -0 $load; sleep 0.05; done
            echo freeze >/sys/power/state
        done
        kill $load
        cat /tmp/results /sys/power/suspend_stats/success
    """
    result = torture.under_kasan(script, "--no-load", *SUPPLY_LINK, *tree(tmp_path, ARMBIAN))
    assert (len(passed(result)) >= 185, result.stdout.split()[-1]) == (True, "100")


def test_the_largest_buffers_and_the_most_command_buffers():
    assert len(passed(vm("rocket-rig cases 'big.*'", "--memory", 8))) == 2
