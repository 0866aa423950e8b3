# SPDX-License-Identifier: MIT
SUMMARY = "Protocol buffer decoder and encoder"
DESCRIPTION = "C++ headers that read and write protocol buffers without generated code."
HOMEPAGE = "https://github.com/mapbox/protozero"
BUGTRACKER = "https://github.com/mapbox/protozero/issues"
SECTION = "libs"
LICENSE = "${@rocket_npu_license('Apache-2.0 AND BSD-2-Clause', d)}"
LIC_FILES_CHKSUM = "\
    file://LICENSE.from_folly;md5=2ee41112a44fe7014dce33e26468ba93 \
    file://LICENSE.md;md5=aa5f0108aa9c1250214eea2ff7643f0b \
"
CVE_PRODUCT = "protozero"

require conf/rocket-npu-licenses.inc

SRC_URI = "git://github.com/mapbox/protozero.git;protocol=https;branch=master;tag=v${PV}"
SRCREV = "89a55ad2962cca3adbe8383a4b6d9a8411352ef2"

do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
    install -D -m 0644 -t ${D}${includedir}/protozero ${S}/include/protozero/*.hpp
}

BBCLASSEXTEND = "native nativesdk"
