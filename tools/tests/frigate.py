# SPDX-License-Identifier: MIT
"""`rocket serve`, a client that speaks Frigate's protocol, and a crowd of such clients."""

import contextlib
import json
import multiprocessing
import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import zmq
from onnx_builder import Graph
from onnx_cases import conv
from programs import OUT

PATIENCE_MS = 120_000


@contextlib.contextmanager
def serving(folder, *options):
    command = [OUT / "host/bin/rocket", "serve", "--json", "--listen", f"ipc://{folder}/socket"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [*command, *options],
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "ROCKET_DEVICE": "sim"},
            cwd=folder,
        ) as process,
    ):
        try:
            address = json.loads(process.stdout.readline())["listen"]
            yield SimpleNamespace(address=address, pid=process.pid, log=folder / "log")
        finally:
            process.terminate()
        assert process.wait(60) == 0


def header(frame, model_type="yologeneric"):
    return {"shape": list(frame.shape), "dtype": frame.dtype.name, "model_type": model_type}


class Client:
    def __init__(self, address, kind=zmq.REQ):
        self.socket = zmq.Context.instance().socket(kind)
        self.socket.rcvtimeo, self.socket.linger = PATIENCE_MS, 0
        self.socket.connect(address)

    def send(self, first, *rest):
        first = first if isinstance(first, bytes) else json.dumps(first).encode()
        self.socket.send_multipart([first, *rest])

    def ask(self, *parts):
        self.send(*parts)
        (reply,) = self.socket.recv_multipart()
        return np.frombuffer(reply, "f4").reshape(20, 6) if len(reply) == 480 else json.loads(reply)

    def load(self, contents, name="model.onnx"):
        assert not self.ask({"model_request": True, "model_name": name})["model_available"]
        reply = self.ask({"model_data": True, "model_name": name}, contents)
        assert reply == {"model_saved": True, "model_loaded": True}
        return self

    def detect(self, frame, model_type="yologeneric"):
        return self.ask(header(frame, model_type), frame.tobytes())


def small_yolo(classes):
    """Its boxes and scores follow the frame, of 1x3x64x64, through layers on the NPU."""
    g = Graph()
    x = g("Relu", conv(g, g.input("x", [1, 3, 64, 64]), 24, 3, 3, 3, pads=[1] * 4))
    grid = conv(g, x, 4 + classes, 24, 4, 4, strides=[4, 4])
    x = g("Slice", g("Reshape", grid, [1, 4 + classes, -1]), [0], [84], [2])
    scales = np.float32([64, 64, 16, 16, *[1] * classes])[:, None]
    return g.model(g("Mul", g("Sigmoid", g("Mul", x, 3.0)), scales)).SerializeToString()


def yolo_rows(output, side):
    """Decodes YOLOv8's output for a square frame by Frigate's thresholds."""
    fields, kept = output[0].T, []
    corners = np.hstack([fields[:, :2] - fields[:, 2:4] / 2, fields[:, :2] + fields[:, 2:4] / 2])
    scores = fields[:, 4:].max(1)
    for i in np.argsort(-scores, kind="stable")[: (scores >= 0.4).sum()]:
        low = np.maximum(corners[kept, :2], corners[i, :2])
        shared = (np.minimum(corners[kept, 2:], corners[i, 2:]) - low).clip(0).prod(1)
        areas = fields[kept, 2:4].prod(1) + fields[i, 2:4].prod()
        kept += [i] * int((shared <= 0.4 * (areas - shared)).all())
    rows = np.zeros((20, 6), np.float32)
    for row, i in zip(rows, kept, strict=False):
        row[:] = fields[i, 4:].argmax(), scores[i], *(corners[i, [1, 0, 3, 2]] / side).clip(0, 1)
    return rows


def _frame(index):
    return np.random.default_rng(index).random((1, 3, 64, 64), np.float32)


MALFORMED = [
    [b""],
    [b"\xff{"],
    [b"[" * 4000],
    [b" " * 5000],
    [b"[]", b""],
    [b"{}", b"", b""],
    [b"{}"] * 40,
    [{"model_request": True}],
    [{"model_request": "yes", "model_name": "a"}],
    [{"model_request": True, "model_name": 7}],
    [{"model_data": True, "model_name": "a"}],
    [header(_frame(0))],
    [header(_frame(0)), b"short"],
    [header(_frame(0), "other"), _frame(0).tobytes()],
    [header(_frame(0)) | {"dtype": "object"}, _frame(0).tobytes()],
    *(
        [header(_frame(0)) | {"shape": shape}, b""]
        for shape in ([], [1, 3, -1, 64], [2**26] * 4, [1, 3, 0.5, "x"], 7, [1, 3, 0, 64])
    ),
]


def _camera(address, model, expected, seed, answered, wrong):
    """Runs until it is killed. It may misbehave between its frames."""
    try:
        random, client = np.random.default_rng(seed), Client(address).load(model)
        while True:
            index = random.integers(len(expected))
            assert np.array_equal(client.detect(_frame(index)), expected[index])
            answered.value += 1
            if random.random() < 0.2:
                assert "error" in client.ask(*MALFORMED[random.integers(len(MALFORMED))])
            if random.random() < 0.05:
                cut = model[: random.integers(len(model) - 20)]
                assert "error" in Client(address).ask({"model_data": True, "model_name": "a"}, cut)
    except BaseException:
        wrong.value += 1
        raise


def crowd(server, seconds):
    """Eight clients share two models of one name. Returns the frames, kills and memory in MiB."""
    models = [small_yolo(classes) for classes in (3, 5)]
    clients = [Client(server.address).load(model) for model in models]
    expected = [[client.detect(_frame(i)) for i in range(16)] for client in clients]
    assert len({one.tobytes() for one in expected[0] + expected[1]}) == 32
    context, random = multiprocessing.get_context("fork"), np.random.default_rng(1)
    answered, wrong = [context.RawValue("q") for _ in range(8)], context.RawValue("q")

    def start(i):
        arguments = models[i % 2], expected[i % 2], random.integers(2**32), answered[i], wrong
        camera = context.Process(target=_camera, args=(server.address, *arguments), daemon=True)
        camera.start()
        return camera

    cameras, memory, end = [start(i) for i in range(8)], [], time.monotonic() + seconds
    while time.monotonic() < end or not all(count.value or wrong.value for count in answered):
        time.sleep(0.25)
        victim = random.integers(8)
        cameras[victim].kill()
        cameras[victim].join()
        cameras[victim] = start(victim)
        memory.append(int(Path(f"/proc/{server.pid}/statm").read_text().split()[1]) / 256)
    for camera in cameras:
        camera.kill()
    assert wrong.value == 0
    return sum(count.value for count in answered), len(memory), memory
