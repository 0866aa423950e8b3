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


def _same(case, results, outputs):
    for ours, theirs in zip(results, outputs, strict=True):
        wanted = np.float32 if theirs.dtype == np.float16 else theirs.dtype
        if (ours.dtype, ours.shape) != (wanted, theirs.shape):
            return False
        if ours.dtype.kind != "f" and not np.array_equal(ours, theirs):
            return False
        if not np.allclose(ours, theirs.astype(wanted), case.rtol, case.atol, equal_nan=True):
            return False
    return True


def verdict(case, model, inputs, outputs, path):
    """One of "right", "refused" and "wrong", by the case's own tolerance, or "as evaluated".

    The last is for an operator that is spelt out in steps which cannot reach the precision that
    its case expects: ONNX's own evaluator misses it too, and gives what we give.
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
    feeds = {port.name: value for port, value in zip(model.graph.input, inputs, strict=True)}
    evaluated = ReferenceEvaluator(model).run(None, feeds)
    return "as evaluated" if _same(case, results, evaluated) else "wrong"
