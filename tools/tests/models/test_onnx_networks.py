# SPDX-License-Identifier: MIT
"""Trained ONNX networks, unchanged and with no options, against ONNX Runtime on real inputs."""

import functools
import json
import os
from pathlib import Path

import from_tensorflow
import numpy as np
import onnxruntime
import pictures
import published
import pytest
import rocket_npu
from PIL import Image
from programs import ROOT, rocket_json

pytestmark = pytest.mark.usefixtures("each_chip")

# These are phonemes, in the International Phonetic Alphabet.
# ruff: noqa: RUF001
SENTENCES = (
    "ðə bˈɜːtʃ kənˈuː slˈɪd.",
    "ɡlˈuː ðə ʃˈiːt tə ðə dˈɑːɹk blˈuː bˈækɡɹaʊnd.",
    "həlˈoʊ.",
)


class Pair:
    """One model in both runtimes. Each run must agree, and most of its work be the NPU's."""

    def __init__(self, path, cosine=0.9999, share=0.95):
        self.path, self.cosine, self.share = path, cosine, share
        self.ours = rocket_npu.Session(path)
        self.theirs = onnxruntime.InferenceSession(path)

    def run(self, *inputs):
        ours = self.ours.run(*inputs)
        names = [port.name for port in self.theirs.get_inputs()]
        theirs = self.theirs.run(None, dict(zip(names, inputs, strict=True)))
        cosines = []
        for got, want in zip(ours, theirs, strict=True):
            assert got.shape == want.shape
            a, b = got.astype(float).ravel(), want.astype(float).ravel()
            cosines.append(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
        share = self.ours.model.npu_share
        print(f"{self.path.name} {inputs[0].shape}: cosine {min(cosines):.6f}, NPU {share:.1%}")
        assert min(cosines) >= self.cosine
        assert share >= self.share
        return ours, theirs

    def submits(self, array):
        shape = "x".join(map(str, array.shape))
        return rocket_json("inspect", self.path, "--shape", shape)["submits"]


def planes(image, height, width):
    """Returns RGB planes from 0 to 1."""
    pixels = np.asarray(image.convert("RGB").resize((width, height)), np.float32)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 255)


def signed(name, height, width, box=None):
    return planes(Image.open(published.picture(name)).crop(box), height, width) * 2 - 1


def line_of_text(index, width):
    top, bottom = ((8, 36), (46, 66), (64, 84))[index]
    return signed("page", 48, width, (0, top, width * (bottom - top) // 48, bottom))


def phonemes(sentence):
    ids = json.loads(published.voice(".onnx.json").read_text())["phoneme_id_map"]
    spelt = [ids[letter][0] for letter in "^" + "_".join(sentence) + "_$"]
    return np.array([spelt]), np.array([len(spelt)]), np.array([0, 1, 0], np.float32)


@functools.cache
def speech():
    """Returns a second of silence and then a sentence, at 16 kHz."""
    voice = onnxruntime.InferenceSession(published.voice())
    names = [port.name for port in voice.get_inputs()]
    wave = voice.run(None, dict(zip(names, phonemes(SENTENCES[1]), strict=True)))[0].ravel()
    resampled = np.interp(np.arange(0, len(wave), 22050 / 16000), np.arange(len(wave)), wave)
    return np.concatenate([np.zeros(16000), resampled]).astype(np.float32)


def test_the_face_detector_finds_the_same_boxes():
    pair = Pair(published.face_detector())
    face = Image.open(published.picture("astronaut"))
    mirrored = face.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    batch = np.concatenate([planes(image, 256, 192) for image in (face, mirrored)])
    for images in (planes(face, 320, 320), planes(face, 416, 384), batch):
        (ours,), (theirs,) = pair.run(images)
        for got, want in zip(ours, theirs, strict=True):
            best = want[4:].max(0).argmax()
            assert got[4:, best].argmax() == want[4:, best].argmax() == 1
            assert want[5, best] > 0.5
            assert np.abs(got[4:] - want[4:]).max() < 0.01
            found = want[4:].max(0) > 0.25
            assert np.abs(got[:4, found] - want[:4, found]).max() < 0.5
    assert pair.submits(planes(face, 320, 320)) == 1


def test_the_text_detector_finds_the_same_lines():
    pair = Pair(published.ocr("det"))
    for height, width in ((192, 384), (288, 576), (224, 416)):
        (ours,), (theirs,) = pair.run(page := signed("page", height, width))
        assert (theirs > 0.3).mean() > 0.1
        assert ((ours > 0.3) != (theirs > 0.3)).mean() < 0.001
    assert pair.submits(page) == 1


def test_the_reader_gives_the_same_text():
    # On the RK3588, the check of precision gives some of its layers to the CPU.
    pair = Pair(
        published.ocr("rec"), share=0.9 if "rk3588" in os.environ["ROCKET_DEVICE"] else 0.95
    )
    alphabet = ["", *pair.theirs.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]

    def text(scores):
        best = scores[0].argmax(1)
        return "".join(alphabet[i] for i in best[np.diff(best, prepend=0) != 0])

    for index, (width, word) in enumerate(((520, "Region"), (320, "first"), (404, "background"))):
        (ours,), (theirs,) = pair.run(line_of_text(index, width))
        assert text(ours) == text(theirs)
        assert word in text(ours)


def test_the_classifier_tells_which_lines_are_upside_down():
    pair = Pair(published.ocr("cls"))
    lines = np.concatenate([line_of_text(index, 192) for index in range(3)])
    for count in (1, 2, 3):
        batch = np.concatenate([lines[:count], lines[:1, :, ::-1, ::-1]])
        (ours,), (theirs,) = pair.run(batch)
        assert list(ours.argmax(1)) == list(theirs.argmax(1)) == [0] * count + [1]
    assert pair.submits(lines) == 1


def test_magika_names_the_same_types():
    pair = Pair(published.magika())
    files = [ROOT / "README.md", Path(__file__), ROOT / "tools/check", published.picture("page")]
    ends = [(data := path.read_bytes())[:1024] + data[-1024:] for path in files]
    features = np.array([list(one) for one in ends], np.int32)
    for batch in (features[:1], features[1:3], features):
        (ours,), (theirs,) = pair.run(batch)
        assert list(ours.argmax(1)) == list(theirs.argmax(1))
    assert len(set(ours.argmax(1))) == 4


@pytest.mark.filterwarnings("ignore:most of")
@pytest.mark.parametrize("name", ["silero_vad", "silero_vad_16k_op15"])
def test_the_voice_detector_follows_a_stream(name):
    pair = Pair(published.vad(name), share=0)
    for streams in (1, 2, 3):
        state, heard = np.zeros((2, streams, 128), np.float32), []
        for start in range(12000, 24000, 512):
            chunks = np.stack([speech()[start + 99 * i :][:576] for i in range(streams)])
            (ours, state), (theirs, _) = pair.run(chunks, state, np.array(16000))
            assert np.abs(ours - theirs).max() < 0.005
            heard.append(ours[0, 0] > 0.5)
        assert not heard[0]
        assert heard[-1]


@pytest.mark.filterwarnings("ignore:most of")
def test_the_voice_detector_takes_a_whole_recording():
    pair = Pair(published.vad("silero_vad_16k_sequence"), share=0)
    chunks = np.lib.stride_tricks.sliding_window_view(speech(), 576)[::512]
    state = np.zeros((1, 1, 128), np.float32)
    for count in (40, 57, len(chunks)):
        (ours, *_), (theirs, *_) = pair.run(chunks[:count].copy(), state, state)
        assert np.array_equal(ours > 0.5, theirs > 0.5)
        assert 0 < (ours > 0.5).mean() < 1


# A rounding to eight bits can go the other way in two runtimes, so the quantised one is less close.
@pytest.mark.parametrize(("file", "cosine"), [("model", 0.9999), ("model_quantized", 0.98)])
def test_minilm_embeds_text_of_any_length(file, cosine):
    pair = Pair(published.minilm(f"onnx/{file}.onnx"), cosine)
    vocabulary = json.loads(published.minilm("tokenizer.json").read_text())["model"]["vocab"]
    words = [one for one in (ROOT / "docs/npu.md").read_text().lower().split() if one in vocabulary]
    for count in (5, 21, 90):
        ids = np.array([[vocabulary[word] for word in ("[CLS]", *words[:count], "[SEP]")]])
        pair.run(ids, np.ones_like(ids), np.zeros_like(ids))


def test_piper_speaks_the_same():
    pair = Pair(published.voice())
    for sentence in SENTENCES:
        (ours,), _ = pair.run(*phonemes(sentence))
        assert ours.size > 8000


@pytest.mark.parametrize("name", ["resnet50", "vit"])
def test_classifiers_from_tensorflow_see_a_cat(name):
    pair = Pair(from_tensorflow.exported(name, published.CACHE))
    cat = pictures.planar(published.picture("chelsea"), 224, imagenet=name == "resnet50")
    (ours,), (theirs,) = pair.run(cat if name == "resnet50" else cat * 2 - 1)
    assert ours.argmax() == theirs.argmax() == 285
    assert name == "vit" or pair.submits(cat) == 1


def test_whispers_encoder_hears_the_same():
    samples = np.pad(speech(), (200, 480200 - len(speech())))
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160][:3000]
    power = np.abs(np.fft.rfft(frames * np.hanning(400))) ** 2
    # These are triangular bands, evenly spaced in mels.
    edges = 700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 82))
    bands = [np.interp(np.arange(201) * 40, edges[i : i + 3], (0, 1, 0)) for i in range(80)]
    logs = np.log10(np.maximum(bands @ power.T / 40, 1e-10))
    features = (np.maximum(logs, logs.max() - 8) + 4) / 4
    Pair(from_tensorflow.exported("whisper", published.CACHE)).run(features[None].astype("f4"))
