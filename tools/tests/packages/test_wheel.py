# SPDX-License-Identifier: MIT
"""The wheel, built by pip from a git URL."""

import shutil
import sys

import numpy as np
import ort_client
from programs import DEMO, ROOT, call, output_for


def test_pip_installs_from_a_git_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT, "clone", ignore=shutil.ignore_patterns(".git", "out"))
    for command in ["init", "add .", "-c user.name=test -c user.email=test@invalid commit -m all"]:
        call("git", "-C", "clone", *command.split())
    # A build beside the sources has the same relative paths each time, as a compiler cache needs.
    options = ["--no-deps", "--target", "site", "--config-settings", "build-dir=out"]
    url = f"git+file://{tmp_path}/clone"
    call(sys.executable, "-m", "pip", "install", *options, url, timeout=2000)
    shutil.rmtree("clone")
    (record,) = tmp_path.glob("site/*.dist-info/WHEEL")
    assert "Tag: py3-none-linux_" in record.read_text()

    np.save("input.npy", np.random.default_rng(1).integers(0, 256, (1, 64, 64, 3), np.uint8))
    script = """if True:
        import sys, numpy, rocket_npu
        from ai_edge_litert.interpreter import load_delegate
        numpy.save("scores.npy", rocket_npu.Session(sys.argv[1]).run(numpy.load("input.npy"))[0])
        load_delegate(rocket_npu.delegate_path())
        print(rocket_npu.delegate_path())
    """
    result = call(sys.executable, "-c", script, DEMO, env={"PYTHONPATH": "site"})
    assert result.stdout.startswith(f"{tmp_path}/site/")
    assert np.array_equal(np.load("scores.npy"), output_for(DEMO, tmp_path / "input.npy"))

    ort_client.prepare(tmp_path)
    script = """if True:
        import numpy, onnxruntime as ort, rocket_npu
        ort.register_execution_provider_library("rocket", rocket_npu.onnxruntime_path())
        session = ort.InferenceSession("model.onnx", providers=["RocketExecutionProvider"])
        session.disable_fallback()
        x = numpy.fromfile("input", "f4").reshape(1, 16, 32, 32)
        session.run(None, {"x": x})[0].tofile("output")
        print(rocket_npu.onnxruntime_path())
    """
    for folders in ("site", "site/rocket_npu/site:site"):
        result = call(sys.executable, "-c", script, env={"PYTHONPATH": folders})
        assert result.stdout.startswith(f"{tmp_path}/site/")
        ort_client.expect_output(tmp_path)
