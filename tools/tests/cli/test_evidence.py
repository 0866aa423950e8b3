# SPDX-License-Identifier: MIT
"""dump, diff, replay, and the selftests' probes and reports."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import DEMO, OUT, corpus_jobs, error_of, rocket, rocket_json, rocket_test

# Saved by the first release. It must open in every later one.
REPORT = Path(__file__).parent / "data/report-v1.json"


def copy_of(folder, tmp_path):
    copy = tmp_path / "job"
    copy.mkdir()
    for file in folder.iterdir():
        shutil.copyfile(file, copy / file.name)
    return copy


def fields_of(task):
    return {
        f"{register['block']}.{name}": value
        for register in task["registers"]
        for name, value in register["fields"].items()
    }


def test_dump_decodes_a_model():
    tasks = rocket_json("dump", DEMO)["tasks"]
    assert len(tasks) == rocket_json("inspect", DEMO)["tasks"]
    assert fields_of(tasks[0])["CNA.width"] == 64
    assert fields_of(tasks[0])["CNA.feature_address"] == {"buffer": "input", "offset": 0}
    text = rocket("dump", DEMO, "--task", 1).stdout
    assert re.findall(r"^task .*", text, re.M) == ["task 1: CNA, CORE, DPU, DPU_RDMA"]
    assert re.search(r"0x4050 bs_ow_cfg +00013133  ow_src=1 .*last_pass_groups=2", text)
    assert "there is no task 99" in error_of("dump", DEMO, "--task", 99)


def test_diff_lists_the_fields_that_differ(tmp_path):
    (tmp_path / "a").write_text("0x0201000000091014\n0x1001800111114050")
    (tmp_path / "b").write_bytes(bytes.fromhex("1410090000000102 5040111001800110"))
    assert rocket("diff", tmp_path / "a", tmp_path / "b", status=1).stdout.splitlines() == [
        "task 0: DPU.bs_ow_cfg.last_pass_groups (0x4050): 2 -> 1",
        "1 difference(s)",
    ]
    assert rocket_json("diff", DEMO, DEMO) == {"equal": True, "differences": []}
    assert "neither a vendor case nor a job" in error_of("diff", DEMO)


def test_the_vendors_file_differs_from_a_boards_copy_only_as_recorded(corpus):
    streams = ["vendor/first_conv/conv0.json", "silicon/vendor_stream_conv0.json"]
    found = rocket_json("diff", *(corpus / name for name in streams), status=1)["differences"]
    assert [one["field"] for one in found if "address" not in one["field"]] == [
        "blocks",  # That log has no trailer.
        "CNA.runtime_patch.runtime_patch",
    ]


def test_diff_of_a_case_gives_its_verdict(corpus, tmp_path):
    case = corpus / "vendor/pointwise/ocp56.json"
    assert rocket("diff", case).stdout.splitlines()[-1].startswith(f"explained {case}")
    assert (
        "no counterpart"
        in rocket("diff", corpus / "vendor/eltwise/add_sub_c32_16.json", status=2).stdout
    )

    changed = tmp_path / "case.json"
    changed.write_text(case.read_text().replace("0x1001800211114050", "0x1001800210114050"))
    assert "last_pass_groups (0x4050): ours 2, theirs 1 [UNEXPLAINED]" in (
        rocket("diff", changed, status=1).stdout
    )
    assert rocket_json("diff", tmp_path, status=1)["verdicts"]["unexplained"] == 1


@pytest.mark.parametrize("name", ["vendor/pointwise/a_relu.json", "jobs/per_channel"])
def test_a_damaged_case_is_refused_or_compared(corpus, tmp_path, name):
    if name.endswith(".json"):
        file = Path(shutil.copyfile(corpus / name, tmp_path / "case.json"))
    else:
        file = copy_of(min((corpus / name).iterdir()), tmp_path) / "job.json"
    text, rng = file.read_text(), random.Random(1)
    values = list(re.finditer(r'(?<=[\[ ,:])(-?[\d.]+|null|"[^"]{1,18}")(?=\s*[,\]}])', text))
    values = [one for one in values if not one[0].startswith('"0x') or rng.random() < 0.1]
    statuses = set()
    for one in rng.choices(values, k=150):
        other = rng.choice(["0", "-1", "7", "65536", "4000000000", "1e40", "null", '"x"', "[]"])
        file.write_text(text[: one.start()] + other + text[one.end() :])
        command = [OUT / "host/bin/rocket", "diff", file]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 2 or result.stderr == "", (one, other, result.stderr)
        statuses.add(result.returncode)
    assert {0, 2} <= statuses <= {0, 1, 2}


def test_replay_gives_the_expected_bytes(corpus):
    jobs = corpus_jobs(corpus)
    report = rocket_json("replay", *jobs)
    assert [job["wrong"] for job in report["jobs"]] == [0] * len(jobs)


def test_replay_chooses_the_chip_that_a_job_names(corpus):
    jobs = corpus_jobs(corpus / "rk3588")
    report = rocket_json("replay", *jobs)
    assert [job["wrong"] for job in report["jobs"]] == [0] * 107
    assert "RK3588" in rocket("replay", jobs[0], "--device", "sim:rk3576", status=2).stderr


def test_diff_compares_an_rk3588s_network_with_our_convolutions(corpus):
    report = rocket_json("diff", corpus / "rk3588/rknn/mobilenet_v2.rknn")
    assert report["verdict"] == "explained"
    assert sum(part["fields"] > 0 for part in report["parts"]) > 50


@pytest.mark.parametrize(("device", "core"), [("sim:rk3588", 2), ("sim:rk3588,driver=mainline", 0)])
def test_the_selftests_pass_on_the_rk3588s_last_core(device, core):
    """Mainline's driver shows one core. Only the test machine can steer it to the others."""
    output = rocket_test("--device", device, "--core", core).stdout
    assert len(re.findall(rf"^ok \d+ core{core}", output, re.M)) >= 120
    assert ("# SKIP" in output) == ("mainline" in device)


def test_replay_fails_when_an_input_byte_is_changed(corpus, tmp_path):
    for folder in corpus_jobs(corpus):
        job = copy_of(folder, tmp_path)
        tasks = map(fields_of, rocket_json("dump", job)["tasks"])
        names = ["CNA.feature_address", "PPU_RDMA.source_address", "DPU_RDMA.ew_address"]
        names.append("DPU_RDMA.source_address")
        # A task that loads a table has a source address, but does not read it.
        tasks = [task for task in tasks if task.get("DPU.lut_mode") != 0xFF0000]
        source = next(task[n] for task in tasks for n in names if isinstance(task.get(n), dict))
        buffers = json.loads((job / "job.json").read_text())["buffers"]
        file = job / next(one["file"] for one in buffers if one["name"] == source["buffer"])
        # A maximum or a table can hide one byte, so go on to the next.
        original = file.read_bytes()
        for at in range(source["offset"] + 1, source["offset"] + 400, 5):
            file.write_bytes(original[:at] + bytes([original[at] ^ 0xC0]) + original[at + 1 :])
            command = [OUT / "host/bin/rocket", "replay", "--device", "sim", job]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                break
        assert (result.returncode, result.stdout[:6]) == (1, "FAILED"), folder
        shutil.rmtree(job)


def test_a_report_of_the_first_release_replays():
    assert rocket("replay", REPORT, status=1).stdout.endswith(
        "probe.clamps: first difference: task 0, channel 0, row 0, column 0 "
        "(byte 0 of buffer3: recorded 0, replayed -78)\n"
    )
    rocket("replay", REPORT, "--device", "sim:clamps=ignored")
    assert fields_of(rocket_json("dump", REPORT)["tasks"][0])["DPU.clamp_max"] == 200


def test_a_report_of_version_2_keeps_its_fault():
    """The test machine saved it, with faults=1."""
    output = rocket("replay", REPORT.with_name("report-v2.json"), status=1).stdout
    assert "the job faulted on core 0 after 0 completed task(s): it may not write 0x0" in output


def test_a_report_is_saved_without_a_device_too(tmp_path):
    report = tmp_path / "report.json"
    rocket_test("--device", OUT / "accel0", "--report", report, status=4)
    assert "cannot open" in json.loads(report.read_text())["system"]["no device"]
    assert "holds no job" in rocket("replay", report).stderr


@pytest.mark.parametrize("name", ["absent/report.json", "."])
def test_a_report_that_cannot_be_saved_stops_the_run_first(tmp_path, name):
    result = rocket_test("--report", tmp_path / name, status=2)
    assert (result.stdout, "cannot write" in result.stderr) == ("", True)


def test_a_probe_names_the_assumption_that_broke():
    output = rocket_test("--probe", "floor", "--device", "sim:floor=enable-bit", status=1).stdout
    assert "# held: floor=enable-bit, NOT as assumed" in output
    assert "--output-form floor-with-lift" in output
    assert "wide-output" in rocket_test("--probe", "--list").stdout
    assert "wide-output" not in rocket_test("--probe").stdout
    assert "is one of shift-word" in rocket_test("--device", "sim:floor=x", status=2).stderr
