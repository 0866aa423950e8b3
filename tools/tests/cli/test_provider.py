# SPDX-License-Identifier: MIT
"""The execution provider in the stock wheel of ONNX Runtime."""

import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import export
import numpy as np
import onnx
import onnx_backend
import onnx_cases
import onnxruntime as ort
import provider
import pytest
import rocket_npu
from onnx_builder import Graph
from onnx_cases import conv, noise
from programs import ROOT, call

SHAPE = (1, 16, 32, 32)
IMAGE = noise(*SHAPE)


def layer(g, x):
    return g("Relu", conv(g, x, 16, 16, 3, 3, pads=[1] * 4))


def network(folder, body=lambda g, x: layer(g, layer(g, x)), shape=SHAPE):
    g = Graph()
    outputs = body(g, g.input("x", shape))
    return g.save(folder / "model.onnx", *([outputs] if isinstance(outputs, str) else outputs))


def unsupported(g, x):
    """It gives `x` back, by way of a sequence."""
    return g("SequenceAt", g("SequenceConstruct", x, x), 1)


def expect_same(session, model, x=IMAGE, share=0.002):
    expected = provider.on_the_cpu(model).run(None, {"x": x})
    for ours, theirs in zip(session.run(None, {"x": x}), expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.linalg.norm(ours - theirs) <= share * np.linalg.norm(theirs)


def test_it_offers_an_npu():
    (device,) = provider.devices()
    assert device.device.type == ort.OrtHardwareDeviceType.NPU


@pytest.mark.parametrize("name", onnx_cases.CASES)
def test_operators(tmp_path, name):
    model = onnx_cases.build(tmp_path, onnx_cases.CASES[name])
    session = provider.session(model, claim="all")
    assert provider.placement(session)[1] == []
    expect_same(session, model, onnx_cases.SAMPLE, 1e-5)


def test_a_float_network_is_one_partition_in_fp16(tmp_path):
    model = network(tmp_path)
    session = provider.session(model)
    assert provider.placement(session) == ([["Conv", "Relu"] * 2], [])
    expect_same(session, model)
    # Only the NPU rounds so.
    (result,) = session.run(None, {"x": IMAGE})
    assert np.array_equal(result, result.astype(np.float16))


def test_symbolic_sizes_under_threads(tmp_path, capfd):
    model = network(tmp_path, shape=("batch", 16, "height", "width"))
    session = provider.session(model)
    assert provider.placement(session)[1] == []
    shapes = [(1 + i % 2, 16, 24 + i % 5, 40 - i % 3) for i in range(48)] + [(0, 16, 8, 8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda shape: expect_same(session, model, noise(*shape)), shapes))
    assert "takes over" not in capfd.readouterr().err


def test_sizes_left_from_before_an_input_was_opened_up(tmp_path):
    stale = onnx.load(network(tmp_path, lambda g, x: layer(g, unsupported(g, layer(g, x)))))
    stale.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    model = stale.SerializeToString()
    expect_same(provider.session(model), model, noise(1, 16, 40, 32))


def test_no_path_leaves_a_partition_and_comes_back(tmp_path):
    def body(g, x):
        first = layer(g, x)
        return layer(g, g("Add", first, unsupported(g, first))), layer(g, first)

    model = network(tmp_path, body)
    session = provider.session(model)
    ours, left = provider.placement(session)
    assert (sorted(map(len, ours)), left) == ([3, 4], ["SequenceConstruct", "SequenceAt"])
    expect_same(session, model)


@pytest.mark.parametrize("seed", range(30))
def test_random_mixtures_of_ours_and_theirs(tmp_path, seed):
    random = np.random.default_rng(seed)

    def body(g, x):
        values = [x]
        for _ in range(20):
            a, b = random.choice(values[-5:], 2).tolist()
            steps = (unsupported, lambda g, a: g("Tanh", a), lambda g, a, b=b: g("Sub", a, b))
            values.append(steps[random.integers(3)](g, a))
        read = {name for node in g.nodes for name in node.input}
        return [value for value in values[1:] if value not in read or random.random() < 0.2]

    model = network(tmp_path, body, (3, 4))
    session = provider.session(model, claim="all")
    ours, left = provider.placement(session)
    assert ours and not {"Tanh", "Sub"} & set(left)
    expect_same(session, model, noise(3, 4), 1e-3)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda g, x: g("Relu", x), "no convolution or matrix product"),
        (lambda g, x: conv(g, g("GlobalAveragePool", x), 4, 16), "too little work"),
    ],
)
def test_what_gains_nothing_is_left(tmp_path, capfd, body, reason):
    session = provider.session(network(tmp_path, body), verbose="1")
    assert provider.placement(session)[0] == []
    assert reason in capfd.readouterr().err


def test_a_layer_whose_copies_cost_more_is_left(tmp_path, capfd):
    model = network(tmp_path, lambda g, x: conv(g, x, 1, 1), (1, 1, 1024, 1024))
    assert provider.placement(provider.session(model, verbose="1"))[0] == []
    assert "copies would cost more" in capfd.readouterr().err


@pytest.mark.parametrize("form", export.FORMS)
def test_a_quantised_network_is_what_its_file_gives(tmp_path, form):
    model = export.quantise(network(tmp_path), tmp_path / "q.onnx", form, [IMAGE])
    session = provider.session(model)
    ours, left = provider.placement(session)
    assert (len(ours), left) == (1, [])
    expected = rocket_npu.Session(model, device="sim").run(IMAGE)
    assert np.array_equal(session.run(None, {"x": IMAGE}), expected)


def test_a_quantised_unit_is_taken_or_left_whole(tmp_path):
    def body(g, x):
        def rounded(value):
            steps = np.float32(0.05), np.int8(0)
            return g("DequantizeLinear", g("QuantizeLinear", value, *steps), *steps)

        def quantised_layer(value):
            weights = np.int8(noise(16, 16, 3, 3) * 30)
            real = g("DequantizeLinear", weights, np.float32(0.003), np.int8(0))
            return rounded(g("Relu", g("Conv", value, real, pads=[1] * 4)))

        first = quantised_layer(rounded(x))
        # ONNX Runtime must run this, since it has a seed. Its values are all 1.
        ones = rounded(g("RandomUniformLike", first, low=1.0, high=1.0, seed=1.0))
        return quantised_layer(rounded(g("Mul", first, ones)))

    model = network(tmp_path, body)
    session = provider.session(model)
    ours, left = provider.placement(session)
    assert left == ["DequantizeLinear", "RandomUniformLike", "QuantizeLinear"]
    assert [part.count("Conv") for part in ours] == [1, 1]
    expect_same(session, model, share=0.03)


def test_what_leads_to_a_rounding_elsewhere_keeps_float32(tmp_path):
    def body(g, x):
        result = layer(g, x)
        return result, g("Floor", unsupported(g, g("Mul", result, 0.0)))

    model = network(tmp_path, body, (1, 16, "height", 32))
    for opened in (model, provider.compile_to_file(model, tmp_path / "context.onnx")):
        session = provider.session(opened)
        assert provider.placement(session)[0]
        expect_same(session, model, share=1e-5)


def test_the_branches_of_an_if_are_claimed(tmp_path, capfd):
    def body(g, x):
        positive = g("Greater", g("ReduceMean", x, keepdims=0), 0.0)
        then, otherwise = g.subgraph(lambda: layer(g, x)), g.subgraph(lambda: g("Neg", x))
        return g("If", positive, then_branch=then, else_branch=otherwise)

    model = network(tmp_path, body)
    session = provider.session(model, verbose="1")
    assert "took 2 of 2 nodes" in capfd.readouterr().err
    for offset in (1, -1):
        expect_same(session, model, IMAGE + offset)


@pytest.mark.parametrize("shape", [SHAPE, (1, 16, "height", 32)])
def test_an_epcontext_model_is_written_and_read(tmp_path, shape):
    model = network(tmp_path, lambda g, x: layer(g, unsupported(g, layer(g, x))), shape)
    expected = provider.session(model).run(None, {"x": IMAGE})
    context = provider.compile_to_file(model, tmp_path / "context.onnx")
    model.unlink()
    written = onnx.load(context)
    nodes = [node for node in written.graph.node if node.op_type == "EPContext"]
    assert (len(nodes), len(written.graph.node)) == (2, 4)
    assert np.array_equal(provider.session(context).run(None, {"x": IMAGE}), expected)

    (contents,) = (one for one in nodes[0].attribute if one.name == "ep_cache_context")
    assert contents.s.startswith(b"\x08") != (shape == SHAPE)
    contents.s = contents.s[: len(contents.s) // 2]
    with pytest.raises(Exception, match="rocket: the EPContext node"):
        provider.session(written.SerializeToString())


def test_a_failed_job_is_an_error_and_no_abort(tmp_path):
    model = network(tmp_path, lambda g, x: layer(g, g("Tanh", layer(g, x))))
    session = provider.session(model, device="sim:chained-table-load=hangs")
    for _ in range(6):
        with pytest.raises(Exception, match="rocket: the job timed out"):
            session.run(None, {"x": IMAGE})
    expect_same(provider.session(model, device="sim:broken=none,chained-table-load=hangs"), model)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"core": "2"}, "no core 2"), ({"claim": "x"}, "auto or all"), ({"a": "b"}, "no option 'a'")],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    with pytest.raises(Exception, match=message):
        provider.session(network(tmp_path), **options)


def test_without_an_npu_no_device_is_offered():
    script = f"""if True:
        import onnxruntime as ort
        ort.register_execution_provider_library("rocket", {rocket_npu.onnxruntime_path()!r})
        print(*(device.ep_name for device in ort.get_ep_devices()))
    """
    result = call(sys.executable, "-c", script, env={"ROCKET_DEVICE": "/no/node"})
    assert result.stdout.split() == ["CPUExecutionProvider"]
    assert "/no/node" in result.stderr


def _passes(case, session, model, inputs, outputs):
    feeds = dict(zip((port.name for port in model.graph.input), inputs, strict=False))
    results = session.run(None, feeds)
    return all(
        np.shape(ours) == theirs.shape
        and (
            np.allclose(ours, theirs, case.rtol, case.atol, equal_nan=True)
            if theirs.dtype.kind == "f"
            else np.array_equal(ours, theirs)
        )
        for ours, theirs in zip(results, outputs, strict=True)
    )


def test_each_backend_case_that_passes_without_us_passes_with_us(capfd):
    counts, broken = Counter(), []
    for case, model, inputs, outputs in onnx_backend.cases():
        contents = model.SerializeToString()
        try:
            if not _passes(case, provider.on_the_cpu(contents), model, inputs, outputs):
                continue
        except Exception:
            continue
        counts["pass"] += 1
        try:
            session = provider.session(contents, claim="all")
            ours, left = provider.placement(session)
            counts["claimed"] += bool(ours)
            counts["whole"] += bool(ours) and not left
            broken += [case.name] * (not _passes(case, session, model, inputs, outputs))
        except Exception as error:
            broken.append(f"{case.name}: {error}")
    assert "takes over" not in capfd.readouterr().err
    print(counts)
    assert broken == []
    assert counts["pass"] > 1500 and counts["whole"] > 1400


def test_our_declarations_are_onnx_runtimes(tmp_path):
    """The entries that version 24 has added are left to the tests that call them."""
    header = (ROOT / "userspace/api/onnxruntime/ort_abi.h").read_text()
    official = call(
        "g++", "-E", "-xc++", f"{os.environ['ONNXRUNTIME_HEADERS']}/onnxruntime_c_api.h"
    ).stdout
    names = {name.replace("_", ""): name for name in re.findall(r"\(\s*\*\s*(\w+)\)", official)}
    tables = {"Api": "OrtApi", "EpApi": "OrtEpApi", "EditorApi": "OrtModelEditorApi"}
    older = header.split("from version 24 on")[0]
    slots = re.findall(r"constexpr Entry<\s*(\w+),\s*(\d+),[^;]*?k(\w+);", older)
    for slot, name in re.findall(r"constexpr ListEntries<\w+, \w+, (\d+)>\s*k(\w+);", older):
        slots += [("Api", slot, name.replace("Get", "GetNum")), ("Api", int(slot) + 1, name)]
    assert len(slots) > 60
    checks = [f"offsetof({tables[t]}, {names[name]}) == 8 * {slot}" for t, slot, name in slots]
    for struct, theirs, ours in [
        ("Ep", "ReleaseNodeComputeInfos", "release_compute_infos"),
        ("EpFactory", "IsStreamAware", "is_stream_aware"),
    ]:
        checks.append(f"offsetof(Ort{struct}, {theirs}) == offsetof(rocket::ort::{struct}, {ours})")
    includes = ["onnxruntime_c_api.h", "userspace/api/onnxruntime/ort_abi.h"]
    lines = [f'#include "{one}"' for one in includes] + [f"static_assert({one});" for one in checks]
    (tmp_path / "check.cc").write_text("\n".join(lines))
    flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{os.environ['ONNXRUNTIME_HEADERS']}"]
    call("g++", *flags, tmp_path / "check.cc")
