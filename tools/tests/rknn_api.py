# SPDX-License-Identifier: MIT
"""Bindings of librknnrt.so, as a program that has never seen our header would declare them."""

import ctypes
from ctypes import (
    byref,
    c_char,
    c_float,
    c_int8,
    c_int16,
    c_int32,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)

import numpy as np
from programs import OUT

FOLDER = OUT / "host/lib/rknn"
TYPES = [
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
]
NCHW, NHWC, NC1HWC2, UNDEFINED = range(4)
INPUT, OUTPUT, NATIVE_INPUT, NATIVE_OUTPUT, NHWC_OUTPUT, RANGE = 1, 2, 8, 9, 11, 13
FAIL, UNAVAILABLE, BAD_PARAMETER, BAD_MODEL, BAD_CONTEXT, BAD_INPUT, BAD_OUTPUT = (
    -1,
    -3,
    -5,
    -6,
    -7,
    -8,
    -9,
)
OTHER_CHIP = -13


def _struct(size, names, **types):
    """A field is 32 bits unless `types` says otherwise."""
    fields = [(name, types.get(name, c_uint32)) for name in names.split()]
    result = type("Struct", (ctypes.Structure,), {"_fields_": fields})
    assert ctypes.sizeof(result) == size
    return result


Name, Dims = c_char * 256, c_uint32 * 16
Attributes = _struct(
    376,
    "index n_dims dims name n_elems size fmt type qnt_type fl zp scale w_stride "
    "size_with_stride pass_through h_stride",
    dims=Dims,
    name=Name,
    fl=c_int8,
    zp=c_int32,
    scale=c_float,
    pass_through=c_uint8,
)
Input = _struct(32, "index buf size pass_through type fmt", buf=c_void_p, pass_through=c_uint8)
Output = _struct(
    24,
    "want_float is_prealloc index buf size",
    want_float=c_uint8,
    is_prealloc=c_uint8,
    buf=c_void_p,
)
Memory = _struct(
    40,
    "virt phys fd offset size flags private",
    virt=c_void_p,
    phys=c_uint64,
    fd=c_int32,
    private=c_void_p,
)
Range = _struct(33040, "index count fmt name shapes n_dims", name=Name, shapes=Dims * 512)
MatmulInfo = _struct(
    64,
    "M K N type B_layout B_quant AC_layout AC_quant domain group reserved",
    reserved=c_int8 * 34,
    **dict.fromkeys(["B_layout", "B_quant", "AC_layout", "AC_quant", "group"], c_int16),
)
Operand = _struct(332, "name n_dims dims size type", name=Name, dims=Dims)
Scales = _struct(288, "name scale scale_len zp zp_len", name=Name, scale=c_void_p, zp=c_void_p)

library = ctypes.CDLL(FOLDER / "librknnrt.so")
for _name in ("mem", "mem2", "mem_from_fd", "mem_from_phys", "mem_from_mb_blk"):
    getattr(library, f"rknn_create_{_name}").restype = ctypes.POINTER(Memory)


def shape(attributes):
    return tuple(attributes.dims[: attributes.n_dims])


def view(address, dtype, sizes):
    count = int(np.prod(sizes)) * np.dtype(dtype).itemsize
    return np.frombuffer((c_char * count).from_address(address), dtype).reshape(sizes)


class Handle:
    """Each method rknn_X of the library is X here, and takes the handle first."""

    def __init__(self):
        self.handle = c_uint64(0xDEAD << 32)

    def __getattr__(self, name):
        return lambda *arguments: getattr(library, f"rknn_{name}")(self.handle, *arguments)


class Context(Handle):
    def __init__(self, path=None):
        super().__init__()
        assert path is None or self.open(path) == 0

    def open(self, path, flags=0):
        return library.rknn_init(byref(self.handle), bytes(path), 0, flags, None)

    def copy(self):
        other = Context()
        assert library.rknn_dup_context(byref(self.handle), byref(other.handle)) == 0
        return other

    def ask(self, what, answer):
        return self.query(what, byref(answer), ctypes.sizeof(answer))

    def port(self, what, index=0):
        attributes = Attributes(index)
        assert self.ask(what, attributes) == 0
        return attributes

    def give(self, array, layout=NHWC, raw=False, index=0):
        array = np.ascontiguousarray(array)
        kind = TYPES.index(array.dtype.name)
        return self.inputs_set(
            1, byref(Input(index, array.ctypes.data, array.nbytes, raw, kind, layout))
        )

    def reshape(self, sizes, layout=NHWC):
        return self.set_input_shapes(1, byref(Attributes(0, len(sizes), sizes, fmt=layout)))

    def result(self, floats=False, index=0):
        assert self.run(None) == 0
        port, output = self.port(OUTPUT, index), Output(floats, False, index)
        assert self.outputs_get(1, byref(output), None) == 0
        values = view(output.buf, "float32" if floats else TYPES[port.type], shape(port)).copy()
        assert (output.size, self.outputs_release(1, byref(output))) == (values.nbytes, 0)
        return values

    def infer(self, array, *how, **more):
        assert self.give(array, *how, **more) == 0
        return self.result()

    def bind(self, attributes, sizes):
        """Returns an array in new memory, which is bound to that port."""
        dtype = np.dtype(TYPES[attributes.type])
        memory = self.create_mem(int(np.prod(sizes)) * dtype.itemsize)
        assert self.set_io_mem(memory, byref(attributes)) == 0
        return view(memory.contents.virt, dtype, sizes)
