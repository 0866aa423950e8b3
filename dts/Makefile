# SPDX-License-Identifier: (GPL-2.0-only OR MIT)
# Compiles the overlays into $(O), and installs them where "rocket overlay" looks.

O ?= .
prefix ?= /usr
DTC ?= dtc
here := $(dir $(lastword $(MAKEFILE_LIST)))
overlays := $(patsubst $(here)overlays/%.dtso,$(O)/%.dtbo,$(wildcard $(here)overlays/*.dtso))

.PHONY: all install clean
.DELETE_ON_ERROR:
all: $(overlays)

$(O)/%.dtbo: $(here)overlays/%.dtso $(wildcard $(here)*.dtsi $(here)overlays/*.dtso)
	mkdir -p $(O)
	$(CPP) -nostdinc -undef -x assembler-with-cpp -I$(here)include -o $@.dts $<
	$(DTC) -q -@ -I dts -O dtb -o $@ $@.dts
	rm $@.dts

install: all
	install -D -m 644 -t $(DESTDIR)$(prefix)/share/rocket-npu/overlays $(overlays)

clean:
	rm -f $(overlays)
