# SPDX-License-Identifier: MIT
"""SmolLM2-135M in stock builds of llama.cpp. docs/llama-cpp.md has the figures."""

import dataclasses
import sys

import language_models
import pytest
from ggml_hosts import check_sweep, completion, loss, on_npu, tokens_of
from llama_cpp import CONDA, DEBIAN
from programs import OUT, call

BUILDS = {"conda": CONDA, "debian": DEBIAN}
PROMPT = "The capital of France is"


@pytest.fixture(scope="module")
def smollm2(tmp_path_factory):
    return language_models.smollm2(tmp_path_factory.mktemp("smollm2") / "F16.gguf")


def as_type(model, name):
    path = model.with_stem(name)
    if not path.exists():
        call(*DEBIAN.tool("quantize"), model, path, name)
    return path


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("name", ["F16", "Q8_0", "Q4_0", "Q4_K_M"])
def test_the_model_is_kept(smollm2, build, name, tmp_path):
    ratio, divergence, counts = loss(BUILDS[build], as_type(smollm2, name), tmp_path, 512, 4)
    print(f"{build} {name}: perplexity {ratio - 1:+.2%}, KL divergence {divergence:.4f}, {counts}")
    assert abs(ratio - 1) < 0.01 and divergence < 0.01
    assert (counts["matrices"], counts["matrices_left"]) == (211, 0)
    assert counts["device_bytes"] < 1.2 * counts["packed_bytes"]


@pytest.mark.parametrize("build", BUILDS)
def test_it_writes_the_same_with_ranged_and_whole_sync(smollm2, build, each_chip):
    command = completion(BUILDS[build], as_type(smollm2, "Q8_0"), PROMPT, 16)
    ranged, (result, counts) = tokens_of(on_npu, command)
    print(result.stdout, counts)
    assert counts["products"] >= 16 * 211 and len(set(ranged)) > 8
    assert tokens_of(on_npu, command, env={"ROCKET_WHOLE_SYNC": "1"})[0] == ranged


def test_the_process_grows_by_little_more_than_the_packed_weights(smollm2):
    """The file stays mapped in both runs. The sim's memory is coherent, so it holds one copy."""

    def peak(*command):
        # A child's peak starts from its parent's, so the parent must be small.
        script = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
        settings = {"ROCKET_DEVICE": "sim:coherent=on"}
        return 1024 * int(call(sys.executable, "-c", script, *command, env=settings).stdout)

    command = completion(CONDA, as_type(smollm2, "Q8_0"), PROMPT * 20, 4)
    grown = peak(OUT / "host/bin/rocket", "exec", "--", *command) - peak(*command)
    ratio = grown / on_npu(*command)[1]["packed_bytes"]
    print(f"it grows by {ratio:.3f} times the packed weights")
    assert 0.9 < ratio < 1.2


def test_condas_ggml_agrees_in_each_claimed_type(each_chip, tmp_path):
    check_sweep(CONDA, tmp_path, 16)


def test_a_model_of_over_4_gib_runs(tmp_path):
    """It needs about 9 GB of disk and 5 GB of memory."""
    sizes = dataclasses.replace(language_models.TINY, layers=21, width=4096, hidden=16384)
    command = completion(DEBIAN, language_models.seeded(tmp_path / "large.gguf", sizes), "a", 3)
    settings = {"ROCKET_DEVICE": "sim:coherent=on", "ROCKET_GGML_MIB": "8000"}
    tokens, (_, counts) = tokens_of(on_npu, command, env=settings)
    assert counts["packed_bytes"] > 2**32 and counts["matrices_left"] == 0
    assert tokens == tokens_of(call, command)[0]
    (tmp_path / "large.gguf").unlink()
