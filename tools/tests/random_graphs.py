# SPDX-License-Identifier: MIT
"""Grows small random graphs a node at a time, and knows how far each value may be off.

The format's own runtime works out each node as it is added, so what is expected owes nothing to
that runtime's fusions. A value's slack is 0 while only exact operators have made it. An operator
that would magnify an error, such as a cast or a logarithm, takes only such values.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import rocket_npu
from programs import rocket

F16, F32, F64 = np.float16, np.float32, np.float64
I8, U8, I32, I64, BOOL = np.int8, np.uint8, np.int32, np.int64, np.bool_
I16, U16, U32, U64 = np.int16, np.uint16, np.uint32, np.uint64
# Of an inexact operator, as a share of the largest value that it reads or writes.
ERRORS = {F16: 2e-3, F32: 1e-5, F64: 1e-12}
MOST_STEPS = 6


class NodeRejected(Exception):
    """The runtime does not take the node, or its result would prove nothing."""


@dataclass(eq=False)
class Value:
    data: np.ndarray
    slack: float = 0
    constant: bool = False
    scale: object = None  # A number, or one for each index of `axis`.
    zero: int = 0
    axis: int = 0
    form: dict = field(default_factory=dict)  # This says how a TFLite file stores it.

    @property
    def type(self):
        return self.data.dtype.type

    @property
    def shape(self):
        return list(self.data.shape)

    @property
    def rank(self):
        return self.data.ndim


@dataclass
class Node:
    kind: str
    inputs: list
    attributes: dict
    outputs: list = field(default_factory=list)


@dataclass
class Recipe:
    """Adds a node of that kind to a Grower, with any others that it needs."""

    kind: str
    function: object

    def __call__(self, grower):
        self.function(grower, self.kind)


def largest(array):
    wide = np.abs(array.astype(F64))
    return wide[np.isfinite(wide)].max(initial=0)


class Grower:
    """A format adds `recipes`, `evaluate(node, arrays)` and `write(path, inputs, outputs)`."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.values = [], []

    def chance(self, share):
        return self.random.random() < share

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def sizes(self, count, least, most):
        return [self.between(least, most) for _ in range(count)]

    def one_of(self, *options):
        return options[self.random.integers(len(options))]

    def some_of(self, **options):
        """Each is left out now and then, so that its default is tried too."""
        return {name: value for name, value in options.items() if self.chance(0.6)}

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def axes(self, rank, least=1):
        chosen = self.random.permutation(rank)[: self.between(min(least, rank), rank)]
        return [int(axis) - rank * self.chance(0.3) for axis in chosen]

    def noise(self, shape, dtype, wild=False):
        """`wild` floats may be NaN or infinite, and wild integers of any size."""
        if dtype == BOOL:
            return np.asarray(self.random.random(shape) < 0.6)
        if np.issubdtype(dtype, np.integer):
            limits = np.iinfo(dtype)
            whole = limits.bits == 8 or (wild and self.chance(0.5))
            least, most = (limits.min, limits.max) if whole else (max(limits.min, -9), 9)
            return np.asarray(self.random.integers(least, most, shape, dtype, endpoint=True))
        data = np.asarray(self.random.standard_normal(shape) * self.one_of(0.3, 1, 3))
        if self.chance(0.3):  # Such values make ties.
            steps = self.one_of(1, 2, 4)
            data = np.asarray(np.round(data * 2 * steps) / steps)
        if wild and self.chance(0.2):
            data[self.random.random(shape) < 0.1] = self.one_of(np.nan, np.inf, -np.inf)
        return data.astype(dtype)

    def fresh(self, shape, dtype, wild=False, constant=None):
        constant = self.chance(0.1) if constant is None else constant
        return Value(self.noise(shape, dtype, wild), constant=constant)

    def constant(self, data, dtype):
        return Value(np.asarray(data, dtype), constant=True)

    def pick(self, types, ranks=(0, 5), exact=False, wild=False, shape=None, suits=None):
        """An earlier value that fits, most likely the latest, or else a new input."""

        def fits(value):
            tame = largest(value.data) < 1e3 and np.isfinite(value.data).all()
            return (
                value.type in types
                and (
                    value.shape == shape
                    if shape is not None
                    else ranks[0] <= value.rank <= ranks[1]
                )
                and not (exact and value.slack)
                and (wild or tame)
                and (suits is None or suits(value))
            )

        known = [value for value in self.values if fits(value)]
        if known and self.chance(0.9 if shape is None else 0.4):
            return known[-1] if self.chance(0.75) else self.one_of(*known)
        constant = None if shape is None else self.chance(0.5)
        if shape is None:
            shape = self.sizes(self.between(*ranks), 1, 6)
            # The NPU takes channels in groups of 16, and products only from a depth of 8.
            if shape and self.chance(0.5):
                shape[self.one_of(-1, min(1, len(shape) - 1))] = self.one_of(8, 9, 16, 21, 34)
        return self.fresh(shape, self.one_of(*types), wild, constant)

    def broadcast(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.chance(0.4):
            return list(shape)
        kept = shape[self.between(0, len(shape)) :]
        return [size if self.chance(0.5) else 1 for size in kept]

    def disturbed(self, value, signs):
        if value is None or not value.slack:
            return value and value.data
        sign = self.random.choice(signs, value.shape)
        moved = value.data.astype(F64) + sign * value.slack
        if np.issubdtype(value.type, np.integer):
            moved = moved.clip(np.iinfo(value.type).min, np.iinfo(value.type).max)
        return np.asarray(moved).astype(value.type)

    def add(self, node, error=0):
        """`error` is the node's own: in steps for integers, and else a multiple of ERRORS."""
        arrays = [value and value.data for value in node.inputs]
        results = self.evaluate(node, arrays)
        inexact = any(value and value.slack for value in node.inputs)
        twins = [
            self.evaluate(node, [self.disturbed(value, signs) for value in node.inputs])
            for signs in ([1], [-1, 1], [-1, 1])
            if inexact
        ]
        floats = [one for one in arrays if one is not None and one.dtype.kind == "f"]
        for i, (output, data) in enumerate(zip(node.outputs, results, strict=True)):
            output.data = data
            spread = max((largest(twin[i].astype(F64) - data) for twin in twins), default=0)
            if data.dtype.kind == "f":
                size = max(1, *map(largest, [data, *floats]))
                output.slack = 2 * spread + max(error, inexact) * ERRORS[output.type] * size
                useless = output.slack > 0.1 * max(largest(data), 1)
            else:
                output.slack = 2 * spread + error
                useless = output.slack > MOST_STEPS
            changes = any((np.isfinite(twin[i]) != np.isfinite(data)).any() for twin in twins)
            if useless or changes or not 0 < data.size < 20000:
                raise NodeRejected
        for value in node.inputs:
            if value and not value.constant and value not in self.values:
                self.values.append(value)
        self.nodes.append(node)
        self.values += node.outputs
        return node.outputs[0]

    def grow(self, seed):
        """Seeds take the recipes in turn for their first node."""
        recipes = list(self.recipes)
        wanted = self.between(1, 6)
        for attempt in range(40):
            first = not self.nodes and attempt < 20
            try:
                with np.errstate(all="ignore"):
                    (recipes[seed % len(recipes)] if first else self.one_of(*recipes))(self)
            except NodeRejected:
                continue
            if len(self.nodes) >= wanted:
                break

    @classmethod
    def seeds_for(cls, kinds, turn):
        """Seeds whose first node is of one of those kinds. Each turn has other seeds."""
        chosen = [i for i, one in enumerate(cls.recipes) if one.kind in kinds]
        return [turn * len(cls.recipes) + i for i in chosen]

    def ports(self):
        made = [value for node in self.nodes for value in node.outputs]
        read = [value for node in self.nodes for value in node.inputs]
        outputs = [value for value in made if value not in read or self.chance(0.1)]
        return [value for value in self.values if value not in made], outputs


def difference(ours, value):
    """Empty if they agree."""
    theirs = value.data.astype(F32) if value.type == F16 else value.data
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{ours.dtype} {ours.shape} for {theirs.dtype} {theirs.shape}"
    with np.errstate(all="ignore"):
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        if value.slack:
            same |= np.abs(ours.astype(F64) - theirs) <= value.slack
    if same.all():
        return ""
    return f"{ours[~same][:4]} for {theirs[~same][:4]}, with a slack of {value.slack}"


def within_fp16(ours, value):
    """Whether the error is one that docs/float.md allows."""
    if not difference(ours, value):
        return True
    alike = ours.dtype.kind == "f" and ours.shape == value.data.shape
    return alike and np.linalg.norm(ours - value.data) <= 0.01 * np.linalg.norm(value.data)


def forms_of(path, inputs):
    files = [path.with_name(f"{i}.npy") for i in range(len(inputs))]
    for file, one in zip(files, inputs, strict=True):
        np.save(file, one.data)
    return rocket("inspect", path, *(word for file in files for word in ("--input", file))).stdout


@dataclass
class Tally:
    right: int = 0
    wrong: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    right_kinds: Counter = field(default_factory=Counter)
    attributes: set = field(default_factory=set)


def compare(grower, seeds, path, tally=None):
    """Runs a graph for each seed under default settings."""
    tally = tally or Tally()
    for seed in seeds:
        graph = grower(seed)
        graph.grow(seed)
        inputs, outputs = graph.ports()
        graph.write(path, inputs, outputs)
        kinds = [node.kind for node in graph.nodes]
        tally.attributes |= {(node.kind, name) for node in graph.nodes for name in node.attributes}
        try:
            results = rocket_npu.Session(path, device="sim").run(*(one.data for one in inputs))
        except (rocket_npu.InputError, rocket_npu.UnsupportedError) as error:
            tally.refusals.append(f"{seed}: {error}")
            continue
        faults = [difference(*pair) for pair in zip(results, outputs, strict=True)]
        if any(faults) and all(map(within_fp16, results, outputs)):
            # A large convolution has run in fp16, if the graph is right without that.
            exact = rocket_npu.Session(rocket_npu.Model(path, device="sim", fp16=False))
            faults = list(map(difference, exact.run(*(one.data for one in inputs)), outputs))
            faults += ["it is wrong on the NPU"] * ("fp16-" not in forms_of(path, inputs))
        if any(faults):
            tally.wrong.append(f"{seed}: {kinds}: {faults}")
        else:
            tally.right += 1
            tally.right_kinds.update(kinds)
    return tally
