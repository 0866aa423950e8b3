# SPDX-License-Identifier: MIT
"""Published networks under default settings, on boards whose Forms are broken."""

import random
import signal
import subprocess

import agreement
import frameworks
import numpy as np
import rocket_npu
from programs import OUT, rocket_json

KINDS = [
    *["wrong", "unwritten", "edge", "size", "hang", "fault"],
    *["next-job", "one-core", "beside", "second-run", "freeze"],
]


def board(*breakages):
    return "sim:" + ",".join(f"broken={one}" for one in breakages)


def seeded_board(seed):
    """Two to six of the Forms are broken, each in its own way."""
    draw = random.Random(seed)
    names = [form["name"] for form in rocket_json("forms")["forms"]]
    return board(*(f"{one}:{draw.choice(KINDS)}" for one in draw.sample(names, draw.randint(2, 6))))


def verdicts(device, wanted="failed"):
    forms = rocket_json("forms", "--device", device)["forms"]
    return [form["name"] for form in forms if form["verdict"] == wanted]


def boot_until_it_runs(model, device, *flags):
    """Returns how often the machine froze. Each freeze must rule a Form out for good."""
    command = [OUT / "host/bin/rocket", "run", model, "--device", device, *flags]
    for freezes in range(device.count("freeze") + 1):
        status = subprocess.run(command, capture_output=True, check=False).returncode
        if status != -signal.SIGKILL:
            assert status == 0
            return freezes
    raise AssertionError(f"{device} froze again")


class Network:
    def __init__(self, path, photograph):
        self.path = path
        detail = frameworks.interpreter(path, "reference").get_input_details()[0]
        self.inputs = agreement.litert_inputs(detail, [photograph])
        self.checked = {}

    def forms(self, *flags):
        return rocket_json("inspect", self.path, *flags)["forms"]

    def right_answer(self, device):
        """The outputs without the failed Forms, from a run whose every layer is within 1.

        That run keeps fused layers apart, with Forms of its own. If one of those fails and so
        changes the Program, there is no answer for the Program as it was.
        """
        forms = tuple(self.forms("--device", device))
        if forms not in self.checked:
            outputs = frameworks.rocket_run(self.path, self.inputs, "--compare", "--device", device)
            self.checked[tuple(self.forms("--device", device))] = outputs
        return self.checked.get(forms)

    def expect_right(self, device, cores="one"):
        """A second run on the second core, or two frames at once, is what shows every symptom."""
        if "freeze" in device:
            boot_until_it_runs(self.path, device, "--cores", cores)
        model = rocket_npu.Model(self.path, device=device, cores=cores)
        if cores == "one":
            session = rocket_npu.Session(model, core=1)
            runs = [session.run(*self.inputs) for _ in range(2)]
        else:
            runs = list(model.map(self.inputs * 2))
        right = self.right_answer(device)
        if right is None:
            self.expect_right(device, cores)
            return
        for outputs in runs:
            for ours, expected in zip(outputs, right, strict=True):
                assert np.array_equal(ours, expected), (self.path.name, device)


def corpus_network(corpus, name):
    models = corpus / "models"
    return Network(models / f"networks/{name}.tflite", models / "samples/grace_hopper.bmp")
