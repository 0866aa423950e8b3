# SPDX-License-Identifier: MIT
"""Works out the tables of docs/performance.md, and writes them there."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import against_vendor
import cost_fit
import export
import frameworks
import numpy as np
import onnx
import pictures

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/performance.md"
MOBILENETS = {
    "MobileNetV1, no classifier": "models/networks/mobilenet_v1_1.0_224_embedding_uint8.tflite",
    "MobileNetV2, uint8": "models/networks/mobilenet_v2_1.0_224_uint8.tflite",
    "MobileNetV2, int8": "models/networks/mobilenet_v2_1.0_224_int8.tflite",
}
# The clock at which another stack was measured on a board, and its milliseconds.
PEERS = [
    ("MobileNetV2, uint8", 786, "4.7; 3.5"),
    ("ResNet-18", 786, "6.6; 4.5"),
    ("ResNet-50", 950, "10.1"),
    ("YOLOv8n", 950, "11.1"),
]


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |\n" for row in [head, *rows]]
    return lines[0] + "|---" * len(head) + "|\n" + "".join(lines[1:])


def with_image_input(source: Path) -> Path:
    """A QDQ model that takes int8 in NHWC, as the TFLite and vendor files of the peers do."""
    model = onnx.load(source)
    (port,) = model.graph.input
    (first,) = (node for node in model.graph.node if port.name in node.input)
    first.CopyFrom(onnx.helper.make_node("Transpose", [port.name], first.output, perm=(0, 3, 1, 2)))
    _, channels, height, width = (size.dim_value for size in port.type.tensor_type.shape.dim)
    port.CopyFrom(
        onnx.helper.make_tensor_value_info(
            port.name, onnx.TensorProto.INT8, (1, height, width, channels)
        )
    )
    onnx.save(model, target := source.with_suffix(".image.onnx"))
    return target


def modelled(model: Path, *flags: object) -> dict[str, float]:
    """Returns the modelled time in milliseconds."""
    report = frameworks.rocket("bench", model, "--runs", 0, *flags)
    return {key: value / 1000 for key, value in report["modelled"].items()}


def latency(networks: Mapping[str, Path]) -> str:
    def row(name: str, model: Path) -> list[object]:
        one = modelled(model)
        times = [one["total_us"], one["npu_us"], modelled(model, "--plain")["total_us"]]
        ratios = [one["total_us"] / one[f"{limit}_limit_us"] for limit in ("mac", "bandwidth")]
        both = [
            modelled(model, "--cores", "layers")["total_us"],
            modelled(model, "--cores", "frames")["frame_period_us"],
        ]
        return [
            name,
            *(f"{x:.2f}" for x in times),
            *(f"{x:.1f}" for x in ratios),
            *(f"{x:.2f}" for x in both),
        ]

    head = ["Network", "Whole", "NPU", "Plain", "Over MACs", "Over bytes", "Layers", "Frames"]
    return table(head, (row(*one) for one in networks.items()))


def peers(networks: Mapping[str, Path]) -> str:
    def row(name: str, mhz: int, peer: str) -> list[object]:
        one = modelled(networks[name], "--clock-mhz", mhz)
        return [name, mhz, f"{one['total_us']:.2f}", f"{one['npu_us']:.2f}", peer]

    return table(["Network", "MHz", "Whole", "NPU", "Peer"], (row(*one) for one in PEERS))


def model_error(timings: Sequence[cost_fit.Timing]) -> str:
    constants = cost_fit.frozen()
    rows: list[list[object]] = [
        [one.name, f"{one.measured:.0f}", f"{one.error(constants):+.0%}"]
        for one in timings
        if not one.fitted
    ]
    held = [one for one in timings if not one.fitted]
    groups = {
        "these": held,
        "those of them in int8": [one for one in held if "fp16" not in one.name],
        "the fitted timings": [one for one in timings if one.fitted],
    }
    for name, group in groups.items():
        median = statistics.median(abs(one.error(constants)) for one in group)
        rows.append([f"**median size, of {name} ({len(group)})**", "", f"**{median:.1%}**"])
    return table(["Held out of the fit", "Measured, µs", "Error"], rows)


def vendor(corpus: Path) -> str:
    ratios = against_vendor.ratios(corpus)
    values = list(ratios.values())
    figures = [f"{x:.3f}" for x in (statistics.geometric_mean(values), min(values), max(values))]
    return table(["Cases", "Geometric mean", "Least", "Greatest"], [[len(values), *figures]])


def host_work(corpus: Path, model: Path) -> str:
    command = [ROOT / "tools/vm", "--steady-clock", "--share", corpus, "--", "host-work", model]
    counts = json.loads(
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout
    )
    report = frameworks.rocket("bench", model, "--runs", 1)
    counts = report | report["measured"] | counts
    names = {
        "submits": "Submits",
        "ioctls": "Ioctls",
        "other_calls": "Other system calls",
        "allocations": "Allocations",
        "instructions": "Instructions",
        "synced_to_npu": "Bytes synced in",
        "synced_to_cpu": "Bytes synced out",
    }
    return table(list(names.values()), [[f"{counts[key]:,}" for key in names]])


def sim_speed(model: Path) -> str:
    interpreter = frameworks.interpreter(model, "reference")
    port = interpreter.get_input_details()[0]
    x = np.random.default_rng(1).integers(0, 256, port["shape"]).astype(port["dtype"])
    times = []
    for _ in range(9):
        start = time.perf_counter()
        frameworks.invoke(interpreter, [x])
        times.append(1000 * (time.perf_counter() - start))
    theirs, ours = (
        statistics.median(times),
        frameworks.rocket("bench", model, "--runs", 9)["measured"]["median_us"] / 1000,
    )
    return table(
        ["The sim, ms", "LiteRT's reference kernels, ms", "Times quicker"],
        [[f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]],
    )


def tables(corpus: Path, timings: Path, folder: Path) -> dict[str, Callable[[], str]]:
    for network in export.NETWORKS:
        export.export(network, pictures.photographs(corpus / "models/samples"), folder)
    resnet18, resnet50, yolo = (
        with_image_input(folder / f"{name}_qdq.onnx") for name in export.NETWORKS
    )
    networks = {name: corpus / path for name, path in MOBILENETS.items()}
    v1, v2, v2_int8 = networks.values()
    networks |= {
        "ResNet-18": resnet18,
        "ResNet-18, from floats": folder / "resnet18_qdq.onnx",
        "ResNet-50": resnet50,
        "YOLOv8n": yolo,
    }
    measured = cost_fit.timings(
        timings, {"MobileNetV1": v1, "MobileNetV2": v2, "ResNet-18": resnet18}
    )
    if not np.allclose(fitted := cost_fit.fit(measured), cost_fit.frozen(), rtol=0.02):
        print(f"note: a new fit gives {dict(zip(cost_fit.NAMES, fitted, strict=True))}")
    return {
        "latency": lambda: latency(networks),
        "peers": lambda: peers(networks),
        "vendor": lambda: vendor(corpus),
        "host": lambda: host_work(corpus, v1),
        "error": lambda: model_error(measured),
        "sim": lambda: sim_speed(v2_int8),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("timings", type=Path, help="the table of others' measurements")
    parser.add_argument("--modelled", action="store_true", help="leave the measured tables alone")
    arguments = parser.parse_args()
    text = PAGE.read_text()
    with tempfile.TemporaryDirectory() as folder:
        makers = tables(arguments.corpus.resolve(), arguments.timings, Path(folder))
        for name, make in makers.items():
            if arguments.modelled and name in ("host", "sim"):
                continue
            print(rows := make())
            text = re.sub(rf"(?<=<!-- {name} -->\n\n)(\|.*\n)+", rows, text)
    PAGE.write_text(text)


if __name__ == "__main__":
    main()
