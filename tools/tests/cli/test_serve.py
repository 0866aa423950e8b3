# SPDX-License-Identifier: MIT
"""`rocket serve`, as Frigate's ZMQ detector uses it and as no peer should."""

import re
import stat
from pathlib import Path

import frameworks
import frigate
import numpy as np
import pictures
import provider
import pytest
import zmq
from frigate import Client, serving
from onnx_builder import Graph
from programs import error_of

WIDTH, HEIGHT = 96, 64
FRAME = np.zeros((1, 3, HEIGHT, WIDTH), np.float32)
# Each has its corners in pixels, its class and its score. The second hides behind the first, and
# the last is too faint.
BOXES = [
    (12, 16, 36, 48, 1, 0.9),
    (13, 16, 37, 48, 2, 0.8),
    (60, 8, 84, 28, 0, 0.6),
    (40, 40, 56, 56, 2, 0.3),
]
ROWS = np.zeros((20, 6), np.float32)
ROWS[:2] = [(1, 0.9, 1 / 4, 1 / 8, 3 / 4, 3 / 8), (0, 0.6, 1 / 8, 5 / 8, 7 / 16, 7 / 8)]
CELLS = [(x, y, s) for s in (8, 16, 32) for y in range(HEIGHT // s) for x in range(WIDTH // s)]
SIDES = np.float32([WIDTH, HEIGHT] * 2)
# These are what is left after a model's own suppression, and not in order.
KEPT = np.float32([BOXES[2], BOXES[0], BOXES[3]])


def centred(box):
    return np.float32([box[0] + box[2], box[1] + box[3], 0, 0]) / 2 + [
        0,
        0,
        *np.subtract(box[2:4], box[:2]),
    ]


def yolo(version):
    rows = np.zeros((len(CELLS) * (3 if version == 5 else 1), 8 if version == 5 else 7))
    for row, box in zip(rows[9:], BOXES, strict=False):
        row[:4], row[-3 + box[4]] = centred(box), box[5]
        if version == 5:
            row[4], row[5:] = 0.95, row[5:] / 0.95
    return rows[None]


def yolov7():
    grids = [np.zeros((3, 8, HEIGHT // step, WIDTH // step)) for step in (8, 16, 32)]
    for box, (level, anchor, size) in zip(
        BOXES,
        [(0, 1, (19, 36)), (1, 0, (36, 75)), (2, 0, (142, 110)), (0, 2, (40, 28))],
        strict=True,
    ):
        cell, within = np.divmod(centred(box)[:2] / (8 << level), 1)
        fields = grids[level][anchor, :, int(cell[1]), int(cell[0])]
        fields[:5] = *(within + 0.5) / 2, *np.sqrt(centred(box)[2:] / size) / 2, 0.95
        fields[5 + box[4]] = box[5] / 0.95
    return [grid.reshape(1, 24, *grid.shape[2:]) for grid in grids]


def yolox():
    rows = np.zeros((len(CELLS), 8))
    for i, box in zip((14, 100, 125, 3), BOXES, strict=True):
        x, y, stride = CELLS[i]
        in_cells = centred(box) / stride
        rows[i, :5] = *in_cells[:2] - (x, y), *np.log(in_cells[2:]), 0.95
        rows[i, 5 + box[4]] = box[5] / 0.95
    return [rows[None]]


def rfdetr():
    shares = np.full((4, 4), 1e-9)
    for row, box in zip(shares, BOXES, strict=True):
        row[0], row[1 + box[4]] = 1 - box[5], box[5]
    return [np.array([[centred(box) / SIDES for box in BOXES]]), np.log(shares)[None] + 5]


def ssd(order):
    corners = (KEPT[:, :4] / SIDES)[:, [1, 0, 3, 2]]
    # The last place lies past the count.
    lists = [np.vstack([corners, corners[:1]]), [*KEPT[:, 4], 0], [*KEPT[:, 5], 1], 3.0]
    return [np.float32([lists[i]]) for i in order]


LAYOUTS = {
    "ssd": ("ssd", ssd([0, 1, 2, 3])),
    "ssd from TensorFlow 2": ("ssd", ssd([2, 0, 3, 1])),
    "ssd in rows": ("ssd", [np.c_[[0] * 3, KEPT[:, 4:], KEPT[:, :4] / SIDES][None, None]]),
    "yolov8": ("yologeneric", [yolo(8).transpose(0, 2, 1)]),
    "yolov8 transposed": ("yolo-generic", [yolo(8)]),
    "yolov8 in fractions": ("yologeneric", [(yolo(8) / [*SIDES, 1, 1, 1]).transpose(0, 2, 1)]),
    "yolov5": ("yologeneric", [yolo(5)]),
    "yolov7": ("yologeneric", yolov7()),
    "yolov10": (
        "yologeneric",
        [np.vstack([KEPT[:, [0, 1, 2, 3, 5, 4]], np.zeros((297, 6))])[None]],
    ),
    "yolox": ("yolox", yolox()),
    "yolonas": ("yolonas", [np.r_[np.c_[[0] * 3, KEPT[:, [0, 1, 2, 3, 5, 4]]], [[-1] * 7]]]),
    "rfdetr": ("rfdetr", rfdetr()),
}


def giving(outputs, shape=FRAME.shape):
    g = Graph()
    zero = g("ReduceMin", g.input("x", shape), keepdims=0)
    return g.model(*(g("Add", zero, np.float32(one)) for one in outputs)).SerializeToString()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as running:
        yield running


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_boxes(tmp_path, name):
    model_type, outputs = LAYOUTS[name]
    with serving(tmp_path) as own:
        client = Client(own.address).load(giving(outputs))
        np.testing.assert_allclose(client.detect(FRAME, model_type), ROWS, atol=1e-5)
        assert "are not those of the model type dfine" in client.detect(FRAME, "dfine")["error"]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_dfine_whichever_side_comes_first(server, order):
    g, boxes = Graph(), np.float32([BOXES])
    zero = g("ReduceMin", g.input("images", FRAME.shape), keepdims=0)
    sizes = g("Cast", g.input("orig_target_sizes", ["N", 2], np.int64), to=1)
    corners = g("Mul", boxes[..., :4] / SIDES, g("Gather", sizes, order * 2, axis=1))
    labels, scores = (g("Add", zero, boxes[..., field]) for field in (4, 5))
    client = Client(server.address)
    client.load(g.model(g("Cast", labels, to=7), corners, scores).SerializeToString())
    np.testing.assert_allclose(client.detect(FRAME, "dfine"), ROWS, atol=1e-5)


def test_a_model_that_suppresses_boxes_itself_may_find_none(server):
    g = Graph()
    level = g("ReduceMin", g.input("x", FRAME.shape), keepdims=0)
    (table,) = LAYOUTS["yolonas"][1]
    kept = g("Greater", g("Add", level, np.float32(table[:, 5])), 0.0)
    model = g.model(g("Compress", np.float32(table), kept, axis=0))
    client = Client(server.address).load(model.SerializeToString())
    np.testing.assert_allclose(client.detect(FRAME, "yolonas"), ROWS, atol=1e-5)
    assert not client.detect(FRAME - 1, "yolonas").any()


def test_yolo_finds_what_onnx_runtime_does(server):
    model, frame = frigate.small_yolo(3), np.random.default_rng(1).random((1, 3, 64, 64), "f4")
    expected = frigate.yolo_rows(*provider.on_the_cpu(model).run(None, {"x": frame}), 64)
    assert expected[5, 1] > 0.4
    np.testing.assert_allclose(
        Client(server.address).load(model).detect(frame), expected, atol=0.003
    )


def test_ssd_finds_what_litert_does(server, corpus):
    path = corpus / "models/networks/ssd_mobilenet_v1_coco_uint8.tflite"
    frame = np.uint8(pictures.pixels(corpus / "models/samples/cat.bmp", 300, 300))
    boxes, classes, scores, _ = frameworks.invoke(
        frameworks.interpreter(path, "reference"), [frame]
    )
    rows = Client(server.address).load(path.read_bytes(), path.name).detect(frame, "ssd")
    count = (scores >= 0.4).sum()
    assert count > 0 and not rows[count:].any()
    expected = np.c_[classes[0], scores[0], boxes[0].clip(0, 1)][:count]
    np.testing.assert_allclose(rows[:count], expected, atol=0.04)


def test_a_wrong_setting_is_named(server):
    client = Client(server.address).load(giving(LAYOUTS["yolov8"][1]))
    assert "change input_dtype" in client.detect(np.uint8(FRAME))["error"]
    assert "input_tensor" in client.detect(FRAME.transpose(0, 2, 3, 1))["error"]
    assert "model.onnx: the model takes 1x3x64x96" in server.log.read_text()


def test_malformed_requests_get_an_error_and_change_nothing(server):
    client = Client(server.address).load(giving(LAYOUTS["yolov8"][1]))
    for parts in frigate.MALFORMED:
        assert client.ask(*parts)["error"]
    assert client.ask({"model_request": True, "model_name": "model.onnx"})["model_loaded"]
    np.testing.assert_allclose(client.detect(FRAME), ROWS, atol=1e-5)


def test_a_name_is_never_a_path_nor_a_command(tmp_path):
    (tmp_path / "present.onnx").write_bytes(model := giving(LAYOUTS["yolov8"][1]))
    with serving(tmp_path) as own:
        for name in ("\x1b[2J\n", "present.onnx", "../escaped", f"{tmp_path}/written"):
            Client(own.address).load(model, name)
        assert {path.name for path in tmp_path.iterdir()} == {"present.onnx", "log", "socket"}
        assert stat.S_IMODE((tmp_path / "socket").stat().st_mode) == 0o770
    assert own.log.read_text().startswith("rocket: \\x1b[2J\\x0a: loaded\nrocket: core 0")
    assert not (tmp_path / "socket").exists()


def test_a_frame_without_a_model_times_out_so_that_frigate_sends_it_again(server):
    client = Client(server.address, zmq.DEALER)
    client.send({"model_data": True, "model_name": "a"}, giving(LAYOUTS["yolov8"][1]))
    client.socket.recv()
    assert (
        "not a TFLite model" in client.ask({"model_data": True, "model_name": "a"}, b"x")["error"]
    )
    client.send(frigate.header(FRAME), FRAME.tobytes())
    assert client.ask({"model_request": True, "model_name": "a"})["model_available"] is False


def test_spare_models_make_room_but_none_that_is_in_use(tmp_path):
    models = [giving([LAYOUTS["yolov8"][1][0] + 1e-7 * i]) for i in range(20)]
    with serving(tmp_path) as own:
        first = Client(own.address).load(models[0])
        first.detect(FRAME)
        for model in models[1:12]:
            Client(own.address).load(model)
        for model in models[12:19]:
            Client(own.address).load(model).detect(FRAME)
        refusal = Client(own.address).ask({"model_data": True, "model_name": "a"}, models[19])
        assert (refusal["model_loaded"], "8 models are in use" in refusal["error"]) == (False, True)
        np.testing.assert_allclose(first.detect(FRAME), ROWS, atol=1e-5)


def test_a_model_that_takes_very_long_holds_up_no_other(tmp_path):
    g = Graph()
    x = g.input("x", FRAME.shape)
    step = g.subgraph(
        lambda _, go, y: [go, g("Sin", y)], [([], "i8"), ([], "?"), (FRAME.shape, "f4")]
    )
    slow = g.model(g("Loop", 10**6, True, x, body=step)).SerializeToString()
    with serving(tmp_path) as own:
        hogs = [Client(own.address).load(slow) for _ in range(6)]
        for hog in hogs:
            hog.send(frigate.header(FRAME), FRAME.tobytes())
        client = Client(own.address).load(giving(LAYOUTS["yolov8"][1]))
        np.testing.assert_allclose(client.detect(FRAME), ROWS, atol=1e-5)


def test_eight_clients_with_kills_and_malformed_requests(tmp_path):
    with serving(tmp_path) as own:
        frames, kills, _ = frigate.crowd(own, 3)
    assert frames >= 8 and kills > 0
    assert re.findall(r"core (\d) ran [1-9]", own.log.read_text()) == ["0", "1"]


def test_it_removes_no_file_and_takes_no_other_servers_socket(server, tmp_path):
    (tmp_path / "precious").write_text("data")
    assert "is no socket" in error_of("serve", "--listen", f"ipc://{tmp_path}/precious")
    assert (tmp_path / "precious").read_text() == "data"
    assert "another program listens" in error_of("serve", "--listen", server.address)
    assert Path(server.address.removeprefix("ipc://")).exists()
    assert "cannot listen on nonsense" in error_of("serve", "--listen", "nonsense")
