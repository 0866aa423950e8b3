# SPDX-License-Identifier: MIT
"""Runs .tflite, .onnx and .rknn networks on the NPUs of the RK3576 and RK3588.

(scores,) = rocket_npu.Session("model.tflite").run(image)
"""

import copy
import ctypes
import itertools
import os
import sysconfig
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library
from ._frames import Buffer, Run
from ._library import DeviceError, Error, InputError, UnsupportedError, check, library
from ._matmul import Device, Matmul, SyncCounters

__all__ = [
    "Buffer",
    "Device",
    "DeviceError",
    "Error",
    "InputError",
    "Matmul",
    "Model",
    "Run",
    "Session",
    "SyncCounters",
    "TensorInfo",
    "UnsupportedError",
    "delegate_path",
    "onnxruntime_path",
]

_Source = str | os.PathLike[str] | bytes | bytearray | memoryview
_Shapes = Sequence[int] | Mapping[str, Sequence[int]]
_Samples = Iterable[ArrayLike | tuple[ArrayLike, ...]]


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. If it is quantised, real = scale * (stored - zero_point).

    A size is -1 if it is not known before a run.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    scale: float | None
    zero_point: int


def _describe(tensor: _library.Tensor) -> TensorInfo:
    return TensorInfo(
        tensor.name.decode(errors="replace"),
        np.dtype(_library.TYPES[tensor.type]),
        tuple(tensor.shape[: tensor.rank]),
        tensor.scale or None,
        tensor.zero_point,
    )


def _fitted(value: ArrayLike, info: TensorInfo, *, resizable: bool = False) -> NDArray[Any]:
    """Fits an array to an input, with only changes that keep its meaning, like a float's width."""
    array = np.asarray(value)
    shape = array.shape
    if info.shape == (1, *shape) or (resizable and 0 < len(shape) == len(info.shape) - 1):
        shape = (1, *shape)
    if shape != info.shape and not resizable:
        raise InputError(f"the input '{info.name}' has shape {info.shape}, not {array.shape}")
    # A boolean and a byte of 0 or 1 stand for each other.
    if (
        {array.dtype.name, info.dtype.name} == {"bool", "uint8"}
        and not info.scale
        and array.max(initial=0) <= 1
    ):
        array = array.astype(info.dtype)
    # NumPy files the narrow types of ml_dtypes, such as bfloat16 and int4, under this kind.
    if array.dtype.kind == "V" and np.can_cast(array.dtype, info.dtype) and not info.scale:
        array = array.astype(info.dtype)
    same_kind = array.dtype.kind == info.dtype.kind
    if not same_kind or (info.dtype.kind != "f" and array.itemsize != info.dtype.itemsize):
        raise InputError(f"the input '{info.name}' is {info.dtype}, not {array.dtype}")
    try:
        with np.errstate(over="raise", under="ignore"):
            return np.ascontiguousarray(array, info.dtype).reshape(shape)
    except FloatingPointError:
        raise InputError(
            f"the input '{info.name}' is {info.dtype}, too narrow for a value"
        ) from None


def _inputs(frame: ArrayLike | tuple[ArrayLike, ...], *, copy: bool) -> list[NDArray[Any]]:
    """Returns an array for each input. Those of a generator are copied, as it may reuse them."""
    arrays = [np.asarray(one) for one in (frame if isinstance(frame, tuple) else (frame,))]
    return [array.copy() for array in arrays] if copy else arrays


def _spans(arrays: Sequence[NDArray[Any]]) -> ctypes.Array[_library.Span]:
    return (_library.Span * len(arrays))(
        *(_library.Span(one.ctypes.data, one.nbytes) for one in arrays)
    )


def _with_shape(array: NDArray[Any]) -> _library.Array:
    if max(array.shape, default=0) >= 2**31:
        raise InputError(f"the shape {array.shape} is too large")
    shape = (ctypes.c_int * array.ndim)(*array.shape)
    return _library.Array(array.ctypes.data, array.nbytes, array.ndim, shape)


def _copied(results: ctypes.c_void_p, index: int) -> NDArray[Any]:
    info = _describe(library().rocket_results_tensor(results, index).contents)
    array = np.empty(info.shape, info.dtype)
    ctypes.memmove(array.ctypes.data, library().rocket_results_data(results, index), array.nbytes)
    return array


class _SampleFeeder:
    """Hands samples to the library, and keeps an exception from crossing it."""

    def __init__(self, samples: _Samples) -> None:
        # The items of these are all there at once, so copies would only take memory.
        whole = type(samples) in (list, tuple, np.ndarray, np.memmap)
        self.samples = [_inputs(sample, copy=not whole) for sample in samples]
        self.error: BaseException | None = None

    def __call__(self, _user: int, sample: int, index: int, tensor: Any, data: int) -> int:
        try:
            if index >= len(self.samples[sample]):
                raise InputError(f"sample {sample} has no input {index}")
            array = _fitted(self.samples[sample][index], _describe(tensor.contents))
            ctypes.memmove(data, array.ctypes.data, array.nbytes)
        except BaseException as error:
            self.error = error
            return 1
        return 0


class Model:
    """A compiled network. Its Sessions share one copy of its weights.

    `path` is a model's file, or its contents as bytes, which are not needed afterwards.
    `device` is "auto", "sim", "cpu" or a node's path; the default is $ROCKET_DEVICE, else "auto".
    `shape` gives symbolic sizes to compile for at once, by name if there are several inputs.
    `calibrate` has samples from which to quantise a float network: arrays, or tuples of them.
    `norm` is "auto", "host" or "npu": where a quantised LayerNorm or RMSNorm runs.
    Without `fp16`, float layers stay on the CPU.
    `cores` is "one", "frames" for the throughput of several Sessions, or "layers" for latency.
    `signature` names one of a TFLite model's entry points.
    With `float16_ports`, an ONNX model's float16 inputs and outputs do not become float32.
    """

    def __init__(
        self,
        path: _Source,
        *,
        device: str | None = None,
        shape: _Shapes | None = None,
        calibrate: _Samples | None = None,
        norm: str = "auto",
        fp16: bool = True,
        cores: str = "one",
        signature: str | None = None,
        float16_ports: bool = False,
    ) -> None:
        named = {} if shape is None else shape if isinstance(shape, Mapping) else {"": shape}
        shapes = [
            _library.text(f"{name}={'x'.join(map(str, sizes))}") for name, sizes in named.items()
        ]
        feeder = _SampleFeeder(() if calibrate is None else calibrate)
        if calibrate is not None and not feeder.samples:
            raise InputError("calibration needs at least one sample")
        options = _library.Options(
            size=ctypes.sizeof(_library.Options),
            device=None if device is None else _library.text(device),
            shapes=(ctypes.c_char_p * len(shapes))(*shapes),
            shape_count=len(shapes),
            sample_count=len(feeder.samples),
            get_sample=_library.GetSample(feeder),
            norm=_library.choice(norm, ("auto", "host", "npu"), "norm"),
            no_fp16=not fp16,
            cores=_library.choice(cores, ("one", "frames", "layers"), "cores"),
            signature=None if signature is None else _library.text(signature),
            float16_ports=float16_ports,
        )
        self._handle = ctypes.c_void_p()
        if isinstance(path, str | os.PathLike):
            name = os.fspath(path)
            status = library().rocket_model_open(_library.text(name), options, self._handle)
        else:
            name, data = "the model", np.frombuffer(path, np.uint8)
            status = library().rocket_model_open_memory(
                data.ctypes.data, data.size, options, self._handle
            )
        if feeder.error is not None:
            raise feeder.error
        check(status)
        weakref.finalize(self, library().rocket_model_close, self._handle).atexit = False
        self._spread: Model | None = None
        self.inputs = self._list(library().rocket_model_input)
        self.outputs = self._list(library().rocket_model_output)
        self.resizable = bool(library().rocket_model_resizable(self._handle))
        """Whether a run's arrays may have other shapes than `inputs` and `outputs` give."""
        self.calibration: str = library().rocket_model_calibration(self._handle).decode()
        """Lines that say how well its calibrated outputs agree with the float model's."""
        if doubt := library().rocket_model_warning(self._handle, 0):
            warnings.warn(f"{name}: {doubt.decode(errors='replace')}", stacklevel=2)
        if self.npu_share < 0.5 and (device or os.environ.get("ROCKET_DEVICE")) != "cpu":
            warnings.warn(
                f"most of {name} runs on the CPU; `rocket inspect` says why",
                stacklevel=2,
            )

    @property
    def npu_share(self) -> float:
        """The share of its multiply-accumulates that the NPU does, from 0 to 1.

        If sizes are left to be found when it runs, it is the latest run's, and NaN before any.
        """
        return float(library().rocket_model_npu_share(self._handle))

    def map(self, frames: _Samples, depth: int = 2) -> Iterator[list[NDArray[Any]]]:
        """Yields each frame's outputs in order, with `depth` in flight on all the cores.

        A frame is an array, or a tuple with an array for each input.
        """
        if not 1 <= depth <= 16:
            raise InputError(f"a pipeline holds 1 to 16 frames, not {depth}")
        sessions = [Session(self._on_all_cores() if depth > 1 else self) for _ in range(depth)]
        running: deque[Future[list[NDArray[Any]]]] = deque()
        process = os.getpid()

        def require_same_process() -> None:
            if os.getpid() != process:
                raise InputError("this map was started before fork(); start another in the child")

        with ThreadPoolExecutor(depth) as threads:
            for session, frame in zip(itertools.cycle(sessions), frames):
                require_same_process()
                running.append(threads.submit(session.run, *_inputs(frame, copy=True)))
                if len(running) == depth:
                    yield running.popleft().result()
            while running:
                require_same_process()
                yield running.popleft().result()

    def _on_all_cores(self) -> "Model":
        if self._spread is None:
            spread = copy.copy(self)
            spread._handle = ctypes.c_void_p()
            check(library().rocket_model_spread(self._handle, spread._handle))
            weakref.finalize(spread, library().rocket_model_close, spread._handle).atexit = False
            self._spread = spread
        return self._spread

    def _list(self, at: Callable[[ctypes.c_void_p, int], Any]) -> tuple[TensorInfo, ...]:
        found: list[TensorInfo] = []
        while tensor := at(self._handle, len(found)):
            found.append(_describe(tensor.contents))
        return tuple(found)


class Session(_library.Closeable):
    """A Model, or the path or contents of one, with the memory for one run at a time.

    Threads that share a Session take turns. Given a file, it takes Model's first three options too.
    """

    def __init__(
        self,
        model: Model | _Source,
        *,
        core: int | None = None,
        device: str | None = None,
        shape: _Shapes | None = None,
        calibrate: _Samples | None = None,
    ) -> None:
        if not isinstance(model, Model):
            model = Model(model, device=device, shape=shape, calibrate=calibrate)
        elif any(option is not None for option in (device, shape, calibrate)):
            raise InputError("device, shape and calibrate belong to the Model")
        self.model = model
        self.inputs = model.inputs
        self.outputs = model.outputs
        self._buffers: set[Buffer] = set()
        self._handle = ctypes.c_void_p()
        chosen = _library.core_number(core)
        check(library().rocket_session_create(model._handle, chosen, self._handle))
        super().__init__(library().rocket_session_close, self._handle)

    def run(self, *inputs: ArrayLike) -> list[NDArray[Any]]:
        """Takes an array for each input, and returns a new one for each output."""
        if len(inputs) != len(self.inputs):
            raise InputError(f"the model takes {len(self.inputs)} input(s), not {len(inputs)}")
        arrays = [
            _fitted(value, info, resizable=self.model.resizable)
            for value, info in zip(inputs, self.inputs, strict=True)
        ]
        if self.model.resizable:
            return self._run_arrays(arrays)
        results = [np.empty(info.shape, info.dtype) for info in self.outputs]
        infer = library().rocket_session_infer
        self._call(infer, _spans(arrays), len(arrays), _spans(results), len(results))
        return results

    def import_input(
        self, fd: int, index: int = 0, *, offset: int = 0, rows: int = 0, row_stride: int = 0
    ) -> Buffer:
        """Prepares a dma-buf as an input. An image's `rows` start `row_stride` bytes apart."""
        return self._import(fd, index, (offset, rows, row_stride), is_output=False)

    def import_output(
        self, fd: int, index: int = 0, *, offset: int = 0, rows: int = 0, row_stride: int = 0
    ) -> Buffer:
        """Does the same for an output."""
        return self._import(fd, index, (offset, rows, row_stride), is_output=True)

    def release(self, buffer: Buffer) -> None:
        """Lets go of a dma-buf before the Session is closed."""
        if buffer in self._buffers:
            self._call(library().rocket_session_release, buffer._handle)
            self._buffers.remove(buffer)

    def start(
        self, *inputs: ArrayLike | Buffer, outputs: Iterable[Buffer] = (), fence: int = -1
    ) -> Run:
        """Starts a run, which first waits until `fence` is readable. Only one may be under way.

        The inputs have the sizes that the Model was opened with. `outputs` are written too.
        """
        if len(inputs) != len(self.inputs):
            raise InputError(f"the model takes {len(self.inputs)} input(s), not {len(inputs)}")
        for index, (value, info) in enumerate(zip(inputs, self.inputs, strict=True)):
            if not isinstance(value, Buffer):
                array = _fitted(value, info)
                self._call(
                    library().rocket_session_set_input, index, array.ctypes.data, array.nbytes
                )
            elif value._index != index:
                raise InputError(f"a Buffer was not imported as input {index}")
            else:
                self._bind(value, is_output=False)
        for index in range(len(self.outputs)):
            self._call(library().rocket_session_unbind_output, index)
        for buffer in outputs:
            self._bind(buffer, is_output=True)
        ended = ctypes.c_int()
        self._call(library().rocket_session_start, fence, ended)
        return Run(ended.value, self._finish)

    def _import(self, fd: int, index: int, placing: tuple[int, ...], *, is_output: bool) -> Buffer:
        if not all(0 <= number < 2**31 for number in (fd, index, *placing)):
            raise InputError("a descriptor, an index or a size is negative or too large")
        calls = library().rocket_session_import_input, library().rocket_session_import_output
        dmabuf, handle = (
            _library.Dmabuf(ctypes.sizeof(_library.Dmabuf), fd, *placing),
            ctypes.c_void_p(),
        )
        self._call(calls[is_output], index, dmabuf, handle)
        self._buffers.add(buffer := Buffer(handle, index, is_output=is_output))
        return buffer

    def _bind(self, buffer: Buffer, *, is_output: bool) -> None:
        if buffer not in self._buffers or buffer._is_output != is_output:
            raise InputError(f"a Buffer is no {'output' if is_output else 'input'} of this Session")
        self._call(library().rocket_session_bind, buffer._handle)

    def _finish(self) -> list[NDArray[Any]]:
        self._call(library().rocket_session_wait)
        results = [np.empty(info.shape, info.dtype) for info in self.outputs]
        for index, array in enumerate(results):
            self._call(library().rocket_session_get_output, index, array.ctypes.data, array.nbytes)
        return results

    def _run_arrays(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        given = (_library.Array * len(arrays))(*map(_with_shape, arrays))
        results = ctypes.c_void_p()
        try:
            self._call(library().rocket_session_infer_arrays, given, len(arrays), results)
            return [_copied(results, index) for index in range(len(self.outputs))]
        finally:
            library().rocket_results_close(results)


def delegate_path() -> str:
    """Returns the file to give to LiteRT's `load_delegate`."""
    return _plugin("librocket_delegate.so", "rocket-npu-delegate")


def onnxruntime_path() -> str:
    """Returns the file to give to ONNX Runtime's `register_execution_provider_library`."""
    return _plugin("libonnxruntime_providers_rocket.so", "rocket-npu-onnxruntime")


def _plugin(name: str, package: str) -> str:
    folders = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}")
    installed = (
        Path(prefix, folder, "rocket-npu", name)
        for prefix in ("/usr/local", "/usr")
        for folder in folders
    )
    found = _library.beside(name) or next((path for path in installed if path.exists()), None)
    if found is None:
        raise Error(f"{name} is not installed; it is in the package {package}")
    return str(found)
