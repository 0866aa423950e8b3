# SPDX-License-Identifier: MIT
"""Running and editing saved Programs."""

import json
import struct
import zlib

import numpy as np
import rocket_npu
from programs import rocket

HEADER = struct.Struct("<8sIIQQ")


def expect_from_model_and_program(model, inputs, expected, tolerance=0):
    """Runs a model and its saved Program through the Python API."""
    rocket("compile", model, "-o", model.with_name("saved"))
    for path in (model, model.with_name("saved")):
        results = rocket_npu.Session(path, device="sim").run(*inputs)
        for ours, theirs in zip(results, expected, strict=True):
            if tolerance > 0 and theirs.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)


def rewrite_program(path, change):
    """Lets `change` edit a saved Program's description, and makes the header fit."""
    contents = path.read_bytes()
    magic, version, checksum, text_size, data_size = HEADER.unpack_from(contents)
    assert (magic, version, checksum) == (b"\x89RKTPRG\n", 6, zlib.crc32(contents[16:]))
    body = contents[HEADER.size :]
    description = json.loads(body[:text_size])
    change(description)
    text = json.dumps(description).encode()
    rest = struct.pack("<QQ", len(text), data_size) + text + body[text_size:]
    path.write_bytes(magic + struct.pack("<II", version, zlib.crc32(rest)) + rest)
