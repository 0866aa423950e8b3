# SPDX-License-Identifier: MIT
"""Debian's aarch64-linux-gnu GCC as a Bazel toolchain."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")

_TOOLS = ["ar", "cpp", "gcov", "ld", "nm", "objdump", "strip"]

def _flags(name, actions, flags):
    return feature(
        name = name,
        enabled = True,
        flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])],
    )

def _arm64_config(ctx):
    prefix = "/usr/bin/aarch64-linux-gnu-"
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "aarch64-linux-gnu",
        compiler = "gcc",
        target_cpu = "aarch64",
        target_libc = "glibc",
        target_system_name = "aarch64-linux-gnu",
        cxx_builtin_include_directories = ["/usr"],
        tool_paths = [tool_path(name = tool, path = prefix + tool) for tool in _TOOLS] +
                     [tool_path(name = "gcc", path = prefix + "g++")],
        features = [
            feature(name = "supports_pic", enabled = True),
            _flags("compile", [ACTION_NAMES.c_compile, ACTION_NAMES.cpp_compile], [
                "-O2",
                "-DNDEBUG",
                "-Wno-psabi",
                "-ffunction-sections",
                "-fdata-sections",
                "-fno-canonical-system-headers",
                "-no-canonical-prefixes",
            ]),
            _flags("link", [ACTION_NAMES.cpp_link_executable, ACTION_NAMES.cpp_link_dynamic_library], ["-Wl,--gc-sections"]),
            # --force_pic would otherwise add -pie, which a static program cannot take.
            feature(name = "force_pic_flags"),
        ],
    )

arm64_config = rule(implementation = _arm64_config, provides = [CcToolchainConfigInfo])
