# SPDX-License-Identifier: MIT
workspace(name = "rocket")

load("//tools/bzl:system.bzl", "system_libraries")

system_libraries(name = "system")

# Bazel would download these three for its own use. The stubs forward to its built-in rules.
[
    local_repository(
        name = name,
        path = "tools/bzl/stubs/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
