# SPDX-License-Identifier: MIT
"""Device trees: those in the field, ours, and those that would hang a board."""

import fcntl
import hashlib
import re
import shutil
import sys
from pathlib import Path

import pytest
from programs import ROOT, call
from trees import (
    ALL_POINTS,
    DOMAIN_SUPPLY,
    FIVE_CLOCKS,
    FIVE_REGIONS,
    MISPLACED,
    NO_RATE,
    OLD,
    ONLY_CORE_0,
    STOCK_RATE,
    SUPPLY_LINK,
    SWITCHED_RAIL,
    TWO_DOMAINS,
    UNHELD_RAIL,
    each_core,
)
from vm import CORES, DRIVER, SWEEP, UNTIL_OFF, expect, kernel_source, passed, tree, vm

DTS = ROOT / "dts"
BINDING = DTS / "bindings/npu/rockchip,rk3576-rknn-core.yaml"
SCHEMA_TOOLS = Path(sys.executable).parent

# By the revision of the patch series that had them.
FORMS = {
    "v17": (STOCK_RATE + DOMAIN_SUPPLY, [0, 1]),
    "v12": (TWO_DOMAINS + FIVE_CLOCKS + STOCK_RATE + DOMAIN_SUPPLY, [0, 1]),
    "v8": (TWO_DOMAINS + FIVE_CLOCKS + NO_RATE + DOMAIN_SUPPLY + ONLY_CORE_0, [0]),
    "v4": (
        TWO_DOMAINS + OLD + each_core("&rknn_mmu_#N { /delete-property/ clock-names; };"),
        [0, 1],
    ),
    "five-regions": (TWO_DOMAINS + OLD + FIVE_REGIONS + ONLY_CORE_0, [0]),
    "v2": (OLD + FIVE_REGIONS + MISPLACED, [0]),
    "only-core-1": ('&rknn_core_0 { status = "disabled"; };', [1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_in_the_field_computes_and_recovers(tmp_path, form):
    changes, cores = FORMS[form]
    script = f"""
        rocket-test driver.fault.[rws]*
        rocket-test driver.dispatch
        rocket info || echo incomplete
        cat {DRIVER}/*.npu/counters/missed_power_cycles
        {UNTIL_OFF}
    """
    known = expect("core 1 is at 0x27708000", "27710000.npu: probe .* failed")
    # This kernel's own drivers predate a domain's supply, and an IOMMU's clocks without names.
    known += SUPPLY_LINK + expect("Failed to get clk 'aclk'")
    result = vm(script, *tree(tmp_path, changes), *known, "--log", sim="half-reset=on")
    assert len(passed(result)) == 4
    assert re.search(rf"cores +{', '.join(map(str, cores))}\n.*\nclock +500 MHz", result.stdout)
    assert result.stdout.split()[-len(cores) :] == ["0"] * len(cores)
    assert ("the device tree is wrong" in result.stderr) == (form == "v2")
    assert ("incomplete" in result.stdout) == (form == "v2")


def test_the_vendors_node_is_left_alone(tmp_path):
    changes = each_core('&rknn_core_#N { compatible = "rockchip,rk3576-rknpu"; };')
    assert "has no node of it" in vm("rocket info", *tree(tmp_path, changes), status=1).stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (UNHELD_RAIL, "nothing holds the NPU's rail on"),
        (SWITCHED_RAIL, "nothing holds the NPU's rail on"),
        (
            each_core('&rknn_core_#N { clock-names = "aclk", "hclk", "npu", "x", "y", "z"; };'),
            "lacks the npu or pclk clock",
        ),
    ],
    ids=["rail", "ignored-supply", "pclk"],
)
def test_a_tree_that_would_hang_the_board_is_refused(tmp_path, changes, cause):
    script = "insmod /machine/rocket.ko || true; [ ! -e /dev/accel ] && echo refused"
    result = vm(script, *tree(tmp_path, changes), "--no-load", status=1)
    assert result.stdout == "refused\n"
    assert cause in result.stderr
    assert "violation" not in result.stderr


def test_the_patch_gives_nputop_time_to_settle():
    """Asking for twice the delay must fail, or the kernel was slow enough without it."""
    script = "rocket-test fault.storm; rocket-rig set settle-us=30; rocket-test fault.storm"
    result = vm(script, "--steady-clock", status=1)
    assert passed(result)[0] == "driver.fault.storm"
    waited = re.search(r"violation: access to a QoS register (\d+) ns after", result.stderr)
    assert 15_000 <= int(waited[1]) < 30_000


def test_both_cores_run_only_at_a_clean_point(tmp_path):
    fast = each_core("&rknn_core_#N { assigned-clock-rates = <786432000>; };")
    script = "rocket info; rocket-test concurrent.two-windows"
    weak = vm(script, *tree(tmp_path, fast), sim="weak-overlap=on").stdout
    assert "786 MHz, at which 1 job(s)" in weak
    assert "# 0 of 32 jobs overlapped" in weak

    strong = fast + "&vdd_npu_s0 { regulator-min-microvolt = <800000>; };"
    result = vm(script, *tree(tmp_path, strong), sim="weak-overlap=on")
    assert "786 MHz, at which 2 job(s)" in result.stdout
    assert passed(result) == ["driver.concurrent.two-windows"]


def test_devfreq_follows_the_load_and_the_cooling_device(tmp_path):
    script = f"""
        rail=$(dirname $(grep -lx vdd_npu_s0 /sys/class/regulator/*/name))
        clock=/sys/kernel/debug/clk/clk_rknn_dsu0/clk_rate
        # The governor may move on between two reads.
        reach() {{
            until [ $(cat /sys/class/devfreq/*/cur_freq) = $1 ] &&
                point=$(cat $clock $rail/microvolts) &&
                [ $(cat /sys/class/devfreq/*/cur_freq) = $1 ]; do sleep 0.05; done
            echo $point
        }}
        reach 297000000
        rocket-rig load /tmp/jobs & load=$!
        reach 786432000
        echo 1 >/sys/class/thermal/cooling_device0/cur_state
        reach 594000000
        echo 0 >/sys/class/thermal/cooling_device0/cur_state
        echo {CORES[0]} >{DRIVER}/unbind
        reach 786432000
        echo {CORES[0]} >{DRIVER}/bind
        kill $load; wait
        rocket-test concurrent.two-windows >&2
        rmmod rocket
        echo $(cat $clock $rail/microvolts)
    """
    options = tree(tmp_path, ALL_POINTS)
    result = vm(script, *options, sim="weak-overlap=on,step-us=10000")
    points = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
    assert [(hz // 10**6, uv // 1000) for hz, uv in points] == [
        (297, 750),
        (786, 800),
        (594, 750),
        (786, 800),
        (500, 750),
    ]


def test_a_point_that_is_not_clean_is_reached_only_after_the_overlap_has_ended(tmp_path):
    changes = ALL_POINTS + "&npu_opp_786 { opp-microvolt = <750000>; };"
    script = f"""
        rocket-rig load /tmp/jobs & load=$!
        cd /sys/class/devfreq/*
        some_jobs() {{
            : >/tmp/jobs
            until [ $(stat -c %s /tmp/jobs) -ge $1 ]; do kill -0 $load; sleep 0.05; done
        }}
        # The governor would lower the clock whenever a busy host held the load up.
        echo 786432000 >min_freq
        for hz in 594000000 786432000 594000000 786432000 594000000 786432000; do
            echo $hz >max_freq
            until [ $(cat cur_freq) = $hz ]; do sleep 0.05; done
            # A job that overlapped before the change is counted only as it ends.
            some_jobs 3
            before=$(cat {DRIVER}/{CORES[0]}/counters/overlapped_jobs)
            some_jobs 10
            echo $(($(cat {DRIVER}/{CORES[0]}/counters/overlapped_jobs) > before))
        done
    """
    result = vm(script, *tree(tmp_path, changes), sim="weak-overlap=on,step-us=5000")
    assert result.stdout.split() == ["1", "0"] * 3


def _compile(source, folder):
    kernel = kernel_source("newest")
    text = folder / "preprocessed"
    flags = ["-nostdinc", "-undef", "-x", "assembler-with-cpp", f"-I{kernel}/include", f"-I{DTS}"]
    call("cpp", *flags, source, "-o", text)
    result = folder / f"{source.stem}.dtb"
    call("dtc", "-q", "-@", "-I", "dts", "-O", "dtb", "-o", result, text)
    return result


def _apply(base, *names):
    overlays = [_compile(DTS / f"overlays/{name}.dtso", base.parent) for name in names]
    result = base.with_name("+".join([base.stem, *names]) + ".dtb")
    call("fdtoverlay", "-i", base, "-o", result, *overlays)
    return result


def test_the_overlay_boots(tmp_path):
    applied = _apply(_compile(DTS / "test-machine-base.dts", tmp_path), "rk3576-npu")
    result = vm(f"{SWEEP}; cat {DRIVER}/{CORES[0]}/core", "--device-tree", applied)
    assert (len(passed(result)), result.stdout.split()[-1]) == (8, "0")


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    """All of the newest kernel's bindings with our patch, and ours. It is kept with that kernel."""
    source = kernel_source("newest")
    (patch,) = ROOT.glob("kernel/patches/0003-*")
    inputs = patch.read_bytes() + BINDING.read_bytes() + bytes(SCHEMA_TOOLS)
    kept = source.parent / f"schema-{hashlib.sha256(inputs).hexdigest()[:12]}.json"
    with kept.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            shutil.move(_make_schema(source, patch, tmp_path_factory.mktemp("schema")), kept)
    return kept


def _make_schema(source, patch, folder):
    bindings = folder / "Documentation/devicetree/bindings"
    shutil.copytree(source / bindings.relative_to(folder), bindings)
    shutil.copy(BINDING, bindings / "npu")
    call("patch", "-d", folder, "-p1", "-F0", "--no-backup-if-mismatch", "-i", patch)
    for name in [f"npu/{BINDING.name}", "iommu/rockchip,iommu.yaml"]:
        result = call(SCHEMA_TOOLS / "dt-doc-validate", bindings / name)
        assert result.stdout + result.stderr == ""
    call(SCHEMA_TOOLS / "dt-mk-schema", "-j", "-o", folder / "schema.json", bindings)
    return folder / "schema.json"


def _findings(schema, *blobs):
    """They include each compatible that no binding has."""
    result = call(SCHEMA_TOOLS / "dt-validate", "-m", "-s", schema, *blobs)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    "board", ["rock-4d", "armsom-cm5-io", "armsom-sige5", "nanopi-m5", "nanopi-r76s"]
)
def test_each_board_is_valid_with_each_overlay(tmp_path, schema, board):
    source = kernel_source("newest") / f"arch/arm64/boot/dts/rockchip/rk3576-{board}.dts"
    with_nodes = tmp_path / "with-nodes.dts"
    with_nodes.write_text(f'#include "{source}"\n&{{/soc}} {{\n#include "rk3576-npu.dtsi"\n}};')
    applied = [
        _apply(_compile(source, tmp_path), "rk3576-npu"),
        _apply(_compile(with_nodes, tmp_path), "rk3576-npu-enable", "rk3576-npu-opp-786"),
    ]
    assert _findings(schema, *applied) == ""
    for blob in applied:
        assert call("fdtget", blob, "/soc/npu@27708000", "status").stdout == "okay\n"


@pytest.mark.parametrize("board", ["rock-5b", "orangepi-5-plus", "turing-rk1", "nanopc-t6"])
def test_the_rk3588s_overlays_add_no_fault_to_a_boards_tree(tmp_path, schema, board):
    source = kernel_source("newest") / f"arch/arm64/boot/dts/rockchip/rk3588-{board}.dts"
    plain = _compile(source, tmp_path)
    enabled = _apply(plain, "rk3588-npu-enable")
    assert _findings(schema, enabled).count("\n") == _findings(schema, plain).count("\n")
    assert call("fdtget", enabled, "/npu@fdad0000", "status").stdout == "okay\n"
    fast = _apply(enabled, "rk3588-npu-opp")
    assert (
        call("fdtget", fast, "/opp-table-npu/opp-1000000000", "opp-hz").stdout == "0 1000000000\n"
    )


@pytest.mark.parametrize(
    ("overlay", "fastest"),
    [("opp", (500, 750)), ("opp-594", (594, 750)), ("opp-786", (786, 800))],
)
def test_an_overlay_offers_no_point_beyond_its_chips(tmp_path, overlay, fastest):
    board = kernel_source("newest") / "arch/arm64/boot/dts/rockchip/rk3576-rock-4d.dts"
    blob = _apply(_compile(board, tmp_path), "rk3576-npu", f"rk3576-npu-{overlay}")

    def read(point, name):
        return call("fdtget", "-d", "okay", blob, f"/opp-table-npu/{point}", name).stdout.split()

    points = [
        (int(read(point, "opp-hz")[1]) // 10**6, int(read(point, "opp-microvolt")[0]) // 1000)
        for point in call("fdtget", "-l", blob, "/opp-table-npu").stdout.split()
        if read(point, "status") == ["okay"]
    ]
    assert max(points) == fastest


def test_the_bindings_example_is_valid(tmp_path, schema):
    example = tmp_path / "example.dts"
    example.write_text(call(SCHEMA_TOOLS / "dt-extract-example", BINDING).stdout)
    assert _findings(schema, _compile(example, tmp_path)) == ""


def test_the_schema_finds_a_wrong_node(tmp_path, schema):
    wrong = _compile(tree(tmp_path, TWO_DOMAINS + FIVE_CLOCKS)[1], tmp_path)
    findings = _findings(schema, wrong)
    assert re.search(r"npu@27700000.*power-domains.*too long", findings)
    assert re.search(r"iommu@27702000.*clocks.*too long", findings)


def _git_am(folder, source, patches):
    """Applies them to a repository that holds only the files that they change."""
    for patch in patches:
        for name in re.findall(r"^\+\+\+ b/(.*)", patch.read_text(), re.M):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in [["init"], ["add", "."], ["commit", "-m", "Linux"], ["am", *patches]]:
        call(*git, *command, env={"GIT_CONFIG_GLOBAL": "/dev/null"})
    return call(*git, "log", "--format=%an: %s", f"-{len(patches)}").stdout.splitlines()


def test_git_am_takes_the_patches(tmp_path):
    commits = _git_am(tmp_path, kernel_source("newest"), sorted(ROOT.glob("kernel/patches/*")))
    subsystems = [commit.split(": ")[:2] for commit in reversed(commits)]
    names = ["pmdomain", "iommu/rockchip", "dt-bindings"]
    assert subsystems == [["rocket for RK3576", name] for name in names]


@pytest.mark.parametrize("kernel", ["middle", "newest"])
def test_the_patches_apply_and_compile(tmp_path, kernel):
    source = kernel_source(kernel)
    _git_am(tmp_path, source, sorted(ROOT.glob("kernel/patches/000[12]-*")))
    objects = ["drivers/pmdomain/rockchip/pm-domains.o", "drivers/iommu/rockchip-iommu.o"]
    header = tmp_path / "include/soc/rockchip/pm_domains.h"
    flags = f"-Werror -include {header} -I{source}/drivers/iommu"
    (tmp_path / "Kbuild").write_text(f"obj-y := {' '.join(objects)}\nccflags-y := {flags}\n")
    script = f'source "{ROOT}/tools/lib/all.sh"; kmake {kernel} -j2 M={tmp_path} W=1 "$@"'
    call("bash", "-c", script, "kmake", *objects)
    assert all((tmp_path / name).stat().st_size for name in objects)
