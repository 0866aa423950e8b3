# SPDX-License-Identifier: MIT
"""Files and programs from Rockchip's compiler, through the loader and on the sim."""

import json

import frameworks
import numpy as np
import pytest
import rknn_files
import rocket_npu
import vendor_reference
from programs import rocket, rocket_json

pytestmark = pytest.mark.filterwarnings("ignore:.*H31")


def cases(corpus, family="*"):
    found = sorted(corpus.glob(f"vendor/{family}/*.json"))
    assert found
    return [(path, json.loads(path.read_text())) for path in found]


def noise(port, reach):
    """Up to `reach` counts from the zero point."""
    random = np.random.default_rng(list(port.name.encode()))
    if port.dtype == np.float32:
        return (
            random.uniform(-reach / 256, reach / 256, port.shape)
            .astype(np.float16)
            .astype(np.float32)
        )
    limits = np.iinfo(port.dtype)
    low, high = max(port.zero_point - reach, limits.min), min(port.zero_point + reach, limits.max)
    return random.integers(low, high, port.shape, port.dtype, endpoint=True)


def errors(reference, path, reach, rounded):
    """For each operator on its own inputs: in counts, or in fp16 as a share of the largest."""
    model = rocket_npu.Model(path, device="sim")
    inputs = [noise(port, reach) for port in model.inputs]
    results = rocket_npu.Session(model).run(*inputs)
    second = frameworks.rocket_run(path, inputs, "--core", 1)
    assert [one.tobytes() for one in second] == [one.tobytes() for one in results]

    values = {}
    for port, given in zip(model.inputs, inputs, strict=True):
        real = (given[0].astype(np.float64) - port.zero_point) * (port.scale or 1)
        values[port.name] = np.moveaxis(real, 2, 0)
    found = []
    for op, result in zip(reference.graph["ops"], results, strict=True):
        expected, quant = reference.result(op, values, rounded), op["output_quant"]
        if op["dtype"] == "int8":
            counts = np.clip(np.rint(expected / quant["scale"]) + quant["zero_point"], -128, 127)
            assert len(np.unique(counts)) > 1, "the reference is constant"
            found.append(np.abs(result[0] - counts).max())
        else:
            found.append(np.abs(result[0] - expected).max() / np.abs(expected).max())
        values[op["outputs"][0]] = reference.real(op["outputs"][0], result[0])
    return found


def run(path):
    session = rocket_npu.Session(path, device="sim")
    return session.run(*(noise(port, 255) for port in session.inputs))


def dump(path, plan="core0"):
    return rocket_json("dump", path, "--plan", plan)["tasks"]


@pytest.mark.parametrize(
    "family",
    ["activation", "conv", "depthwise", "eltwise", "first_conv", "graph", "pointwise", "pool"],
)
def test_each_int8_operator_is_within_two_counts_on_both_plans(corpus, tmp_path, family):
    for path, case in cases(corpus, family):
        if case["graph"]["ops"][0]["dtype"] != "int8":
            continue
        reference = vendor_reference.Case(case, corpus / "vendor")
        file = rknn_files.from_case(case).save(tmp_path / "case.rknn")
        assert max(errors(reference, file, 255, rounded=True)) <= 2, path.name
        # With more, the vendor's rounding of its weights alone moves a steep function further.
        if not reference.recovered:
            assert max(errors(reference, file, 8, rounded=False)) <= 2, path.name


def test_each_fp16_operator_is_close_to_arithmetic(corpus, tmp_path):
    ran = 0
    for path, case in cases(corpus):
        if case["graph"]["ops"][0]["dtype"] == "int8":
            continue
        file = rknn_files.from_case(case).save(tmp_path / "case.rknn")
        reference = vendor_reference.Case(case, corpus / "vendor")
        assert max(errors(reference, file, 128, rounded=False)) <= 0.005, path.name
        ran += 1
    assert ran == 30


def test_the_global_average_needs_a_zero_point_byte_of_0x80_to_be_positive(corpus, tmp_path):
    ((_, case),) = (one for one in cases(corpus, "pool") if one[0].stem == "pool_gap_c32_16")
    reference = vendor_reference.Case(case, corpus / "vendor")
    file = rknn_files.from_case(case).save(tmp_path / "case.rknn")
    x = np.full((1, 16, 16, 32), 5, np.int8)

    def error(device):
        plane, _, mean = rocket_npu.Session(file, device=device).run(x)
        ops = reference.graph["ops"]
        exact = np.maximum(reference.real(ops[0]["outputs"][0], plane).mean((2, 3)), 0)
        return np.abs(reference.real(ops[-1]["outputs"][0], mean)[..., 0, 0] - exact).max()

    assert error("sim") < 0.05 < error("sim:zero-point-byte=minus-128")


def test_each_raw_file_has_the_tasks_and_the_results_of_its_case(corpus, tmp_path):
    raw = [(path, case) for path, case in cases(corpus) if case["raw"]]
    assert len(raw) == len(list(corpus.glob("vendor/raw/*.rknn")))
    for path, case in raw:
        file = corpus / "vendor" / case["raw"]["rknn"]
        for plan in rknn_files.PLANS:
            assert dump(file, plan) == dump(path, plan), f"{path.name}, {plan}"
        expected = run(rknn_files.from_case(case).save(tmp_path / "case.rknn"))[-1]
        assert np.array_equal(run(file)[0], expected), path.name
        rocket("compile", file, "-o", tmp_path / "saved")
        assert np.array_equal(run(tmp_path / "saved")[0], expected), path.name


def test_the_words_are_those_that_the_vendors_runtime_submitted(corpus, tmp_path):
    record = json.loads((corpus / "silicon/vendor_replay_conv2d.json").read_text())
    memory = {one["role"]: one for one in record["buffers"]}
    rocket("compile", corpus / "vendor/raw/conv2d.rknn", "-o", tmp_path / "saved")
    program = rknn_files.saved_program(tmp_path / "saved")
    (task,) = program["tasks"]
    theirs = [int(word, 16) for word in record["tasks"][0][: len(task["words"])]]
    constants = memory["constants and commands"]
    board = (corpus / "silicon" / constants["file"]).read_bytes()
    cubes = [cube["start"] for _, cube in program["cubes"]]
    ports = [int(memory[role]["address"], 16) for role in ("input", "output")]
    for relocation in task["relocations"]:
        word, target = relocation["word"], relocation["target"]
        address = theirs[word] >> 16 & 0xFFFFFFFF
        if target in cubes:
            assert address == ports[cubes.index(target)]
        else:
            ours = program["buffers"][target["buffer"]]["constants"][target["offset"] :]
            assert board[address - int(constants["address"], 16) :][:512] == ours[:512]
        task["words"][word] = task["words"][word] & ~(0xFFFFFFFF << 16) | address << 16
    assert task["words"] == theirs


def test_exp2_gives_the_boards_digest(corpus):
    model, x, digest = vendor_reference.board_digest(corpus)
    assert digest(frameworks.rocket_run(model, [x])[0])


def test_the_converter_normalises_an_image_as_the_file_says(corpus, tmp_path):
    case = json.loads((corpus / "vendor/first_conv/conv0.json").read_text())
    reference, model = vendor_reference.Case(case, corpus / "vendor"), rknn_files.from_case(case)
    (op,) = case["graph"]["ops"]
    means, deviations = np.array([20.0, 0, 60]), np.array([1.0, 1.7, 2.5])
    model.normalisations = [(means, deviations)]
    pixels = np.random.default_rng(1).integers(60, 256, (1, 224, 224, 3), np.uint8)
    (ours,) = rocket_npu.Session(model.save(tmp_path / "case.rknn"), device="sim").run(pixels)
    real = np.moveaxis((pixels[0] - means) / deviations, 2, 0)
    expected = reference.result(op, {op["inputs"][0]: real}, rounded=True)
    counts = np.clip(
        expected / op["output_quant"]["scale"] + op["output_quant"]["zero_point"], -128, 127
    )
    assert np.abs(ours[0] - counts).max() <= 2 and len(np.unique(ours)) > 100


@pytest.mark.filterwarnings("ignore:most of")
def test_each_passes_its_check_or_is_emulated(corpus, tmp_path, capfd):
    def outputs(file, device):
        session = rocket_npu.Session(file, device=device)
        return [one.tobytes() for one in session.run(*(noise(x, 99) for x in session.inputs))]

    for path, case in cases(corpus):
        file = rknn_files.from_case(case).save(tmp_path / "case.rknn")
        right = outputs(file, "sim")
        assert outputs(file, "sim:broken=none") == right, path.name
        assert capfd.readouterr().err == "", path.name
        assert outputs(file, "sim:broken=all:edge") == right, path.name
        capfd.readouterr()
