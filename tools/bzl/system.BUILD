# SPDX-License-Identifier: MIT

package(default_visibility = ["//visibility:public"])

[
    cc_library(
        name = name,
        hdrs = glob(["include/%s/**" % folder]),
        # Else the headers need FlatBuffers' compiled library.
        defines = ["FLATBUFFERS_LOCALE_INDEPENDENT=0"] if name == "flatbuffers" else [],
        includes = ["include"],
    )
    for name, folder in {
        "cli11": "CLI",
        "flatbuffers": "flatbuffers",
        "highway": "hwy",
        "json": "nlohmann",
        "protozero": "protozero",
    }.items()
]

[
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = glob(["include/%s/**" % name]),
        copts = [
            "-w",
            # So that an image is resized to the same bytes on every CPU.
            "-ffp-contract=off",
        ],
        includes = ["include"],
    )
    for name in [
        "fmt",
        "stb",
    ]
]

cc_library(
    name = "xxhash",
    hdrs = ["include/xxhash.h"],
    includes = ["include"],
)

cc_library(
    name = "libdrm",
    hdrs = glob(["libdrm/**"]),
    includes = [
        "libdrm",
        "libdrm/drm",
    ],
    linkopts = select({
        "@rocket//tools/bzl:for_board": ["-L%{arm64_root}/usr/lib/aarch64-linux-gnu"],
        "//conditions:default": [],
    }) + ["-ldrm"],
)

# libjpeg and libpng. Of their headers, one differs between architectures.
cc_library(
    name = "images",
    hdrs = select({
        "@rocket//tools/bzl:for_board": ["board/jconfig.h"],
        "//conditions:default": [],
    }),
    includes = select({
        "@rocket//tools/bzl:for_board": ["board"],
        "//conditions:default": [],
    }),
    linkopts = select({
        "@rocket//tools/bzl:for_board": ["-L%{arm64_root}/usr/lib/aarch64-linux-gnu"],
        "//conditions:default": [],
    }) + [
        "-ljpeg",
        "-lpng16",
        "-lz",
    ],
)

# The board's programs are static, and Debian's libzmq needs libraries that cannot be.
cc_library(
    name = "zmq",
    hdrs = ["include/zmq.h"],
    defines = select({
        "@rocket//tools/bzl:for_board": ["ROCKET_WITHOUT_ZMQ"],
        "//conditions:default": [],
    }),
    includes = ["include"],
    linkopts = select({
        "@rocket//tools/bzl:for_board": [],
        "//conditions:default": ["-lzmq"],
    }),
)

cc_library(
    name = "gtest",
    testonly = True,
    srcs = [
        "googletest/googlemock/src/gmock-all.cc",
        "googletest/googletest/src/gtest-all.cc",
    ],
    hdrs = glob(["googletest/*/include/**/*.h"]),
    copts = ["-O0"],
    includes = [
        "googletest/googlemock",
        "googletest/googlemock/include",
        "googletest/googletest",
        "googletest/googletest/include",
    ],
    linkopts = ["-pthread"],
    textual_hdrs = glob(["googletest/*/src/*"]),
)
