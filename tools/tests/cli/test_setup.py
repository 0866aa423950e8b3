# SPDX-License-Identifier: MIT
"""`rocket info` and `rocket overlay`, on folders that look like a board at each step."""

import json
import platform
import random
import subprocess

import pytest
from programs import KERNEL_OPTIONS, OUT, ROOT, call, error_of, rocket, rocket_json

TREE = "sys/firmware/devicetree/base"
POWER = f"{TREE}/soc/power-management@27380000/power-controller"
RELEASE = "6.18.3-edge-rockchip64"
CONFIG = "".join(f"CONFIG_{option}=y\n" for option in KERNEL_OPTIONS)
SETTINGS = "boot/armbianEnv.txt"
DRIVER = "sys/bus/platform/drivers/rocket"


def cores(status):
    files = {"compatible": "rockchip,rk3576-rknn-core\0", "status": f"{status}\0"}
    return {f"{TREE}/soc/npu@{n}/{name}": text for n in "01" for name, text in files.items()}


STOCK = {
    f"{TREE}/model": "Radxa ROCK 4D\0",
    f"{POWER}/compatible": "rockchip,rk3576-power-controller\0",
    f"{POWER}/power-domain@7/domain-supply": "the GPU's",
    "proc/sys/kernel/osrelease": f"{RELEASE}\n",
    f"boot/config-{RELEASE}": CONFIG,
    SETTINGS: "verbosity=1\n",
    **{
        f"usr/share/rocket-npu/overlays/{name}.dtbo": name
        for name in ["rk3576-npu", "rk3576-npu-enable"]
    },
}
PATCHED = STOCK | {f"{POWER}/power-domain@0/power-domain@1/power-domain@2/resets": ""}
ENABLED = PATCHED | cores("okay")
MODULES = f"lib/modules/{RELEASE}/modules.dep"
INSTALLED = ENABLED | {MODULES: "updates/dkms/rocket.ko.xz:\n"}
LOADED = INSTALLED | {"sys/module/rocket/parameters/skip_board_checks": "N\n"}
BOUND = LOADED | {f"{DRIVER}/{n}.npu/of_node": "" for n in "01"}
READY = BOUND | {"sys/bus/platform/devices/rknn/accel/accel1/dev": "", "dev/accel/accel1": ""}


def lay_out(root, files):
    for name, text in files.items():
        if text is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
    return root


def checks(root):
    """The status is 1 just if one of them says NO."""
    command = [OUT / "host/bin/rocket", "info", "--json", "--device", "auto", "--root", root]
    result = subprocess.run(command, capture_output=True, text=True)
    found = json.loads(result.stdout)["checks"]
    assert result.returncode == (0 if all(one["passed"] for one in found) else 1)
    return found


@pytest.mark.parametrize(
    ("files", "name", "words"),
    [
        ({}, "board", "only the simulator"),
        (STOCK | {"proc/sys/kernel/osrelease": "6.6.80\n"}, "kernel", "6.12 or later"),
        (STOCK | {f"{TREE}/npu/compatible": "rockchip,rk3576-rknpu\0"}, "kernel", "vendor's"),
        (
            STOCK | {f"boot/config-{RELEASE}": CONFIG.replace("_ACCEL=y", "_ACCEL is not set")},
            "kernel",
            "lacks DRM_ACCEL",
        ),
        (STOCK, "patch", "freezes the board"),
        (STOCK | {"proc/sys/kernel/osrelease": "7.4.9\n"}, "patch", "7.5 or later"),
        (STOCK | {"proc/sys/kernel/osrelease": "7.10-rc1\n"}, "overlay", "has no NPU"),
        (
            STOCK
            | {
                f"lib/modules/{RELEASE}/build/include/soc/rockchip/pm_domains.h": (
                    ROOT / "kernel/patches/0001-pmdomain-rockchip-let-nputop-settle.patch"
                ).read_text()
            },
            "overlay",
            "rocket overlay enable",
        ),
        (PATCHED | cores("disabled"), "overlay", "leaves the NPU disabled"),
        (ENABLED, "module", "rocket-npu-dkms"),
        (
            ENABLED | {MODULES: "kernel/drivers/accel/rocket/rocket.ko:\n"},
            "module",
            "not installed",
        ),
        (INSTALLED, "module", "modprobe rocket"),
        (INSTALLED | {f"{DRIVER}/bind": ""}, "module", "mainline's"),
        (LOADED, "module", "0 of 2 core(s)"),
        (BOUND, "access", "in a container"),
    ],
)
def test_the_first_missing_step_is_named_with_its_remedy(tmp_path, files, name, words):
    first = next(one for one in checks(lay_out(tmp_path, files)) if not one["passed"])
    assert first["name"] == name
    assert words in f"{first['found']} {first['remedy']}"


def test_the_options_that_are_missed_are_those_that_dkms_needs(tmp_path):
    found = checks(lay_out(tmp_path, STOCK | {f"boot/config-{RELEASE}": "CONFIG_ARM64=y\n"}))
    assert found[1]["found"] == f"Linux {RELEASE} lacks {', '.join(KERNEL_OPTIONS)}"


def test_a_kernel_without_proc_sys_is_asked_for_its_release(tmp_path):
    found = checks(lay_out(tmp_path, STOCK | {"proc/sys/kernel/osrelease": None}))
    assert found[1]["found"] == f"Linux {platform.release()}"


def test_a_ready_board_passes_each_check_that_the_manual_explains(tmp_path):
    found = checks(lay_out(tmp_path, READY))
    assert [one["passed"] for one in found] == [True] * 6
    page = (ROOT / "docs/first-run.md").read_text()
    assert all(f"| `{one['name']}` |" in page for one in found)
    assert rocket_json("info", "--root", tmp_path)["checks"] == []


def as_rk3588(files):
    return {
        name.replace("rk3576", "rk3588"): text.replace("rk3576", "rk3588")
        for name, text in files.items()
    }


def test_an_rk3588_needs_neither_the_patch_nor_our_module(tmp_path):
    ours = {*PATCHED, MODULES, *LOADED} - {*STOCK, *cores("okay")}
    stock = as_rk3588({name: text for name, text in READY.items() if name not in ours})
    found = checks(lay_out(tmp_path, stock))
    assert [one["passed"] for one in found] == [True] * 6
    assert "mainline's rocket drives 2 core(s)" in found[4]["found"]


def test_an_rk3588s_tree_must_have_the_npu_before_it_is_enabled(tmp_path):
    root = lay_out(tmp_path, as_rk3588(STOCK))
    assert "Linux 6.18" in rocket("overlay", "enable", "--root", root, status=1).stderr
    rocket("overlay", "enable", "--root", lay_out(root, as_rk3588(cores("disabled"))))
    assert (root / SETTINGS).read_text().endswith("user_overlays=rk3588-npu-enable\n")


def test_a_boards_name_stays_text(tmp_path):
    root = lay_out(tmp_path, STOCK | {f"{TREE}/model": "a\x1b[2J\nb\0"})
    text = rocket("info", "--root", root, "--device", "auto", status=1).stdout
    assert "ok   board     an RK3576 (a\\x1b[2J\\x0ab)\n" in text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "user_overlays=rk3576-npu\n"),
        ("a=1", "a=1\nuser_overlays=rk3576-npu\n"),
        ("a=1\r\n", "a=1\r\nuser_overlays=rk3576-npu\r\n"),
        ("user_overlays=fan\r\na=1\r\n", "user_overlays=fan rk3576-npu\r\na=1\r\n"),
        ("#user_overlays=x\n", "#user_overlays=x\nuser_overlays=rk3576-npu\n"),
        ("user_overlays=x\nuser_overlays=y\n", "user_overlays=x\nuser_overlays=y rk3576-npu\n"),
        (
            "user_overlays=rk3576-npu-opp rk3576-npu-enable x\n",
            "user_overlays=x rk3576-npu rk3576-npu-opp\n",
        ),
        ("user_overlays=rk3576-npu-opp-786\n", "user_overlays=rk3576-npu rk3576-npu-opp-786\n"),
    ],
)
def test_enabling_edits_one_line(tmp_path, before, after):
    root = lay_out(tmp_path, PATCHED | {SETTINGS: before})
    for _ in range(2):
        assert rocket_json("overlay", "enable", "--root", root)["reboot"]
        assert (root / SETTINGS).read_bytes() == after.encode()
    assert (root / "boot/overlay-user/rk3576-npu.dtbo").read_text() == "rk3576-npu"


def test_disabling_undoes_enabling(tmp_path):
    draw = random.Random(1)
    root = lay_out(tmp_path, PATCHED | cores("disabled"))
    for _ in range(20):
        lines = draw.sample(["a=1", "# é", "", "overlays=rk3576-npu", "x=user_overlays=y"], 3)
        names = " ".join(draw.sample(["fan", "rk3576-npu2", "spi"], draw.randrange(3)))
        lines.insert(draw.randrange(4), f"user_overlays={names}")
        ending = draw.choice(["\n", "\r\n"])
        before = "".join(line + ending for line in lines).encode()
        (root / SETTINGS).write_bytes(before)
        rocket("overlay", "enable", "--root", root)
        assert b"rk3576-npu-enable" in (root / SETTINGS).read_bytes()
        for changes in (True, False):
            assert rocket_json("overlay", "disable", "--root", root)["reboot"] == changes
            assert (root / SETTINGS).read_bytes() == before


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (STOCK | {f"{POWER}/compatible": None}, "no RK3576"),
        (STOCK, "freezes the board"),
        (PATCHED | {"proc/sys/kernel/osrelease": "6.1.115\n"}, "6.12 or later"),
        (PATCHED | {"usr/share/rocket-npu/overlays/rk3576-npu.dtbo": None}, "rocket-npu-overlays"),
        (PATCHED | {SETTINGS: None}, "fdtoverlays"),
        (PATCHED | {"boot/overlay-user": "a file"}, "cannot write"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, files, cause):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    lay_out(tmp_path, files)
    before = contents()
    status = 2 if cause == "cannot write" else 1
    assert cause in error_of("overlay", "enable", "--root", tmp_path, status=status)
    assert contents() == before


def test_a_backport_can_be_vouched_for(tmp_path):
    assert rocket_json("overlay", "enable", "--force", "--root", lay_out(tmp_path, STOCK))["reboot"]


def test_an_enabled_npu_is_left_alone(tmp_path):
    assert not rocket_json("overlay", "enable", "--root", lay_out(tmp_path, ENABLED))["reboot"]
    assert (tmp_path / SETTINGS).read_text() == STOCK[SETTINGS]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rocket in", ["info", "inspect"]),
        ("rocket run --cor", ["--cores", "--core"]),
        ("rocket compile --o", ["--output-form", "--output"]),
        ("rocket bench --norm ", ["auto", "host", "npu"]),
        ("rocket overlay ", ["enable", "disable"]),
        ("rocket run --input ", []),
        ("rocket-test --device s", ["sim"]),
        ("rocket-test --pr", ["--probe"]),
    ],
)
def test_completion(line, offered):
    script = """source "$1"; PATH=$2:$PATH; shift 2; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _rocket_npu "$1"; echo "${COMPREPLY[@]}" """
    words = [ROOT / "packaging/completion.bash", OUT / "host/bin", *line.split(" ")]
    assert call("bash", "-c", script, "bash", *words).stdout.split() == offered


def test_ptest_reports_each_case_and_never_falls_back_to_the_sim():
    (script,) = ROOT.glob("packaging/yocto/*/rocket-npu/files/run-ptest")
    path = {"PATH": f"{OUT}/host/bin:/usr/bin:/bin"}
    assert call(script, "--channels", 56, "sweep", env=path).stdout.count("\nPASS: core") == 8
    result = call(script, env=path | {"ROCKET_DEVICE": str(OUT / "accel0")}, status=1)
    assert result.stdout.endswith("FAIL: rocket-test\n")
