# SPDX-License-Identifier: MIT
"""A random graph that its own runtime gets right must stay right with our plug-in loaded."""

import os

import frameworks
import numpy as np
import onnx
import provider
import pytest
import random_indexing  # noqa: F401
import random_numeric  # noqa: F401
import random_onnx_contrib  # noqa: F401
import random_sizes  # noqa: F401
import random_tflite_extras  # noqa: F401
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from random_graphs import difference, within_fp16
from random_onnx import OnnxGrower
from random_tflite import TfliteGrower

GRAPHS = int(os.environ.get("ROCKET_RANDOM_GRAPHS", 1000))


def compare(grower, path, run):
    """`run(arrays, plugged)` gives the outputs. Returns how many graphs were compared."""
    compared, faults = 0, []
    for seed in range(GRAPHS):
        graph = grower(seed)
        graph.grow(seed)
        inputs, outputs = graph.ports()
        graph.write(path, inputs, outputs)

        def results(plugged, inputs=inputs, outputs=outputs):
            arrays = run([one.data for one in inputs], plugged)
            widened = [np.float32(one) if one.dtype == np.float16 else one for one in arrays]
            return list(zip(widened, outputs, strict=True))

        try:
            if any(difference(*pair) for pair in results(False)):
                continue
        except Exception:
            continue
        compared += 1
        try:
            wrong = [difference(*pair) for pair in results(True) if not within_fp16(*pair)]
        except Exception as error:
            wrong = [error]
        faults += [f"{seed}: {[node.kind for node in graph.nodes]}: {wrong}"] * bool(wrong)
    assert not faults, "\n".join(faults)
    return compared


@pytest.mark.parametrize("sizes", ["fixed", "open"])
def test_the_provider(tmp_path, sizes):
    def run(arrays, plugged):
        model = onnx.load(tmp_path / "model")
        for port in model.graph.input if sizes == "open" else []:
            for size in port.type.tensor_type.shape.dim:
                size.Clear()
        contents = model.SerializeToString()
        session = (
            provider.session(contents, claim="all") if plugged else provider.on_the_cpu(contents)
        )
        return session.run(
            None, dict(zip((one.name for one in model.graph.input), arrays, strict=True))
        )

    assert compare(OnnxGrower, tmp_path / "model", run) > 0.8 * GRAPHS


def test_the_delegate(tmp_path):
    def run(arrays, plugged):
        delegates = [frameworks.delegate()] if plugged else None
        # LiteRT's optimised kernels corrupt the heap on a few of these graphs, with or without us.
        interpreter = Interpreter(
            str(tmp_path / "model"),
            experimental_delegates=delegates,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        )
        interpreter.allocate_tensors()
        return frameworks.invoke(interpreter, arrays)

    assert compare(TfliteGrower, tmp_path / "model", run) > 0.8 * GRAPHS
