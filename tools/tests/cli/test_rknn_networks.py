# SPDX-License-Identifier: MIT
"""Whole networks from Rockchip's compiler, for both chips."""

import shutil
import struct

import frameworks
import numpy as np
import pytest
import rknn_files
import rknn_networks
import rocket_npu
from programs import error_of, rocket, rocket_json
from rknn_networks import Network
from rknnlite.api import RKNNLite


@pytest.fixture(params=rknn_networks.ALL, ids="-".join)
def network(request, corpus, monkeypatch):
    monkeypatch.setenv("ROCKET_DEVICE", request.param[0])
    return Network(corpus, *request.param)


def output(network, *options, path=None):
    return frameworks.rocket_run(path or network.path, network.inputs, *options)[0]


def test_it_gives_its_answer_and_the_verifier_has_no_doubt(network):
    session = rocket_npu.Session(network.path)
    (counts,), (port,) = session.run(*network.inputs), session.outputs
    network.expect_answer((counts.astype(float) - port.zero_point) * (port.scale or 1))
    assert rocket_json("inspect", network.path)["warnings"] == []


def test_it_gives_its_answer_through_rknnlite(network):
    runtime = RKNNLite()
    assert runtime.load_rknn(network.path) == runtime.init_runtime() == 0
    network.expect_answer(runtime.inference(network.inputs)[0])


def test_every_plan_gives_the_same_bytes_and_so_does_a_saved_program(network, tmp_path):
    expected = output(network)
    assert np.array_equal(output(network, "--core", 1), expected)
    rocket("compile", network.path, "--cores", "layers", "-o", tmp_path / "split")
    assert np.array_equal(output(network, path=tmp_path / "split"), expected)
    assert rocket_json("inspect", tmp_path / "split")["warnings"] == []


@pytest.mark.parametrize("device", rknn_networks.FOLDERS)
def test_the_plan_for_all_cores_uses_them_all(corpus, device):
    network = Network(corpus, device, "ppocrv4_det")
    command = ["run", network.path, "--input", *network.input_paths, "--device", device]
    cores = rocket_json(*command, "--cores", "layers")["cores"]
    assert sorted(set(cores)) == list(range(2 if device == "sim" else 3))


@pytest.mark.parametrize("name", ["lprnet", "ppocrv4_det", "mobilenet_v2", "bert"])
def test_mainlines_driver_meets_no_pooling_task(corpus, name):
    """That sim times one out, as the driver does."""
    network = Network(corpus, "sim:rk3588", name)
    expected = output(network, "--device", "sim:rk3588")
    assert np.array_equal(output(network, "--device", "sim:rk3588,driver=mainline"), expected)


@pytest.mark.filterwarnings("ignore:most of")
@pytest.mark.parametrize(
    ("device", "name"), [("sim", "lprnet"), ("sim:rk3588", "lprnet"), ("sim:rk3588", "bert")]
)
def test_it_passes_its_check_on_first_use_or_is_emulated(corpus, device, name, capfd):
    network = Network(corpus, device, name)

    def on(setting):
        board = f"{device}{',' if ':' in device else ':'}{setting}"
        return rocket_npu.Session(network.path, device=board).run(*network.inputs)[0]

    expected = output(network, "--device", device)
    assert np.array_equal(on("broken=none"), expected)
    assert capfd.readouterr().err == ""
    assert np.array_equal(on("broken=all:edge"), expected)


def test_a_file_for_the_other_chip_or_of_a_newer_format_says_so(corpus, tmp_path):
    for device, other in [("sim", "sim:rk3588"), ("sim:rk3588", "sim")]:
        error = error_of("run", Network(corpus, other, "lprnet").path, "--device", device)
        assert "RK3576" in error and "RK3588" in error
    newer = bytearray(Network(corpus, "sim", "lprnet").path.read_bytes())
    newer[8] += 1
    (tmp_path / "newer").write_bytes(newer)
    assert "version 7, and only version 6 is known" in error_of("run", tmp_path / "newer")


def test_bert_is_refused_if_any_write_to_a_norms_scratch_goes_to_its_output(corpus, tmp_path):
    """The file's own relocations are changed, one at a time."""
    source = corpus / "rk3588/rknn/bert.rknn"
    graph = rknn_files.Table.root(source.read_bytes()).tables(2)[0]
    tensors = [tensor.text(5) for tensor in graph.tables(0)]
    node = next(node for node in graph.tables(1) if node.text(1) == "exNorm")
    uses = {one.text(0): one for one in graph.tables(7)}
    scratch, result = (uses[tensors[index]] for index in (node.numbers(4)[1], node.numbers(5)[0]))
    commands = rknn_files.Table.root(source.read_bytes()).tables(20)[
        graph.tables(0)[tensors.index("regcmd")].number(18)
    ]
    words = np.frombuffer(commands.bytes(0), "<u8")
    writes = [
        i for i, word in enumerate(scratch.numbers(1, 2)[1::2]) if words[word] & 0xFFFF == 0x4020
    ]
    (last, *_) = (
        i for i, word in enumerate(result.numbers(1, 2)[1::2]) if words[word] & 0xFFFF == 0x4020
    )
    assert len(writes) >= 14
    for write in writes[:14]:
        # The pass and the last one exchange their outputs.
        with open(shutil.copyfile(source, tmp_path / "misrouted"), "r+b") as file:
            for (one, at), (other, word) in [
                ((scratch, write), (result, last)),
                ((result, last), (scratch, write)),
            ]:
                file.seek(one.start(1) + 8 * at + 4)
                file.write(struct.pack("<I", other.numbers(1, 2)[2 * word + 1]))
        error = error_of("inspect", tmp_path / "misrouted")
        assert "misrouted" in error or "which has" in error, write
