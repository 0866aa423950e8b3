################################################################################
#
# rocket-npu-module
#
################################################################################

# SPDX-License-Identifier: MIT

ROCKET_NPU_MODULE_VERSION = 0.1.0
ROCKET_NPU_MODULE_SITE = $(ROCKET_NPU_CHECKOUT)
ROCKET_NPU_MODULE_SITE_METHOD = local
ROCKET_NPU_MODULE_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = $(ROCKET_NPU_UNWANTED)
ROCKET_NPU_MODULE_LICENSE = GPL-2.0, MIT (uapi)
ROCKET_NPU_MODULE_LICENSE_FILES = LICENSES/GPL-2.0-only.txt LICENSES/MIT.txt
ROCKET_NPU_MODULE_MODULE_SUBDIRS = kernel

$(eval $(kernel-module))
$(eval $(generic-package))
