# SPDX-License-Identifier: MIT
"""Programs from PyPI, unchanged, with and without `rocket exec`."""

import json
import wave
from pathlib import Path

import frameworks
import frigate
import from_tensorflow
import numpy as np
import onnx
import ort_client
import pictures
import provider
import published
import pytest
from environments import python_with
from programs import call, rocket, rocket_json
from test_onnx_networks import SENTENCES

APPLICATIONS = ["rapidocr==3.10.0 piper-tts==1.8.0 sherpa-onnx==2.0.4 onnxruntime==1.32.0"]
SENTENCE = "The birch canoe slid on the smooth planks."


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def python():
    return python_with(published.CACHE / "applications", APPLICATIONS)


def on_the_npu(*command):
    """ONNX Runtime may hide a run that has failed, but the provider counts it."""
    result = rocket("exec", "--json", "--", *command)
    usage = ort_client.usage(result)
    print(usage)
    assert [usage[key] for key in ("failed_runs", "runs_left", "layers_left")] == [0] * 3, (
        result.stderr
    )
    assert usage["npu_share"] >= 0.99
    return result


def expect_same_sound(ours, theirs):
    assert len(ours) == len(theirs) > 20000
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    print(f"cosine {cosine:.6f}")
    assert cosine > 0.9995


def test_rapidocr_reads_a_page(python):
    script = "import sys, rapidocr; print(*rapidocr.RapidOCR()(sys.argv[1]).txts, sep='\\n')"
    command = [python, "-c", script, published.picture("page")]
    text = on_the_npu(*command).stdout
    assert "Region-based segmentation" in text
    assert text == call(*command).stdout


def test_piper_speaks(python):
    published.voice(".onnx.json")
    command = [python, "-m", "piper", "--model", published.voice(), "--noise-scale", 0]
    command += ["--noise-w-scale", 0, "--output-file"]
    sounds = []
    for run, name in ((on_the_npu, "ours.wav"), (call, "theirs.wav")):
        run(*command, name, "--", SENTENCE)
        with wave.open(name) as sound:
            sounds.append(1.0 * np.frombuffer(sound.readframes(sound.getnframes()), np.int16))
    expect_same_sound(*sounds)


def test_sherpa_onnx_speaks(python, tmp_path):
    """It has an ONNX Runtime of its own. It wants a voice of piper's with its settings inside."""
    voice, settings = (
        onnx.load(published.voice()),
        json.loads(published.voice(".onnx.json").read_text()),
    )
    properties = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    properties |= {"has_espeak": "1", "n_speakers": "1", "sample_rate": "22050"}
    onnx.helper.set_model_props(voice, properties)
    onnx.save(voice, "voice.onnx")
    tokens = "".join(f"{sign} {ids[0]}\n" for sign, ids in settings["phoneme_id_map"].items())
    (tmp_path / "tokens.txt").write_text(tokens)
    script = f"""if True:
        import sys, numpy, sherpa_onnx as s
        vits = s.OfflineTtsVitsModelConfig(
            model="voice.onnx", tokens="tokens.txt", noise_scale=0, noise_scale_w=0)
        speaker = s.OfflineTts(s.OfflineTtsConfig(model=s.OfflineTtsModelConfig(vits=vits)))
        how = s.GenerationConfig()
        how.phoneme_codepoints = [{list(map(ord, SENTENCES[1]))}]
        numpy.save(sys.argv[1], speaker.generate("It is given as phonemes.", how).samples)
    """
    on_the_npu(python, "-c", script, "ours.npy")
    call(python, "-c", script, "theirs.npy")
    expect_same_sound(np.load("ours.npy"), np.load("theirs.npy"))


@pytest.mark.parametrize("version", ["1.22.1", "1.23.2"])
def test_the_oldest_onnx_runtime_and_the_one_before(tmp_path, version):
    python = python_with(published.CACHE / f"onnxruntime-{version}", [f"onnxruntime=={version}"])
    ort_client.prepare(tmp_path)
    script = """if True:
        import numpy, onnxruntime
        session = onnxruntime.InferenceSession("model.onnx")
        session.disable_fallback()
        x = numpy.fromfile("input", "f4").reshape(1, 16, 32, 32)
        session.run(None, {"x": x})[0].tofile("output")
    """
    said = rocket("exec", "--", python, "-c", script).stderr
    assert ("needs 1.23 or later" in said) == (version < "1.23")
    ort_client.expect_output(tmp_path, on_the_npu=version >= "1.23")


def test_the_server_finds_the_face_that_onnx_runtime_finds(tmp_path):
    model, frame = (
        published.face_detector(),
        pictures.planar(published.picture("astronaut"), 320, False),
    )
    expected = frigate.yolo_rows(*provider.on_the_cpu(model).run(None, {"images": frame}), 320)
    assert expected[0, 0] == 1
    with frigate.serving(tmp_path) as server:
        rows = frigate.Client(server.address).load(model.read_bytes()).detect(frame)
    np.testing.assert_allclose(rows, expected, atol=0.003)


def test_the_server_finds_the_cat_that_onnx_runtime_finds_with_ssd(tmp_path, corpus):
    source = corpus / "models/networks/ssd_mobilenet_v1_coco_uint8.tflite"
    converter = [from_tensorflow.tensorflow_python(published.CACHE), "-m", "tf2onnx.convert"]
    call(*converter, "--tflite", source, "--opset", 13, "--output", "ssd.onnx")
    frame = np.uint8(pictures.pixels(corpus / "models/samples/cat.bmp", 300, 300))
    boxes, classes, scores, _ = frameworks.onnx_runtime(tmp_path / "ssd.onnx", [frame])
    expected = np.c_[classes[0], scores[0], boxes[0].clip(0, 1)][scores[0] >= 0.4]
    with frigate.serving(tmp_path) as server:
        rows = (
            frigate.Client(server.address).load(Path("ssd.onnx").read_bytes()).detect(frame, "ssd")
        )
    assert len(expected) == np.count_nonzero(rows[:, 1]) > 0
    np.testing.assert_allclose(rows[: len(expected)], expected, atol=0.04)


def test_rocket_run_names_the_face_from_the_models_metadata():
    options = [
        "--input",
        published.picture("astronaut"),
        "--normalize",
        "unit",
        "--shape",
        "1x3x320x320",
    ]
    (box,) = rocket_json("run", published.face_detector(), *options, "--draw", "boxes.png")[
        "detections"
    ]
    assert box["label"] == "FACE_FEMALE"
