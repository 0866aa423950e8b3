# SPDX-License-Identifier: MIT
"""The driver against hardware that misbehaves, and at its limits."""

import json
import struct

import pytest
from programs import corpus_jobs
from vm import CORES, DRIVER, SWEEP, UNTIL_OFF, expect, passed, vm

# What rig.failed-enable provokes.
FAILED_ENABLE = expect("MMU_DTE_ADDR is not functioning", "cannot power up or attach: -14")


def test_the_rigs_cases_pass_and_leave_the_npu_off():
    script = f"rocket-rig cases 'rig.*'; {UNTIL_OFF}"
    result = vm(script, *FAILED_ENABLE, sim="both-writers=on")
    assert len(passed(result)) >= 16


def test_half_a_reset_is_survived_with_and_without_a_power_cycle():
    script = f"""
        rocket-test fault.storm
        cat {DRIVER}/*.npu/counters/missed_power_cycles
        rocket-rig set isolation=cores
        echo on >{DRIVER}/{CORES[0]}/power/control
        rocket-test fault.storm
        cat {DRIVER}/{CORES[0]}/counters/missed_power_cycles
    """
    result = vm(script, sim="half-reset=on")
    assert len(passed(result)) == 2
    *before, after = (int(line) for line in result.stdout.splitlines() if line.isdigit())
    assert (before, after >= 30) == ([0, 0], True)


def test_races_with_an_immediate_autosuspend():
    script = f"""
        for core in {DRIVER}/*.npu; do echo 0 >$core/power/autosuspend_delay_ms; done
        rocket-rig cases rig.late-ends rig.stray-interrupts driver.several-files driver.fault
        {UNTIL_OFF}
    """
    assert len(passed(vm(script))) == 7


def test_unbinding_with_a_hung_job_and_opening_meanwhile():
    script = f"""
        while true; do head -c 0 /dev/accel/accel* || true; done 2>/dev/null &
        opener=$!
        for order in "{CORES[0]} {CORES[1]}" "{CORES[1]} {CORES[0]}"; do
            jobs=$(cat {DRIVER}/{CORES[0]}/counters/timeouts)
            rocket-test driver.sync >/dev/null 2>&1 &
            until [ $(cat {DRIVER}/{CORES[0]}/counters/timeouts) -gt $jobs ]; do sleep 0.02; done
            for core in $order; do echo $core >{DRIVER}/unbind; done
            wait $! || true
            for core in $order; do echo $core >{DRIVER}/bind; done
        done
        kill $opener
        {SWEEP}
    """
    assert len(passed(vm(script))) == 8


def test_system_suspend_under_load():
    script = """
        echo 0 >/sys/module/suspend/parameters/pm_test_delay
        echo platform >/sys/power/pm_test
        rocket-rig load /tmp/jobs & load=$!
        rocket-test driver.fault >/tmp/faults & faults=$!
        for round in 1 2 3 4; do
            : >/tmp/jobs
            until [ -s /tmp/jobs ]; do kill -0 $load; sleep 0.05; done
            echo freeze >/sys/power/state
        done
        wait $faults
        kill $load
        cat /tmp/faults /sys/power/suspend_stats/success
    """
    result = vm(script)
    assert (len(passed(result)), result.stdout.splitlines()[-1]) == (4, "4")


def test_powering_off_with_jobs_running():
    script = """
        rocket-rig load /tmp/jobs &
        until [ -s /tmp/jobs ]; do sleep 0.05; done
        echo 0 >/dev/$(basename $(dirname $(grep -lx status /sys/class/virtio-ports/*/name)))
        echo running
        poweroff -f
    """
    assert vm(script, sim="step-us=5000").stdout == "running\n"


def test_buffers_count_against_their_cgroup_and_can_lie_above_4_gib():
    script = """
        mkdir /tmp/groups; mount -t cgroup2 none /tmp/groups; cd /tmp/groups
        echo +memory >cgroup.subtree_control; mkdir own
        sh -c 'echo $$ >own/cgroup.procs; exec rocket-rig cases rig.large-buffer'
        cat own/memory.peak
        [ ! -e /sys/devices/platform/rknn/iommu_group ]
    """
    result = vm(script, "--memory", 5)
    assert passed(result) == ["rig.large-buffer"]
    assert int(result.stdout.split()[-1]) > 2 * 32 * 2**20


def _tasks(corpus):
    for path in sorted([*corpus.glob("vendor/*/*.json"), *corpus.glob("silicon/*.json")]):
        for task in json.loads(path.read_text())["tasks"] or []:
            yield struct.pack(f"<{len(task)}Q", *(int(word, 16) for word in task))
    for folder in corpus_jobs(corpus):
        job = json.loads((folder / "job.json").read_text())
        for task in (task for submit in job["submits"] for task in submit["tasks"]):
            (home,) = (b for b in job["buffers"] if 0 <= task["address"] - b["address"] < b["size"])
            start = task["address"] - home["address"]
            yield (folder / home["file"]).read_bytes()[start : start + 8 * task["words"]]


@pytest.mark.parametrize(
    ("soc", "folder", "least"), [("rk3576", ".", 1000), ("rk3588", "rk3588", 120)]
)
def test_every_stream_of_the_corpus_passes_the_check(corpus, tmp_path, soc, folder, least):
    tasks = list(_tasks(corpus / folder))
    packed = (struct.pack("<Q", len(task) // 8) + task for task in tasks)
    (tmp_path / "tasks").write_bytes(b"".join(packed))
    result = vm(f"rocket-rig streams {tmp_path}/tasks", "--share", tmp_path, "--soc", soc)
    assert len(tasks) > least
    assert f"# {len(tasks)} tasks\nok 1" in result.stdout
