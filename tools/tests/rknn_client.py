# SPDX-License-Identifier: MIT
"""A C program that links librknnrt.so."""

from programs import ROOT, call


def build(folder, library_folder, *flags, compiler="cc"):
    flags += ("-Wall", "-Wextra", "-Werror", "-Wl,--allow-shlib-undefined,-z,lazy")
    flags += (f"-I{library_folder}/include", f"-L{library_folder}", "-lrknnrt")
    call(compiler, ROOT / "tools/tests/rknn_client.c", *flags, "-o", folder / "client")
