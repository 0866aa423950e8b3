# SPDX-License-Identifier: MIT
"""Fits the cost model to others' measurements, and finds its error on those that are held out."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import frameworks
import numpy as np
from numpy.typing import NDArray

CHIPS = Path(__file__).resolve().parents[2] / "userspace/hw"
# These are the fitted constants, by their names in chip.h, and the values that a fit starts from.
GUESSES = {
    "task_time": 3,
    "weight_rate": 11000,
    "read_rate": 8500,
    "write_rate": 8500,
    "unhidden": 0.3,
    "depthwise_macs_per_cycle": 64,
    "start_time": 10,
}
COLUMNS = ("direct_macs", "depthwise_macs", "weight_bytes", "read_bytes", "written_bytes")
MHZ = 786
SUBMIT = 55 + 0.7 * 5
# A time taken in the driver includes half of its 50 us poll.
POLL = 25

# The fit takes the direct layers and the single matmul tasks. It also takes the one layer that
# writes far more than it reads, and the network that gives the depthwise rate.
ALSO_FITTED = {"t023", "t040"}
# The vendor's two networks are fitted for their many linked tasks. Its top clock is 950 MHz.
VENDOR_MHZ, OCR_MICROSECONDS = 950, 15600
# The corpus lacks RetinaFace, so these are the totals of COLUMNS for a published file of it.
FACE_TOTALS, FACE_TASKS = (371_536_896, 10_713_600, 503_712, 6_340_160, 5_350_800), 422
FACE_MICROSECONDS = 2125
# No fit may see these: whole networks, large products, a pool and a packed layer.
HELD_OUT = {"t041", "t042", "t048", "t021", "t022", "t039", *(f"t0{n}" for n in range(28, 34))}
# These measure the same work again, so they would count twice.
REPEATED = {"t024", "t025", "t026", "t027", "t044", "t045", "t046"}

Tasks = NDArray[np.float64]


@dataclass
class Timing:
    name: str
    measured: float
    fitted: bool
    tasks: Tasks  # It has a row of COLUMNS for each task.
    count: int  # How many tasks the other stack had.
    overhead: float
    starts: int = 1  # So many of them were not linked to the one before.
    mhz: float = MHZ

    def error(self, constants: Sequence[float]) -> float:
        fixed = self.count * constants[0] + self.starts * constants[-1] + self.overhead
        return (work_time(self.tasks, constants, self.mhz) + fixed) / self.measured - 1


def frozen(chip: str = "rk3576") -> list[float]:
    """Returns the constants that the compiler uses."""
    found = dict(re.findall(r"\.(\w+) = ([\d.]+)", (CHIPS / chip / "chip.h").read_text()))
    return [float(found.get(name, 0)) for name in GUESSES]


def work_time(
    tasks: Tasks, constants: Sequence[float], mhz: float = MHZ, dpu_cycles: Tasks | float = 0
) -> float:
    """Returns the time of the work, without each task's fixed overhead."""
    _, weight_rate, read_rate, write_rate, unhidden, depthwise_rate, _ = constants
    direct, depthwise, weights, read, written = tasks.T
    cycles = np.maximum(direct / 1024 + depthwise / depthwise_rate, dpu_cycles)
    core = np.maximum(cycles / mhz, weights / weight_rate)
    core, features = np.maximum(core, written / write_rate), read / read_rate
    return float((np.maximum(core, features) + unhidden * np.minimum(core, features)).sum())


def _padded(channels: int) -> int:
    return -(-channels // 32) * 32


def layer(row: Mapping[str, str]) -> Tasks:
    ic, oc, height, width, kh, kw, stride, count = (
        int(row[key] or 1) for key in ("ic", "oc", "ih", "iw", "kh", "kw", "stride", "tasks")
    )
    if row["kind"] == "pool_wait":
        return np.array([[0, 0, 0, ic * height * width, oc]], float)
    packed, pixels = "packed" in row["name"], height * width // stride**2
    weights = (4 if packed else _padded(ic)) * _padded(oc) * kh * kw
    read = float(row["feature_kib"] or 0) * 1024 or height * width * (ic if packed else _padded(ic))
    task = [pixels * weights / count, 0, weights, read / count, pixels * _padded(oc) / count]
    return np.array([task] * count, float)


def _product(m: int, k: int, n: int, element: int, count: int | None = None) -> Tasks:
    """Unless the tasks are counted, they take as many rows as fit, and 4096 columns."""
    down, across = count or math.ceil(m * k * element / (4096 * 64)), math.ceil(n / 4096)
    m_part, n_part = m / down, n / across
    weights, sums = k * n_part * element, m_part * n_part * (4 if element > 1 else 1)
    return np.array([[m_part * weights, 0, weights, m_part * k * element, sums]] * (down * across))


def _network(row: Mapping[str, str], model: Path, packed_layer: Tasks) -> Tasks:
    """Returns the other stack's tasks. Our plain ones stand in, but for adds and a packed image."""
    ours = frameworks.rocket("bench", model, "--plain", "--runs", 0)["tasks"]
    parts = []
    for index, op in enumerate(frameworks.rocket("inspect", model, "--plain")["operators"]):
        part = [[task[key] for key in COLUMNS] for task in ours if task["layer"] == index]
        if op["operator"] == "add":
            # It adds by a convolution from both operands' channels.
            *plane, channels = op["output"]["shape"]
            parts.append(_product(math.prod(plane), 2 * _padded(channels), _padded(channels), 1))
        elif part:
            packed = "packed" in row["name"] and not parts
            parts.append(packed_layer if packed else np.array(part, float))
    # An embedding model lacks the classifier.
    *_, weights, _, written = parts[-1][-1]
    if weights == 0:
        parts.append(_product(1, int(written), 1001, 1))
    return np.concatenate(parts)


def timings(table: Path, networks: Mapping[str, Path]) -> list[Timing]:
    """Returns the rows that time the NPU and describe their work fully enough."""
    found: dict[str, Timing] = {}
    with table.open() as file:
        rows = [row for row in csv.DictReader(file) if row["id"] not in REPEATED]
    for row in rows:
        work, _, span = row["kind"].partition("_")
        count, network = int(row["tasks"] or 0), row["name"].split(";")[0]
        if span not in ("exec", "task", "submit", "wait"):
            continue
        if work in ("conv", "pool"):
            tasks, what = layer(row), "{name}, {kh}x{kw}, {ic} to {oc}"
        elif work == "matmul" and row["m"]:
            m, k, n = (int(row[key]) for key in "mkn")
            element = 2 if row["dtype"] == "fp16" else 1
            tasks, what = _product(m, k, n, element, count), "{dtype} {m}x{k}x{n}"
        elif network in networks:
            tasks, what = _network(row, networks[network], found["t022"].tasks), "{name}"
        else:
            continue
        direct = (row["kind"], row["name"]) == ("conv_exec", "direct")
        fitted = direct or span == "task" or row["id"] in ALSO_FITTED
        assert fitted != (row["id"] in HELD_OUT), row["id"]
        submits = 0 if span in ("exec", "task") else len(tasks) if "submits" in row["name"] else 1
        name = what.format(**row) + (", with its submit" if submits else "")
        measured, overhead = float(row["microseconds"]), submits * SUBMIT + POLL * (span == "exec")
        count = count or len(tasks)
        starts = count if work == "matmul" else 1
        found[row["id"]] = Timing(name, measured, fitted, tasks, count, overhead, starts)
    return list(found.values())


def vendor_timings(corpus: Path) -> list[Timing]:
    listed = frameworks.rocket("bench", corpus / "networks/ppocrv4_det.rknn", "--runs", 0)["tasks"]
    ocr = np.array([[task[key] for key in COLUMNS] for task in listed], float)
    faces = np.array([FACE_TOTALS] * FACE_TASKS) / FACE_TASKS
    networks = {"PP-OCRv4": (OCR_MICROSECONDS, ocr), "RetinaFace": (FACE_MICROSECONDS, faces)}
    return [
        Timing(name, measured, True, tasks, len(tasks), SUBMIT, mhz=VENDOR_MHZ)
        for name, (measured, tasks) in networks.items()
    ]


def least_squares(errors: Callable[[list[float]], Tasks], guesses: Iterable[float]) -> list[float]:
    """Returns the positive values with the least squared errors, by the Gauss-Newton method."""

    def at(logs: Tasks) -> Tasks:
        return errors(np.exp(logs).tolist())

    logs = np.log(list(guesses))
    for _ in range(300):
        slopes = [(at(logs + step) - at(logs)) / 1e-5 for step in 1e-5 * np.eye(len(logs))]
        logs -= 0.1 * np.linalg.lstsq(np.transpose(slopes), at(logs))[0]
    return [float(f"{value:.3g}") for value in np.exp(logs)]


def fit(all_timings: Sequence[Timing]) -> list[float]:
    fitted = [one for one in all_timings if one.fitted]
    return least_squares(lambda at: np.array([one.error(at) for one in fitted]), GUESSES.values())
