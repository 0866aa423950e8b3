# SPDX-License-Identifier: MIT
"""Generates text with GPT-2. The products with weights run on the NPU, and the rest in NumPy.

It needs the packages numpy, safetensors, tokenizers (1.0 or later) and huggingface-hub.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rocket_npu
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Array = NDArray[Any]
# Takes a layer's weights, and returns the function that multiplies rows by them.
Backend = Callable[[Array], Callable[[Array], Array]]

MODEL = "distilbert/distilgpt2"
MAX_ROWS = 16


def on_npu(device: rocket_npu.Device, precision: str = "fp16", group: int = 0) -> Backend:
    return lambda weights: rocket_npu.Matmul(
        device, weights, max_rows=MAX_ROWS, precision=precision, group=group
    )


def on_cpu(weights: Array) -> Callable[[Array], Array]:
    return lambda rows: rows @ weights


def locate(model: str, name: str) -> Path:
    return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))


class Gpt2:
    """`model` is a folder, or a name on Hugging Face. It remembers the tokens that it is fed."""

    def __init__(self, model: str, backend: Backend) -> None:
        self.config = json.loads(locate(model, "config.json").read_text())
        if self.config.get("model_type") != "gpt2":
            raise ValueError(f"{model} is not a GPT-2")
        stored = load_file(locate(model, "model.safetensors"))
        self.values = {name.removeprefix("transformer."): one for name, one in stored.items()}
        self.products = {
            name.removesuffix(".weight"): backend(self.values.pop(name))
            for name in list(self.values)
            if ".c_" in name and name.endswith(".weight")
        }
        self.logits = backend(self.values["wte.weight"].T)
        heads, width = self.config["n_head"], self.config["n_embd"]
        self.cache = [np.empty((2, heads, 0, width // heads), np.float32)] * self.config["n_layer"]

    def feed(self, tokens: Sequence[int]) -> Array:
        """Returns the last token's hidden state, which `logits` takes."""
        for start in range(0, len(tokens), MAX_ROWS):
            hidden = self._step(tokens[start : start + MAX_ROWS])
        last: Array = hidden[-1]
        return last

    def generate(self, prompt: Sequence[int], count: int) -> Iterator[int]:
        """Decodes greedily, taking the likeliest token each time."""
        for _ in range(count):
            prompt = [int(self.logits(self.feed(prompt)).argmax())]
            yield prompt[0]

    def _step(self, tokens: Sequence[int]) -> Array:
        places = self.cache[0].shape[2] + np.arange(len(tokens))
        x = self.values["wte.weight"][list(tokens)] + self.values["wpe.weight"][places]
        for layer in range(self.config["n_layer"]):
            name = f"h.{layer}"
            parts = self._linear(f"{name}.attn.c_attn", self._norm(f"{name}.ln_1", x))
            x = x + self._linear(f"{name}.attn.c_proj", self._attend(layer, parts, places))
            y = self._linear(f"{name}.mlp.c_fc", self._norm(f"{name}.ln_2", x))
            y = 0.5 * y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3)))
            x = x + self._linear(f"{name}.mlp.c_proj", y)
        return self._norm("ln_f", x)

    def _linear(self, name: str, x: Array) -> Array:
        result: Array = self.products[name](x) + self.values[f"{name}.bias"]
        return result

    def _norm(self, name: str, x: Array) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_epsilon"])
        scaled = (x - x.mean(-1, keepdims=True)) / deviation
        result: Array = scaled * self.values[f"{name}.weight"] + self.values[f"{name}.bias"]
        return result

    def _attend(self, layer: int, parts: Array, places: Array) -> Array:
        by_head = parts.reshape(len(places), 3, self.config["n_head"], -1).transpose(1, 2, 0, 3)
        self.cache[layer] = np.concatenate([self.cache[layer], by_head[1:]], axis=2)
        keys, values = self.cache[layer]
        scores = by_head[0] @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5
        scores[:, np.arange(keys.shape[1]) > places[:, None]] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Array = (shares / shares.sum(-1, keepdims=True)) @ values
        return mixed.swapaxes(0, 1).reshape(len(places), -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    parser.add_argument("--precision", choices=("fp16", "int8", "int4", "cpu"), default="fp16")
    parser.add_argument("--group", type=int, default=0, help="weights that share a scale")
    parser.add_argument("--device", help="auto, sim or a node; the default is $ROCKET_DEVICE")
    arguments = parser.parse_args()
    try:
        device = None if arguments.precision == "cpu" else rocket_npu.Device(arguments.device)
        backend = on_npu(device, arguments.precision, arguments.group) if device else on_cpu
        model = Gpt2(arguments.model, backend)
    except (rocket_npu.Error, OSError, ValueError) as error:
        parser.error(str(error))
    tokenizer = Tokenizer.from_file(str(locate(arguments.model, "tokenizer.json"))).compile()
    prompt = list(tokenizer.encode(arguments.prompt).ids)
    room = model.config["n_positions"]
    if not prompt or len(prompt) + arguments.tokens > room:
        parser.error(f"the prompt must not be empty, and the text can have {room} tokens")
    print(tokenizer.decode([*prompt, *model.generate(prompt, arguments.tokens)]))
    if device:
        for way, used in zip(("CPU", "NPU"), device.sync_counters(), strict=True):
            print(f"synced to the {way}: {used.bytes} bytes in {used.calls} calls", file=sys.stderr)


if __name__ == "__main__":
    main()
