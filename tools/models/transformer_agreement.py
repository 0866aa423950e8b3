# SPDX-License-Identifier: MIT
"""Measures transformers against ONNX Runtime."""

import argparse
import tempfile
from pathlib import Path

import frameworks
import numpy as np
import onnx
import pictures
from dinov2 import dinov2
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Padding, Tokenizer

SENTENCES = (
    "A parcel was left at the front door at nine.",
    "The neighbour's cat crossed the garden twice, and then sat down on the bonnet of the car.",
)


def compare(model: Path, inputs: frameworks.Arrays, *flags: str) -> tuple[float, float]:
    """Returns the lowest cosine similarity of any token, and the NPU's share of the work."""
    ours = frameworks.rocket_run(model, inputs, *flags)[0].astype(float)
    theirs = frameworks.onnx_runtime(model, inputs, optimised=True)[0].astype(float)
    lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    share = frameworks.rocket("inspect", model, *flags)["npu_share"]
    return float(((ours * theirs).sum(-1) / lengths).min()), share


def minilm() -> tuple[float, float]:
    """Compares MiniLM on a batch of two sentences, one of them padded."""
    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.padding = Padding(length=32)
    encoded = [tokenizer.compile().encode(sentence) for sentence in SENTENCES]
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = [np.array([getattr(one, key) for one in encoded], np.int64) for key in fields.values()]
    model = Path(hf_hub_download(name, "onnx/model.onnx"))
    return compare(model, inputs, *(f"--shape={port}=2x32" for port in fields))


def dinov2_small(image: Path) -> tuple[float, float]:
    weights = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(dinov2(weights), f"{folder}/model.onnx")
        return compare(Path(folder, "model.onnx"), [pictures.planar(image, 224, True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a photograph")
    image = parser.parse_args().image
    for name, (cosine, share) in {"MiniLM": minilm(), "DINOv2": dinov2_small(image)}.items():
        print(f"{name}: least cosine {cosine:.6f}, {share:.2%} on the NPU")


if __name__ == "__main__":
    main()
