# SPDX-License-Identifier: MIT
"""Writing .rknn files as docs/rknn.md describes them. It shares nothing with the loader."""

import base64
import json
import math
import struct
from dataclasses import dataclass, field

import flatbuffers
import numpy as np

TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 6, "int64": 7, "float16": 10}
PLANS = ["core0", "core1", "split_first", "split_second"]
PLAIN, CUBE = 2, 64


@dataclass
class Tensor:
    dtype: str
    shape: list
    stored: list | None = None  # Of a cube.
    data: bytes | None = None
    scale: float | None = None
    zero_point: int = 0
    size: int | None = None
    offset: int | None = None  # By default it has memory of its own.


@dataclass
class Node:
    type: str
    inputs: list
    outputs: list
    on_npu: bool = True
    attributes: dict = field(default_factory=dict)


@dataclass
class Task:
    node: int
    mask: int
    words: list
    relocations: dict  # By word: the tensor's name, and an offset.


@dataclass
class Model:
    tensors: dict
    nodes: list
    inputs: list
    outputs: list
    plans: list  # Up to four lists of tasks.
    normalisations: list = field(default_factory=list)  # Pairs of means and deviations.
    chip: str = "rk3576"
    version: int = 6
    others: list = field(default_factory=list)  # Models for further sets of input shapes.

    def offsets(self):
        """Where each variable lies in the activations' memory."""
        offsets, end = {}, 0
        for name, tensor in self.tensors.items():
            if tensor.data is None:
                offsets[name] = end if tensor.offset is None else tensor.offset
                end += -(-_size(tensor) // 64) * 64
        return offsets

    def save(self, path):
        body, ports = _flatbuffer(self), json.dumps({"inputs": self.inputs}).encode()
        header = struct.pack("<8sQQ", b"RKNN", self.version, len(body)).ljust(64, b"\0")
        path.write_bytes(header + body + struct.pack("<Q", len(ports)) + ports)
        return path


def cube(channels, height, width, scale=1.0, zero_point=0):
    stored = [1, -(-channels // 16), height, width, 16]
    return Tensor("int8", [1, channels, height, width], stored, None, scale, zero_point)


def _size(tensor):
    elements = math.prod(tensor.stored or tensor.shape)
    return tensor.size or elements * np.dtype(tensor.dtype).itemsize


def _bson(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    body = b""
    for key, one in items:
        if isinstance(one, dict | list):
            kind, data = 3 if isinstance(one, dict) else 4, _bson(one)
        else:
            kind, data = (
                (1, struct.pack("<d", one))
                if isinstance(one, float)
                else (16, struct.pack("<i", one))
            )
        body += bytes([kind]) + str(key).encode() + b"\0" + data
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def _table(builder, fields):
    """By slot: a uint32, a string, an array, or a list of tables. A 2-D array holds structs."""
    children = {}
    for slot, value in fields.items():
        if isinstance(value, str):
            children[slot] = builder.CreateString(value)
        elif isinstance(value, np.ndarray) and value.ndim == 1:
            children[slot] = builder.CreateNumpyVector(value)
        elif isinstance(value, np.ndarray):
            builder.StartVector(value[0].nbytes, len(value), 4)
            for number in value.ravel()[::-1]:
                builder.PrependUint32(int(number))
            children[slot] = builder.EndVector()
        elif isinstance(value, list):
            tables = [_table(builder, one) for one in value]
            builder.StartVector(4, len(tables), 4)
            for one in reversed(tables):
                builder.PrependUOffsetTRelative(one)
            children[slot] = builder.EndVector()
    builder.StartObject(max(fields, default=0) + 1)
    for slot, value in fields.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint32Slot(slot, value, 0)
    return builder.EndObject()


def _ints(values):
    return np.array(list(values), np.int32)


def _tasks(model):
    """The command words, the tasks' records, and each tensor's relocations."""
    words, records, uses = [], b"", {}
    for task in (task for plan in model.plans for task in plan):
        first = len(words)
        records += struct.pack(
            "<8IQ", 0, task.node, task.mask, 0, 0, 0, len(task.words), 0, 8 * first
        )
        words += [*task.words, 0, 0, 0, 0]
        for word, (name, offset) in task.relocations.items():
            uses.setdefault(name, []).append((offset, first + word))
    return np.array(words, np.uint64).tobytes(), records, uses


def _graph(model, blobs):
    tensors, offsets = [{}], model.offsets()

    def blob(data):
        blobs.append({0: np.frombuffer(data, np.uint8)})
        return len(blobs) - 1

    for name, tensor in model.tensors.items():
        entry = {0: TYPES[tensor.dtype], 1: CUBE if tensor.stored else PLAIN, 5: name}
        entry |= {3: _ints(tensor.stored or tensor.shape), 4: _ints(tensor.shape)}
        if tensor.scale:
            entry |= {10: np.float32([tensor.scale]), 11: _ints([tensor.zero_point])}
        if tensor.data is None:
            entry |= {2: 3, 12: _size(tensor), 13: offsets[name]}
        else:
            entry |= {2: 4, 18: blob(tensor.data)}
        tensors.append(entry)
    words, records, uses = _tasks(model)
    tensors += [{2: 9, 5: "regcmd", 18: blob(words)}, {2: 10, 5: "task", 18: blob(records)}]

    def indices(names):
        return _ints(list(model.tensors).index(name) + 1 for name in names)

    plans = [*model.plans, [], [], [], []][:4]
    nodes = [
        {
            1: node.type,
            2: f"{node.type}:{i}",
            3: 2 * node.on_npu,
            4: indices(node.inputs),
            5: indices(node.outputs),
            9: np.frombuffer(
                _bson({k: {"value": v} for k, v in node.attributes.items()}), np.uint8
            ),
            10: _ints(sum(task.node == i for task in plans[plan]) for plan in (0, 2, 3)),
        }
        for i, node in enumerate(model.nodes)
    ]
    return {
        0: tensors,
        1: nodes,
        2: indices(model.inputs),
        3: indices(model.outputs),
        4: [
            {0: np.float32(means), 1: np.float32(deviations)}
            for means, deviations in model.normalisations
        ],
        7: [{0: name, 1: np.uint32(pairs)} for name, pairs in uses.items()],
        10: _ints([0, len(plans[0]), len(plans[0]) + len(plans[1])]),
    }


def _flatbuffer(model):
    builder, blobs = flatbuffers.Builder(), [{}]
    graphs = [_graph(one, blobs) for one in (model, *model.others)]
    shapes = "dynamic_shape" if model.others else "static_shape"
    root = _table(builder, {2: graphs, 8: model.chip, 16: shapes, 20: blobs})
    builder.Finish(root, b"RKNN")
    return bytes(builder.Output())


def from_case(case):
    """The file that a decoded case of the corpus came from, with every operator's output a port."""
    tensors = {}
    for one in case["tensors"]:
        data = one["data_base64"] and base64.b64decode(one["data_base64"])
        quant = one["quant"] or {}
        stored = one["native_shape"] if len(one["native_shape"] or []) == 5 else None
        dtype = one["dtype"] if one["dtype"] in TYPES else "uint8"
        tensors[one["name"]] = Tensor(
            dtype,
            one["shape"] or [],
            stored,
            data,
            quant.get("scale"),
            quant.get("zero_point", 0),
            one["size"],
        )
    ops = case["graph"]["ops"]
    nodes = [Node(op["op"], op["inputs"], op["outputs"], op["target"] == "npu") for op in ops]
    tasks = [
        Task(
            info["op"],
            info["enable_mask"],
            [int(word, 16) for word in words[: info["regcfg_amount"]]],
            {one["word"]: (one["tensor"], one["offset"]) for one in info["relocations"]},
        )
        for words, info in zip(case["tasks"], case["task_info"], strict=True)
    ]
    plans = [[tasks[i] for i in case["plans"][plan]] for plan in PLANS[:2]]
    return Model(tensors, nodes, case["graph"]["inputs"], [op["outputs"][0] for op in ops], plans)


def saved_program(path):
    """A saved Program's description, with the words and constants in place of their ranges."""
    contents = path.read_bytes()
    (size,) = struct.unpack_from("<Q", contents, 16)
    program, data = json.loads(contents[32 : 32 + size]), contents[32 + size :]
    program["tasks"] = [task for step in program["steps"] for task in step.get("tasks", [])]
    for task in program["tasks"]:
        at, count = task["words"]
        task["words"] = np.frombuffer(data[at : at + count], np.uint64).tolist()
    for buffer in program["buffers"]:
        at, count = buffer["constants"]
        buffer["constants"] = data[at : at + count]
    return program


class Table:
    """Reads a table of a file's FlatBuffer. Each method takes a field's slot."""

    def __init__(self, contents, at):
        self._contents, self._table = contents, flatbuffers.table.Table(contents, at)

    @staticmethod
    def root(contents):
        return Table(contents, 64 + struct.unpack_from("<I", contents, 64)[0])

    def _offset(self, slot):
        return self._table.Offset(4 + 2 * slot)

    def _length(self, slot):
        return self._offset(slot) and self._table.VectorLen(self._offset(slot))

    def start(self, slot):
        return self._offset(slot) and self._table.Vector(self._offset(slot))

    def number(self, slot):
        return struct.unpack_from("<I", self._contents, self._table.Pos + self._offset(slot))[0]

    def numbers(self, slot, each=1):
        return struct.unpack_from(
            f"<{each * self._length(slot)}I", self._contents, self.start(slot)
        )

    def bytes(self, slot):
        return self._contents[self.start(slot) : self.start(slot) + self._length(slot)]

    def text(self, slot):
        return self.bytes(slot).decode()

    def tables(self, slot):
        places = (self.start(slot) + 4 * i for i in range(self._length(slot)))
        return [Table(self._contents, self._table.Indirect(place)) for place in places]
