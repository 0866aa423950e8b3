# SPDX-License-Identifier: MIT
require ${@bb.utils.contains('MACHINE_FEATURES', 'rocket-npu', 'rocket-npu-kernel.inc', '', d)}
