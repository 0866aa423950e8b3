# SPDX-License-Identifier: MIT
"""What only TFLite has: compact weights, 16-bit activations, signatures and Keras's loops."""

import json

import frameworks
import litert
import numpy as np
import pytest
import rocket_npu
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from onnx_builder import Graph
from programs import error_of, rocket, rocket_json
from tflite_cases import SHAPE, VALID, Net

pytestmark = pytest.mark.filterwarnings("ignore:most of")

F32 = np.float32


def ours(path, *inputs, **options):
    return rocket_npu.Session(rocket_npu.Model(path, device="sim", **options)).run(*inputs)


def operators(path):
    return [(one["operator"], one["runs_on"]) for one in rocket_json("inspect", path)["operators"]]


def dense(path, model, weights, depth):
    x, y = model.tensor([depth, depth], F32), model.tensor([1], F32)
    return model.save(path, "FULLY_CONNECTED", [x, weights, -1], y, "FullyConnectedOptions")


def weights_of(path, depth):
    """The product with the identity gives them back."""
    return ours(path, np.eye(depth, dtype=F32), fp16=False)[0].T


@pytest.mark.parametrize("bits", [2, 4])
def test_narrow_weights_are_widened(tmp_path, bits):
    values = np.random.default_rng(1).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (3, 7))
    model, scales = litert.Model(), F32([0.5, 0.25, 2])
    weights = model.tensor((3, 7), np.int8, scales, data=values, bits=bits)
    path = dense(tmp_path / "m", model, weights, 7)
    np.testing.assert_array_equal(weights_of(path, 7), values * scales[:, None])


def test_int4_weights_of_a_quantised_layer_run_on_the_npu(tmp_path):
    net = Net()
    x, values = net.input(), net.random.integers(-7, 8, (8, 3, 3, 32))
    weights = net.map(values.shape, np.full(8, 0.005), 0, data=values, bits=4)
    bias = net.tensor([8], np.int32, np.full(8, 0.005 * 0.05), data=range(8))
    y = net.op("CONV_2D", [x, weights, bias], (1, 6, 10, 8), "Conv2DOptions", strideH=1, strideW=1)
    path, (data,) = net.write(tmp_path / "m", [x], [y]), net.samples()
    assert np.abs(ours(path, data)[0] - litert.run(path, data).astype(int)).max() <= 1
    assert operators(path) == [("convolution", "NPU")]


def test_weights_with_a_scale_for_each_block(tmp_path):
    random, model = np.random.default_rng(1), litert.Model()
    values, scales = (
        random.integers(-8, 8, (4, 64)),
        random.uniform(0.1, 1, (4, 2)).astype(np.float16),
    )
    weights = model.tensor(values.shape, np.int8, [], data=values, bits=4)
    quantization = model.tensors[weights].quantization
    quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    blocks = quantization.details = schema.BlockwiseQuantizationT()
    blocks.scales = model.tensor(scales.shape, np.float16, data=scales)
    blocks.zeroPoints, blocks.blockSize = -1, 32
    path = dense(tmp_path / "m", model, weights, 64)
    np.testing.assert_array_equal(weights_of(path, 64), values * scales.astype(F32).repeat(32, 1))
    (theirs,) = frameworks.invoke(
        frameworks.interpreter(path, "optimised"), [np.eye(64, dtype=F32)]
    )
    np.testing.assert_allclose(weights_of(path, 64), theirs.T, atol=0.02)
    blocks.blockSize = 16
    assert "a scale for each block of 16" in error_of(
        "run", dense(tmp_path / "m", model, weights, 64)
    )


def test_bfloat16_weights(tmp_path):
    model, values = litert.Model(), F32([[1.5, -3e20], [2**-100, 7]]).view(np.uint32) >> 16
    weights = model.tensor((2, 2), np.uint16, data=values)
    model.tensors[weights].type = schema.TensorType.BFLOAT16
    np.testing.assert_array_equal(
        weights_of(dense(tmp_path / "m", model, weights, 2), 2), (values << 16).view(F32)
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda s: s.dimMetadata[1].arrayIndices.values.__setitem__(0, 2),
            "the index 2, for an axis of 2",
        ),
        (
            lambda s: s.dimMetadata[1].arraySegments.values.__setitem__(1, 99),
            "does not fit the one above",
        ),
        (lambda s: setattr(s.dimMetadata[2], "denseSize", 3), "blocks of 3 do not fit"),
        (lambda s: setattr(s, "traversalOrder", [0, 0, 2]), "each level once"),
    ],
)
def test_sparse_weights_are_checked(tmp_path, damage, message):
    model, values = litert.Model(), np.eye(4, dtype=F32)
    weights = model.tensor((4, 4), np.float16, data=values, sparse=({1: 2}, [False, True, False]))
    np.testing.assert_array_equal(weights_of(dense(tmp_path / "m", model, weights, 4), 4), values)
    damage(model.tensors[weights].sparsity)
    assert message in error_of("run", dense(tmp_path / "m", model, weights, 4))


@pytest.mark.parametrize("bias_type", [np.int32, np.int64])
def test_sixteen_bit_activations_saturate_as_literts_do(tmp_path, bias_type):
    model, random = litert.Model(), np.random.default_rng(1)
    x, middle, y = (model.tensor((1, 4, 4, 8), np.int16, reach / 32768) for reach in (4, 1.5, 6))
    scales = random.uniform(0.001, 0.002, 8)
    weights = model.tensor(
        (8, 3, 3, 8), np.int8, scales, data=random.integers(-127, 128, (8, 3, 3, 8))
    )
    bias = model.tensor([8], bias_type, scales * 4 / 32768, data=random.integers(-2e6, 2e6, 8))
    fields = {"strideH": 1, "strideW": 1, "quantizedBiasType": model.tensors[bias].type}
    model.operator("CONV_2D", [x, weights, bias], [middle], "Conv2DOptions", **fields)
    offset = model.tensor([8], np.int16, 1e-4, data=random.integers(-30000, 30000, 8))
    model.operator("ADD", [middle, offset], [y], "AddOptions", potScaleInt16=False)
    data = random.integers(-32768, 32768, (1, 4, 4, 8), np.int16)
    assert (litert.run(model.write(tmp_path / "m", [x], [middle]), data) == 32767).mean() > 0.05
    path = model.write(tmp_path / "m", [x], [y])
    session = rocket_npu.Session(path, device="sim")
    (result,) = session.run(data)
    assert result.dtype == np.int16 and session.outputs[0].scale == F32(6 / 32768)
    assert np.abs(result - litert.run(path, data).astype(int)).max() <= 2


def test_a_signature_is_chosen_by_name(tmp_path):
    def function(kind):
        def fill(model):
            a, b, y = (model.tensor([1], F32, name=name) for name in "aby")
            model.tensors[a].shapeSignature = [-1]
            model.operator(kind, [a, b], [y])
            return [a, b], [y]

        return fill

    model, path = litert.Model(), tmp_path / "m"
    ports = function("ADD")(model)
    for name, subgraph in (("add", 0), ("subtract", model.subgraph(function("SUB")))):
        model.signature(name, subgraph, {"right": 1, "left": 0}, {"result": 2})
    model.write(path, *ports)
    left, right = F32([5, 6]), F32([2])
    theirs = Interpreter(str(path)).get_signature_runner("subtract")(left=left, right=right)
    chosen = rocket_npu.Model(path, device="sim", signature="subtract", shape={"left": [2]})
    session = rocket_npu.Session(chosen)
    assert [port.name for port in (*session.inputs, *session.outputs)] == [
        "right",
        "left",
        "result",
    ]
    np.testing.assert_array_equal(session.run(right, left)[0], theirs["result"])
    assert ours(path, left[:1], right)[0] == 7
    # On a board, a Program comes from the cache the second time.
    for name, expected in [("add", 7), ("subtract", 3)] * 2:
        cached = rocket_npu.Model(path, device="sim:broken=none", signature=name)
        assert rocket_npu.Session(cached).run(right, left[:1])[0] == expected
    assert rocket_json("run", path, "--signature", "add")["outputs"][0]["name"] == "result"
    message = error_of("run", path, "--signature", "divide")
    assert "no signature 'divide'; the model has: add, subtract" in message
    g = Graph()
    g.save(path, g("Relu", g.input("x", [4])))
    assert "only a TFLite model has signatures" in error_of("run", path, "--signature", "add")


def test_a_convolution_over_blocks_becomes_a_dilated_one(tmp_path):
    net = Net()
    x = net.input()
    blocks = net.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[2, 2], [3, 5]]], (6, 5, 6, 32))
    y = net.conv(blocks, (6, 3, 4, 32), (3, 3), padding=VALID)
    y = net.op("BATCH_TO_SPACE_ND", [y, [2, 3], [[0, 0], [0, 2]]], SHAPE)
    path, (data,) = net.write(tmp_path / "m", [x], [y]), net.samples()
    assert np.abs(ours(path, data)[0] - litert.run(path, data).astype(int)).max() <= 1
    assert operators(path) == [("convolution", "NPU")]


def test_an_int8_lstm_is_the_float_one_rounded_and_starts_afresh(tmp_path):
    def lstm(path, quantised):
        model, random = litert.Model(), np.random.default_rng(1)

        def tensor(shape, dtype, scale, data=None, **form):
            if quantised:
                return model.tensor(shape, dtype, scale, data=data, **form)
            return model.tensor(shape, F32, data=None if data is None else data * scale, **form)

        def gates(shape, dtype, scale, most):
            return [
                tensor(shape, dtype, scale, random.integers(-most, most, shape)) for _ in "ifco"
            ]

        x, y = tensor((2, 5, 3), np.int8, 0.02), tensor((2, 5, 4), np.int8, 1 / 128)
        inputs = [
            x,
            *gates((4, 3), np.int8, 0.01, 127),
            *gates((4, 4), np.int8, 0.005, 127),
            -1,
            -1,
            -1,
        ]
        inputs += [*gates([4], np.int32, 0.02 * 0.01, 5000), -1, -1]
        inputs += [tensor((2, 4), dtype, 1 / 128, variable=True) for dtype in (np.int8, np.int16)]
        options = "UnidirectionalSequenceLSTMOptions"
        return model.save(
            path, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, options, fusedActivationFunction=4
        )

    data = np.random.default_rng(2).integers(-128, 128, (2, 5, 3), np.int8)
    expected = 128 * litert.run(lstm(tmp_path / "float", False), data * F32(0.02))
    session = rocket_npu.Session(lstm(tmp_path / "int8", True), device="sim")
    for _ in range(2):
        assert np.abs(session.run(data)[0] - expected).max() < 0.51


def counting_loop(path, steps, body):
    """`body(model, step, x)` returns the next x."""

    def ports(model):
        return model.tensor([], np.int32), model.tensor([1], F32)

    def condition(model):
        given, more = ports(model), model.tensor([], np.bool_)
        model.operator("LESS", [given[0], model.tensor([], np.int32, data=steps)], [more])
        return given, [more]

    def step(model):
        given, count = ports(model), model.tensor([], np.int32)
        model.operator("ADD", [given[0], model.tensor([], np.int32, data=1)], [count])
        return given, [count, body(model, *given)]

    model = litert.Model()
    first, x, results = model.tensor([], np.int32, data=0), model.tensor([1], F32), ports(model)
    fields = {"condSubgraphIndex": condition, "bodySubgraphIndex": step}
    model.operator("WHILE", [first, x], results, "WhileOptions", **fields)
    return model.write(path, [x], results[1:])


def test_a_counted_loop_may_change_its_sizes(tmp_path):
    def grow(model, step, x):
        number, row, longer = (model.tensor(shape, F32) for shape in ([], [1], [1]))
        model.operator("CAST", [step], [number])
        model.operator("RESHAPE", [number, model.tensor([1], np.int32, data=[1])], [row])
        model.operator("CONCATENATION", [x, row], [longer], "ConcatenationOptions")
        return longer

    assert ours(counting_loop(tmp_path / "m", 4, grow), F32([9]))[0].tolist() == [9, 0, 1, 2, 3]


def test_a_long_loop_is_not_written_out_in_full(tmp_path):
    def add(model, _, x):
        y = model.tensor([1], F32)
        model.operator("ADD", [x, model.tensor([1], F32, data=[2])], [y])
        return y

    assert ours(counting_loop(tmp_path / "m", 30000, add), F32([1]))[0] == 60001


def test_the_branches_may_differ_in_size(tmp_path):
    def repeated(count):
        def fill(model):
            x, y = model.tensor([2], F32), model.tensor([2 * count], F32)
            model.operator("TILE", [x, model.tensor([1], np.int32, data=[count])], [y])
            return [x], [y]

        return fill

    model = litert.Model()
    choice, x, y = model.tensor([], np.bool_), model.tensor([2], F32), model.tensor([1], F32)
    fields = {"thenSubgraphIndex": repeated(2), "elseSubgraphIndex": repeated(3)}
    model.operator("IF", [choice, x], [y], "IfOptions", **fields)
    session = rocket_npu.Session(model.write(tmp_path / "m", [choice, x], [y]), device="sim")
    for given, count in ((True, 2), (False, 3)):
        assert session.run(np.array(given), F32([4, 5]))[0].tolist() == [4, 5] * count


def test_a_subgraph_that_calls_itself_is_refused(tmp_path):
    model = litert.Model()
    x, y, yes = (
        model.tensor([1], F32),
        model.tensor([1], F32),
        model.tensor([], np.bool_, data=True),
    )
    model.operator("IF", [yes, x], [y], "IfOptions")
    assert "nest deeper than the limit" in error_of("run", model.write(tmp_path / "m", [x], [y]))


def test_a_state_that_would_last_between_runs_is_refused(tmp_path):
    model = litert.Model()
    x, state = model.tensor([1], F32), model.tensor([1], F32, name="state", variable=True)
    path = model.save(tmp_path / "m", "ADD", [x, state], model.tensor([1], F32))
    assert "'state' keeps its value from one run to the next" in error_of("run", path)


def test_the_cases_that_a_release_refused(corpus, tmp_path):
    cases = list(corpus.parent.glob("cases/refused/tflite-*"))
    assert cases
    for case in cases:
        inputs = [word for path in sorted(case.glob("input_*")) for word in ("--input", path)]
        rocket("run", case / "model.tflite", *inputs, "--output-dir", tmp_path)
        tolerance = json.loads((case / "case.json").read_text())["tolerance"]
        for path in case.glob("expect_*"):
            result = np.load(tmp_path / path.name.replace("expect", "output"))
            np.testing.assert_allclose(
                result.astype(float),
                np.load(path).astype(float),
                0,
                tolerance,
                err_msg=case.name,
                strict=True,
            )
