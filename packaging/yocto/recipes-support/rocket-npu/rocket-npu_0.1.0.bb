# nooelint: oelint.var.bbclassextend - it is only of use on the target
# SPDX-License-Identifier: MIT
SUMMARY = "Libraries and tools for the NPUs of the RK3576 and RK3588"
DESCRIPTION = "Compiles and runs TFLite, ONNX and RKNN models on the NPU of an RK3576 or RK3588: \
               a C library, a LiteRT delegate, an ONNX Runtime provider, a Python module, \
               a command and selftests."
SECTION = "libs"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://LICENSES/MIT.txt;md5=bcb48b69bbf15c4a6295425d88f70ef1"

DEPENDS = "cli11 flatbuffers flatbuffers-native fmt highway jpeg libdrm libpng nlohmann-json protozero stb xxhash"

require recipes-support/rocket-npu/rocket-npu-sources.inc

SRC_URI = "\
    file://CMakeLists.txt \
    file://LICENSES \
    file://packaging/60-rocket.rules \
    file://packaging/cmake \
    file://packaging/completion.bash \
    file://packaging/man \
    file://run-ptest \
    file://selftests \
    file://tools/bzl \
    file://tools/cli \
    file://uapi \
    file://userspace \
"

inherit bash-completion cmake ptest python3native

EXTRA_OECMAKE = "-DROCKET_PYTHON=${PYTHON} -DROCKET_FLATC=${STAGING_BINDIR_NATIVE}/flatc"

PACKAGECONFIG ??= "ggml onnxruntime"
PACKAGECONFIG[ggml] = "-DROCKET_GGML=ON,-DROCKET_GGML=OFF"
PACKAGECONFIG[onnxruntime] = "-DROCKET_ONNXRUNTIME=ON,-DROCKET_ONNXRUNTIME=OFF"
PACKAGECONFIG[portable-delegate] = "-DROCKET_PORTABLE_DELEGATE=ON,-DROCKET_PORTABLE_DELEGATE=OFF"
PACKAGECONFIG[python] = "-DROCKET_PYTHON_DIR=${PYTHON_SITEPACKAGES_DIR},-DROCKET_PYTHON_DIR="
PACKAGECONFIG[rknn] = "-DROCKET_RKNN=ON,-DROCKET_RKNN=OFF"
PACKAGECONFIG[serve] = "-DROCKET_SERVE=ON,-DROCKET_SERVE=OFF,zeromq"

do_install:append() {
    install -D -m 0644 -t ${D}${nonarch_base_libdir}/udev/rules.d ${S}/packaging/60-rocket.rules
}

PACKAGE_BEFORE_PN += "${PN}-rknn-python ${PN}-rknn ${PN}-delegate ${PN}-ggml ${PN}-onnxruntime ${PN}-python ${PN}-tools"

FILES:${PN}-delegate += "${libdir}/rocket-npu/librocket_delegate.so"
FILES:${PN}-ggml += "${libdir}/rocket-npu/libggml-rocket.so"
FILES:${PN}-onnxruntime += "${libdir}/rocket-npu"
FILES:${PN}-python += "${PYTHON_SITEPACKAGES_DIR}"
FILES:${PN}-rknn += "${libdir}/rocket-npu/rknn"
FILES:${PN}-rknn-python += "${libdir}/rocket-npu/rknn/python"
FILES:${PN}-tools += "${bindir}"

RDEPENDS:${PN}-ptest += "${PN}-tools"
RDEPENDS:${PN}-python += "${PN} ${@bb.utils.contains('PACKAGECONFIG', 'python', 'python3-core python3-ctypes python3-numpy', '', d)}"
RDEPENDS:${PN}-rknn-python += "${@bb.utils.contains('PACKAGECONFIG', 'rknn', '${PN}-rknn python3-core python3-ctypes python3-logging python3-numpy', '', d)}"
