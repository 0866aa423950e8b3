# nooelint: oelint.var.bbclassextend - it is only of use on the target
# SPDX-License-Identifier: MIT
SUMMARY = "Driver for the NPUs of the RK3576 and RK3588"
DESCRIPTION = "The DRM accel driver for the NPUs of Rockchip's RK3576 and RK3588. \
               It has the name and the ABI of Linux's own rocket module."
SECTION = "kernel"
LICENSE = "${@rocket_npu_license('GPL-2.0-only AND MIT', d)}"
LIC_FILES_CHKSUM = "\
    file://LICENSES/GPL-2.0-only.txt;md5=b234ee4d69f5fce4486a80fdaf4a4263 \
    file://LICENSES/MIT.txt;md5=bcb48b69bbf15c4a6295425d88f70ef1 \
"

require conf/rocket-npu-licenses.inc
require recipes-support/rocket-npu/rocket-npu-sources.inc

SRC_URI = "file://LICENSES file://kernel file://uapi"

B = "${S}/kernel"

inherit module

RRECOMMENDS:${PN} += "kernel-module-governor-simpleondemand"

COMPATIBLE_HOST = "aarch64.*-linux"
