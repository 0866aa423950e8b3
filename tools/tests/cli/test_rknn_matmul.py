# SPDX-License-Identifier: MIT
"""The matrix products of librknnrt.so."""

import ctypes
from ctypes import byref

import numpy as np
import pytest
import rknn_api as api
from rknn_api import library

pytestmark = pytest.mark.usefixtures("each_chip")
NORMAL, NATIVE, TRANSPOSED = range(3)
# By the number of the matmul's type.
TYPES = {
    1: "f2 f2 f4",
    2: "i1 i1 i4",
    3: "i1 i1 i1",
    4: "f2 f2 f2",
    5: "f2 i1 f4",
    6: "f2 i1 f2",
    9: "i1 i1 f4",
}


class Matmul(api.Handle):
    def __init__(self, info):
        super().__init__()
        self.operands = (api.Operand * 3)()
        self.status = library.rknn_matmul_create(byref(self.handle), byref(info), self.operands)

    def bind(self, operand, values=0):
        memory = self.create_mem(operand.size)
        array = api.view(memory.contents.virt, api.TYPES[operand.type], api.shape(operand))
        array[:] = values
        assert self.matmul_set_io_mem(memory, byref(operand)) == 0
        return array

    def scale(self, name, scales, zero_point=0):
        scales, zero = np.float32(scales), np.int32([zero_point])
        return self.matmul_set_quant_params(
            byref(api.Scales(name, scales.ctypes.data, scales.size, zero.ctypes.data, 1))
        )


def noise(random, dtype, *shape):
    return (
        random.integers(-128, 128, shape) if dtype == "i1" else random.normal(size=shape)
    ).astype(dtype)


def native(b):
    block = 32 // b.itemsize
    return b.reshape(-1, 32, b.shape[1] // block, block).transpose(2, 0, 3, 1)


@pytest.mark.parametrize("layout", [NORMAL, NATIVE, TRANSPOSED])
@pytest.mark.parametrize("kind", TYPES)
def test_each_type_and_layout_gives_the_product(kind, layout):
    random = np.random.default_rng([kind, layout])
    m, k, n = random.integers(1, 70, 3) * ([1, 32, 1] if layout == NATIVE else [1, 7, 1])
    n = -(-n // 32) * 32 if layout == NATIVE else n
    left, right, result = TYPES[kind].split()
    a, b = noise(random, left, m, k), noise(random, right, k, n)
    matmul = Matmul(api.MatmulInfo(m, k, n, kind, layout, 2))
    assert matmul.status == 0
    matmul.bind(matmul.operands[0], a)
    matmul.bind(matmul.operands[1], native(b) if layout == NATIVE else b.T if layout else b)
    c, expected = matmul.bind(matmul.operands[2]), a.astype(float) @ b
    if right == "i1" and result != "i4":
        scales = random.uniform(0.01, 0.02, n)
        assert matmul.scale(b"B", scales) == 0
        expected *= scales
    if result == "i1":
        assert matmul.scale(b"A", [0.5]) == matmul.scale(b"C", [20], 7) == 0
        expected = np.clip(expected * 0.5 / 20 + 7, -128, 127)
    assert matmul.matmul_set_core_mask(2) == matmul.matmul_run() == 0
    margin = {
        "i4": 0,
        "i1": 0.501,
        "f4": 1e-5 * np.abs(expected).max(),
        "f2": 1e-3 * np.abs(expected).max(),
    }
    np.testing.assert_allclose(c, expected, rtol=0, atol=margin[result])
    assert (matmul.matmul_destroy(), matmul.matmul_run()) == (0, api.BAD_CONTEXT)


@pytest.mark.parametrize("layout", [NORMAL, NATIVE])
def test_only_a_native_b_is_read_again_at_each_run(layout):
    random, info = np.random.default_rng(1), api.MatmulInfo(3, 64, 64, 2, layout)
    a, first, second = (noise(random, "i1", rows, 64) for rows in (3, 64, 64))
    matmul = Matmul(info)
    _, b, c = (
        matmul.bind(*pair)
        for pair in zip(matmul.operands, [a, native(first) if layout else first, 0], strict=True)
    )
    assert matmul.matmul_run() == 0
    addresses = (ctypes.c_void_p(one.ctypes.data) for one in (second, b))
    assert (
        library.rknn_B_normal_layout_to_native_layout(*addresses, 64, 64, byref(info))
        == matmul.matmul_run()
        == 0
    )
    assert np.array_equal(c, a.astype(int) @ (second if layout else first))


def test_one_matmul_takes_each_of_its_shapes():
    random, sizes = np.random.default_rng(1), [(1, 64, 32), (20, 64, 32), (5, 96, 16)]
    matmul, operands = Matmul(api.MatmulInfo(1, 1, 1, 2)), (api.Operand * 9)()
    shapes = (ctypes.c_int32 * 3 * 3)(*sizes)
    assert (
        library.rknn_matmul_create_dynamic_shape(
            byref(matmul.handle), byref(api.MatmulInfo(type=2)), 3, shapes, operands
        )
        == 0
    )
    for i in (1, 0, 2, 1):
        m, k, n = sizes[i]
        assert matmul.matmul_set_dynamic_shape(shapes[i]) == 0
        a, b = noise(random, "i1", m, k), noise(random, "i1", k, n)
        *_, c = (
            matmul.bind(*pair) for pair in zip(operands[3 * i : 3 * i + 3], [a, b, 0], strict=True)
        )
        assert matmul.matmul_run() == 0
        assert np.array_equal(c, a.astype(int) @ b)


def test_what_is_not_known_is_refused_with_its_reason(capfd):
    for info, reason in [
        (api.MatmulInfo(4, 64, 64, 10), "for int4"),
        (api.MatmulInfo(4, 64, 64, 1, AC_layout=NATIVE), "only row-major A and C"),
        (api.MatmulInfo(4, 64, 64, 5, B_quant=4), "groups are not supported"),
        (api.MatmulInfo(4, 60, 64, 1, NATIVE), "a multiple of 32"),
        (api.MatmulInfo(0, 64, 64, 1), "must be positive"),
        (api.MatmulInfo(2**20, 2**20, 64, 1), "too large"),
    ]:
        assert Matmul(info).status == api.BAD_PARAMETER
        assert reason in capfd.readouterr().err
    matmul = Matmul(api.MatmulInfo(4, 64, 64, 9))
    assert matmul.matmul_run() == matmul.scale(b"A", [1], 3) == api.BAD_PARAMETER
    error = capfd.readouterr().err
    assert "B is not bound" in error and "only one zero point" in error
