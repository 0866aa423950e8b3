# SPDX-License-Identifier: MIT
"""rocket.ko in a real kernel."""

import json
import re
import shlex
import shutil

import frameworks
import litert
import numpy as np
import pictures
import published
import vendor_reference
from PIL import Image
from programs import DEMO, OUT, ROOT, call, corpus_jobs, rocket, rocket_json
from vm import DRIVER, SWEEP, UNTIL_OFF, kernel_source, passed, vm


def test_the_selftests_pass_on_both_cores_and_make_a_report(tmp_path):
    result = vm(f"rocket-test --report {tmp_path}/report.json", "--share", tmp_path)
    assert "# device: /dev/accel/accel0\n" in result.stdout
    families = [name.split(".")[0] for name in passed(result)]
    assert families.count("core0") == families.count("core1") >= 74
    assert families.count("driver") >= 48
    assert re.search(
        r"# [1-9]\d* of 32 jobs overlapped another\nok \d+ .*two-windows", result.stdout
    )
    assert result.stderr == ""
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [one["name"] for one in results] == passed(result)


def test_kselftests_runner_runs_them(tmp_path):
    theirs = kernel_source("oldest") / "tools/testing/selftests"
    shutil.copy(theirs / "run_kselftest.sh", tmp_path)
    shutil.copytree(theirs / "kselftest", tmp_path / "kselftest")
    shutil.copytree(ROOT / "selftests/kselftest", tmp_path / "rocket")
    shutil.copy(OUT / "arm64/bin/rocket-test", tmp_path / "rocket")
    (tmp_path / "kselftest-list.txt").write_text("rocket:rocket-test\n")
    run = "KSELFTEST_ROCKET_TEST_ARGS=driver.dispatch sh run_kselftest.sh | cat"
    result = vm(f"cd {tmp_path}; {run}", "--share", tmp_path, "--expect", "kselftest: Running")
    assert "# timeout set to 600\n" in result.stdout
    assert "# ok 1 driver.dispatch\n" in result.stdout
    assert result.stdout.endswith("\nok 1 selftests: rocket: rocket-test\n")


def test_mobilenet_gives_literts_class_on_each_core(corpus, tmp_path):
    model = corpus / "models/networks/mobilenet_v1_0.25_128_uint8.tflite"
    image = corpus / "models/samples/grace_hopper.bmp"
    pixels = np.asarray(Image.open(image).convert("RGB").resize((128, 128)))[None]
    run = shlex.join(["rocket", "run", str(model), "--input", str(image), "--json"])
    vm(
        f"cd {tmp_path}; for n in 0 1; do {run} --core $n --output-dir core$n >$n.json; done",
        *["--share", corpus, "--share", tmp_path],
    )
    rocket("run", model, "--input", image, "--output-dir", tmp_path / "sim")
    for core in [0, 1]:
        report = json.loads((tmp_path / f"{core}.json").read_text())
        assert (report["simulated"], report["cores"], report["submits"]) == (False, [core], 1)
        # All but the softmax.
        assert (report["npu_operators"], report["cpu_operators"]) == (30, 1)
        output = np.load(tmp_path / f"core{core}/output_0.npy")
        assert output.argmax() == litert.run(model, pixels).argmax()
        np.testing.assert_array_equal(output, np.load(tmp_path / "sim/output_0.npy"))


def test_a_trained_float_network_runs_in_one_submit_on_each_core(tmp_path):
    model = shutil.copy(published.ocr("cls"), tmp_path / "model.onnx")
    line = Image.open(published.picture("page")).crop((0, 8, 112, 36)).convert("RGB")
    upright = np.asarray(line.resize((192, 48)), np.float32).transpose(2, 0, 1) / 127.5 - 1
    np.save(tmp_path / "x.npy", lines := np.stack([upright, upright[:, ::-1, ::-1]]))
    run = "rocket run model.onnx --input x.npy --json"
    vm(
        f"cd {tmp_path}; for n in 0 1; do {run} --core $n --output-dir core$n >$n.json; done",
        *["--share", tmp_path],
    )
    (theirs,) = frameworks.onnx_runtime(model, [lines])
    assert list(theirs.argmax(1)) == [0, 1]
    for core in [0, 1]:
        report = json.loads((tmp_path / f"{core}.json").read_text())
        assert (report["simulated"], report["cores"], report["submits"]) == (False, [core], 1)
        # These are the first transpose, and a layer of two classes with its reshape and softmax.
        assert report["cpu_operators"] == 4
        ours = np.load(tmp_path / f"core{core}/output_0.npy")
        np.testing.assert_allclose(ours, theirs, atol=0.005)


def test_a_vendors_file_gives_the_boards_digest_on_each_core(corpus, tmp_path):
    model, x, matches = vendor_reference.board_digest(corpus)
    np.save(tmp_path / "x.npy", x)
    run = shlex.join(["rocket", "run", str(model), "--input", "x.npy"])
    vm(
        f"cd {tmp_path}; for n in 0 1; do {run} --core $n --output-dir core$n; done",
        *["--share", corpus, "--share", tmp_path],
    )
    assert all(matches(np.load(tmp_path / f"core{core}/output_0.npy")) for core in [0, 1])


def test_recorded_jobs_give_their_bytes(corpus):
    # That family has 24 submits, each of which waits out the driver's timeout.
    jobs = [job for job in corpus_jobs(corpus) if job.parent.name != "conv_fp16_split"]
    script = shlex.join(["rocket", "replay", "--core", "1", "--json", *map(str, jobs)])
    report = json.loads(vm(script, "--share", corpus).stdout)
    assert [job["wrong"] for job in report["jobs"]] == [0] * len(jobs)


def test_the_probes_survive_their_hangs():
    result = vm("rocket-test --probe --core 1; rocket-test --probe wide-output")
    held = re.findall(r"^# held: .*, as assumed", result.stdout, re.M)
    assert len(held) == len(passed(result)) >= 20
    assert "timed out" in result.stdout


def test_a_report_from_a_board_that_differs_replays_here(tmp_path):
    board, report = (
        "clamps=ignored,pool-interrupt=silent,ow-src=no-effect",
        tmp_path / "report.json",
    )
    vm(f"rocket-test --probe --report {report}", "--share", tmp_path, sim=board, status=1)
    saved = json.loads(report.read_text())
    assert saved["system"]["device"] == "/dev/accel/accel0"
    assert saved["system"]["kernel"].endswith("aarch64")
    nodes = [node.rsplit("/", 1)[1] for node in saved["device_tree"]]
    assert {"npu@27700000", "npu@27708000", "iommu@27702000"} <= set(nodes)
    failed = {one["name"]: one["answer"] for one in saved["results"] if not one["passed"]}
    assert failed == {"probe.clamps": "ignored", "probe.pool-interrupt": "silent"}

    lines = rocket("replay", report, status=1).stdout.splitlines()
    assert "probe.clamps: first difference: task 0, channel 0, row 0, column 0" in lines[0]
    assert "probe.ow-src: recorded: done on core 0; replayed: the job timed out" in lines[2]
    assert rocket("replay", report, "--device", f"sim:{board}").stdout.count("ok ") == 3


def _build_the_example(folder):
    libraries = [f"-L{OUT}/arm64/lib", "-lrocket_npu", "-Wl,--allow-shlib-undefined"]
    source, flags = ROOT / "examples/run.c", ["-Wall", "-Werror", f"-I{OUT}/arm64/include"]
    call("aarch64-linux-gnu-gcc", source, *flags, *libraries, "-o", folder / "example")


def _through_the_c_library(folder, model, data):
    _build_the_example(folder)
    shutil.copy(model, folder / "model")
    (folder / "in").write_bytes(data)
    vm(f"cd {folder}; ./example model <in >out", "--share", folder)
    report = rocket_json("run", model, "--input", folder / "in", "--output-dir", folder)
    outputs = [np.load(output["file"]) for output in report["outputs"]]
    assert (folder / "out").read_bytes() == b"".join(output.tobytes() for output in outputs)
    return outputs


def test_a_c_program_runs_a_network_through_the_library(tmp_path):
    _through_the_c_library(tmp_path, DEMO, np.random.default_rng(1).bytes(64 * 64 * 3))


def test_a_fault_is_called_one_in_each_message_and_in_a_report(tmp_path):
    _build_the_example(tmp_path)
    shutil.copy(DEMO, tmp_path / "model")
    script = f"""
        cd {tmp_path}
        rocket run model # Once it has passed its check, a fault reaches the caller.
        rocket-rig set faults=1
        rocket run model || true
        head -c {64 * 64 * 3} /dev/zero | ./example model || true
        rocket-test --report faults.json core0.floor >&2 || true
        rocket-rig set faults=0,dma-errors=1
        rocket-test --report errors.json core0.floor || true
    """
    messages = vm(script, "--share", tmp_path).stderr
    for start in ["rocket: .*", "run: ", "# .*"]:
        pattern = rf"^{start}the job faulted on core 0 .*: it may not write 0x0$"
        assert re.search(pattern, messages, re.M)
    assert "timed out" not in messages
    for name, status in [("faults", "faulted"), ("errors", "dma-error")]:
        results = json.loads((tmp_path / f"{name}.json").read_text())["results"]
        assert {one["job"]["status"] for one in results} == {status}
    replayed = rocket("replay", tmp_path / "faults.json", status=1).stdout
    assert re.search(r"recorded: the job faulted .*may not write 0x0; replayed: done", replayed)


def test_a_c_program_finds_a_person_and_a_tie(corpus, tmp_path):
    model = corpus / "models/networks/ssd_mobilenet_v1_coco_uint8.tflite"
    pixels = pictures.pixels(corpus / "models/samples/grace_hopper.bmp", 300, 300)
    _, classes, scores, _ = _through_the_c_library(tmp_path, model, pixels.tobytes())
    assert classes[scores > 0.55].tolist() == [0, 31]


def test_an_idle_npu_is_powered_off_and_wakes_up():
    result = vm(f"""
        {SWEEP}
        {UNTIL_OFF}
        grep clk_rknn_dsu0 /sys/kernel/debug/clk/clk_summary
        for core in {DRIVER}/*.npu; do echo 0 >$core/power/autosuspend_delay_ms; done
        {SWEEP}
        rocket-rig set isolation=cores
        echo on >{DRIVER}/27700000.npu/power/control
        rocket-test core0.hang
        rmmod rocket
        grep clk_rknn_dsu0 /sys/kernel/debug/clk/clk_summary
    """)
    assert len(passed(result)) == 17
    clocks = re.findall(r"clk_rknn_dsu0 +(\d+) +\d+ +\d+ +(\d+)", result.stdout)
    assert clocks == [("0", "500000000")] * 2


def test_cores_keep_their_numbers_through_unbinding():
    result = vm(f"""
        echo 27700000.npu >{DRIVER}/unbind
        rocket-test --channels 56 sweep
        rocket-test driver.job-per-task
        echo 27708000.npu >{DRIVER}/unbind
        rocket info || true
        echo 27708000.npu >{DRIVER}/bind
        echo 27700000.npu >{DRIVER}/bind
        {SWEEP}
    """)
    cores = [name.split(".")[0] for name in passed(result)]
    assert cores == ["core1"] * 4 + ["driver"] + ["core0"] * 4 + ["core1"] * 4
    assert "rocket.ko is loaded, but /dev/accel has no node" in result.stderr


def test_unbinding_does_not_race_with_an_autosuspend():
    result = vm(f"""
        echo 27708000.npu >{DRIVER}/unbind
        for delay in $(seq 30) $(seq 30); do
            echo $delay >{DRIVER}/27700000.npu/power/autosuspend_delay_ms
            echo 27700000.npu >{DRIVER}/unbind
            echo 27700000.npu >{DRIVER}/bind
        done
        {SWEEP}
        rmmod rocket
        {UNTIL_OFF}
    """)
    assert len(passed(result)) == 4


def test_clients_survive_unbinding_and_being_killed():
    result = vm(f"""
        busy() {{ while rocket-test driver.several-files; do touch /tmp/$1; done; }}
        busy killed >/dev/null &
        until [ -e /tmp/killed ]; do sleep 0.1; done
        until killall -KILL rocket-test; do sleep 0.1; done
        wait
        busy unbound >/dev/null &
        until [ -e /tmp/unbound ]; do sleep 0.1; done
        exec 3</dev/accel/accel0
        sleep 0.3
        for core in 27700000.npu 27708000.npu; do echo $core >{DRIVER}/unbind; done
        wait
        for core in 27700000.npu 27708000.npu; do echo $core >{DRIVER}/bind; done
        {SWEEP}
    """)
    assert len(passed(result)) == 8
    assert "# device: /dev/accel/" in result.stdout


def test_info_checks_each_step_and_each_core():
    script = "rocket info --json; echo SPLIT; mkdir /tmp/hidden; rocket info --root /tmp/hidden"
    as_json, in_a_container = vm(script).stdout.split("SPLIT")
    assert re.findall(r"^ok +(\w+)", in_a_container, re.M) == ["board", "selftest"]
    checks = json.loads(as_json)["checks"]
    names = ["board", "kernel", "patch", "overlay", "module", "access", "selftest"]
    assert [one["name"] for one in checks if one["passed"]] == names


def test_info_reports_a_core_that_fails():
    script = "rocket-rig set hangs=1; rocket info || echo status $?"
    result = vm(script)
    assert re.search(r"NO +selftest +core 0 failed", result.stdout)
    assert "status 1" in result.stdout


def test_a_missing_module_or_permission_is_named():
    result = vm("""
        mkdir /etc; echo 'guest:x:1000:1000::/:/bin/sh' >/etc/passwd
        su guest -c 'rocket info' || echo "status $?"
        su guest -c rocket-test || echo "status $?"
        rmmod rocket
        rocket info --device /dev/accel/accel0 || echo "status $?"
        rocket info || echo "status $?"
        rocket-test || echo "status $?"
    """)
    assert re.findall(r"status (\d)", result.stdout) == ["1", "4", "1", "1", "4"]
    assert "/dev/accel/accel0: Permission denied; join the group" in result.stderr
    assert re.search(r"ok +module .*\nNO +access .*\n.*join the render group", result.stderr)
    assert re.search(r"ok +overlay .*\nNO +module ", result.stdout)
    assert re.search(r"rocket.ko is not loaded.*Using the simulator", result.stderr)


def test_a_device_that_is_no_core_is_refused():
    script = f"""
        cd /sys/bus/platform/devices/a003000.virtio
        echo rocket >driver_override
        echo a003000.virtio >{DRIVER}/bind || echo refused
        {SWEEP}
    """
    result = vm(script)
    assert (result.stdout.split()[0], len(passed(result))) == ("refused", 8)


def test_a_board_with_broken_forms_gives_the_right_answer(corpus, tmp_path):
    model = corpus / "models/networks/resnet8_cifar10_int8.tflite"
    broken = "broken=unpadded-channels:one-core,broken=average-pool:hang,broken=chain:edge"
    run = f"rocket run {model} --core 1 --output-dir"
    result = vm(
        f"cd {tmp_path}; {run} first 2>first.log; {run} later 2>later.log; "
        "rocket forms --json >forms.json",
        *["--share", corpus, "--share", tmp_path],
        sim=broken,
    )
    assert result.stdout.count(" ran on /dev/accel/accel0, core 1") == 2
    assert (tmp_path / "first.log").read_text().count("failed its check") == 1
    assert "failed its check" not in (tmp_path / "later.log").read_text()
    forms = json.loads((tmp_path / "forms.json").read_text())["forms"]
    failed = [form["name"] for form in forms if form["verdict"] == "failed"]
    assert failed == ["average-pool", "unpadded-channels", "chain"]
    rocket("run", model, "--device", f"sim:{broken}", "--compare", "--output-dir", tmp_path / "sim")
    for start in ("first", "later"):
        outputs = (np.load(tmp_path / name / "output_0.npy") for name in (start, "sim"))
        assert np.array_equal(*outputs)
