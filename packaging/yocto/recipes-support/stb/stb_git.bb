# SPDX-License-Identifier: MIT
SUMMARY = "Single-file C libraries"
DESCRIPTION = "C headers that read, resize and write images, among other things."
HOMEPAGE = "https://github.com/nothings/stb"
BUGTRACKER = "https://github.com/nothings/stb/issues"
SECTION = "libs"
LICENSE = "${@rocket_npu_license('MIT OR Unlicense', d)}"
LIC_FILES_CHKSUM = "file://LICENSE;md5=fb994481c55623ef338885280e676f3b"
CVE_PRODUCT = "stb_image.h"
PV = "0.0+git"

require conf/rocket-npu-licenses.inc

SRC_URI = "git://github.com/nothings/stb.git;protocol=https;branch=master"
SRCREV = "31c1ad37456438565541f4919958214b6e762fb4"

do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
    install -D -m 0644 -t ${D}${includedir}/stb ${S}/*.h
}

BBCLASSEXTEND = "native nativesdk"
