# SPDX-License-Identifier: MIT
"""Sessions of ONNX Runtime with our provider, which can hide no failure."""

import functools
import os
from unittest import mock

import onnxruntime as ort
import rocket_npu

NAME = "RocketExecutionProvider"


def _on_the_sim(device="sim"):
    return mock.patch.dict(os.environ, ROCKET_DEVICE=device)


@functools.cache
def devices():
    with _on_the_sim():
        ort.register_execution_provider_library("rocket", rocket_npu.onnxruntime_path())
    return [device for device in ort.get_ep_devices() if device.ep_name == NAME]


def options(entries=None, **ours):
    made = ort.SessionOptions()
    made.log_severity_level = 4
    made.intra_op_num_threads = 1
    for key, value in {"session.record_ep_graph_assignment_info": "1", **(entries or {})}.items():
        made.add_session_config_entry(key, value)
    made.add_provider_for_devices(devices(), ours)
    return made


def session(model, entries=None, device="sim", **ours):
    with _on_the_sim(device):
        made = ort.InferenceSession(model, options(entries, **ours), enable_fallback=0)
    made.disable_fallback()
    return made


def on_the_cpu(model):
    settings = ort.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = 1
    return ort.InferenceSession(model, settings, ["CPUExecutionProvider"])


def placement(made):
    """The operators of each of our partitions, and then those that are left to ONNX Runtime."""
    ours, left = [], []
    for part in made.get_provider_graph_assignment_info():
        kinds = [node.op_type for node in part.get_nodes()]
        if part.ep_name == NAME:
            ours.append(kinds)
        else:
            left += kinds
    return ours, left


def compile_to_file(model, target, **ours):
    with _on_the_sim():
        ort.ModelCompiler(options(**ours), model).compile_to_file(str(target))
    return target
