# SPDX-License-Identifier: MIT
"""Compares `--calibrate` with ONNX Runtime's quantiser, on pictures that neither has seen.

It needs out/host/python on $PYTHONPATH.
"""

import argparse
import contextlib
import io
import re
import string
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import export
import numpy as np
import onnx
import onnxruntime
import pictures
import published
import rocket_npu
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image, ImageDraw, ImageFont, ImageOps

Array = NDArray[Any]
SAMPLES = 24
METHODS = ("MinMax", "Percentile", "Entropy")


def crop(random: np.random.Generator, picture: Path, size: tuple[int, int]) -> Image.Image:
    """Returns a part of at least half the picture's width and height, perhaps mirrored."""
    image = Image.open(picture).convert("RGB")
    left, top, right, bottom = random.uniform(0, 0.25, 4) * (image.size * 2)
    image = image.resize(size, box=(left, top, image.width - right, image.height - bottom))
    return ImageOps.mirror(image) if random.random() < 0.5 else image


def with_text(random: np.random.Generator, picture: Path, size: tuple[int, int]) -> Image.Image:
    """Writes lines of letters over a pale crop. A single line is upside down half of the time."""
    image = Image.blend(crop(random, picture, size), Image.new("RGB", size, "white"), 0.6)
    for top in range(0, size[1], 48):
        text = "".join(random.choice([*string.ascii_letters, *" " * 8], 14))
        font = ImageFont.load_default(int(random.integers(20, 36)))
        ImageDraw.Draw(image).text((4, top + 4), text, tuple(random.integers(0, 90, 3)), font)
    return image.rotate(180) if size[1] == 48 and random.random() < 0.5 else image


def logit(scores: Array) -> Array:
    held = scores.astype(float).clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(held / (1 - held)))


@dataclass
class Network:
    source: Callable[[Path], Path]  # It takes a folder to write to.
    size: tuple[int, int]
    draw: Callable[[np.random.Generator, Path, tuple[int, int]], Image.Image]
    normalise: Callable[[Array], Array]
    values: Callable[[Array], Array]  # What is compared of the outputs of all trials.
    trials: int = 48

    def inputs(self, paths: Sequence[Path], count: int) -> list[Array]:
        random = np.random.default_rng(count)
        images = [self.draw(random, paths[i % len(paths)], self.size) for i in range(count)]
        arrays = [self.normalise(np.asarray(image) / 255) for image in images]
        return [np.ascontiguousarray(one.transpose(2, 0, 1)[None], np.float32) for one in arrays]


def resnet18(folder: Path) -> Path:
    onnx.save(export.trained_resnet("resnet18"), folder / "resnet18.onnx")
    return folder / "resnet18.onnx"


NETWORKS = {
    "resnet18": Network(
        resnet18,
        (224, 224),
        crop,
        lambda x: (x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        lambda y: y,
    ),
    "nudenet": Network(
        lambda _: published.face_detector(),
        (320, 320),
        crop,
        lambda x: x,
        lambda y: logit(y[:, 4:]),
    ),
    "ocr-detector": Network(
        lambda _: published.ocr("det"), (256, 192), with_text, lambda x: 2 * x - 1, lambda y: y
    ),
    "ocr-classifier": Network(
        lambda _: published.ocr("cls"),
        (192, 48),
        with_text,
        lambda x: 2 * x - 1,
        lambda y: logit(y[:, 0]),
        trials=480,
    ),
}


def run_all(path: Path, trials: Sequence[Array]) -> Array:
    """Without optimisations, ONNX Runtime computes a QDQ file in float between its roundings."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings)
    return np.concatenate([session.run(None, {session.get_inputs()[0].name: x})[0] for x in trials])


def after_the_layers(model: onnx.ModelProto) -> list[str]:
    """Names the nodes that no layer depends on, and YOLO's decoding. Users leave those in float."""
    needed: set[str] = set()
    names = []
    for node in reversed(model.graph.node):
        layer = (
            node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul") and "dfl" not in node.name
        )
        if layer or needed.intersection(node.output):
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def theirs(source: Path, folder: Path, method: str, samples: Sequence[Array]) -> Path:
    """A scale for each channel needs operator set 13."""
    model = onnx.load(source)
    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, folder / "float.onnx")
    options = {
        "calibrate_method": quantization.CalibrationMethod[method],
        "nodes_to_exclude": after_the_layers(model),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        return export.quantise(
            folder / "float.onnx", folder / "int8.onnx", "qdq", samples, **options
        )


def ours(
    source: Path, samples: Sequence[Array], trials: Sequence[Array], device: str
) -> tuple[Array, str]:
    """Returns the outputs, and the share of the work that is in int8."""
    model = rocket_npu.Model(source, device=device, shape=samples[0].shape, calibrate=samples)
    session = rocket_npu.Session(model)
    share = re.findall(r"in int8, with ([\d.]+%)", model.calibration)[0]
    return np.concatenate([session.run(x)[0] for x in trials]), share


def difference(network: Network, outputs: Array, expected: Array) -> str:
    actual, exact = network.values(outputs), network.values(expected)
    return f"{np.sqrt(np.mean((actual - exact) ** 2)) / exact.std():.1%}"


def row(name: str, photographs: Sequence[Path], device: str, folder: Path) -> list[str]:
    network = NETWORKS[name]
    source = network.source(folder)
    samples, trials = (
        network.inputs(photographs[1::2], SAMPLES),
        network.inputs(photographs[::2], network.trials),
    )
    expected = run_all(source, trials)
    outputs, share = ours(source, samples, trials, device)
    others = [run_all(theirs(source, folder, method, samples), trials) for method in METHODS]
    return [name, share, *(difference(network, one, expected) for one in (outputs, *others))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="photographs; every other one is for calibration")
    parser.add_argument("--only", choices=NETWORKS, action="append")
    parser.add_argument("--device", default="sim")
    arguments = parser.parse_args()
    photographs = pictures.photographs(arguments.images) if arguments.images.is_dir() else []
    if len(photographs) < 2:
        parser.error(f"{arguments.images} holds fewer than two colour images")
    warnings.filterwarnings("ignore", "most of")
    print("| Network | Our work in int8 | Ours |", " | ".join(METHODS), "|")
    for name in arguments.only or NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            print(
                "|",
                " | ".join(row(name, photographs, arguments.device, Path(folder))),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
