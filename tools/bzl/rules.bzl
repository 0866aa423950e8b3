# SPDX-License-Identifier: MIT
"""The project's C++ rules: Bazel's own, with one set of compiler flags."""

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Werror",
    # Designated initialisers leave out fields on purpose.
    "-Wno-missing-field-initializers",
    # Results must not depend on whether the CPU has a fused multiply-add.
    "-ffp-contract=off",
]

def rocket_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _COPTS + copts, **kwargs)

def rocket_program(name, **kwargs):
    """A program. The board's build of it is static, so that it runs on any root file system."""
    native.cc_binary(
        name = name,
        copts = _COPTS,
        linkopts = select({
            "//tools/bzl:for_board": ["-static"],
            "//conditions:default": [],
        }),
        **kwargs
    )

def rocket_shared_library(name, exports, deps, linkopts = [], **kwargs):
    """A shared library that exports only what the version script `exports` lists."""
    native.cc_binary(
        name = name,
        copts = _COPTS,
        linkshared = True,
        linkopts = linkopts + [
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-soname," + name,
            "-Wl,--no-undefined",
        ],
        deps = deps + [exports],
        **kwargs
    )

def rocket_test(name, deps, srcs = None, corpus = False, size = "small", **kwargs):
    """A GoogleTest program. One that reads the corpus is never cached, as Bazel cannot see it."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _COPTS + ["-O0"],
        size = size,
        tags = ["external"] if corpus else [],
        deps = deps + ["@system//:gtest"],
        **kwargs
    )
