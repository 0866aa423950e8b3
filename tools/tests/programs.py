# SPDX-License-Identifier: MIT
"""Running the built programs as a user does."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "out"
DEMO = OUT / "demo.tflite"
# Without these DKMS passes over a kernel.
KERNEL_OPTIONS = re.findall(r'[" ]CONFIG_(\w+)', (ROOT / "packaging/dkms/dkms.conf").read_text())


def call(*command, status=0, env=None, timeout=1000, text=True):
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=text,
        env={"ROCKET_DEVICE": "sim", **os.environ, **(env or {})},
        timeout=timeout,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def rocket(*arguments, **options):
    return call(OUT / "host/bin/rocket", *arguments, **options)


def rocket_test(*arguments, **options):
    return call(OUT / "host/bin/rocket-test", *arguments, **options)


def rocket_json(*arguments, **options):
    return json.loads(rocket(*arguments, "--json", **options).stdout)


def error_of(*arguments, status=2):
    result = rocket(*arguments, status=status)
    assert result.stdout == ""
    return result.stderr


def output_for(model, input_file, *options):
    folder = input_file.parent / "outputs"
    rocket("run", model, "--input", input_file, "--output-dir", folder, *options)
    return np.load(folder / "output_0.npy")


def corpus_jobs(corpus):
    jobs = sorted(path.parent for path in corpus.glob("jobs*/*/*/job.json"))
    assert jobs
    return jobs
