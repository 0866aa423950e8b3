# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The test machine's kernel and QEMU. Each is built once for each version of its inputs.

KERNEL_SERIES=6.12
KERNEL=$CACHE/linux-$KERNEL_SERIES-$(digest "$ROOT/tools/machine/kernel.config")
QEMU=$CACHE/qemu-$(digest "$ROOT"/tools/machine/{model-bridge.c,qemu-devices.mak} \
  "$ROOT/userspace/sim/soc/model_abi.h")

# kmake ARG...: Kbuild for the test machine's kernel.
kmake() {
  make -s -C "$KERNEL/source" O="$KERNEL/build" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- "$@"
}

build_kernel() {
  local dir=$1 config=$ROOT/tools/machine/kernel.config lost
  say "building Linux $KERNEL_SERIES for the test machine (once; several minutes)"
  unpack_packages "$dir/package" "linux-source-$KERNEL_SERIES"
  mkdir -p "$dir/source"
  tar -xf "$dir/package/usr/src/linux-source-$KERNEL_SERIES.tar.xz" -C "$dir/source" \
    --strip-components=1
  rm -rf "$dir/package"
  quietly kmake KCONFIG_ALLCONFIG="$config" allnoconfig
  # Kconfig drops an option whose dependencies are unmet without a word.
  if lost=$(grep '^CONFIG_' "$config" | grep -vxFf "$dir/build/.config"); then
    die "the kernel did not accept these options: $lost"
  fi
  quietly kmake -j"$(nproc)" Image modules
}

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

setup_kernel() {
  install_packages make gcc gcc-aarch64-linux-gnu bc bison flex xz-utils perl
  cached "$KERNEL" build_kernel
}

setup_qemu() {
  install_packages gcc make dpkg-dev meson ninja-build pkg-config libglib2.0-dev libpixman-1-dev \
    libfdt-dev libattr1-dev libcap-ng-dev zlib1g-dev
  cached "$QEMU" build_qemu
}
