# SPDX-License-Identifier: MIT
"""Times the device "cpu" beside ONNX Runtime, each on one thread, and prints Markdown tables."""

import argparse
import json
import re
import subprocess
import tempfile
import time
import timeit
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cpu_cases
import frameworks
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from frameworks import Arrays

# Both sides change the layout around these, which a network does only at its ends.
IN_OWN_LAYOUT = re.compile("Conv|Pool|Resize")
LAYOUT_CHANGES = {"transpose", "Transpose", "ReorderInput", "ReorderOutput"}


def ours(program: Path, model: Path, inputs: Arrays, runs: int, operator_runs: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{i}.npy" for i in range(len(inputs))]
        for file, value in zip(files, inputs, strict=True):
            np.save(file, value)
        command = [str(word) for word in (program, runs, operator_runs, model, *files)]
        return json.loads(subprocess.check_output(command))


def onnx_session(model: Path, profile: Path | None = None) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    if profile:
        settings.enable_profiling, settings.profile_file_prefix = True, str(profile)
    return onnxruntime.InferenceSession(model, settings)


def onnx_runner(session: Any, inputs: Arrays) -> Callable[[], object]:
    feeds = dict(zip((port.name for port in session.get_inputs()), inputs, strict=True))
    return lambda: session.run(None, feeds)


def their_time(model: Path, inputs: Arrays, runs: int) -> float:
    """ONNX Runtime cannot read a .tflite file, so LiteRT with XNNPACK takes its place there."""
    if model.suffix == ".tflite":
        interpreter = Interpreter(str(model), num_threads=1)
        interpreter.allocate_tensors()
        frameworks.invoke(interpreter, inputs)
        run = interpreter.invoke
    else:
        run = onnx_runner(onnx_session(model), inputs)
    return 1e6 * min(timeit.repeat(run, timer=time.thread_time, repeat=runs + 1, number=1))


def their_operators(model: Path, inputs: Arrays, runs: int) -> list[dict[str, Any]]:
    """Returns each node's least time in ONNX Runtime's own profile."""
    with tempfile.TemporaryDirectory() as folder:
        session = onnx_session(model, Path(folder, "profile"))
        timeit.timeit(onnx_runner(session, inputs), number=runs + 1)
        events = json.loads(Path(session.end_profiling()).read_text())
    times = defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            times[event["name"], event["args"]["op_name"]].append(event["dur"])
    return [{"operator": kind, "us": min(each)} for (_, kind), each in times.items()]


def by_kind(operators: Sequence[dict[str, Any]]) -> str:
    totals: Counter[str] = Counter()
    for operator in operators:
        totals[operator["operator"]] += operator["us"]
    return ", ".join(f"{kind} {us / 1e3:.2f}" for kind, us in totals.most_common(10))


def saved(model: Path | onnx.ModelProto, folder: Path) -> Path:
    if isinstance(model, Path):
        return model
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def print_row(name: str, own: float, theirs: float, places: int) -> None:
    print(f"| {name} | {own:.{places}f} | {theirs:.{places}f} | {own / theirs:.2f} |", flush=True)


def time_networks(arguments: argparse.Namespace, folder: Path) -> None:
    print("| Network | Ours, ms | Theirs, ms | Ratio |\n|---|---|---|---|")
    for name, network in cpu_cases.networks().items():
        if not re.search(arguments.networks, name):
            continue
        model, inputs, runs = saved(network.source(), folder), network.inputs, arguments.runs
        report = ours(arguments.program, model, inputs, runs, 2 if arguments.kinds else 0)
        print_row(name, report["us"] / 1e3, their_time(model, inputs, runs) / 1e3, 2)
        if arguments.kinds:
            print(f"    ours: {by_kind(report['operators'])}")
        if arguments.kinds and model.suffix == ".onnx":
            print(f"    theirs: {by_kind(their_operators(model, inputs, 2))}")


def time_operators(arguments: argparse.Namespace, folder: Path) -> None:
    print("\n| Operator | Ours, µs | Theirs, µs | Ratio |\n|---|---|---|---|")
    for name, operator in cpu_cases.operators().items():
        if not re.search(arguments.operators, name):
            continue
        model, inputs, runs = saved(operator.model(), folder), operator.inputs, arguments.runs
        own = ours(arguments.program, model, inputs, 0, runs)["operators"]
        left_out = LAYOUT_CHANGES if IN_OWN_LAYOUT.search(operator.kind) else set()
        mine, theirs = (
            sum(step["us"] for step in side if step["operator"] not in left_out)
            for side in (own, their_operators(model, inputs, runs))
        )
        print_row(name, mine, theirs, 0)
        if arguments.kinds:
            print(f"    ours: {by_kind(own)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built //tools/benchmarks:cpu-time")
    parser.add_argument("--networks", default="", help="a pattern that chooses networks by name")
    parser.add_argument("--operators", default="", help="the same for the single operators")
    parser.add_argument("--runs", type=int, default=20, help="the least time of so many counts")
    parser.add_argument("--kinds", action="store_true", help="list the slowest kinds of operator")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_networks(arguments, Path(folder))
        time_operators(arguments, Path(folder))


if __name__ == "__main__":
    main()
