# SPDX-License-Identifier: MIT
CVE_PRODUCT = "rocket-npu"

# The recipes build the checkout that holds this layer, so pinning the layer pins the sources.
# nooelint: oelint.vars.fileextrapaths oelint.vars.outofcontext
FILESEXTRAPATHS:prepend := "${@os.path.normpath('${THISDIR}/../../../..')}:"

S = "${UNPACKDIR}"
