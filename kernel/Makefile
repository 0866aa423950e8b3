# SPDX-License-Identifier: GPL-2.0-only
# For building outside the kernel's tree. Kbuild has the rules.

KERNEL_SRC ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules modules_install clean
modules modules_install clean:
	$(MAKE) -C $(KERNEL_SRC) M=$(CURDIR) $@
