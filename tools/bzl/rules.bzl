# SPDX-License-Identifier: MIT
"""The project's C++ rules. They find a folder's sources and tests by themselves."""

load(":join.bzl", "join")
load(":layers.bzl", "CHIPS", "layer_visibility")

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

def _for_tests(dep):
    label = native.package_relative_label(dep)
    return label if label.workspace_name else "//%s:%s_for_tests" % (label.package, label.name)

def rocket_library(
        name,
        srcs = ["**/*.cc"],
        exclude = [],
        generated = [],
        deps = [],
        private_deps = [],
        copts = [],
        visibility = [],
        **kwargs):
    """A library of the package's sources and headers, its subfolders included.

    Args:
      name: its name.
      srcs: patterns for its sources. Tests are always left out.
      exclude: patterns for sources that belong to other targets.
      generated: sources and headers that rules produce.
      deps: libraries whose headers its users may include too.
      private_deps: libraries whose headers only its own sources may include.
      copts: further flags for the compiler.
      visibility: users beyond those that layers.bzl allows.
      **kwargs: passed on to cc_library.
    """
    sources = native.glob(srcs, exclude = exclude + ["**/*_test.cc"], allow_empty = True)
    if sources:
        join(name = name + "_joined", srcs = sources)
    native.cc_library(
        name = name,
        srcs = ([name + "_joined"] if sources else []) + [f for f in generated if f.endswith(".cc")],
        hdrs = native.glob(["**/*.h"], allow_empty = True) + [f for f in generated if f.endswith(".h")],
        copts = _COPTS + copts,
        deps = deps,
        implementation_deps = private_deps,
        visibility = visibility + layer_visibility(native.package_name()),
        **kwargs
    )

    # Tests are free of the order of layers, and see private dependencies too.
    native.cc_library(
        name = name + "_for_tests",
        testonly = True,
        deps = [name] + [_for_tests(dep) for dep in deps + private_deps],
        visibility = ["//visibility:public"],
    )

def rocket_library_with_chips(name, deps, exclude = [], **kwargs):
    """A library for a package that has a subpackage for each chip.

    The chips' libraries depend on ":neutral". Only a source named chips.cc sees their headers.
    """
    chip_lists = ["**/chips.cc"]
    rocket_library(name = "neutral", exclude = exclude + chip_lists, deps = deps, **kwargs)
    rocket_library(
        name = name,
        srcs = chip_lists,
        deps = [":neutral"],
        private_deps = ["//%s/%s" % (native.package_name(), chip) for chip in CHIPS],
        # The neutral sources call the lists too, though they are linked after them.
        alwayslink = True,
    )

def rocket_program(name, **kwargs):
    """A program. The board's build of it is static, so that it runs on any root file system."""
    native.cc_binary(
        name = name,
        copts = _COPTS,
        linkopts = select({
            "//tools/bzl:for_board": ["-static"],
            "//conditions:default": [],
        }),
        visibility = ["//:__pkg__"],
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
        visibility = ["//:__pkg__"],
        **kwargs
    )

def rocket_tests(name, deps = [], corpus = [], data = []):
    """A test for each *_test.cc of the package. They share one program, which is called `name`.

    Unless `deps` says otherwise, they test the package's library; in a chip's folder, its parent's.
    Those that `corpus` names read the corpus. Bazel cannot see it, so it must not cache them.
    """
    library = "/".join([part for part in native.package_name().split("/") if part not in CHIPS])
    sources = native.glob(["**/*_test.cc"], allow_empty = True)
    if not sources:
        return
    join(name = name + "_joined", srcs = sources)
    native.cc_binary(
        name = name,
        testonly = True,
        srcs = [name + "_joined"],
        copts = _COPTS + ["-O0"],
        deps = [_for_tests(dep) for dep in deps or ["//" + library]] + ["//tools/tests:gtest_main"],
    )
    for test in [source.removesuffix(".cc") for source in sources]:
        native.sh_test(
            name = test,
            srcs = [name],
            args = ["%s/%s.cc" % (native.package_name(), test)],
            data = data,
            tags = ["external"] if test in corpus else [],
        )

def flatbuffers_header(name, schema):
    """Generates the header X_generated.h from the schema X.fbs."""
    native.genrule(
        name = name,
        srcs = [schema],
        outs = [schema.removesuffix(".fbs") + "_generated.h"],
        cmd = "flatc --cpp --scoped-enums -o $(@D) $<",
    )
