# SPDX-License-Identifier: MIT
"""Published transformers. docs/transformers.md has the figures."""

import hashlib
import sys

import numpy as np
import pytest
import rocket_npu
import transformer_agreement
import write_text
from PIL import Image
from programs import OUT, ROOT, call
from tokenizers import Tokenizer

PROMPT = "The camera above the garage saw"


def test_minilm():
    cosine, share = transformer_agreement.minilm()
    assert cosine > 0.999999 and share >= 0.99


def test_dinov2(tmp_path):
    Image.effect_mandelbrot((224, 224), (-2, -1.5, 1, 1.5), 50).save(tmp_path / "image.png")
    cosine, share = transformer_agreement.dinov2_small(tmp_path / "image.png")
    assert cosine > 0.999999 and share >= 0.99


def test_the_example_writes_in_fp16_what_the_cpu_writes():
    def text(precision):
        command = [
            sys.executable,
            ROOT / "examples/write_text.py",
            PROMPT,
            "--precision",
            precision,
        ]
        return call(*command, env={"PYTHONPATH": str(OUT / "host/python")}).stdout

    expected = text("cpu")
    assert len(expected.split()) > 20
    assert text("fp16") == expected


def decode(precision, device, counts=(7, 1, 13, 3, 1, 5), **options):
    """Each count is of the rows of one step: the model's own token, then others of the prompt."""
    model = write_text.Gpt2(
        write_text.MODEL, write_text.on_npu(rocket_npu.Device(device, **options), precision)
    )
    tokenizer = Tokenizer.from_file(str(write_text.locate(write_text.MODEL, "tokenizer.json")))
    prompt = list(tokenizer.compile().encode(PROMPT * 3).ids)
    tokens, logits = prompt[:1], []
    for count in counts:
        hidden = model.feed([tokens[-1], *prompt[1:count]])
        logits.append(model.logits(hidden).tobytes())
        tokens.append(int(np.frombuffer(logits[-1], np.float32).argmax()))
    return tokens, logits, hashlib.sha256(hidden.tobytes()).hexdigest()


@pytest.mark.parametrize("precision", ["fp16", "int8", "int4"])
def test_identity_gate(precision):
    ranged = decode(precision, "sim")
    assert len(set(ranged[0])) > 3
    assert decode(precision, "sim", whole_sync=True) == ranged
    assert decode(precision, "sim:coherent=on") == ranged
    for fault in ("short-invalidate", "short-clean"):
        _, logits, _ = decode(precision, f"sim:{fault}=on", counts=(7, 1))
        assert logits != ranged[1][:2]
