# SPDX-License-Identifier: MIT
"""The backend in Debian's stock ggml and llama.cpp, with seeded weights."""

import dataclasses
import struct

import language_models
import pytest
from ggml_hosts import cases_of, check_sweep, client, completion, loss, on_npu, tokens_of
from language_models import QWEN3_600M, TINY
from llama_cpp import DEBIAN, HOSTS, NEWEST
from programs import OUT, ROOT, call, error_of, rocket, rocket_json

MATRICES = 7 * TINY.layers + 1


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return language_models.seeded(tmp_path_factory.mktemp("gguf") / "tiny.gguf", TINY)


def write(model, count=12, *flags, **options):
    command = completion(DEBIAN, model, "Once upon", count, *flags)
    tokens, (result, counts) = tokens_of(on_npu, command, **options)
    return tokens[1 - count :], counts, result.stderr.decode(errors="replace")


def test_our_declarations_are_those_of_each_release():
    seen = set()
    for folder in HOSTS.glob("headers/[0-9]*"):
        release = tuple(map(int, folder.name.split(".")[:2]))
        if release > (1, 1):
            continue
        abi = "k0_11" if release <= (0, 24) else "k0_27" if release <= (0, 27) else "k1_1"
        flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{folder}", f"-DABI={abi}"]
        call("g++", *flags, ROOT / "tools/tests/ggml_layouts.cc")
        seen.add(abi)
    assert len(seen) >= 2


@pytest.mark.parametrize("build", [DEBIAN, NEWEST], ids=["debian", "newest"])
def test_each_claimed_type_agrees_with_the_cpus_backend(each_chip, build, tmp_path):
    cases = check_sweep(build, tmp_path, 4)
    assert {case["layout"] for case in cases} == {case["loading"] for case in cases} == {0, 1, 2, 3}


def test_a_result_that_was_computed_ahead_is_used_only_for_the_same_rows(tmp_path):
    result, counts = on_npu(*client(DEBIAN, tmp_path), "shared")
    assert [case["error"] < 0.03 for case in cases_of(result)] == [True] * 8
    assert 8 < counts["submits"] < counts["products"] == 16


def test_weights_that_are_read_back_are_near_and_the_user_is_told(tmp_path):
    result, _ = on_npu(*client(DEBIAN, tmp_path), "read")
    assert [case["error"] < 0.03 for case in cases_of(result)] == [True] * 3
    assert result.stderr.count("reads weights back") == 1


def test_llama_cpp_keeps_its_distribution(each_chip, tiny, tmp_path):
    ratio, divergence, counts = loss(DEBIAN, tiny, tmp_path, 150, 2)
    assert abs(ratio - 1) < 0.01 and 0 < divergence < 0.001
    assert (counts["matrices"], counts["matrices_left"]) == (MATRICES, 0)


def test_a_token_takes_four_submits_a_layer_and_one_for_its_logits(tiny):
    few, more = (write(tiny, tokens)[1] for tokens in (2, 12))
    assert more["products"] - few["products"] == 10 * MATRICES
    assert more["submits"] - few["submits"] == 10 * (4 * TINY.layers + 1)
    assert rocket_json("bench", tiny)["decode"]["submits"] == 4 * TINY.layers + 1


def test_tokens_depend_on_no_sync_core_driver_or_batch(tiny):
    text, *_ = write(tiny, 24)
    assert len(set(text)) > 3
    assert write(tiny, 24, env={"ROCKET_WHOLE_SYNC": "1"})[0] == text
    assert write(tiny, 24, "--device", "ROCKET")[1]["matrices"] == MATRICES
    assert write(tiny, 24, "--ubatch-size", 3)[0] == text
    for device in ("sim:coherent=on", "sim:rk3588", "sim:rk3588,driver=mainline"):
        assert write(tiny, 24, env={"ROCKET_DEVICE": device})[0] == text
    assert write(tiny, 24, env={"ROCKET_DEVICE": "sim:short-invalidate=on"})[0] != text


@pytest.mark.parametrize("fault", ["none", "chain", "second-window", "matmul-int8:beside"])
def test_a_board_that_fails_a_form_writes_the_same(tiny, fault):
    tokens, counts, said = write(tiny, env={"ROCKET_DEVICE": f"sim:broken={fault}"})
    assert tokens == write(tiny)[0] and counts["matrices"] == MATRICES
    assert ("failed its check" in said) == (fault != "none")


def test_a_board_that_cannot_multiply_leaves_all_to_the_cpu(tiny):
    tokens, counts, _ = write(tiny, env={"ROCKET_DEVICE": "sim:broken=matmul-int8"})
    assert (counts["products"], counts["matrices_left"]) == (0, MATRICES)
    assert tokens == tokens_of(call, completion(DEBIAN, tiny, "Once upon", 12))[0][-11:]


def test_weights_past_the_limit_of_memory_stay_on_the_cpu(tiny):
    _, counts, said = write(tiny, env={"ROCKET_GGML_MIB": "1"})
    assert "may take only 1 MiB" in said and counts["packed_bytes"] < 1.05 * 2**20
    assert 0 < counts["matrices"] == MATRICES - counts["matrices_left"] < MATRICES
    _, counts, said = write(tiny, env={"ROCKET_GGML_MIB": "1G"})
    assert "'1G', which is no count of MiB" in said and counts["products"] == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('char* ggml_version() { return "7.0.0"; }', "has ggml 7.0.0, and this backend knows"),
        (
            'char* ggml_version() { return "1.1.0"; } long ggml_tensor_overhead() { return 400; }',
            "has an ABI that this backend does not know",
        ),
        ("", "does not export ggml_version"),
    ],
)
def test_another_abi_gets_a_message(tmp_path, source, message):
    (tmp_path / "host.c").write_text(f"""#include <dlfcn.h>
        {source}
        int main(int count, char** words) {{
          return ((void* (*)())dlsym(dlopen(words[1], RTLD_NOW), "ggml_backend_init"))() != 0;
        }}""")
    call("gcc", tmp_path / "host.c", "-rdynamic", "-o", tmp_path / "host")
    said = rocket("exec", "--", tmp_path / "host", OUT / "host/lib/libggml-rocket.so").stderr
    assert message in said and "nothing ran on the NPU: ggml could not use" in said


def test_bench_models_tokens_beside_their_limit(tmp_path):
    model = language_models.outline(tmp_path / "qwen.gguf", QWEN3_600M)
    report = rocket_json("bench", model)
    prompt, decode, draft = (report[name] for name in ("prompt", "decode", "draft"))
    assert decode["weight_bytes"] == 595_984_384
    assert decode["limit_tokens_per_second"] == pytest.approx(16.5e9 / 595_984_384)
    assert all(
        one["tokens_per_second"] < one["limit_tokens_per_second"] for one in (prompt, decode)
    )
    assert decode["tokens_per_second"] > 17.2 and draft["total_us"] < 1.5 * decode["total_us"]
    assert (
        rocket_json("bench", model, "--cores", "one")["decode"]["npu_us"] > 1.4 * decode["npu_us"]
    )
    assert rocket_json("bench", model, "--context", 2000)["decode"]["cpu_us"] > 3 * decode["cpu_us"]
    assert (
        "modelled on 3 core(s) of an RK3588"
        in rocket("bench", model, "--device", "sim:rk3588").stdout
    )


def test_a_gguf_file_that_cannot_be_modelled_is_refused_with_the_reason(tmp_path):
    model = language_models.outline(tmp_path / "model.gguf", TINY)
    assert "which llama.cpp runs" in error_of("run", model)
    assert "rocket exec -- llama-bench" in error_of("bench", model, "--runs", 3)
    whole = model.read_bytes()
    for damaged, reason in [
        (whole[:-9], "is truncated"),
        (whole[:4] + struct.pack(">I", 3) + whole[8:], "of version 50331648"),
        (whole[:8] + struct.pack("<Q", 2**60) + whole[16:], "over 65536 tensors"),
        (whole.replace(b"head_count\4", b"head_other\4"), "no llama.attention.head_count"),
    ]:
        model.write_bytes(damaged)
        assert reason in error_of("bench", model)
    language_models.outline(model, dataclasses.replace(TINY, layers=0))
    assert "no language model" in error_of("bench", model)
