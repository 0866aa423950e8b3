# SPDX-License-Identifier: MIT
"""Small .rknn models. Their tasks are borrowed from Programs that our compiler made."""

import numpy as np
import rknn_files
import tflite_cases
from onnx_builder import Graph
from programs import rocket
from rknn_files import Model, Node, Task, Tensor, cube

FEATURES, WEIGHTS, OUTPUT, SOURCE = 0x1088, 0x1110, 0x4018, 0x5018
BS, BS_BLOCK, BN, EW = 0x5020, 0x5024, 0x502C, 0x5038
SHAPE = (1, 4, 8, 32)
TILE = 1024
MEANS, DEVIATIONS = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 60])


class Borrowed:
    """The last task of a model's Program."""

    def __init__(self, model):
        self.model = model
        rocket("compile", model, "-o", model.with_suffix(".rocket"))
        program = rknn_files.saved_program(model.with_suffix(".rocket"))
        task, buffers = program["tasks"][-1], program["buffers"]
        self.mask, self.words = task["blocks"], task["words"]
        (data,) = (buffer["constants"] for buffer in buffers if buffer["constants"])
        self.constants = Tensor("int8", [len(data)], data=data)
        self.offsets = {
            self.words[one["word"]] & 0xFFFF: one["target"]["offset"]
            for one in task["relocations"]
            if buffers[one["target"]["buffer"]]["constants"]
        }

    def task(self, node, constants, addresses, values=None):
        """Both are by register. An address is a tensor's name and an offset."""
        registers = [word & 0xFFFF for word in self.words]
        words = list(self.words)
        for register, value in (values or {}).items():
            at = registers.index(register)
            words[at] = words[at] & ~(0xFFFFFFFF << 16) | value << 16
        own = {register: (constants, offset) for register, offset in self.offsets.items()}
        relocations = {registers.index(one): to for one, to in (own | addresses).items()}
        return Task(node, self.mask, words, relocations)


def convolution(folder, shape=SHAPE):
    net = tflite_cases.Net()
    output = net.conv(net.input(shape), shape)
    return Borrowed(net.write(folder / f"convolution{shape[1]}.tflite", net.inputs, [output]))


def _map(height=4):
    return cube(32, height, 8, 0.05, 3)


def layer(borrowed, height=4):
    """What the borrowed convolution's own model does."""
    task = borrowed.task(0, "w", {FEATURES: ("x", 0), OUTPUT: ("y", 0)})
    tensors = {"y": _map(height), "w": borrowed.constants, "x": _map(height)}
    return Model(tensors, [Node("Conv", ["x", "w"], ["y"])], ["x"], ["y"], [[task], [task]])


def two_shapes(folder):
    """A file that takes 4 or 12 rows, and the source model for each."""
    sources = {rows: convolution(folder, (1, rows, 8, 32)) for rows in (4, 12)}
    model, other = (layer(borrowed, rows) for rows, borrowed in sources.items())
    model.others = [other]
    return model, {rows: borrowed.model for rows, borrowed in sources.items()}


def image(dtype="int8"):
    """It gives its input back, normalised and as the file stores it. Its rows need padding."""
    scale, zero_point = (0.02, -14) if dtype == "int8" else (None, 0)
    tensors = {
        "x": Tensor(dtype, [2, 3, 5, 10], [2, 1, 5, 10, 3], None, scale, zero_point, 960),
        "y": Tensor(dtype, [2, 3, 5, 10], None, None, scale, zero_point),
    }
    return Model(
        tensors, [Node("Reshape", ["x"], ["y"], False)], ["x"], ["y"], [], [(MEANS, DEVIATIONS)]
    )


def with_cpu_steps(borrowed):
    """The convolution twice, with a transpose and a reshape on the CPU between."""
    tensors = {name: _map() for name in ("x", "a", "c", "y")}
    tensors |= {"b": cube(32, 8, 4, 0.05, 3), "w": borrowed.constants}
    nodes = [
        Node("Conv", ["x", "w"], ["a"]),
        Node("Transpose", ["a"], ["b"], False, {"perm": [0, 1, 3, 2]}),
        Node("Reshape", ["b"], ["c"], False),
        Node("Conv", ["c", "w"], ["y"]),
    ]
    tasks = [
        borrowed.task(node, "w", {FEATURES: (source, 0), OUTPUT: (result, 0)})
        for node, source, result in [(0, "x", "a"), (3, "c", "y")]
    ]
    return Model(tensors, nodes, ["x"], ["y"], [tasks])


def norm(folder):
    """An exNorm in two tiles, a BatchNormalization and a convolution, and its tasks by name."""
    conv = convolution(folder)
    net = tflite_cases.Net()
    product = net.op("MUL", [net.input(SHAPE), net.input(SHAPE)], SHAPE, "MulOptions")
    dpu = Borrowed(net.write(folder / "dpu.tflite", net.inputs, [product]))
    g = Graph()
    sums = Borrowed(
        g.save(folder / "sums.onnx", g("MatMul", g.input("x", (2, 32)), np.ones((32, 32))))
    )

    random = np.random.default_rng(1)
    tensors = {name: cube(32, 8, 8) for name in ("y", "normal", "x", "scaled")}
    tensors["scratch"] = Tensor("int8", [8 * TILE], offset=0x48000)
    for name in ("gamma", "beta", "gain", "shift"):
        tensors[name] = Tensor("int8", [256], data=random.bytes(256))
    tensors |= {"ones": sums.constants, "w": conv.constants, "block": dpu.constants}
    nodes = [
        Node("exNorm", ["x", "gamma", "beta", "scratch", "ones", "w"], ["normal"]),
        Node("BatchNormalization", ["normal", "gain", "shift"], ["scaled"]),
        Node("Conv", ["scaled", "w"], ["y"]),
    ]

    def scratch(slab, tile):
        return "scratch", (2 * slab + tile) * TILE

    def reformat(node, source, output, tile, operands=None):
        addresses, values = {SOURCE: source, OUTPUT: output, EW: source}, {}
        if operands:
            addresses |= {BS: (operands[0], 64 * tile), BN: (operands[1], 64 * tile)}
            values = {0x501C: 0x102, 0x5028: 0x100, 0x4060: 0x20}
        return dpu.task(node, "block", addresses, values)

    passes = {
        "statistics": lambda t: sums.task(
            0, "ones", {FEATURES: ("x", t * TILE), OUTPUT: scratch(0, t)}
        ),
        "reformat": lambda t: reformat(0, scratch(0, t), scratch(1, t), t),
        "convolution": lambda t: conv.task(
            0, "w", {FEATURES: scratch(1, t), OUTPUT: scratch(2, t)}
        ),
        "trailing": lambda t: reformat(0, scratch(2, t), scratch(3, t), t),
        "last": lambda t: reformat(0, scratch(3, t), ("normal", t * TILE), t, ("gamma", "beta")),
        "batch norm": lambda t: reformat(
            1, ("normal", t * TILE), ("scaled", t * TILE), t, ("gain", "shift")
        ),
        "next": lambda t: conv.task(
            2, "w", {FEATURES: ("scaled", t * TILE), OUTPUT: ("y", t * TILE)}
        ),
    }
    tasks = {(name, tile): make(tile) for name, make in passes.items() for tile in (0, 1)}
    return Model(tensors, nodes, ["x"], ["y"], [list(tasks.values())]), tasks
