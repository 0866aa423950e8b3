# SPDX-License-Identifier: MIT
"""Bazel's own packages declare bzl_library targets, which nothing here builds."""

def bzl_library(name, **_kwargs):
    native.filegroup(name = name)
