# SPDX-License-Identifier: MIT
"""What the driver shows of its work."""

import json
import re

from programs import rocket
from vm import NEWEST, vm

TRACING = "/sys/kernel/debug/tracing"


def _events(trace, name):
    lines = re.findall(rf" rocket_{name}: (.*)", trace)
    return [{k: int(v, 0) for k, v in (pair.split("=") for pair in line.split())} for line in lines]


def test_tracepoints_follow_a_job_and_split_a_sync_at_each_piece():
    script = f"""
        echo 1 >{TRACING}/events/rocket/enable
        rocket-test driver.fault.write >&2
        cat {TRACING}/trace; : >{TRACING}/trace; echo SECOND
        rocket-test driver.buffers.ranges >&2
        cat {TRACING}/trace
    """
    jobs, syncs = vm(script).stdout.split("SECOND")
    assert [event["job"] for event in _events(jobs, "job_queue")] == [1, 2, 3]
    assert [event["core"] for event in _events(jobs, "job_start")] == [0, 1, 0]
    assert [event["status"] for event in _events(jobs, "job_end")] == [4, 4, 1]
    assert [event["core"] for event in _events(jobs, "reset")] == [0, 1]
    assert _events(jobs, "power_cycle") == [{"cores": 3, "went_off": 1}] * 3
    assert [event["tasks"] for event in _events(jobs, "check")] == [3, 3]

    # Each page of the buffer has one place in memory, which no other page has.
    places = {}
    for piece in _events(syncs, "cache_sync"):
        shift = piece["address"] - piece["offset"]
        for page in range(piece["offset"] >> 12, (piece["offset"] + piece["bytes"] - 1 >> 12) + 1):
            assert places.setdefault(page, page + shift / 4096) == page + shift // 4096
    assert len(set(places.values())) == len(places) > 100
    assert len({place - page for page, place in places.items()}) > 1, "it was contiguous"


def test_drm_debug_says_why_a_call_was_refused():
    script = """
        for debug in 0 2; do
            echo $debug >/sys/module/drm/parameters/debug
            dmesg -c >/dev/null
            rocket-test driver.malformed-submit >&2
            rocket-test driver.create-bo >&2
            dmesg
            echo SPLIT
        done
    """
    quiet, verbose, _ = vm(script).stdout.split("SPLIT")
    assert "refused" not in quiet
    causes = "\n".join(re.findall(r"refused pid \d+: (.*)", verbose))
    for cause in [
        "invalid task_count 0",
        "job_struct_size is too small",
        "lists a buffer twice",
        "no buffer has the handle",
        "size is zero",
    ]:
        assert cause in causes


def test_a_hang_leaves_a_coredump_that_rocket_dump_reads(tmp_path):
    script = f"""
        rocket-test core1.hang >&2
        until cat /sys/class/devcoredump/devcd*/data >{tmp_path}/dump; do sleep 0.05; done
        dmesg | grep 'was reset'
    """
    result = vm(script, "--share", tmp_path)
    assert re.search(
        r"core 1 was reset: task 1 of 1 from rocket-test\[\d+\] timed out", result.stdout
    )
    dump = (tmp_path / "dump").read_text()
    assert dump.startswith("# rocket: RK3576 core 1 at 500000000 Hz\n")
    assert "# 143 words at " in dump
    assert re.search(r"kernels\D+56\b", rocket("dump", tmp_path / "dump").stdout)


def test_two_jobs_that_fail_together_leave_one_coredump():
    """KASAN makes saving slow enough for the two to meet. The pause outlasts the rate limit."""
    script = """
        link=/sys/devices/platform/rknn/devcoredump
        for round in $(seq 8); do
            rocket-rig cases rig.both-hang
            sleep 1
            echo "dumps: $(ls /sys/class/devcoredump | grep -c devcd)"
            echo 1 >$link/data
            while [ -L $link ]; do sleep 0.05; done
        done
    """
    output = vm(script, *NEWEST).stdout
    assert re.findall(r"dumps: (\d+)", output) == ["1"] * 8
    assert "# overlapped" in output


def test_top_shows_the_cores_and_their_clients():
    script = r"""
        rocket top --interval 0.01
        echo SPLIT
        ln -s /machine/bin/rocket-rig "$(printf '/tmp/a\033b')"
        /tmp/a?b load /tmp/jobs &
        until [ -s /tmp/jobs ]; do sleep 0.05; done
        rocket top --json
        echo SPLIT
        rocket top --count 2 --interval 0.1
    """
    idle, as_json, text = vm(script, sim="step-us=5000").stdout.split("SPLIT\n")
    assert re.fullmatch(r"core .*\n0 .* 0\.0% .*\n1 .* 0\.0% .*\n\nno client\n", idle)
    sample = json.loads(as_json)
    client = max(sample["clients"], key=lambda one: one["load"])
    assert (sample["clock_hz"], client["command"]) == (500000000, "a\033b")
    assert min(client["memory_bytes"], client["load"], client["jobs_per_second"]) > 0
    assert [core["counters"]["jobs"] > 0 for core in sample["cores"]] == [True, True]
    assert text.count("a\\x1bb\n") == 2 * len(sample["clients"])
