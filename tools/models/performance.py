# SPDX-License-Identifier: MIT
"""Works out the tables of docs/performance.md, and writes them there."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Mapping, Sequence
from pathlib import Path

import against_vendor
import benchmark
import cost_fit
import cost_fit_rk3588
import export
import frameworks
import language_models
import numpy as np
import onnx
import pictures
from mobilenet import mobilenet_v2
from tables import decimals, table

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
]
# These are the vendor's milliseconds on one core of an RK3588, at its top clock.
RK3588_PEERS = {
    "MobileNetV1, no classifier": "2.0 to 2.6",
    "MobileNetV2, int8": "2.2",
    "ResNet-50": "9.1",
    "YOLOv8n, without its box decoding": "13.5",
}


def with_image_input(source: Path) -> Path:
    """Saves a copy of a QDQ model that takes int8 in NHWC, as the other stacks' files do."""
    model = onnx.load(source)
    (port,) = model.graph.input
    (first,) = (node for node in model.graph.node if port.name in node.input)
    first.CopyFrom(onnx.helper.make_node("Transpose", [port.name], first.output, perm=(0, 3, 1, 2)))
    _, channels, height, width = (size.dim_value for size in port.type.tensor_type.shape.dim)
    shape = (1, height, width, channels)
    port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, onnx.TensorProto.INT8, shape))
    onnx.save(model, target := source.with_suffix(".image.onnx"))
    return target


def detector_heads(source: Path) -> Path:
    """Saves YOLOv8n in int8 up to its three heads, which it gives in NHWC."""
    model = onnx.load(source)
    makers = {output: node for node in model.graph.node for output in node.output}
    reshapes = [node for node in model.graph.node if node.op_type == "Reshape"][:3]
    heads = [makers[node.input[0]].input[0] for node in reshapes]
    onnx.utils.extract_model(source, target := source.with_suffix(".heads.onnx"), ["images"], heads)
    model = onnx.load(target)
    for port in model.graph.output:
        turn = onnx.helper.make_node("Transpose", [port.name], [f"{port.name}_"], perm=(0, 2, 3, 1))
        model.graph.node.append(turn)
        port.CopyFrom(
            onnx.helper.make_tensor_value_info(turn.output[0], onnx.TensorProto.INT8, None)
        )
    onnx.save(model, target)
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
        layers = modelled(model, "--cores", "layers")["total_us"]
        frames = modelled(model, "--cores", "frames")["frame_period_us"]
        return [name, *decimals(2, *times), *decimals(1, *ratios), *decimals(2, layers, frames)]

    head = ["Network", "Whole", "NPU", "Plain", "Over MACs", "Over bytes", "Layers", "Frames"]
    return table(head, (row(*one) for one in networks.items()))


def peers(networks: Mapping[str, Path]) -> str:
    def row(name: str, mhz: int, peer: str) -> list[object]:
        one = modelled(networks[name], "--clock-mhz", mhz)
        return [name, mhz, *decimals(2, one["total_us"], one["npu_us"]), peer]

    return table(["Network", "MHz", "Whole", "NPU", "Peer"], (row(*one) for one in PEERS))


def floats(folder: Path) -> str:
    """The vendor's YOLOv8n ends at its three heads, and leaves the boxes to the application."""
    whole, heads, small = (folder / f"{name}.onnx" for name in ("yolov8n", "heads", "mobilenet"))
    onnx.save(mobilenet_v2(), small)
    ends = [node.input[0] for node in onnx.load(whole).graph.node if node.op_type == "Reshape"]
    onnx.utils.extract_model(whole, heads, ["images"], ends[:3])

    def row(name: str, model: Path, peer: str) -> list[object]:
        one, report = modelled(model, "--clock-mhz", 594), frameworks.rocket("inspect", model)
        return [name, report["submits"], *decimals(2, one["total_us"], one["npu_us"]), peer]

    networks = [
        ("MobileNetV2", small, "5.9"),
        ("YOLOv8n, without its box decoding", heads, "about 37"),
        ("YOLOv8n", whole, ""),
        ("ResNet-50", folder / "resnet50.onnx", ""),
    ]
    return table(["Network", "Submits", "Whole", "NPU", "Vendor"], (row(*one) for one in networks))


def tokens(folder: Path) -> str:
    model = language_models.outline(folder / "qwen.gguf", language_models.QWEN3_600M)
    report = frameworks.rocket("bench", model)

    def row(name: str) -> list[object]:
        work = report[name]
        parts = ("total", "npu", "submits", "syncs", "layout", "cpu")
        times = (work[f"{part}_us"] / 1000 for part in parts)
        rates = work["tokens_per_second"], work["limit_tokens_per_second"]
        return [name, work["tokens"], *decimals(1, *times, *rates)]

    head = ["Work", "Tokens", "Whole", "NPU", "Submits", "Syncs", "Staging", "llama.cpp"]
    return table([*head, "Tokens/s", "Limit"], map(row, ("prompt", "decode", "draft")))


def model_error(timings: Sequence[cost_fit.Timing]) -> str:
    constants = cost_fit.frozen()
    held = [one for one in timings if not one.fitted]
    rows = [[one.name, f"{one.measured:.0f}", f"{one.error(constants):+.0%}"] for one in held]
    groups = {
        "these": held,
        "those of them in int8": [one for one in held if "fp16" not in one.name],
        "the fitted timings": [one for one in timings if one.fitted],
    }
    for name, group in groups.items():
        median = statistics.median(abs(one.error(constants)) for one in group)
        rows.append([f"**median size, of {name} ({len(group)})**", "", f"**{median:.1%}**"])
    return table(["Held out of the fit", "Measured, µs", "Error"], rows)


def rk3588(networks: Mapping[str, Path]) -> str:
    def row(name: str, model: Path, peer: str) -> list[object]:
        top = modelled(model, "--device", "sim:rk3588", "--clock-mhz", cost_fit_rk3588.MHZ)
        alone = top["total_us"] - top["layout_us"] - top["syncs_us"]
        usual, stock = (
            modelled(model, "--device", f"sim:rk3588{setting}")["total_us"]
            for setting in ("", ",driver=mainline")
        )
        return [name, *decimals(2, usual, stock, top["total_us"], alone), peer]

    head = ["Network", "Our driver", "Mainline's", "Top clock", "Inference alone", "Vendor"]
    rows = [(name, networks[name], peer) for name, peer in RK3588_PEERS.items()]
    return table(head, (row(*one) for one in rows))


def rk3588_error(corpus: Path) -> str:
    constants, fitted = cost_fit.frozen("rk3588"), cost_fit_rk3588.networks(corpus)
    rate = cost_fit_rk3588.fit(list(fitted.values()))
    if not np.isclose(rate, constants[cost_fit_rk3588.READ_RATE], rtol=0.02):
        print(f"note: a new fit gives the RK3588 a read_rate of {rate}")
    rows = [[name, "fitted", f"{one.error(constants):+.0%}"] for name, one in fitted.items()]
    errors = [one.error(constants) for one in cost_fit_rk3588.layers(corpus)]
    name = f"the median of {len(errors)} convolutions in a profile of YOLOv8n"
    rows.append([name, "held out", f"{statistics.median(errors):+.0%}"])
    return table(["The vendor's work", "Use", "Error"], rows)


def vendor(corpus: Path) -> str:
    values = against_vendor.ratios(corpus).values()
    figures = decimals(3, statistics.geometric_mean(values), min(values), max(values))
    return table(["Cases", "Geometric mean", "Least", "Greatest"], [[len(values), *figures]])


def host_work(corpus: Path, model: Path) -> str:
    command = [ROOT / "tools/vm", "--steady-clock", "--share", corpus, "--", "host-work", model]
    counts = json.loads(subprocess.check_output(list(map(str, command))))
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
    times = timeit.repeat(lambda: frameworks.invoke(interpreter, [x]), repeat=9, number=1)
    theirs = 1000 * statistics.median(times)
    ours = frameworks.rocket("bench", model, "--runs", 9)["measured"]["median_us"] / 1000
    head = ["The sim, ms", "LiteRT's reference kernels, ms", "Times quicker"]
    return table(head, [decimals(0, ours, theirs) + decimals(1, theirs / ours)])


def tables(corpus: Path, timings: Path, folder: Path, only_modelled: bool) -> dict[str, str]:
    """Returns each table by the name of its mark in the page. It exports networks to `folder`."""
    for network in export.NETWORKS:
        export.export(network, pictures.photographs(corpus / "models/samples"), folder)
    networks = {name: corpus / path for name, path in MOBILENETS.items()}
    v1, v2, v2_int8 = networks.values()
    networks |= {
        "ResNet-18": with_image_input(folder / "resnet18_qdq.onnx"),
        "ResNet-18, from floats": folder / "resnet18_qdq.onnx",
        "ResNet-50": with_image_input(folder / "resnet50_qdq.onnx"),
        "YOLOv8n": with_image_input(folder / "yolov8n_qdq.onnx"),
    }
    timed = {"MobileNetV1": v1, "MobileNetV2": v2, "ResNet-18": networks["ResNet-18"]}
    measured = cost_fit.timings(timings, timed) + cost_fit.vendor_timings(corpus)
    if not np.allclose(fitted := cost_fit.fit(measured), cost_fit.frozen(), rtol=0.02):
        print(f"note: a new fit gives {dict(zip(cost_fit.GUESSES, fitted, strict=True))}")
    heads = {"YOLOv8n, without its box decoding": detector_heads(networks["YOLOv8n"])}
    (folder / "benchmark").mkdir()
    compared = benchmark.networks(folder / "benchmark")
    made = {
        "benchmark": benchmark.speeds(compared),
        "tokens": tokens(folder),
        "latency": latency(networks),
        "peers": peers(networks),
        "floats": floats(folder),
        "vendor": vendor(corpus),
        "error": model_error(measured),
        "rk3588": rk3588(networks | heads),
        "rk3588-error": rk3588_error(corpus),
    }
    if not only_modelled:
        made |= {"host": host_work(corpus, v1), "sim": sim_speed(v2_int8)}
        made["starts"] = benchmark.openings(compared, [v2_int8], None)
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("timings", type=Path, help="the table of others' measurements")
    parser.add_argument("--modelled", action="store_true", help="leave the measured tables alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        made = tables(arguments.corpus, arguments.timings, Path(folder), arguments.modelled)
    print(*made.values(), sep="\n")
    for page in PAGE, PAGE.with_name("llama-cpp.md"):
        text = page.read_text()
        for name, rows in made.items():
            text = re.sub(rf"(?<=<!-- {name} -->\n\n)(\|.*\n)+", rows, text)
        page.write_text(text)


if __name__ == "__main__":
    main()
