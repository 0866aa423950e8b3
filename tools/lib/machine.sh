# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The test machine's QEMU. It is built once for each version of its inputs.

QEMU=$CACHE/qemu-$(digest "$ROOT"/tools/machine/{model-bridge.c,qemu-devices.mak} \
  "$ROOT/userspace/sim/soc/model_abi.h")

build_qemu() {
  local dir=$1 work=$1/work
  say "building QEMU for the test machine (once; several minutes)"
  mkdir -p "$work"
  private_apt "$work" source --download-only qemu
  quietly dpkg-source --no-check -x "$work"/qemu_*.dsc "$work/source"
  cp "$ROOT/tools/machine/model-bridge.c" "$ROOT/userspace/sim/soc/model_abi.h" \
    "$work/source/hw/misc/"
  echo "softmmu_ss.add(files('model-bridge.c'))" >>"$work/source/hw/misc/meson.build"
  cp "$ROOT/tools/machine/qemu-devices.mak" "$work/source/configs/devices/aarch64-softmmu/npu.mak"
  mkdir "$work/build"
  (
    cd "$work/build" || exit
    # Debian's meson must run under Debian's Python.
    local debian=(env "PATH=/usr/bin:$PATH")
    quietly "${debian[@]}" ../source/configure \
      --target-list=aarch64-softmmu --with-devices-aarch64=npu \
      --without-default-features --without-default-devices --enable-tcg --enable-fdt=system \
      --enable-virtfs --enable-attr --enable-cap-ng --disable-docs --disable-tools \
      --disable-debug-info --disable-werror --disable-install-blobs --with-git-submodules=ignore
    quietly "${debian[@]}" ninja qemu-system-aarch64
  )
  cp "$work/build/qemu-system-aarch64" "$dir/"
  rm -rf "$work"
}

setup_qemu() {
  install_packages gcc make dpkg-dev meson ninja-build pkg-config libglib2.0-dev libpixman-1-dev \
    libfdt-dev libattr1-dev libcap-ng-dev zlib1g-dev
  cached "$QEMU" build_qemu
}
