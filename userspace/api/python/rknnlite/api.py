# SPDX-License-Identifier: MIT
"""RKNNLite, as programs that were written for Rockchip's runtime call it.

A failure is logged and returned, and is no exception, since that is what those programs expect.
They bring their own Python, so this keeps to what Python 3.9 understands.
"""

from __future__ import annotations

import ctypes
import logging
import os
import threading
import types
import weakref
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library as c

_LOGGER = logging.getLogger("rknnlite")
_Answer = TypeVar("_Answer", bound=ctypes.Structure)
_FAILED = -1


class _CallError(Exception):
    """A call to the library has failed. The library has printed why."""

    def __init__(self, code: int) -> None:
        super().__init__(f"librknnrt.so has returned {code}")
        self.code = code


def _check(code: int) -> None:
    if code != 0:
        raise _CallError(code)


def _for_each(given: Any, count: int, name: str) -> list[Any]:
    """An argument may have one value for all inputs, or a list with one for each."""
    values = list(given) if isinstance(given, (list, tuple)) else [given] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} item(s) for {count} input(s)")
    return values


def _contiguous(given: ArrayLike, data_type: Any) -> NDArray[Any]:
    """Returns the values in one piece, in a type that the library takes."""
    array = np.asarray(given, data_type)
    name = {"float64": "float32", "uint64": "int64"}.get(array.dtype.name, array.dtype.name)
    if name not in c.TYPES:
        raise ValueError(f"an input of {array.dtype} is not supported")
    return np.asarray(array, name, order="C")


def _format(name: str | None) -> int:
    formats = {"nhwc": c.NHWC, "nchw": c.NCHW, "undefined": c.NHWC}
    if (key := str(name or "nhwc").lower()) not in formats:
        raise ValueError(f"data_format is 'nhwc' or 'nchw', not {name!r}")
    return formats[key]


def _fits(array: NDArray[Any], layout: int, port: c.Attributes) -> bool:
    """Whether the array has the input's shape, leaving aside axes of one."""
    shape = port.shape
    if layout == c.NCHW and len(shape) == 4:
        shape = (shape[0], shape[3], shape[1], shape[2])
    return [size for size in shape if size != 1] == [size for size in array.shape if size != 1]


class _Context:
    """Owns an rknn_context."""

    def __init__(self, path: bytes) -> None:
        self._handle = ctypes.c_uint64()
        _check(c.library().rknn_init(self._handle, path, 0, 0, None))
        self.close = weakref.finalize(self, c.library().rknn_destroy, self._handle)
        self._counts = self.query(c.QUERY_COUNTS, c.Counts())

    def query(self, what: int, answer: _Answer) -> _Answer:
        place = ctypes.byref(answer)
        _check(c.library().rknn_query(self._handle, what, place, ctypes.sizeof(answer)))
        return answer

    def set_core_mask(self, mask: int) -> None:
        _check(c.library().rknn_set_core_mask(self._handle, mask))

    def set_inputs(self, arrays: list[NDArray[Any]], layouts: list[int], raw: list[Any]) -> None:
        count = self._counts.n_input
        if len(arrays) != count:
            raise ValueError(f"the model takes {count} input(s), not {len(arrays)}")
        shapes, inputs = (c.Attributes * count)(), (c.Input * count)()
        for i, array in enumerate(arrays):
            shapes[i] = self.query(c.QUERY_INPUT, c.Attributes(index=i))
            if not raw[i] and not _fits(array, layouts[i], shapes[i]):
                dims = array.shape[: c.MAX_DIMS]
                shapes[i] = c.Attributes(i, array.ndim, dims, fmt=layouts[i])
            kind = c.TYPES.index(array.dtype.name)
            inputs[i] = c.Input(i, array.ctypes.data, array.nbytes, bool(raw[i]), kind, layouts[i])
        _check(c.library().rknn_set_input_shapes(self._handle, count, shapes))
        _check(c.library().rknn_inputs_set(self._handle, count, inputs))

    def run(self) -> list[NDArray[np.float32]]:
        _check(c.library().rknn_run(self._handle, None))
        count = self._counts.n_output
        ports = (self.query(c.QUERY_OUTPUT, c.Attributes(index=i)) for i in range(count))
        arrays = [np.empty(port.shape, np.float32) for port in ports]
        outputs = (c.Output * count)()
        for i, array in enumerate(arrays):
            outputs[i] = c.Output(True, True, i, array.ctypes.data, array.nbytes)
        _check(c.library().rknn_outputs_get(self._handle, count, outputs, None))
        return arrays


class RKNNLite:
    """Runs one model. Threads may share it and take turns, or each have their own and overlap."""

    NPU_CORE_AUTO = 0
    NPU_CORE_0 = 1
    NPU_CORE_1 = 2
    NPU_CORE_2 = 4
    NPU_CORE_0_1 = 3
    NPU_CORE_0_1_2 = 7
    NPU_CORE_ALL = 0xFFFF

    def __init__(self, verbose: bool = False, verbose_file: str | None = None) -> None:
        """Both arguments are accepted and change nothing, since only failures are logged."""
        self.rknn_log = types.SimpleNamespace(logger=_LOGGER)
        self._lock = threading.RLock()
        self._path: bytes | None = None
        self._context: _Context | None = None

    def load_rknn(self, path: str | os.PathLike[str]) -> int:
        """Names a .rknn, .onnx or .tflite file, which init_runtime() loads. Returns 0 or -1."""
        try:
            with open(path, "rb"):
                self._path = os.fsencode(os.path.abspath(path))
        except OSError as error:
            self._path = None
            _LOGGER.error("load_rknn: %s", error)
            return _FAILED
        return 0

    def init_runtime(
        self,
        target: str | None = None,
        device_id: str | None = None,
        async_mode: bool = False,
        core_mask: int = NPU_CORE_AUTO,
    ) -> int:
        """Returns 0, or an error code of rknn_api.h. The model always runs on this machine."""
        if self._path is None:
            _LOGGER.error("init_runtime: load_rknn() has not succeeded")
            return _FAILED
        with self._lock:
            self.release()
            try:
                context = _Context(self._path)
                context.set_core_mask(core_mask)
            except _CallError as error:
                _LOGGER.error("init_runtime: %s", error)
                return error.code
            self._context = context
        return 0

    def inference(
        self,
        inputs: Sequence[ArrayLike] | NDArray[Any],
        data_type: Any = None,
        data_format: str | Sequence[str] | None = None,
        inputs_pass_through: Sequence[int] | None = None,
    ) -> list[NDArray[np.float32]] | None:
        """Returns the outputs as float32, or None. An input of rank 4 is NHWC by default."""
        given = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
        with self._lock:
            try:
                if self._context is None:
                    raise ValueError("init_runtime() has not succeeded")
                count = len(given)
                self._context.set_inputs(
                    list(map(_contiguous, given, _for_each(data_type, count, "data_type"))),
                    list(map(_format, _for_each(data_format, count, "data_format"))),
                    _for_each(inputs_pass_through, count, "inputs_pass_through"),
                )
                return self._context.run()
            except (_CallError, TypeError, ValueError) as error:
                _LOGGER.error("inference: %s", error)
                return None

    def get_sdk_version(self) -> str | None:
        with self._lock:
            if self._context is None:
                return None
            version = self._context.query(c.QUERY_VERSION, c.Version())
        return f"API: {version.api_version.decode()}\nDRV: {version.drv_version.decode()}"

    def release(self) -> None:
        with self._lock:
            if self._context is not None:
                self._context.close()
            self._context = None
