# SPDX-License-Identifier: MIT
"""Runs ONNX's own backend tests, which the onnx package holds or generates."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import rocket_npu
from onnx import numpy_helper
from onnx.backend.test import loader
from onnx.reference import ReferenceEvaluator

HELD = {"float16": np.float32, "bfloat16": np.float32}
HELD |= {"int2": np.int8, "int4": np.int8, "uint2": np.uint8, "uint4": np.uint8}


def _stored(folder, pattern):
    """None stands for a sequence, which is no tensor."""
    for path in sorted(folder.glob(pattern)):
        tensor = onnx.TensorProto()
        try:
            tensor.ParseFromString(path.read_bytes())
            yield numpy_helper.to_array(tensor)
        except Exception:
            yield None


def _array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None or isinstance(value, list) else np.asarray(value)


def cases():
    """Each is the test's own record, its model, its inputs and its outputs."""
    with warnings.catch_warnings(action="ignore"):
        for case in loader.load_model_tests(kind="node"):
            inputs, outputs = case.data_sets[0]
            yield case, case.model, [*map(_array, inputs)], [*map(_array, outputs)]
        for case in loader.load_model_tests(kind="simple"):
            data = Path(case.model_dir, "test_data_set_0")
            model = onnx.load(Path(case.model_dir, "model.onnx"))
            yield case, model, [*_stored(data, "input_*")], [*_stored(data, "output_*")]


def with_constants(model, inputs):
    """The same model, with each input that is a tensor stored in it."""
    stored = onnx.ModelProto()
    stored.CopyFrom(model)
    del stored.graph.input[:]
    for port, value in zip(model.graph.input, inputs, strict=False):
        if value is None:
            stored.graph.input.append(port)
        else:
            stored.graph.initializer.append(numpy_helper.from_array(value, port.name))
    return stored


def _held(array):
    """In the wider type that our ports have for ONNX's narrow ones."""
    return array.astype(HELD.get(array.dtype.name, array.dtype))


def _alike(results, outputs):
    forms = [[(one.dtype, one.shape) for one in side] for side in (results, map(_held, outputs))]
    return forms[0] == forms[1]


def _same(case, results, outputs):
    if not _alike(results, outputs):
        return False
    for ours, theirs in zip(results, outputs, strict=True):
        # ONNX's own runner allows this much for bfloat16.
        rtol = max(case.rtol, 2**-6) if theirs.dtype.name == "bfloat16" else case.rtol
        if ours.dtype.kind != "f" and not np.array_equal(ours, _held(theirs)):
            return False
        if not np.allclose(ours, _held(theirs), rtol, case.atol, equal_nan=True):
            return False
    return True


def _evaluated(model, feeds):
    """A lone operator runs in doubles, to be rid of the evaluator's own rounding."""
    if len(model.graph.node) > 1:
        return ReferenceEvaluator(model).run(None, feeds)
    feeds = feeds | {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
    wide = {name: x.astype(float) if x.dtype == np.float32 else x for name, x in feeds.items()}
    return [one.astype(np.float32) for one in ReferenceEvaluator(model).run(None, wide)]


def verdict(case, model, inputs, outputs, path):
    """One of "right", "refused" and "wrong", by the case's own tolerance, or one of two others.

    "as evaluated" is for a case whose expected values ONNX's own evaluator misses too, while it
    gives what we give. Either the operator is spelt out in steps that cannot reach them, or they
    hold more rounding error than the case allows. "random" is for a case that expects the very
    numbers of NumPy's generator.
    """
    onnx.save(model, path)
    shapes = {
        port.name: value.shape
        for port, value in zip(model.graph.input, inputs, strict=False)
        if value is not None and value.ndim > 0
    }
    try:
        results = rocket_npu.Session(path, device="sim", shape=shapes).run(*inputs)
    except (rocket_npu.InputError, rocket_npu.UnsupportedError):
        return "refused"
    if _same(case, results, outputs):
        return "right"
    if any(node.op_type.startswith(("Bernoulli", "Random")) for node in model.graph.node):
        return "random" if _alike(results, outputs) else "wrong"
    feeds = {port.name: value for port, value in zip(model.graph.input, inputs, strict=True)}
    evaluated = _evaluated(model, feeds)
    return "as evaluated" if _same(case, results, evaluated) else "wrong"
