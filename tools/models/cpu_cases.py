# SPDX-License-Identifier: MIT
"""The networks and the single operators that cpu_speed.py times, with their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import from_tensorflow
import numpy as np
import onnx
import published
from mobilenet import mobilenet_v2
from numpy.typing import NDArray
from onnx_builder import Graph

Array = NDArray[Any]
RANDOM = np.random.default_rng(0)


def reals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def image(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def integers(limit: int, *shape: int, dtype: type[np.integer[Any]] = np.int64) -> Array:
    return RANDOM.integers(0, limit, shape).astype(dtype)


def steps(*shape: int) -> Array:
    return integers(256, *shape, dtype=np.uint8)


@dataclass
class Network:
    source: Callable[[], Path | onnx.ModelProto]
    inputs: Sequence[Array]


def ocr(part: str, *shape: int) -> Network:
    return Network(partial(published.ocr, part), [image(*shape)])


def mediapipe(name: str, side: int) -> Network:
    member = f"mediapipe/modules/{name}.tflite"
    source = partial(published.from_wheel, "mediapipe==0.10.14", member)
    return Network(source, [image(1, side, side, 3)])


def exported(name: str) -> Network:
    _, shape = from_tensorflow.NETWORKS[name]
    return Network(partial(from_tensorflow.exported, name, published.CACHE), [image(*shape)])


def networks() -> dict[str, Network]:
    text = [integers(30000, 1, 128), np.ones((1, 128), np.int64), np.zeros((1, 128), np.int64)]
    # Without noise, each run makes speech of the same length.
    speech = [integers(100, 1, 20), np.array([20]), np.array([0, 1, 0], np.float32)]
    sound = [image(1, 576), reals(2, 1, 128), np.array(16000)]
    return {
        "MobileNetV2": Network(mobilenet_v2, [image(1, 3, 224, 224)]),
        "YOLOv8n": Network(published.face_detector, [image(1, 3, 320, 320)]),
        "OCR detector": ocr("det", 1, 3, 320, 320),
        "OCR recogniser": ocr("rec", 1, 3, 48, 320),
        "OCR classifier": ocr("cls", 1, 3, 48, 192),
        "Magika": Network(published.magika, [integers(256, 1, 2048, dtype=np.int32)]),
        "Silero VAD": Network(published.vad, sound),
        "MiniLM": Network(published.minilm, text),
        "MiniLM, quantised": Network(partial(published.minilm, "onnx/model_quantized.onnx"), text),
        "Piper": Network(published.voice, speech),
        "ResNet-50": exported("resnet50"),
        "ViT": exported("vit"),
        "Whisper's encoder": exported("whisper"),
        "face detector": mediapipe("face_detection/face_detection_short_range", 128),
        "face landmarks": mediapipe("face_landmark/face_landmark", 192),
        "palm detector": mediapipe("palm_detection/palm_detection_lite", 192),
        "hand landmarks": mediapipe("hand_landmark/hand_landmark_lite", 224),
        "pose detector": mediapipe("pose_detection/pose_detection", 224),
        "pose landmarks": mediapipe("pose_landmark/pose_landmark_full", 256),
        "selfie segmenter": mediapipe("selfie_segmentation/selfie_segmentation", 256),
    }


@dataclass
class Operator:
    """One ONNX node. Its first operands are the model's inputs, and the rest are constants."""

    kind: str
    inputs: Sequence[Array]
    constants: Sequence[Any] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def model(self) -> onnx.ModelProto:
        graph = Graph(opset=23)
        names = [graph.input(f"x{i}", x.shape, x.dtype) for i, x in enumerate(self.inputs)]
        operands = [*names, *self.constants]
        return graph.model(*graph.many(self.kind, self.outputs, *operands, **self.attributes))


def convolution(inputs: int, outputs: int, side: int, kernel: int, **attributes: Any) -> Operator:
    weights = reals(outputs, inputs // attributes.get("group", 1), kernel, kernel)
    attributes["pads"] = [kernel // 2] * 4
    return Operator("Conv", [reals(1, inputs, side, side)], [weights, reals(outputs)], attributes)


def layers() -> dict[str, Operator]:
    planes, two = reals(1, 64, 56, 56), {"strides": [2, 2]}
    head, long = reals(1, 6, 256, 64), reals(1, 2, 2048, 64)
    pool = {"kernel_shape": [3, 3], "pads": [1] * 4, **two}
    doubled = ["", [1.0, 1, 2, 2]]
    return {
        "Conv 3x3": convolution(64, 64, 40, 3),
        "Conv 1x1": convolution(96, 576, 14, 1),
        "Conv, first layer": convolution(3, 32, 224, 3, **two),
        "Conv, grouped": convolution(128, 128, 28, 3, group=8),
        "Conv, depthwise": convolution(144, 144, 56, 3, group=144),
        "Conv, depthwise 5x5": convolution(240, 240, 28, 5, group=240, **two),
        "ConvTranspose 2x2": Operator("ConvTranspose", [planes], [reals(64, 32, 2, 2)], two),
        "ConvTranspose 4x4": Operator("ConvTranspose", [planes], [reals(64, 16, 4, 4)], two),
        "MatMul by a constant": Operator("MatMul", [reals(128, 384)], [reals(384, 1536)]),
        "MatMul of one row": Operator("MatMul", [reals(1, 1280)], [reals(1280, 1000)]),
        "MatMul": Operator("MatMul", [head, reals(1, 6, 64, 256)]),
        "Attention": Operator("Attention", [head] * 3),
        "Attention, causal": Operator("Attention", [long] * 3, (), {"is_causal": 1}),
        "LSTM": Operator(
            "LSTM", [reals(50, 1, 128)], [reals(1, 512, 128) / 9] * 2, {"hidden_size": 128}
        ),
        "MaxPool": Operator("MaxPool", [planes], (), pool),
        "AveragePool": Operator("AveragePool", [planes], (), pool),
        "GlobalAveragePool": Operator("GlobalAveragePool", [planes]),
        "Resize, nearest": Operator("Resize", [planes], doubled),
        "Resize, linear": Operator("Resize", [planes], doubled, {"mode": "linear"}),
        "InstanceNormalization": Operator("InstanceNormalization", [planes], [reals(64)] * 2),
    }


def arithmetic() -> dict[str, Operator]:
    rows, row = reals(512, 384), reals(384)
    functions = ("Relu", "Sigmoid", "Tanh", "Erf", "Gelu", "HardSwish", "Exp", "Softplus", "Sin")
    return {
        **{kind: Operator(kind, [rows]) for kind in (*functions, "Softmax", "LogSoftmax")},
        **{kind: Operator(kind, [abs(rows)]) for kind in ("Log", "Sqrt")},
        **{kind: Operator(kind, [rows, rows]) for kind in ("Add", "Div", "Less")},
        "Mul, broadcast": Operator("Mul", [rows, row]),
        "PRelu": Operator("PRelu", [rows], [row]),
        "Pow": Operator("Pow", [rows], [2.0]),
        "Where": Operator("Where", [rows > 0, rows, rows]),
        "Cast": Operator("Cast", [integers(99, 512, 384)], (), {"to": onnx.TensorProto.FLOAT}),
        "Softmax of columns": Operator("Softmax", [reals(1, 16, 4, 2100)], (), {"axis": 1}),
        "LayerNormalization": Operator("LayerNormalization", [rows], [row, row]),
        "ReduceMean": Operator("ReduceMean", [rows], [[1]]),
        "ReduceSum of columns": Operator("ReduceSum", [rows], [[0]]),
        "ReduceMax": Operator("ReduceMax", [rows], [[1]]),
        "ArgMax": Operator("ArgMax", [rows], (), {"axis": 1}),
        "TopK": Operator("TopK", [rows], [[5]], outputs=2),
        "CumSum": Operator("CumSum", [rows], [1]),
    }


def movements() -> dict[str, Operator]:
    rows, heads = reals(512, 384), reals(1, 512, 12, 32)
    return {
        "Transpose": Operator("Transpose", [rows]),
        "Transpose of heads": Operator("Transpose", [heads], (), {"perm": [0, 2, 1, 3]}),
        "Concat": Operator("Concat", [rows, rows], (), {"axis": 1}),
        "Slice": Operator("Slice", [rows], [[64], [320], [1]]),
        "Pad": Operator("Pad", [rows], [[1, 2, 1, 2]]),
        "Pad, reflecting": Operator("Pad", [rows], [[1, 2, 1, 2]], {"mode": "reflect"}),
        "Expand": Operator("Expand", [reals(512, 1)], [[512, 384]]),
        "Gather": Operator("Gather", [rows, integers(512, 512)]),
        "GatherElements": Operator("GatherElements", [rows, integers(512, 512, 384)]),
    }


def quantised() -> dict[str, Operator]:
    unit, signed = [0.05, np.uint8(128)], [0.01, np.int8(0)]
    matrix = integers(99, 384, 384, dtype=np.int8)

    def layer(weights: Array, **attributes: Any) -> Operator:
        constants = [*unit, weights, *signed, *unit]
        return Operator("QLinearConv", [steps(1, 64, 40, 40)], constants, attributes)

    return {
        "QuantizeLinear": Operator("QuantizeLinear", [reals(512, 384)], unit),
        "DequantizeLinear": Operator("DequantizeLinear", [steps(512, 384)], unit),
        "DynamicQuantizeLinear": Operator("DynamicQuantizeLinear", [reals(512, 384)], outputs=3),
        "MatMulInteger": Operator("MatMulInteger", [steps(128, 384)], [matrix]),
        "QLinearMatMul": Operator(
            "QLinearMatMul", [steps(128, 384)], [*unit, matrix, *signed, *unit]
        ),
        "QLinearConv": layer(integers(99, 64, 64, 3, 3, dtype=np.int8)),
        "QLinearConv, depthwise": layer(integers(99, 64, 1, 3, 3, dtype=np.int8), group=64),
        "MaxPool of bytes": Operator(
            "MaxPool", [steps(1, 64, 56, 56)], (), {"kernel_shape": [3, 3]}
        ),
        "Transpose of bytes": Operator("Transpose", [steps(512, 384)]),
    }


def operators() -> dict[str, Operator]:
    return layers() | arithmetic() | movements() | quantised()
