# SPDX-License-Identifier: MIT
"""Fits the RK3588's rate of reading to the vendor's published times, and finds the errors."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cost_fit
import frameworks
import numpy as np

# The vendor's figures are for its top clock.
MHZ = 1000
# The corpus has the vendor's tasks for these. Each has its published microseconds.
NETWORKS = {"MobileNetV2": ("mobilenet_v2", 2200), "PP-OCRv4 detection": ("ppocrv4_det", 19700)}
READ_RATE = list(cost_fit.GUESSES).index("read_rate")
RESULTS_PER_CYCLE = 8


@dataclass
class Timing:
    measured: float
    tasks: cost_fit.Tasks
    results: cost_fit.Tasks
    overhead: float

    def error(self, constants: Sequence[float]) -> float:
        work = cost_fit.work_time(self.tasks, constants, MHZ, self.results / RESULTS_PER_CYCLE)
        return (work + len(self.tasks) * constants[0] + self.overhead) / self.measured - 1


def networks(corpus: Path) -> dict[str, Timing]:
    def timing(file: str, measured: float) -> Timing:
        path = corpus / f"rk3588/rknn/{file}.rknn"
        tasks = frameworks.rocket("bench", path, "--runs", 0)["tasks"]
        rows = np.array([[task[key] for key in (*cost_fit.COLUMNS, "results")] for task in tasks])
        return Timing(measured, rows[:, :-1], rows[:, -1], cost_fit.SUBMIT)

    return {name: timing(*network) for name, network in NETWORKS.items()}


def layers(corpus: Path) -> list[Timing]:
    """Returns the convolutions of a published profile that ran on one core."""

    def timing(row: Mapping[str, str]) -> Timing:
        tasks = cost_fit.layer(
            {**row, "name": "packed" * (row["ic"] == "3"), "feature_kib": ""}
            | {"stride": str(int(row["ih"]) // int(row["oh"])), "tasks": "1"}
        )
        return Timing(float(row["microseconds"]), tasks, tasks[:, -1], 0)

    with (corpus / "rk3588/silicon/layer_timings.csv").open() as file:
        return [
            timing(row)
            for row in csv.DictReader(file)
            if row["kind"].startswith("Conv") and row["core_shares_percent"].startswith("100")
        ]


def fit(timings: Sequence[Timing]) -> float:
    """Returns the rate of reading that fits best while the other constants stay as they are."""
    constants = cost_fit.frozen("rk3588")

    def errors(rate: list[float]) -> cost_fit.Tasks:
        constants[READ_RATE] = rate[0]
        return np.array([math.log1p(one.error(constants)) for one in timings])

    return cost_fit.least_squares(errors, [cost_fit.GUESSES["read_rate"]])[0]
