# nooelint: oelint.var.bbclassextend - it is only of use on the target
# SPDX-License-Identifier: MIT
SUMMARY = "Device tree overlays for the NPUs of the RK3576 and RK3588"
DESCRIPTION = "Overlays that add the NPU to an RK3576 or RK3588 board's device tree, or enable it."
SECTION = "kernel"
LICENSE = "${@rocket_npu_license('GPL-2.0-only OR MIT', d)}"
LIC_FILES_CHKSUM = "\
    file://LICENSES/GPL-2.0-only.txt;md5=b234ee4d69f5fce4486a80fdaf4a4263 \
    file://LICENSES/MIT.txt;md5=bcb48b69bbf15c4a6295425d88f70ef1 \
"

DEPENDS = "dtc-native"

require conf/rocket-npu-licenses.inc
require recipes-support/rocket-npu/rocket-npu-sources.inc

SRC_URI = "file://LICENSES file://dts"

B = "${WORKDIR}/build"

inherit allarch deploy

EXTRA_OEMAKE = "-C ${S}/dts O=${B} CPP='${BUILD_CPP}' prefix=${prefix}"

do_compile() {
    oe_runmake
}

do_install() {
    oe_runmake install DESTDIR=${D}
}

do_deploy() {
    install -D -m 0644 -t ${DEPLOYDIR}/overlays ${B}/*.dtbo
}
addtask deploy after do_compile before do_build

FILES:${PN} += "${datadir}/rocket-npu"
