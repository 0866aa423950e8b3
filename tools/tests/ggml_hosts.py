# SPDX-License-Identifier: MIT
"""Running ggml's programs, with our backend and without."""

import json
import os
import re
import tempfile
from pathlib import Path

import numpy as np
from programs import ROOT, call, rocket

TEXT = "/usr/share/common-licenses/GPL-3"
CLAIMED = """f16 bf16 q4_0 q4_1 q5_0 q5_1 q8_0 q2_K q3_K q4_K q5_K q6_K iq3_xxs iq3_s iq4_nl iq4_xs
mxfp4""".split()  # noqa: SIM905


def on_npu(*command, **options):
    """Returns the result, and the backend's own counts."""
    result = rocket("exec", "--json", "--", *command, **options)
    said = os.fsdecode(result.stderr)
    return result, json.loads(said[said.rindex('{"sessions"') :])["ggml"]


def client(build, folder):
    flags = [f"-I{build.prefix}/include", *build.libraries.glob("libggml.so")]
    flags += [build.libraries / "libggml-base.so", "-lm", "-Wl,--allow-shlib-undefined"]
    flags += [f"-Wl,-rpath,{build.libraries}"] * (not build.needs_newer_libc)
    call("gcc", "-O1", ROOT / "tools/tests/ggml_client.c", *flags, "-o", folder / "client")
    return build.start(folder / "client")


def cases_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def check_sweep(build, folder, seeds):
    result, counts = on_npu(*client(build, folder), "sweep", seeds)
    cases = cases_of(result)
    assert {case["type"] for case in cases} == set(CLAIMED)
    assert counts["products"] == len(cases) == seeds * len(CLAIMED)
    for case in cases:
        # The CPU rounds the rows to eight bits. A patch has the other weights rounded once more.
        assert case["ours"] and case["error"] < (0.25 if case["loading"] == 3 else 0.016), case
    return cases


def completion(build, model, prompt, tokens, *flags):
    sampling = ["-n", tokens, "--temp", 0, "--ignore-eos", "--no-display-prompt", "-c", 512]
    return [*build.tool("completion"), "-m", model, "-p", prompt, "-t", 1, *sampling, *flags]


def tokens_of(run, command, **options):
    """Returns the tokens, and what `run` does. llama.cpp may exit before it has printed all."""
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state")
        outcome = run(
            *command, "--prompt-cache", state, "--prompt-cache-all", text=False, **options
        )
        words = np.fromfile(state, np.int32)
    return words[3 : 3 + words[2]].tolist(), outcome


def loss(build, model, folder, context, chunks):
    """Returns our perplexity over the CPU's, the mean KL divergence, and the backend's counts."""
    command = [*build.tool("perplexity"), "-m", model, "-f", TEXT, "-c", context, "-b", context]
    command += ["--chunks", chunks, "--kl-divergence-base", folder / "logits"]
    call(*command)
    result, counts = on_npu(*command, "-t", 1, "--kl-divergence")
    ratio, divergence = (
        float(re.search(rf"Mean +{name} *: *(\S+)", result.stdout + result.stderr)[1])
        for name in (r"PPL\(Q\)/PPL\(base\)", "KLD")
    )
    return ratio, divergence, counts
