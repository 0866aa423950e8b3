# SPDX-License-Identifier: MIT
"""Measures networks against their own frameworks, and prints the rows of docs/models.md."""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import export
import frameworks
import numpy as np
import pictures
from frameworks import Arrays
from numpy.typing import NDArray

# A detection that is this sure must be found by the other side too, where it may score less.
SURE = 0.5
FOUND = 0.4
SAME_BOX = 0.8


def _overlap(a: NDArray[Any], b: NDArray[Any]) -> float:
    shared = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def _ssd_boxes_found(one: Arrays, other: Arrays) -> list[bool]:
    boxes, classes, scores = (part[0] for part in one[:3])
    candidates = list(zip(other[0][0], other[1][0], strict=True))
    return [
        any(kind == theirs and _overlap(box, place) > SAME_BOX for place, theirs in candidates)
        for box, kind in zip(boxes[scores >= SURE], classes[scores >= SURE], strict=True)
    ]


def _yolo_boxes_found(one: NDArray[Any], other: NDArray[Any]) -> list[bool]:
    """Compares the boxes anchor by anchor, before non-maximum suppression."""

    def corners(box: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([box[:2] - box[2:4] / 2, box[:2] + box[2:4] / 2])

    return [
        b[4 + a[4:].argmax()] >= FOUND and _overlap(corners(a), corners(b)) > SAME_BOX
        for a, b in zip(one.T, other.T, strict=True)
        if a[4:].max() >= SURE
    ]


def decisions(ours: Arrays, theirs: Arrays) -> Sequence[bool]:
    """Returns whether each class, box or point agrees. The outputs' shapes say which it is."""
    a, b = ours[-1], theirs[-1]
    if len(ours) == 4:
        return _ssd_boxes_found(ours, theirs) + _ssd_boxes_found(theirs, ours)
    if a.dtype == np.int64:  # A class for each pixel.
        return list((a == b).ravel())
    if a.size == a.shape[-1]:  # Scores of classes.
        return [b.ravel()[a.argmax()] == b.max()]
    if a.ndim == 4:  # Key points: y, x and score.
        return list(np.abs(a - b)[b[..., 2] >= SURE][:, :2].max(1, initial=0) < 0.02)
    if a.shape[1] > a.shape[2]:  # Each anchor's class.
        return list((a.argmax(2) == b.argmax(2)).ravel())
    return _yolo_boxes_found(a[0], b[0]) + _yolo_boxes_found(b[0], a[0])


def _signal(outputs: Arrays) -> NDArray[np.float64] | None:
    """Returns the numbers that are worth comparing. For a detector, those are the scores."""
    last = outputs[2] if len(outputs) == 4 else outputs[-1]
    if last.dtype == np.int64:
        return None
    yolo = last.ndim == 3 and last.shape[1] < last.shape[2]
    return np.asarray(last[:, 4:] if yolo else last, np.float64).ravel()


def _percent(share: float) -> str:
    """Rounds down, so that 100% means all."""
    return f"{np.floor(share * 1e4) / 1e4:.2%}"


@dataclass
class Agreement:
    """Counts agreeing decisions. `difference` is the RMS error over the reference's deviation."""

    same: int
    total: int
    difference: float | None

    @staticmethod
    def of(ours: Sequence[Arrays], theirs: Sequence[Arrays], decides: bool = True) -> "Agreement":
        pairs = zip(ours, theirs, strict=True)
        same = [one for pair in pairs if decides for one in decisions(*pair)]
        a, b = (np.array([_signal(run) for run in side]) for side in (ours, theirs))
        difference = None if a.ndim == 1 else float(np.sqrt(np.mean((a - b) ** 2)) / b.std())
        return Agreement(int(sum(same)), len(same), difference)

    def __str__(self) -> str:
        parts = [f"{self.same}/{self.total}"] if self.total else []
        if self.total >= 1000:
            parts = [_percent(self.same / self.total)]
        return ", ".join(parts if self.difference is None else [*parts, f"{self.difference:.1%}"])


def litert_inputs(detail: dict[str, Any], images: Sequence[Path]) -> list[NDArray[Any]]:
    """Returns the images if the network takes one, and otherwise as many arrays of noise."""
    shape, limits = detail["shape"], np.iinfo(detail["dtype"])
    if len(shape) == 4 and min(shape[1:3]) >= 32:
        wide = [pictures.pixels(image, *shape[1:]).astype(int) + limits.min for image in images]
    else:
        random = np.random.default_rng(1)
        draws = [random.normal(detail["quantization"][1], 20, shape).round() for _ in images]
        wide = [draw.clip(limits.min, limits.max) for draw in draws]
    return [values.astype(detail["dtype"]) for values in wide]


def measure_tflite(
    path: Path, images: Sequence[Path], ways: Sequence[str] = ("run", "delegate", "optimised")
) -> dict[str, Agreement]:
    """Compares each way of running the model with LiteRT's reference kernels."""
    kernels = ("reference", "optimised", "delegate")
    made = {name: frameworks.interpreter(path, name) for name in kernels}
    samples = litert_inputs(made["reference"].get_input_details()[0], images)
    runs = {name: [frameworks.invoke(one, [x]) for x in samples] for name, one in made.items()}
    if "run" in ways:
        runs["run"] = [frameworks.rocket_run(path, [x], "--compare") for x in samples]
    # An autoencoder gives back its input, and decides nothing.
    decides = runs["reference"][0][0].shape != samples[0].shape
    return {name: Agreement.of(runs[name], runs["reference"], decides) for name in ways}


def measure_onnx(path: Path, images: Sequence[Path], folder: Path) -> dict[str, Agreement]:
    """Compares with unoptimised ONNX Runtime, and leaves the Program in `folder`, as "saved".

    A float model is calibrated, and stands beside ONNX Runtime's own quantisation of it.
    """
    samples = export.samples_for(path.stem.split("_")[0], images)
    peer = path.with_name(f"{path.stem}_qdq.onnx")
    options = []
    if peer.exists():
        options = ["--calibrate", f"{folder}/samples"]
        (folder / "samples").mkdir(exist_ok=True)
        for i, sample in enumerate(samples):
            np.save(folder / f"samples/{i}.npy", sample)
    frameworks.rocket("compile", path, "-o", folder / "saved", *options)
    ours = [frameworks.rocket_run(path, samples[:1], "--compare", *options)]
    ours += [frameworks.rocket_run(folder / "saved", [x]) for x in samples[1:]]
    reference = [frameworks.onnx_runtime(path, [x]) for x in samples]
    optimised = [frameworks.onnx_runtime(peer if options else path, [x], True) for x in samples]
    return {"run": Agreement.of(ours, reference), "optimised": Agreement.of(optimised, reference)}


def _row(path: Path, images: Sequence[Path]) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        onnx = path.suffix == ".onnx"
        figures = measure_onnx(path, images, Path(folder)) if onnx else measure_tflite(path, images)
        plan = frameworks.rocket("inspect", f"{folder}/saved" if onnx else path)
    memory = plan["activation_bytes"] / plan["live_bytes"]
    share = _percent(plan["npu_share"])
    return [path.stem, *figures.values(), share, plan["submits"], f"{memory:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of photographs")
    parser.add_argument("models", type=Path, nargs="+", help=".tflite files, or export.py's")
    arguments = parser.parse_args()
    images = pictures.photographs(arguments.images)
    for path in arguments.models:
        print("|", " | ".join(map(str, _row(path, images))), "|", flush=True)


if __name__ == "__main__":
    main()
