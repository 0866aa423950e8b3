# SPDX-License-Identifier: MIT
"""The Debian packages, and so the CMake build, unpacked outside the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import ort_client
import pytest
import rknn_client
from PIL import Image
from programs import DEMO, KERNEL_OPTIONS, ROOT, call, output_for
from vm import kernel_source

PIXELS = np.random.default_rng(1).bytes(64 * 64 * 3)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    call(ROOT / "tools/package", "--output", folder, timeout=2000)
    packages = list(folder.glob("*/*.deb"))
    assert len(packages) == 12
    for package in packages:
        call("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root"


@pytest.fixture(scope="module")
def libraries(root):
    return next(root.glob("usr/lib/*/librocket_npu.so.0")).parent


@pytest.fixture
def scores(tmp_path, monkeypatch):
    """What Bazel's build gives. The test starts in a folder with the files model and input."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO, "model")
    (tmp_path / "input").write_bytes(PIXELS)
    return output_for(DEMO, tmp_path / "input")


def test_the_programs_run(root, scores):
    call(root / "usr/bin/rocket", "run", "model", "--input", "input", "--output-dir", ".")
    assert np.array_equal(np.load("output_0.npy"), scores)
    assert "pass:8 fail:0" in call(root / "usr/bin/rocket-test", "--channels", 56, "sweep").stdout
    for name in ("image.jpg", "image.png"):
        Image.frombytes("RGB", (64, 64), PIXELS).save(name)
        call(root / "usr/bin/rocket", "run", "model", "--input", name, "--output-dir", ".")
        assert np.array_equal(np.load("output_0.npy"), output_for(DEMO, Path(name)))


def test_a_c_program_builds_with_pkg_config(root, libraries, scores):
    env = {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = call("pkg-config", "--cflags", "--libs", "rocket-npu", env=env).stdout.split()
    call("cc", "-Wall", "-Wextra", "-Werror", ROOT / "examples/run.c", *flags, "-o", "run")
    call("sh", "-c", "./run model <input >output", env={"LD_LIBRARY_PATH": str(libraries)})
    assert np.array_equal(np.fromfile("output", np.uint8), scores[0])


def test_a_cpp_program_builds_with_cmake(root, scores):
    call("cmake", "-S", ROOT / "examples", "-B", "build", f"-DCMAKE_PREFIX_PATH={root}/usr")
    call("cmake", "--build", "build")
    assert int(call("sh", "-c", "build/best_class model <input").stdout) == scores.argmax()


def test_python_and_litert_find_their_libraries(root, libraries, scores):
    script = """if True:
        import sys, numpy, rocket_npu
        from ai_edge_litert.interpreter import Interpreter, load_delegate
        pixels = numpy.fromfile("input", numpy.uint8).reshape(1, 64, 64, 3)
        print(rocket_npu.Session("model").run(pixels)[0].argmax())
        delegated = Interpreter("model", experimental_delegates=[load_delegate(sys.argv[1])])
        delegated.allocate_tensors()
        delegated.set_tensor(delegated.get_input_details()[0]["index"], pixels)
        delegated.invoke()
        print(delegated.get_tensor(delegated.get_output_details()[0]["index"]).argmax())
    """
    # As without the development package.
    shutil.copy(libraries / "librocket_npu.so.0", ".")
    env = {"LD_LIBRARY_PATH": ".", "PYTHONPATH": f"{root}/usr/lib/python3/dist-packages"}
    result = call(
        sys.executable, "-c", script, libraries / "rocket-npu/librocket_delegate.so", env=env
    )
    assert result.stdout.split() == [str(scores.argmax())] * 2


def test_rocket_exec_finds_its_hooks(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ort_client.prepare(tmp_path)
    ort_client.build(tmp_path, Path(onnxruntime.__file__).parent)
    opens = "import onnxruntime; onnxruntime.InferenceSession('model.onnx')"
    script = f'{ort_client.COMMAND}; {sys.executable} -c "{opens}"'
    result = call(root / "usr/bin/rocket", "exec", "--json", "--", "sh", "-c", script)
    assert ort_client.usage(result)["nodes_taken"] == 6
    ort_client.expect_output(tmp_path)


def test_the_stand_ins_lie_apart_until_rocket_exec_puts_them_in_place(root, libraries, scores):
    folder = libraries / "rocket-npu/rknn"
    assert {*root.glob("**/librknnrt*"), *root.glob("**/rknnlite*")} == {
        folder / "librknnrt.so",
        folder / "python/rknnlite",
    }
    rknn_client.build(Path(), folder)
    call("./client", status=127)
    opens = (
        "from rknnlite.api import RKNNLite as R; r = R(); r.load_rknn('model'); r.init_runtime()"
    )
    script = f'./client model input output; {sys.executable} -B -c "{opens}"'
    result = call(root / "usr/bin/rocket", "exec", "--rknn", "--json", "--", "sh", "-c", script)
    assert ort_client.usage(result)["contexts"] == 2
    assert np.fromfile("output", np.float32).argmax() == scores.argmax()


def test_systemd_accepts_the_service(root, tmp_path):
    unit = (root / "lib/systemd/system/rocket-serve.service").read_text()
    (tmp_path / "rocket-serve.service").write_text(unit.replace("=/usr/bin", f"={root}/usr/bin"))
    result = call("systemd-analyze", "verify", "--man=no", tmp_path / "rocket-serve.service")
    assert "rocket-serve" not in result.stderr


def test_the_libraries_export_their_api_and_need_little(root, libraries):
    def exported(name):
        return set(call("nm", "-D", "--defined-only", "-j", libraries / name).stdout.split())

    def needed(name):
        return set(
            re.findall(r"NEEDED +lib([^.]+)", call("objdump", "-p", libraries / name).stdout)
        )

    header = call("cpp", root / "usr/include/rocket_npu.h").stdout
    assert exported("librocket_npu.so") == set(re.findall(r"\b(rocket_\w+)\(", header))
    assert needed("librocket_npu.so") <= {"c", "m", "drm", "stdc++", "gcc_s"}
    delegate = "rocket-npu/librocket_delegate.so"
    assert exported(delegate) == {
        f"tflite_plugin_{verb}_delegate" for verb in ["create", "destroy"]
    }
    assert needed(delegate) <= {"c", "m", "drm"}
    backend = "rocket-npu/libggml-rocket.so"
    assert exported(backend) == {"ggml_backend_init"} and needed(backend) <= {"c", "m", "drm"}
    provider, preload = (
        "rocket-npu/libonnxruntime_providers_rocket.so",
        "rocket-npu/librocket_preload.so",
    )
    assert exported(provider) == {"CreateEpFactories", "ReleaseEpFactory"}
    assert needed(provider) <= {"c", "m", "drm"}
    assert (exported(preload), needed(preload)) == ({"OrtGetApiBase"}, {"c"})


@pytest.mark.parametrize("name", [path.stem for path in sorted(ROOT.glob("dts/overlays/*.dtso"))])
def test_an_overlay_is_what_the_kernels_headers_give(root, name):
    flags = [
        "-nostdinc",
        "-undef",
        "-x",
        "assembler-with-cpp",
        f"-I{kernel_source('oldest')}/include",
    ]
    text = call("cpp", *flags, ROOT / f"dts/overlays/{name}.dtso").stdout
    blob = subprocess.run(
        ["dtc", "-q", "-@", "-O", "dtb"], input=text.encode(), capture_output=True
    )
    assert (root / f"usr/share/rocket-npu/overlays/{name}.dtbo").read_bytes() == blob.stdout


def _dkms_build(root, folder, headers, status):
    (source,) = root.glob("usr/src/rocket-npu-*")
    version = source.name.removeprefix("rocket-npu-")
    trees = ["--dkmstree", folder, "--sourcetree", source.parent, "--kernelsourcedir", headers]
    command = ["/usr/sbin/dkms", "build", f"rocket-npu/{version}", "-k", "1.2.3/aarch64", *trees]
    return call(
        *command, env={"ARCH": "arm64", "CROSS_COMPILE": "aarch64-linux-gnu-"}, status=status
    )


def test_dkms_builds_the_module(root, tmp_path):
    _dkms_build(root, tmp_path, kernel_source("oldest").parent / "build", 0)
    (module,) = tmp_path.glob("rocket-npu/*/1.2.3/aarch64/module/rocket.ko*")
    assert b"rockchip,rk3576-rknn-core" in module.read_bytes()


def test_dkms_names_what_a_kernel_lacks(root, tmp_path):
    config = (kernel_source("oldest").parent / "build/.config").read_text()
    (tmp_path / "headers/include").mkdir(parents=True)
    (tmp_path / "headers/.config").write_text(config.replace("CONFIG_DRM_ACCEL=y\n", ""))
    result = _dkms_build(root, tmp_path, tmp_path / "headers", 77)
    assert "Linux 1.2.3 lacks CONFIG_DRM_ACCEL" in result.stderr


def test_the_fragment_gives_a_kernel_what_dkms_needs(tmp_path):
    fragment = f"KCONFIG_ALLCONFIG={ROOT}/packaging/rocket-npu.cfg"
    source = kernel_source("oldest")
    call("make", "-C", source, f"O={tmp_path}", "ARCH=arm64", fragment, "allnoconfig")
    enabled = re.findall(r"^CONFIG_(\w+)=[ym]", (tmp_path / ".config").read_text(), re.M)
    assert "DRM_ACCEL" in KERNEL_OPTIONS
    assert set(KERNEL_OPTIONS) <= set(enabled)
