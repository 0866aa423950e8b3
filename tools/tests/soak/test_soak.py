# SPDX-License-Identifier: MIT
"""The long runs. Their figures are printed, for pytest -rP."""

import torture
from vm import passed, vm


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


def test_the_largest_buffers_and_the_most_command_buffers():
    assert len(passed(vm("rocket-rig cases 'big.*'", "--memory", 8))) == 2
