# SPDX-License-Identifier: MIT
"""The corpus's whole .rknn networks, their inputs, and the answers that they must give."""

import itertools
import json

import numpy as np

# By chip, with the simulator for it.
FOLDERS = {"sim": "networks", "sim:rk3588": "rk3588/rknn"}


def _answers(corpus, name):
    return json.loads((corpus / "networks/answers.json").read_text())[name]


def expect_plate(corpus, scores):
    answer = _answers(corpus, "lprnet")
    classes = [one for one, _ in itertools.groupby(scores[0].argmax(0)) if one != 67]
    assert "".join(answer["characters"][one] for one in classes) == answer["text"]


def _regions(mask):
    """The bounds of each connected region, as left, top, right and bottom."""
    left = set(map(tuple, np.argwhere(mask).tolist()))
    while left:
        region = [left.pop()]
        for y, x in region:
            near = left & set(itertools.product((y - 1, y, y + 1), (x - 1, x, x + 1)))
            left -= near
            region += near
        yield np.array([*np.min(region, 0)[::-1], *np.max(region, 0)[::-1]])


def expect_lines(corpus, probabilities):
    """One region lies in each of the boxes that a board gave, and spans most of its length."""
    regions = [one * 500 / 480 for one in _regions(probabilities[0, 0] > 0.3)]
    boxes = _answers(corpus, "ppocrv4_det")["boxes"]
    assert len(regions) == len(boxes) == 16
    for box in boxes:
        first, last = np.min(box["corners"], 0), np.max(box["corners"], 0)
        (inside,) = (
            one for one in regions if all(one[:2] >= first - 1) and all(one[2:] <= last + 1)
        )
        assert max((inside[2:] - inside[:2]) / (last - first)) > 0.6, box


def expect_cats(corpus, scores):
    assert np.argsort(-scores[0])[:3].tolist() == [285, 281, 282]


def expect_states(corpus, states):
    expected = np.load(corpus / "rk3588/rknn/bert_output.npy")
    np.testing.assert_allclose(states, expected, rtol=0, atol=0.02)


_BERT = [f"rk3588/rknn/bert_{name}" for name in ("input_ids", "attention_mask", "token_type_ids")]
_NETWORKS = {
    "lprnet": (["networks/lprnet_input"], expect_plate),
    "ppocrv4_det": (["networks/ppocrv4_det_input"], expect_lines),
    "mobilenet_v2": (["rk3588/rknn/mobilenet_v2_input"], expect_cats),
    "bert": (_BERT, expect_states),
}
ALL = [("sim", "lprnet"), ("sim", "ppocrv4_det"), *(("sim:rk3588", name) for name in _NETWORKS)]


class Network:
    def __init__(self, corpus, device, name):
        self.corpus, self.device = corpus, device
        self.path = corpus / FOLDERS[device] / f"{name}.rknn"
        files, self._expect = _NETWORKS[name]
        self.input_paths = [corpus / f"{file}.npy" for file in files]
        self.inputs = [np.load(path) for path in self.input_paths]

    def expect_answer(self, real_output):
        self._expect(self.corpus, real_output)
