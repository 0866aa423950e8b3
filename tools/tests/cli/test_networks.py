# SPDX-License-Identifier: MIT
"""Whole networks against their frameworks. docs/models.md has the figures."""

import agreement
import export
import numpy as np
import pictures
import pytest
from networks import TFLITE
from PIL import Image
from programs import rocket_json


def expect_good_plan(plan):
    assert plan["npu_share"] >= 0.999
    assert plan["live_bytes"] <= plan["activation_bytes"] <= 1.2 * plan["live_bytes"]
    # An operator that needs no work neither starts nor ends a run.
    working = [op["runs_on"] for op in plan["operators"] if op["tasks"] or op["runs_on"] == "CPU"]
    assert 1 <= plan["submits"] <= " ".join(["CPU", *working]).count("CPU NPU")


def test_the_list_is_the_corpus(corpus):
    assert sorted(path.stem for path in corpus.glob("models/networks/*")) == TFLITE


@pytest.mark.usefixtures("each_chip")
@pytest.mark.parametrize("name", TFLITE)
def test_tflite(corpus, tmp_path, name):
    model = corpus / f"models/networks/{name}.tflite"
    photographs = pictures.photographs(corpus / "models/samples")
    ours, delegated, peer = agreement.measure_tflite(model, photographs).values()
    all_same = ours.same >= 0.99 * ours.total
    assert all_same or ours.difference is not None
    assert (ours.total > 0) == (peer.total > 0)
    assert delegated == ours
    if ours.difference is not None:
        # A few scores decide this figure, so on four images it varies threefold by chance.
        crops = pictures.crops(photographs, 6, tmp_path)
        ours, peer = agreement.measure_tflite(model, crops, ("delegate", "optimised")).values()
        assert ours.difference <= max(2 * peer.difference, 0.01)
        # MoveNet's key points jump at any change of rounding, also between LiteRT's own kernels.
        assert all_same or 0.99 * peer.total > peer.same <= ours.same + 0.03 * ours.total
    expect_good_plan(rocket_json("inspect", model))


@pytest.mark.parametrize("name", TFLITE)
def test_the_rk3588_takes_the_same_share_with_either_driver(corpus, name):
    model = corpus / f"models/networks/{name}.tflite"
    devices = ("sim", "sim:rk3588", "sim:rk3588,driver=mainline")
    first, *others = (rocket_json("inspect", model, "--device", one) for one in devices)
    assert [plan["npu_share"] for plan in others] == [first["npu_share"]] * 2
    assert others[0]["submits"] <= first["submits"]


@pytest.mark.parametrize("name", export.NETWORKS)
def test_onnx(corpus, tmp_path, name):
    images = [corpus / "models/samples/grace_hopper.bmp"]
    export.export(name, images, tmp_path)
    # Calibration leaves some layers of ResNet-50 in float, and takes a minute to find them.
    for form in ("", "_qdq", "_qoperator")[name == "resnet50" :]:
        figures = agreement.measure_onnx(tmp_path / f"{name}{form}.onnx", images, tmp_path)
        ours = figures["run"]
        if form:
            assert ours.same >= 0.99 * ours.total > 0
            assert ours.difference < 0.1
        else:  # Our calibration, beside ONNX Runtime's.
            assert ours.difference < 1.2 * figures["optimised"].difference
        expect_good_plan(rocket_json("inspect", tmp_path / "saved"))


def test_a_photograph_is_classified(corpus):
    models = corpus / "models"
    report = rocket_json(
        "run",
        models / "networks/mobilenet_v2_1.0_224_int8.tflite",
        "--input",
        models / "samples/cat.bmp",
        "--labels",
        models / "samples/imagenet_labels.txt",
    )
    assert report["outputs"][0]["top"][0]["label"] == "Egyptian cat"


def test_a_photograph_gets_its_boxes(corpus, tmp_path):
    models = corpus / "models"
    photograph = models / "samples/grace_hopper.bmp"
    report = rocket_json(
        "run",
        models / "networks/ssd_mobilenet_v1_coco_uint8.tflite",
        "--input",
        photograph,
        "--labels",
        models / "samples/ssd_mobilenet_v1_coco_labels.txt",
        "--threshold",
        0.55,
        "--draw",
        tmp_path / "boxes.png",
    )
    assert [box["label"] for box in report["detections"]] == ["person", "tie"]
    changed = np.asarray(Image.open(tmp_path / "boxes.png")) != np.asarray(Image.open(photograph))
    assert 0.005 < changed.mean() < 0.1
