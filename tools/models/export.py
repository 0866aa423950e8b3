# SPDX-License-Identifier: MIT
"""Exports the ONNX networks that the stack is measured on, in float, QDQ and QOperator form."""

import argparse
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import onnxruntime
import pictures
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import quantization
from resnet import resnet
from safetensors.numpy import load_file
from yolo import yolov8n

NETWORKS = ("resnet18", "resnet50", "yolov8n")
FORMS = {"qdq": quantization.QuantFormat.QDQ, "qoperator": quantization.QuantFormat.QOperator}


def quantise(
    source: Path, target: Path, form: str, samples: Sequence[NDArray[Any]], **options: Any
) -> Path:
    """Folds BatchNormalization, then quantises with ONNX Runtime's quantiser, as users do."""
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        settings.optimized_model_filepath = folded = f"{folder}/folded.onnx"
        name = onnxruntime.InferenceSession(source, settings).get_inputs()[0].name
        # ONNX Runtime has QOperator kernels for every operator only in uint8.
        activations = "QInt8" if form == "qdq" else "QUInt8"
        defaults = {"per_channel": True, "activation_type": quantization.QuantType[activations]}
        feeds = ({name: sample} for sample in samples)
        reader: Any = SimpleNamespace(get_next=lambda: next(feeds, None))
        quantization.quantize_static(folded, target, reader, FORMS[form], **defaults | options)
    return target


def trained_resnet(network: str) -> onnx.ModelProto:
    return resnet(load_file(hf_hub_download(f"timm/{network}.a1_in1k", "model.safetensors")))


def samples_for(network: str, images: Sequence[Path]) -> list[NDArray[Any]]:
    detector = network == "yolov8n"
    return [pictures.planar(image, 640 if detector else 224, not detector) for image in images]


def export(network: str, images: Sequence[Path], folder: Path) -> None:
    samples = samples_for(network, images)
    in_float: list[str] = []
    if network == "yolov8n":
        model = yolov8n(samples[0][0])
        # Boxes in pixels are joined to scores from 0 to 1, so the decoding has to stay in float.
        nodes = list(model.graph.node)
        last = max(i for i, node in enumerate(nodes) if node.op_type == "Split")
        in_float = [node.name for node in nodes[last - 1 :]]
    else:
        model = trained_resnet(network)
    source = folder / f"{network}.onnx"
    onnx.save(model, source)
    for form in FORMS:
        target = folder / f"{network}_{form}.onnx"
        quantise(source, target, form, samples, nodes_to_exclude=in_float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of photographs to calibrate with")
    parser.add_argument("folder", type=Path, help="where to write the models")
    parser.add_argument("--only", choices=NETWORKS, action="append")
    arguments = parser.parse_args()
    images = pictures.photographs(arguments.images) if arguments.images.is_dir() else []
    if not images:
        parser.error(f"{arguments.images} holds no colour image")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for network in arguments.only or NETWORKS:
        export(network, images, arguments.folder)


if __name__ == "__main__":
    main()
