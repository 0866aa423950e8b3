# SPDX-License-Identifier: MIT
CONFIG_ARM_VIRT=y
# QEMU 7.2 does not link without this.
CONFIG_ARM_V7M=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_SERIAL=y
