# SPDX-License-Identifier: MIT
# What a kernel needs for the NPU. Require it from the bbappend of a kernel that takes fragments.
# Ours does so only for a machine with the feature, which makes these settings specific to it.

# nooelint: oelint.vars.noncoreoverride
FILESEXTRAPATHS:prepend := "${THISDIR}/../../../../kernel/patches:${THISDIR}/../../..:"

# A kernel that has mainline's settle delay needs only the second.
# nooelint: oelint.vars.noncoreoverride
ROCKET_NPU_PATCHES ?= "\
    file://0001-pmdomain-rockchip-let-nputop-settle.patch \
    file://0002-iommu-rockchip-stop-stray-banks.patch \
"

# nooelint: oelint.vars.noncoreoverride
SRC_URI:append = " ${ROCKET_NPU_PATCHES} file://rocket-npu.cfg"

# An overlay needs the board's tree to have its labels.
# nooelint: oelint.vars.noncoreoverride
KERNEL_DTC_FLAGS:append = " -@"
