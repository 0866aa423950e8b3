# SPDX-License-Identifier: MIT
"""The declarations of rocket_npu.h, for ctypes, which lets go of the GIL during each call."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

NAME = "librocket_npu.so"
TYPES = (
    "int8",
    "uint8",
    "int32",
    "float32",
    "int64",
    "float64",
    "bool",
    "float16",
    "int16",
    "uint16",
    "uint32",
    "uint64",
)


class Error(Exception):
    """Every error of the library."""


class InputError(Error, ValueError):
    """A file or an argument is wrong."""


class UnsupportedError(Error):
    """The model is valid, but cannot be run."""


class DeviceError(Error):
    """The NPU cannot be used, or a job failed."""


class ProcessLock:
    """Calling it gives this process's lock. In a forked child, an inherited one may stay held."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> "threading.Lock":
        return self._locks.setdefault(os.getpid(), threading.Lock())


class Closeable:
    """Owns a C object that threads take turns to use, and that can be freed early."""

    def __init__(self, free: Callable[[c_void_p], object], handle: c_void_p) -> None:
        self._lock = ProcessLock()
        self._handle = handle
        self._close = weakref.finalize(self, free, handle)
        # A daemon thread may still be running it when the interpreter ends.
        self._close.atexit = False

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls one of the library's functions on the object, and raises any error."""
        with self._lock():
            if not self._close.alive:
                raise InputError(f"the {type(self).__name__} is closed")
            check(function(self._handle, *arguments))

    def close(self) -> None:
        """Frees its memory now, after any run in progress."""
        with self._lock():
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int)),
        ("bytes", c_size_t),
        ("scale", ctypes.c_float),
        ("zero_point", c_int),
    )


class Span(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("size", c_size_t),
        ("rank", c_size_t),
        ("shape", POINTER(c_int)),
    )


GetSample = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_size_t, POINTER(Tensor), c_void_p)


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("shapes", POINTER(c_char_p)),
        ("shape_count", c_size_t),
        ("sample_count", c_size_t),
        ("get_sample", GetSample),
        ("user", c_void_p),
        ("norm", c_int),
        ("no_fp16", c_int),
        ("cores", c_int),
        ("signature", c_char_p),
        ("float16_ports", c_int),
    )


class Dmabuf(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("fd", c_int),
        ("offset", c_size_t),
        ("rows", c_size_t),
        ("row_stride", c_size_t),
    )


class Counters(ctypes.Structure):
    _fields_ = (("calls", c_uint64), ("bytes", c_uint64), ("nanoseconds", c_uint64))


class MatmulOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("precision", c_int),
        ("k", c_size_t),
        ("n", c_size_t),
        ("max_rows", c_size_t),
        ("batch", c_size_t),
        ("group", c_size_t),
    )


class Weights(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("type", c_int),
        ("data", c_void_p),
        ("bytes", c_size_t),
        ("transposed", c_int),
        ("scales", c_void_p),
        ("scale_count", c_size_t),
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "rocket_last_error": (c_char_p,),
    "rocket_model_open": (c_int, c_char_p, POINTER(Options), POINTER(c_void_p)),
    "rocket_model_open_memory": (c_int, c_void_p, c_size_t, POINTER(Options), POINTER(c_void_p)),
    "rocket_model_spread": (c_int, c_void_p, POINTER(c_void_p)),
    "rocket_model_close": (None, c_void_p),
    "rocket_model_input": (POINTER(Tensor), c_void_p, c_size_t),
    "rocket_model_output": (POINTER(Tensor), c_void_p, c_size_t),
    "rocket_model_resizable": (c_int, c_void_p),
    "rocket_model_npu_share": (ctypes.c_double, c_void_p),
    "rocket_model_calibration": (c_char_p, c_void_p),
    "rocket_model_warning": (c_char_p, c_void_p, c_size_t),
    "rocket_session_create": (c_int, c_void_p, c_int, POINTER(c_void_p)),
    "rocket_session_close": (None, c_void_p),
    "rocket_session_infer": (c_int, c_void_p, POINTER(Span), c_size_t, POINTER(Span), c_size_t),
    "rocket_session_infer_arrays": (c_int, c_void_p, POINTER(Array), c_size_t, POINTER(c_void_p)),
    "rocket_session_set_input": (c_int, c_void_p, c_size_t, c_void_p, c_size_t),
    "rocket_session_get_output": (c_int, c_void_p, c_size_t, c_void_p, c_size_t),
    "rocket_session_import_input": (c_int, c_void_p, c_size_t, POINTER(Dmabuf), POINTER(c_void_p)),
    "rocket_session_import_output": (c_int, c_void_p, c_size_t, POINTER(Dmabuf), POINTER(c_void_p)),
    "rocket_session_bind": (c_int, c_void_p, c_void_p),
    "rocket_session_unbind_output": (c_int, c_void_p, c_size_t),
    "rocket_session_release": (c_int, c_void_p, c_void_p),
    "rocket_session_start": (c_int, c_void_p, c_int, POINTER(c_int)),
    "rocket_session_wait": (c_int, c_void_p),
    "rocket_buffer_why_copied": (c_char_p, c_void_p),
    "rocket_results_close": (None, c_void_p),
    "rocket_results_tensor": (POINTER(Tensor), c_void_p, c_size_t),
    "rocket_results_data": (c_void_p, c_void_p, c_size_t),
    "rocket_device_open": (c_int, c_char_p, POINTER(c_void_p)),
    "rocket_device_close": (None, c_void_p),
    "rocket_device_sync_counters": (c_int, c_void_p, POINTER(Counters), POINTER(Counters)),
    "rocket_device_set_whole_sync": (c_int, c_void_p, c_int),
    "rocket_matmul_create": (c_int, c_void_p, POINTER(MatmulOptions), c_int, POINTER(c_void_p)),
    "rocket_matmul_close": (None, c_void_p),
    "rocket_matmul_set_weights": (c_int, c_void_p, POINTER(Weights)),
    "rocket_matmul_run": (c_int, c_void_p, c_size_t, c_void_p, c_void_p),
    "rocket_matmul_run_int8": (c_int, c_void_p, c_size_t, c_void_p, c_void_p),
}


def beside(name: str) -> Path | None:
    """Finds a library that was built with this package, inside a wheel or in out/*/lib."""
    package = Path(__file__).resolve().parent
    places = (package / name, package.parent.parent / "lib" / name)
    return next((path for path in places if path.exists()), None)


def _open(*paths: str) -> ctypes.CDLL:
    """Returns the first of the libraries that loads."""
    errors = []
    for path in paths:
        try:
            return ctypes.CDLL(path)
        except OSError as error:
            errors.append(str(error))
    raise Error(f"{'; '.join(errors)}; install {NAME}, or name it in ROCKET_NPU_LIBRARY")


@functools.cache
def library() -> ctypes.CDLL:
    """Loads $ROCKET_NPU_LIBRARY, else the library built with this package, else the system's."""
    path = os.environ.get("ROCKET_NPU_LIBRARY") or beside(NAME)
    # Only a development package has the name without a version.
    loaded = _open(str(path)) if path else _open(f"{NAME}.0", NAME)
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype = result
        function.argtypes = arguments
    return loaded


def check(status: int) -> None:
    """Raises the error that a call has returned."""
    if status != 0:
        kind = {1: InputError, 2: UnsupportedError, 3: DeviceError}.get(status, Error)
        raise kind(library().rocket_last_error().decode(errors="replace"))


def text(value: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise InputError(f"{value!r} holds a null character")
    return encoded


def choice(value: str, names: tuple[str, ...], what: str) -> int:
    """Returns the C enumerator that `value` names."""
    if value not in names:
        raise InputError(f"{what} is one of {', '.join(names)}, not {value!r}")
    return names.index(value)


def core_number(core: int | None) -> int:
    if core is not None and not 0 <= core < 2**31:
        raise InputError(f"there is no core {core}")
    return -1 if core is None else core
