# SPDX-License-Identifier: MIT
"""Published transformers. docs/transformers.md has the figures."""

import hashlib
import sys

import numpy as np
import onnx
import pytest
import rocket_npu
import transformer_agreement
import write_text
from onnx_builder import Graph
from PIL import Image
from programs import OUT, ROOT, call, rocket
from tokenizers import Tokenizer

PROMPT = "The camera above the garage saw"


def test_minilm():
    cosine, share = transformer_agreement.minilm()
    assert cosine > 0.999999 and share >= 0.99


def test_dinov2(tmp_path):
    Image.effect_mandelbrot((224, 224), (-2, -1.5, 1, 1.5), 50).save(tmp_path / "image.png")
    cosine, share = transformer_agreement.dinov2_small(tmp_path / "image.png")
    assert cosine > 0.9999 and share >= 0.99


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


def test_eight_bits_keep_distilgpt2s_tokens():
    tokenizer = Tokenizer.from_file(str(write_text.locate(write_text.MODEL, "tokenizer.json")))
    prompt = list(tokenizer.compile().encode(PROMPT).ids)
    backends = write_text.on_cpu, write_text.on_npu(rocket_npu.Device("sim"), "int8")
    exact, ours = (write_text.Gpt2(write_text.MODEL, backend) for backend in backends)
    agreed = 0
    for token in exact.generate(prompt, 32):
        agreed += next(ours.generate(prompt, 1)) == token
        prompt = [token]
    assert agreed >= 30


@pytest.mark.parametrize(("level", "precision", "bound"), [(0, "fp16", 1e-5), (4, "int8", 0.01)])
def test_few_bit_weights_of_onnx_are_rounded_only_if_the_model_allows_it(
    each_chip, level, precision, bound, tmp_path
):
    random, g = np.random.default_rng(1), Graph()
    packed, scales = random.integers(0, 256, (96, 5, 16), np.uint8), random.random((96, 5), "f4")
    sizes = {"K": 160, "N": 96, "block_size": 32, "accuracy_level": level}
    y = g("MatMulNBits", g.input("x", [1, 3, 160]), packed, scales, **sizes)
    g.nodes[0].domain = "com.microsoft"
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph(
        g.nodes, "", g.inputs, [onnx.ValueInfoProto(name=y)], g.constants
    )
    model, x = tmp_path / "model.onnx", random.standard_normal((1, 3, 160), "f4")
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), model)
    x[..., 7] = 300
    steps = np.stack([packed & 15, packed >> 4], -1).reshape(96, 5, 32) - 8.0
    exact = x @ (steps * scales[..., None]).reshape(96, 160).T
    assert f"as a matmul in {precision}" in rocket("inspect", model).stdout
    rocket("compile", model, "-o", tmp_path / "saved")
    (result,), (again,) = (rocket_npu.Session(f).run(x) for f in (model, tmp_path / "saved"))
    assert np.linalg.norm(result - exact) < bound * np.linalg.norm(exact)
    np.testing.assert_array_equal(result, again)
