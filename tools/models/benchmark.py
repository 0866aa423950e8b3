# SPDX-License-Identifier: MIT
"""Prints our times from input bytes to outputs, beside their limits and the vendor's."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import encoders
import export
import frameworks
import numpy as np
import onnx
import pictures
from mobilenet import mobilenet_v2
from PIL import Image
from starts import starts
from tables import decimals, table

VENDORS_MHZ = 950


class Network(NamedTuple):
    file: Path
    flags: Sequence[str] = ()
    vendor: str = ""  # These are its published milliseconds on one core of an RK3576.


def networks(folder: Path) -> dict[str, Network]:
    """Builds them in `folder`. Only ResNet-50 has trained weights."""
    picture, small = folder / "picture.png", folder / "mobilenet.onnx"
    coarse = np.random.default_rng(1).integers(0, 256, (40, 40, 3), np.uint8)
    Image.fromarray(coarse).resize((640, 640)).save(picture)
    for name in "yolov8n", "resnet50":
        export.export(name, [picture], folder)
    onnx.save(mobilenet_v2(), small)
    samples = [pictures.planar(picture, 224, False)]
    export.quantise(small, folder / "mobilenet_qdq.onnx", "qdq", samples)
    onnx.save(encoders.clip_image_encoder(), folder / "clip.onnx")
    onnx.save(encoders.whisper_encoder(), folder / "whisper.onnx")
    unit, imagenet = (("--pixels", "--normalize", how) for how in ("unit", "imagenet"))
    return {
        "YOLOv8n, int8": Network(folder / "yolov8n_qdq.onnx", unit, "11.1"),
        "ResNet-50, int8": Network(folder / "resnet50_qdq.onnx", imagenet, "10.1"),
        "MobileNetV2, int8": Network(folder / "mobilenet_qdq.onnx", unit, "2.14"),
        "ViT-B/32, fp16": Network(folder / "clip.onnx", (), "149"),
        "Whisper tiny's encoder, fp16": Network(folder / "whisper.onnx"),
    }


def _bench(network: Network, device: str, cores: str, *flags: object) -> Any:
    choices = ["--device", device, "--cores", cores, *network.flags]
    return frameworks.rocket("bench", network.file, *choices, *flags)


def _modelled(network: Network) -> list[object]:
    one, layers, frames = (
        _bench(network, "sim", cores, "--runs", 0, "--clock-mhz", VENDORS_MHZ)["modelled"]
        for cores in ("one", "layers", "frames")
    )
    plan = frameworks.rocket("inspect", network.file, "--device", "sim", *network.flags)
    limit = max(one["mac_limit_us"], one["bandwidth_limit_us"])
    times = one["total_us"], one["npu_us"], layers["total_us"], limit
    periods = one["frame_period_us"], frames["frame_period_us"], frames["shared_limit_us"]
    return [
        plan["submits"],
        *decimals(2, *(time / 1e3 for time in times)),
        network.vendor,
        *decimals(1, *(1e6 / period for period in periods)),
    ]


def _measured(network: Network, device: str) -> list[object]:
    one, layers, frames = (
        _bench(network, device, cores, "--depth", depth)["measured"]
        for cores, depth in (("one", 1), ("layers", 1), ("frames", 4))
    )
    where = "the simulator" if one["simulated"] else f"{one['device']}, {one['clock_mhz']:.0f} MHz"
    times = one["median_us"] / 1e3, layers["median_us"] / 1e3
    return [where, *decimals(2, *times), *decimals(1, frames["frames_per_second"])]


def speeds(timed: Mapping[str, Network], device: str | None = None) -> str:
    """With a device, each row also has what was measured there."""
    head = ["Network", "Submits", "One core", "NPU", "All cores", "Limit", "Vendor"]
    head += ["Frames, one core", "Frames, all", "Frames, limit"]
    rows = [[name, *_modelled(network)] for name, network in timed.items()]
    if device is not None:
        head += ["Measured on", "One core", "All cores", "Frames, all"]
        for row, network in zip(rows, timed.values(), strict=True):
            row += _measured(network, device)
    return table(head, rows)


def openings(timed: Mapping[str, Network], others: Sequence[Path], device: str | None) -> str:
    """Without a device, a sim stands in. Like a board, it is checked and holds each buffer once."""
    models = {name: network.file for name, network in timed.items()}
    return starts(
        models | {path.name: path for path in others}, device or "sim:broken=none,coherent=on"
    )


def main() -> None:
    device = os.environ.get("ROCKET_DEVICE", "auto" if any(Path("/dev/accel").glob("*")) else None)
    with tempfile.TemporaryDirectory() as folder:
        timed = networks(Path(folder))
        print(f"Milliseconds and frames a second, modelled for an RK3576 at {VENDORS_MHZ} MHz:\n")
        print(speeds(timed, device), flush=True)
        print(f"Opening a model, measured on this {os.uname().machine} machine:\n")
        print(openings(timed, [Path(name) for name in sys.argv[1:]], device))


if __name__ == "__main__":
    main()
