# SPDX-License-Identifier: MIT
"""Matrix products whose weights stay on the device."""

import ctypes
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library
from ._library import InputError, check, library


@dataclass(frozen=True)
class SyncCounters:
    """Cache maintenance in one direction."""

    calls: int
    bytes: int
    nanoseconds: int


class Device:
    """An NPU, or the simulator. `name` is given as Model's `device` is.

    With `whole_sync`, each sync takes a whole buffer; the default is $ROCKET_WHOLE_SYNC.
    """

    def __init__(self, name: str | None = None, *, whole_sync: bool | None = None) -> None:
        self._handle = ctypes.c_void_p()
        encoded = None if name is None else _library.text(name)
        check(library().rocket_device_open(encoded, self._handle))
        weakref.finalize(self, library().rocket_device_close, self._handle).atexit = False
        if whole_sync is not None:
            check(library().rocket_device_set_whole_sync(self._handle, whole_sync))

    def sync_counters(self) -> tuple[SyncCounters, SyncCounters]:
        """Returns the syncs to the CPU and those to the NPU, since the device was opened."""
        both = _library.Counters(), _library.Counters()
        check(library().rocket_device_sync_counters(self._handle, *both))
        to_cpu, to_npu = (SyncCounters(one.calls, one.bytes, one.nanoseconds) for one in both)
        return to_cpu, to_npu


def _operand(value: ArrayLike, what: str) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype != np.int8 and array.dtype.kind != "f":
        raise InputError(f"{what} must be floats or int8, not {array.dtype}")
    return array if array.dtype == np.int8 else array.astype(np.float32, copy=False)


class Matmul(_library.Closeable):
    """`Matmul(device, w, max_rows=16)(x)` is `x @ w`, for any number of rows up to that limit.

    `weights` are [k, n] or [batch, k, n], as floats or int8. `precision` is "fp16", "int8" or
    "int4". Each `group` along k has its own scales; those of int8 weights are [..., n, groups].
    Threads that share one take turns.
    """

    def __init__(
        self,
        device: Device,
        weights: ArrayLike,
        *,
        max_rows: int,
        precision: str = "fp16",
        group: int = 0,
        scales: ArrayLike | None = None,
        core: int | None = None,
    ) -> None:
        self.shape: tuple[int, ...] = np.shape(weights)
        if len(self.shape) not in (2, 3) or 0 in self.shape:
            raise InputError(f"weights are [k, n] or [batch, k, n], not {self.shape}")
        if not (0 <= max_rows < 2**63 and 0 <= group < 2**63):
            raise InputError("max_rows or group is out of range")
        options = _library.MatmulOptions(
            size=ctypes.sizeof(_library.MatmulOptions),
            precision=_library.choice(precision, ("fp16", "int8", "int4"), "precision"),
            k=self.shape[-2],
            n=self.shape[-1],
            max_rows=max_rows,
            batch=self.shape[0] if len(self.shape) == 3 else 1,
            group=group,
        )
        self._handle = ctypes.c_void_p()
        chosen = _library.core_number(core)
        check(library().rocket_matmul_create(device._handle, options, chosen, self._handle))
        super().__init__(library().rocket_matmul_close, self._handle)
        self.set_weights(weights, scales)

    def set_weights(self, weights: ArrayLike, scales: ArrayLike | None = None) -> None:
        """Takes other weights of the same shape, as attention's keys and values need."""
        array = _operand(weights, "weights")
        if array.shape != self.shape:
            raise InputError(f"the weights have shape {self.shape}, not {array.shape}")
        flipped = array.swapaxes(-1, -2)
        data = flipped if flipped.flags.c_contiguous else np.ascontiguousarray(array)
        given = _library.Weights(
            size=ctypes.sizeof(_library.Weights),
            type=_library.TYPES.index(data.dtype.name),
            data=data.ctypes.data,
            bytes=data.nbytes,
            transposed=data is not flipped,
        )
        if scales is not None:
            factors = np.ascontiguousarray(scales, np.float32)
            if factors.shape[: array.ndim - 1] != flipped.shape[:-1]:
                raise InputError(f"scales are [..., n, groups], not {factors.shape}")
            given.scales, given.scale_count = factors.ctypes.data, factors.size
        self._call(library().rocket_matmul_set_weights, given)

    def __call__(self, rows: ArrayLike) -> NDArray[Any]:
        """Floats give float32. int8 gives the exact int32 sums of int8 weights without scales."""
        array = np.ascontiguousarray(_operand(rows, "rows"))
        *batch, k, n = self.shape
        if array.shape[:-2] != tuple(batch) or array.shape[-1] != k:
            raise InputError(f"{array.shape} cannot be multiplied by {self.shape}")
        exact = array.dtype == np.int8
        result = np.empty((*array.shape[:-1], n), np.int32 if exact else np.float32)
        run = library().rocket_matmul_run_int8 if exact else library().rocket_matmul_run
        count = array.shape[-2] if array.ndim > 1 else 1
        self._call(run, count, array.ctypes.data, result.ctypes.data)
        return result
