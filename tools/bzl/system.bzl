# SPDX-License-Identifier: MIT
"""The @system repository: libraries from the machine's own packages."""

# Name in the repository: (path on the system, Debian package).
_PATHS = {
    "googletest": ("/usr/src/googletest", "googletest"),
    "include/CLI": ("/usr/include/CLI", "libcli11-dev"),
    "include/flatbuffers": ("/usr/include/flatbuffers", "libflatbuffers-dev"),
    "include/fmt": ("/usr/include/fmt", "libfmt-dev"),
    "include/hwy": ("/usr/include/hwy", "libhwy-dev"),
    "include/nlohmann": ("/usr/include/nlohmann", "nlohmann-json3-dev"),
    "include/protozero": ("/usr/include/protozero", "libprotozero-dev"),
    "include/stb": ("/usr/include/stb", "libstb-dev"),
    "include/xxhash.h": ("/usr/include/xxhash.h", "libxxhash-dev"),
    "include/zmq.h": ("/usr/include/zmq.h", "libzmq3-dev"),
    "libdrm/drm": ("/usr/include/libdrm", "libdrm-dev"),
    "libdrm/xf86drm.h": ("/usr/include/xf86drm.h", "libdrm-dev"),
}

def _system_libraries(ctx):
    for name, (path, package) in _PATHS.items():
        if not ctx.path(path).exists:
            fail("%s is missing: install %s, or run tools/build" % (path, package))
        ctx.symlink(path, name)
    ctx.symlink(Label("//tools/bzl:fmt.cc"), "fmt.cc")
    ctx.symlink(Label("//tools/bzl:stb.cc"), "stb.cc")
    arm64_root = ctx.os.environ.get("ROCKET_ARM64_ROOT", "")
    ctx.symlink(arm64_root + "/usr/include/aarch64-linux-gnu/jconfig.h", "board/jconfig.h")
    ctx.template("BUILD.bazel", Label("//tools/bzl:system.BUILD"), {"%{arm64_root}": arm64_root})

system_libraries = repository_rule(
    implementation = _system_libraries,
    environ = ["ROCKET_ARM64_ROOT"],
    local = True,
)
