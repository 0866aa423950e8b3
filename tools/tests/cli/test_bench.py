# SPDX-License-Identifier: MIT
"""`rocket bench`, the cost model behind it, and what the compiler makes of that."""

import json
import re
import statistics

import against_vendor
import benchmark
import cost_fit
import export
import numpy as np
import performance
import pictures
import pytest
import rknn_cases
import rocket_npu
from programs import DEMO, ROOT, error_of, rocket, rocket_json


def test_it_times_counts_and_models(tmp_path):
    report = rocket_json("bench", DEMO, "--runs", 5, "--trace", tmp_path / "trace.json")
    timed, model = report["measured"], report["modelled"]
    assert (timed["simulated"], timed["runs"], report["submits"], report["ioctls"]) == (
        True,
        5,
        1,
        3,
    )
    assert report["bytes_synced"] == timed["synced_to_npu"] + timed["synced_to_cpu"] > 0
    plan = rocket_json("inspect", DEMO)
    assert (report["modelled_ms"], report["npu_mac_share"]) == (plan["modelled_ms"], 1)
    work = pytest.approx(model["npu_us"] + model["cpu_us"])
    assert sum(op["modelled_us"] for op in plan["operators"]) == work
    assert 0 < timed["least_us"] <= timed["median_us"] <= timed["p90_us"] <= timed["most_us"]
    parts = ("npu_us", "submits_us", "syncs_us", "layout_us", "cpu_us")
    assert sum(model[part] for part in parts) == pytest.approx(model["total_us"])
    assert sum(layer["us"] for layer in report["layers"]) == work
    assert model["total_us"] > max(model["mac_limit_us"], model["bandwidth_limit_us"]) > 0

    spans = [
        one
        for one in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        if one["ph"] == "X"
    ]
    assert sum(one["pid"] == 2 for one in spans) == 5
    assert sum(one["dur"] for one in spans if one["pid"] == 1) == pytest.approx(
        model["total_us"], abs=0.1
    )
    text = rocket("bench", DEMO, "--depth", 2, "--cores", "frames").stdout
    assert "modelled at 500 MHz" in text and "on the simulator, whose time is no NPU's" in text


def test_the_model_is_the_one_that_was_fitted():
    report = rocket_json("bench", DEMO, "--runs", 0, "--clock-mhz", cost_fit.MHZ)
    constants = cost_fit.frozen()
    tasks = np.array([[task[key] for key in cost_fit.COLUMNS] for task in report["tasks"]], float)
    expected = cost_fit.work_time(tasks, constants) + len(tasks) * constants[0] + constants[-1]
    assert report["modelled"]["npu_us"] == pytest.approx(expected)
    assert "measured" not in report
    assert (
        rocket_json("bench", DEMO, "--runs", 0, "--clock-mhz", 100)["modelled"]["npu_us"] > expected
    )


def test_the_default_clock_is_the_drivers():
    # The RK3576 comes first. The RK3588's clock runs faster than the rate that it is asked for.
    hz, _ = re.findall(r"\.default_hz = (\d+)", (ROOT / "kernel/rocket_soc.c").read_text())
    assert rocket_json("bench", DEMO, "--runs", 0)["modelled"]["mhz"] == int(hz) / 1e6


def test_the_manuals_times_are_those_of_default_settings(corpus, tmp_path):
    export.export("resnet18", pictures.photographs(corpus / "models/samples"), tmp_path)
    networks = {name: corpus / path for name, path in performance.MOBILENETS.items()}
    networks["ResNet-18"] = performance.with_image_input(tmp_path / "resnet18_qdq.onnx")
    _, table = performance.PAGE.read_text().split("<!-- latency -->")
    for name, model in networks.items():
        row = re.search(rf"^\| {name} \| ([\d.]+) ", table, re.M)
        whole = performance.modelled(model)["total_us"]
        assert whole == pytest.approx(float(row[1]), rel=0.01), "run tools/performance --modelled"


def test_it_takes_a_vendors_file_and_spares_the_model(tmp_path):
    model = rknn_cases.layer(rknn_cases.convolution(tmp_path)).save(tmp_path / "model.rknn")
    assert [layer["operator"] for layer in rocket_json("bench", model)["layers"]] == ["Conv"]
    assert "is the model itself" in error_of("bench", model, "--trace", model)
    assert "one frame at a time" in error_of("bench", model, "--core", 0, "--depth", 2)


def test_plain_forms_can_be_asked_for_in_either_way():
    def tasks(*flags, **env):
        return rocket_json("bench", DEMO, "--runs", 1, *flags, env=env)["tasks"]

    assert tasks() != tasks("--plain") == tasks(ROCKET_PLAIN="1")


@pytest.mark.parametrize("cores", ["one", "frames", "layers"])
def test_frames_come_back_in_order_from_one_array(cores):
    session = rocket_npu.Session(DEMO, device="sim")
    frames = np.random.default_rng(1).integers(0, 256, (5, *session.inputs[0].shape), np.uint8)

    def camera():
        frame = np.empty_like(frames[0])
        for frame[:] in frames:
            yield frame

    results = list(rocket_npu.Model(DEMO, device="sim", cores=cores).map(camera(), 3))
    assert np.array_equal(results, [session.run(frame) for frame in frames])


def test_our_programs_cost_no_more_than_the_vendors_but_for_one_that_is_unsafe(corpus):
    ratios = against_vendor.ratios(corpus)
    assert len(ratios) >= 144
    # Its average that leaves padding out is unreliable, so ours goes through fp16.
    assert ratios.pop("pool_avg_c32_k3s1_16") < 3
    assert statistics.geometric_mean(ratios.values()) <= 1
    assert max(ratios.values()) <= 1.01


def test_the_benchmark_sets_measured_figures_beside_modelled_ones():
    def cells(text):
        head, _, row = (line.strip("| ").split(" | ") for line in text.splitlines())
        assert len(head) == len(row)
        return row

    timed = {"demo": benchmark.Network(DEMO, vendor="7")}
    modelled, both = cells(benchmark.speeds(timed)), cells(benchmark.speeds(timed, "sim"))
    whole = performance.modelled(DEMO, "--clock-mhz", 950)["total_us"]
    assert modelled[:3] == ["demo", "1", f"{whole:.2f}"] and both[:-4] == modelled
    assert both[-4] == "the simulator" and all(float(cell) > 0 for cell in both[-3:])
    name, peer, cold, *others = cells(benchmark.openings(timed, [], None))
    assert (name, peer, len(others)) == ("demo", "LiteRT", 5) and float(cold) > 0
