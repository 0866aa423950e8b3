# SPDX-License-Identifier: MIT
"""The device tree and the root file system of one boot."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import paths
from .spec import Spec

# The modules are loaded in this order.
KERNEL_MODULES = [
    "drivers/gpu/drm/scheduler/gpu-sched.ko",
    "drivers/gpu/drm/drm_shmem_helper.ko",
    "drivers/devfreq/governor_simpleondemand.ko",
]
MAINLINE_MODULE = "drivers/accel/rocket/rocket.ko"
LOADER = "ld-linux-aarch64.so.1"
SYSTEM_LIBRARIES = [LOADER, "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"]


def compile_device_tree(spec: Spec, result: Path) -> None:
    source = spec.tree
    if source.suffix == ".dtb":
        shutil.copy(source, result)
        return
    includes = [f"-I{spec.kernel_folder}/source/include", f"-I{paths.ROOT}/dts"]
    cpp = ["cpp", "-nostdinc", "-undef", "-x", "assembler-with-cpp", *includes, str(source)]
    text = subprocess.run(cpp, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["dtc", "-q", "-O", "dtb", "-o", result], check=True, input=text)


def _system_library(name: str) -> Path:
    ask = ["aarch64-linux-gnu-g++", f"-print-file-name={name}"]
    return Path(subprocess.run(ask, check=True, capture_output=True, text=True).stdout.strip())


def _files(spec: Spec) -> dict[str, Path]:
    built = spec.kernel_folder / "build"
    files = {
        "init": paths.ROOT / "tools/machine/init",
        "machine/bin/busybox": paths.ARM64_ROOT / "bin/busybox",
        "machine/lib/libdrm.so.2": paths.ARM64_ROOT / "usr/lib/aarch64-linux-gnu/libdrm.so.2",
        "machine/bin/rocket-rig": paths.OUT / "machine/bin/rocket-rig",
        "machine/bin/host-work": paths.OUT / "machine/bin/host-work",
        "machine/rocket.ko": paths.MODULES[spec.kernel],
    }
    if (built / MAINLINE_MODULE).exists():
        files["machine/mainline-rocket.ko"] = built / MAINLINE_MODULE
    for index, module in enumerate(KERNEL_MODULES):
        files[f"machine/modules/{index}-{Path(module).name}"] = built / module
    for name in SYSTEM_LIBRARIES:
        files[f"machine/lib/{name}"] = _system_library(name)
    return files


def _mounts(shares: Sequence[Path]) -> str:
    """Each share appears where it really is, and also where it was named, if that is a link."""
    lines = []
    for index, share in enumerate(shares):
        real, named = shlex.quote(str(share.resolve())), shlex.quote(str(share))
        options = "trans=virtio,version=9p2000.L,msize=524288"
        lines += [f"mkdir -p {real}", f"mount -t 9p -o {options} share{index} {real}"]
        if real != named:
            lines.append(f"[ {named} -ef {real} ] || (mkdir -p {named}; mount {real} {named})")
    return "\n".join(lines) + "\n"


def _command(command: Sequence[str]) -> str:
    here = shlex.quote(str(Path.cwd()))
    return f"mkdir -p {here} && cd {here} && exec {shlex.join(command)}\n"


def _options(spec: Spec) -> str:
    """Returns the shell variables that the machine's init reads."""
    values = {
        "load": "" if spec.no_load else "yes",
        "leaks": "yes" if spec.leaks else "",
        "ROCKET_OPTIONS": "" if spec.settles else "skip_board_checks=1",
    }
    return "".join(f"{name}={value}\n" for name, value in values.items())


def pack_root(spec: Spec, work: Path, result: Path) -> None:
    """The machine's own files lie under /machine, where no shared folder hides them."""
    root = work / "root"
    for folder in ["bin", "dev", "lib", "proc", "sys", "tmp"]:
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name, source in _files(spec).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    for folder in ["bin", "lib"]:
        shutil.copytree(paths.OUT / "arm64" / folder, root / "machine/board" / folder)
    (root / "bin/sh").symlink_to("/machine/bin/busybox")
    (root / "lib" / LOADER).symlink_to(f"/machine/lib/{LOADER}")
    scripts = {
        "mounts": _mounts(spec.share),
        "command": _command(spec.command),
        "options": _options(spec),
    }
    for name, script in scripts.items():
        (root / "machine" / name).write_text(script, errors="surrogateescape")

    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with result.open("wb") as archive:
        cpio = ["cpio", "--create", "--quiet", "--format=newc", "--owner=0:0"]
        subprocess.run(cpio, check=True, cwd=root, input=names.encode(), stdout=archive)
