################################################################################
#
# rocket-npu
#
################################################################################

# SPDX-License-Identifier: MIT

ROCKET_NPU_VERSION = 0.1.0
ROCKET_NPU_SITE = $(ROCKET_NPU_CHECKOUT)
ROCKET_NPU_SITE_METHOD = local
ROCKET_NPU_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = $(ROCKET_NPU_UNWANTED)
ROCKET_NPU_LICENSE = MIT
ROCKET_NPU_LICENSE_FILES = LICENSES/MIT.txt
ROCKET_NPU_INSTALL_STAGING = YES
ROCKET_NPU_SUPPORTS_IN_SOURCE_BUILD = NO
ROCKET_NPU_DEPENDENCIES = \
	flatbuffers \
	fmt \
	highway \
	host-flatbuffers \
	host-python3 \
	json-for-modern-cpp \
	libdrm \
	protozero \
	xxhash

ROCKET_NPU_CONF_OPTS = \
	-DROCKET_DELEGATE=$(if $(BR2_PACKAGE_ROCKET_NPU_DELEGATE),ON,OFF) \
	-DROCKET_FLATC=$(HOST_DIR)/bin/flatc \
	-DROCKET_GGML=$(if $(BR2_PACKAGE_ROCKET_NPU_GGML),ON,OFF) \
	-DROCKET_ONNXRUNTIME=$(if $(BR2_PACKAGE_ROCKET_NPU_ONNXRUNTIME),ON,OFF) \
	-DROCKET_PORTABLE_DELEGATE=OFF \
	-DROCKET_PYTHON=$(HOST_DIR)/bin/python3 \
	-DROCKET_RKNN=$(if $(BR2_PACKAGE_ROCKET_NPU_RKNN),ON,OFF)

ifeq ($(BR2_PACKAGE_ROCKET_NPU_TOOLS),y)
ROCKET_NPU_DEPENDENCIES += cli11 jpeg libpng stb
ROCKET_NPU_CONF_OPTS += -DROCKET_TOOLS=ON
else
ROCKET_NPU_CONF_OPTS += -DROCKET_TOOLS=OFF
endif

ifeq ($(BR2_PACKAGE_ROCKET_NPU_SERVE),y)
ROCKET_NPU_DEPENDENCIES += zeromq
ROCKET_NPU_CONF_OPTS += -DROCKET_SERVE=ON
else
ROCKET_NPU_CONF_OPTS += -DROCKET_SERVE=OFF
endif

ifeq ($(BR2_PACKAGE_ROCKET_NPU_PYTHON),y)
ROCKET_NPU_CONF_OPTS += -DROCKET_PYTHON_DIR=lib/python$(PYTHON3_VERSION_MAJOR)/site-packages
endif

ifeq ($(BR2_PACKAGE_HAS_UDEV),y)
define ROCKET_NPU_USERS
	- - render -1 - - - - -
endef

define ROCKET_NPU_INSTALL_UDEV_RULE
	$(INSTALL) -D -m 0644 $(@D)/packaging/60-rocket.rules \
		$(TARGET_DIR)/usr/lib/udev/rules.d/60-rocket.rules
endef
ROCKET_NPU_POST_INSTALL_TARGET_HOOKS += ROCKET_NPU_INSTALL_UDEV_RULE
endif

$(eval $(cmake-package))
