# SPDX-License-Identifier: MIT
"""Writes GGUF files: SmolLM2 from its published weights, and models of seeded weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    hidden: int
    heads: int
    cached_heads: int
    head_width: int
    vocabulary: int
    architecture: str = "llama"

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The embedding also makes the logits."""
        queries, keys = self.heads * self.head_width, self.cached_heads * self.head_width
        layer: dict[str, tuple[int, ...]] = {
            "attn_norm": (self.width,),
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
            "ffn_norm": (self.width,),
            "ffn_gate": (self.hidden, self.width),
            "ffn_up": (self.hidden, self.width),
            "ffn_down": (self.width, self.hidden),
        }
        if self.architecture == "qwen3":
            layer |= {"attn_q_norm": (self.head_width,), "attn_k_norm": (self.head_width,)}
        yield "token_embd.weight", (self.vocabulary, self.width)
        yield "output_norm.weight", (self.width,)
        for index in range(self.layers):
            yield from ((f"blk.{index}.{name}.weight", shape) for name, shape in layer.items())

    def writer(self, path: Path) -> gguf.GGUFWriter:
        writer = gguf.GGUFWriter(path, self.architecture)
        writer.add_context_length(8192)
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.hidden)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.cached_heads)
        writer.add_key_length(self.head_width)
        writer.add_value_length(self.head_width)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_rope_freq_base(1e5)
        return writer


TINY = Sizes(2, 256, 512, 4, 2, 64, 320)
SMOLLM2_135M = Sizes(30, 576, 1536, 9, 3, 64, 49152)
QWEN3_600M = Sizes(28, 1024, 3072, 16, 8, 128, 151936, "qwen3")


def finish(writer: gguf.GGUFWriter, weights: bool = True) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    if weights:
        writer.write_tensors_to_file()
    else:
        writer.write_ti_data_to_file()
    writer.close()


def outline(path: Path, sizes: Sizes) -> Path:
    """The file ends before its weights, which is enough for `rocket bench`."""
    writer = sizes.writer(path)
    for name, shape in sizes.tensors():
        dtype = np.dtype(np.float16 if len(shape) == 2 else np.float32)
        writer.add_tensor_info(name, shape, dtype, int(np.prod(shape)) * dtype.itemsize)
    finish(writer, weights=False)
    return path


def seeded(path: Path, sizes: Sizes) -> Path:
    """Its tokens are bytes, and then numbered words. A few channels are outliers."""
    writer, random = sizes.writer(path), np.random.default_rng(1)
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    words = [f"\u2581w{index}" for index in range(sizes.vocabulary - len(tokens))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens + words)
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(words))
    for name, shape in sizes.tensors():
        if len(shape) == 1:
            writer.add_tensor(name, np.where(random.random(shape) < 0.01, 8, 1).astype(np.float32))
        else:
            values = random.standard_normal(shape, np.float32) / shape[1] ** 0.5
            writer.add_tensor(name, values.astype(np.float16))
    finish(writer)
    return path


def smollm2(path: Path) -> Path:
    def fetch(name: str) -> bytes:
        return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M", name)).read_bytes()

    sizes, tokenizer = SMOLLM2_135M, json.loads(fetch("tokenizer.json"))
    writer, vocabulary = sizes.writer(path), tokenizer["model"]["vocab"]
    added = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if index in added else 1 for index in range(len(vocabulary))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, sizes.layers)
    tensors = safetensors.deserialize(fetch("model.safetensors"))  # type: ignore[no-untyped-call]
    for name, stored in sorted(tensors):
        # The weights are bfloat16, which is the upper half of a float32.
        bits = np.frombuffer(stored["data"], np.uint16).astype(np.uint32) << 16
        values = bits.view(np.float32).reshape(stored["shape"])
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp turns neighbouring channels together, and Transformers a head's two halves.
            halves = values.reshape(-1, 2, sizes.head_width // 2, sizes.width)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        dtype = np.float16 if values.ndim == 2 else np.float32
        writer.add_tensor(str(names.get_name(name, (".weight",))), values.astype(dtype))
    finish(writer)
    return path
