# SPDX-License-Identifier: MIT
"""The test machine: an arm64 kernel under QEMU, with the model of the SoC as a device."""
