# SPDX-License-Identifier: MIT

# The packages build the checkout that holds this tree.
ROCKET_NPU_CHECKOUT = $(abspath $(BR2_EXTERNAL_ROCKET_NPU_PATH)/../..)
ROCKET_NPU_UNWANTED = --exclude=/out --exclude=__pycache__

include $(sort $(wildcard $(BR2_EXTERNAL_ROCKET_NPU_PATH)/package/*/*.mk))
