# SPDX-License-Identifier: MIT
"""The parts of rknn_api.h that RKNNLite uses, for ctypes, which lets go of the GIL in each call."""

import ctypes
import functools
from ctypes import (
    POINTER,
    c_char,
    c_char_p,
    c_float,
    c_int8,
    c_int32,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path

# They are in the order of rknn_tensor_type.
TYPES = (
    "float32",
    "float16",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "bool",
)
NCHW, NHWC = 0, 1
MAX_DIMS = 16
QUERY_COUNTS, QUERY_VERSION, QUERY_INPUT, QUERY_OUTPUT = 0, 5, 14, 15


class Counts(ctypes.Structure):
    _fields_ = (("n_input", c_uint32), ("n_output", c_uint32))


class Version(ctypes.Structure):
    _fields_ = (("api_version", c_char * 256), ("drv_version", c_char * 256))


class Attributes(ctypes.Structure):
    _fields_ = (
        ("index", c_uint32),
        ("n_dims", c_uint32),
        ("dims", c_uint32 * MAX_DIMS),
        ("name", c_char * 256),
        ("n_elems", c_uint32),
        ("size", c_uint32),
        ("fmt", c_uint32),
        ("type", c_uint32),
        ("qnt_type", c_uint32),
        ("fl", c_int8),
        ("zp", c_int32),
        ("scale", c_float),
        ("w_stride", c_uint32),
        ("size_with_stride", c_uint32),
        ("pass_through", c_uint8),
        ("h_stride", c_uint32),
    )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dims[: self.n_dims])


class Input(ctypes.Structure):
    _fields_ = (
        ("index", c_uint32),
        ("buf", c_void_p),
        ("size", c_uint32),
        ("pass_through", c_uint8),
        ("type", c_uint32),
        ("fmt", c_uint32),
    )


class Output(ctypes.Structure):
    _fields_ = (
        ("want_float", c_uint8),
        ("is_prealloc", c_uint8),
        ("index", c_uint32),
        ("buf", c_void_p),
        ("size", c_uint32),
    )


@functools.cache
def library() -> ctypes.CDLL:
    """Loads the librknnrt.so that was installed with this package, and never Rockchip's."""
    loaded = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "librknnrt.so"))
    loaded.rknn_init.argtypes = [POINTER(c_uint64), c_char_p, c_uint32, c_uint32, c_void_p]
    loaded.rknn_destroy.argtypes = [c_uint64]
    loaded.rknn_set_core_mask.argtypes = [c_uint64, c_uint32]
    loaded.rknn_query.argtypes = [c_uint64, c_uint32, c_void_p, c_uint32]
    loaded.rknn_set_input_shapes.argtypes = [c_uint64, c_uint32, POINTER(Attributes)]
    loaded.rknn_inputs_set.argtypes = [c_uint64, c_uint32, POINTER(Input)]
    loaded.rknn_run.argtypes = [c_uint64, c_void_p]
    loaded.rknn_outputs_get.argtypes = [c_uint64, c_uint32, POINTER(Output), c_void_p]
    return loaded
