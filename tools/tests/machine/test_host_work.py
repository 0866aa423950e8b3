# SPDX-License-Identifier: MIT
"""The host's code for AArch64."""

import json
import shutil

import host_counts
from programs import DEMO, OUT, ROOT, call
from vm import vm


def test_each_neon_kernel_gives_its_scalar_twins_bytes():
    """On a Cortex-A53, so that an instruction newer than ARMv8.0 fails."""
    result = call("qemu-aarch64", "-cpu", "cortex-a53", OUT / "machine/bin/check-kernels")
    assert result.stdout == "28000 runs agree\n"


def test_a_forked_child_shares_no_buffer_with_its_parent(tmp_path):
    flags = [f"-I{OUT}/arm64/include", f"-L{OUT}/arm64/lib", "-Wl,--allow-shlib-undefined"]
    source = ROOT / "tools/tests/machine/forking.c"
    call("aarch64-linux-gnu-gcc", source, *flags, "-lrocket_npu", "-o", tmp_path / "forking")
    shutil.copy(DEMO, tmp_path / "model")
    vm(f"cd {tmp_path}; ./forking model", "--share", tmp_path)


def test_an_inference_is_three_ioctls_and_allocates_nothing(corpus):
    model = corpus / "models/networks/mobilenet_v1_1.0_224_embedding_uint8.tflite"
    script = f"host-work {model}; rocket bench {model} --runs 1 --json"
    first, rest = vm(script, "--steady-clock", "--share", corpus).stdout.split("\n", 1)
    counts, report = json.loads(first), json.loads(rest)
    timed = report["measured"]
    assert (counts["allocations"], counts["ioctls"], counts["other_calls"]) == (0, 3, 0)
    assert 10_000 < counts["instructions"] < 500_000
    assert (report["submits"], report["ioctls"], timed["simulated"]) == (1, 3, False)
    assert (timed["synced_to_npu"], timed["synced_to_cpu"]) == (224 * 224 * 3, 64 * 64)


def test_the_cost_model_counts_about_as_many_instructions_as_run(tmp_path):
    ratios = host_counts.ratios(tmp_path)
    assert all(0.75 < ratio < 1.33 for ratio in ratios.values()), ratios


def test_a_tokens_product_allocates_nothing_and_only_syncs_starts_and_waits():
    counts = json.loads(vm("host-work 1024 2048", "--steady-clock").stdout)
    assert (counts["allocations"], counts["ioctls"], counts["other_calls"]) == (0, 2 + 2 * 2, 0)
    assert 10_000 < counts["instructions"] < 50_000
