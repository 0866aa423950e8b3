# SPDX-License-Identifier: MIT
"""Runs a model file in its own framework, in our delegate, or with `rocket run`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

HOST = Path(__file__).resolve().parents[2] / "out/host"


def _loadable(path: Path) -> bytes:
    """Old converters gave a bias the scale axis of its weights, which LiteRT now refuses."""
    contents = path.read_bytes()
    model = schema.ModelT.InitFromPackedBuf(contents)
    wrong = [
        tensor.quantization
        for tensor in model.subgraphs[0].tensors
        if tensor.quantization and tensor.quantization.quantizedDimension and len(tensor.shape) == 1
    ]
    if not wrong:
        return contents
    for quantization in wrong:
        quantization.quantizedDimension = 0
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def delegate(**options: str) -> Any:
    device = os.environ.get("ROCKET_DEVICE", "sim")
    return load_delegate(str(HOST / "lib/librocket_delegate.so"), {"device": device, **options})


def interpreter(path: Path, kernels: str) -> Any:
    """`kernels` is "reference", "optimised" or "delegate"."""
    resolver = OpResolverType.BUILTIN_REF if kernels == "reference" else OpResolverType.AUTO
    made = Interpreter(
        model_content=_loadable(path),
        experimental_op_resolver_type=resolver,
        experimental_delegates=[delegate()] if kernels == "delegate" else None,
    )
    made.allocate_tensors()
    return made


def invoke(made: Any, inputs: Arrays) -> Arrays:
    for detail, value in zip(made.get_input_details(), inputs, strict=True):
        made.set_tensor(detail["index"], value)
    made.invoke()
    return [made.get_tensor(detail["index"]) for detail in made.get_output_details()]


def _unsigned_weights(path: Path) -> bytes:
    """Makes the weights uint8. Without VNNI, x86 kernels saturate on uint8 times int8."""
    model = onnx.load(path)
    constants = {one.name: one for one in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type not in ("QLinearConv", "QLinearMatMul", "QGemm"):
            continue
        if constants[node.input[2]].data_type != onnx.TensorProto.UINT8:
            continue
        for one in (constants.get(node.input[3]), constants[node.input[5]]):
            if one is not None and one.data_type == onnx.TensorProto.INT8:
                moved = onnx.numpy_helper.to_array(one).view(np.uint8) ^ 0x80
                one.CopyFrom(onnx.numpy_helper.from_array(moved, one.name))
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())


def onnx_runtime(path: Path, inputs: Arrays, optimised: bool = False) -> Arrays:
    """Unoptimised, it runs a QDQ model as it is written: in float, between the roundings."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    # This does for QDQ what _unsigned_weights does for QOperator.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    if not optimised:
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(_unsigned_weights(path), settings)
    names = [port.name for port in session.get_inputs()]
    results: Arrays = session.run(None, dict(zip(names, inputs, strict=True)))
    return results


def rocket(*arguments: object) -> Any:
    """Returns the JSON that `rocket` prints. It runs on the sim unless $ROCKET_DEVICE is set."""
    command = [str(word) for word in (HOST / "bin/rocket", *arguments, "--json")]
    environment = {"ROCKET_DEVICE": "sim", **os.environ}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr or result.stdout)
    return json.loads(result.stdout)


def rocket_run(path: Path, inputs: Arrays, *options: object) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--output-dir", folder]
        for i, value in enumerate(inputs):
            np.save(f"{folder}/{i}.npy", value)
            flags += ["--input", f"{folder}/{i}.npy"]
        report = rocket("run", path, *flags, *options)
        return [np.load(output["file"]) for output in report["outputs"]]
