# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The kernels that the module is built for. Each is built once for each version of its inputs.
#
#   oldest  Debian 12's own, with kernel/patches. The test machine boots it by default.
#   middle  the first series that has mainline's rocket. Only its headers are built.
#   newest  the latest that Debian offers, without kernel/patches, and with KASAN, kmemleak and
#           fault injection. Its power domains can switch the NPU's rail.

# shellcheck disable=SC2034 # The linters use it.
KERNELS=(oldest middle newest)
OLDEST_SERIES=6.12
MIDDLE_SERIES=6.18
# Where Debian keeps the later kernels.
KERNEL_SUITES="trixie-backports sid"

kernel_config() { cat "$ROOT"/tools/machine/{kernel,"kernel-$1"}.config; }

# kernel_patches NAME: one path a line. No kernel is built from the binding's patch.
kernel_patches() {
  case $1 in
    oldest) printf '%s\n' "$ROOT"/kernel/patches/000[12]-*.patch ;;
    newest) echo "$ROOT/tools/machine/kernel-newest.patch" ;;
  esac
}

# kernel_folder NAME: it holds source/ and build/.
kernel_folder() {
  local patches
  mapfile -t patches < <(kernel_patches "$1")
  echo "$CACHE/linux-$1-$(kernel_config "$1" | digest - "${patches[@]}")"
}

# kmake NAME ARG...: Kbuild for that kernel.
kmake() {
  local dir
  dir=$(kernel_folder "$1")
  shift
  make -s -C "$dir/source" O="$dir/build" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- "$@"
}

# latest_version DIR PATTERN: of Debian's later kernels, the highest version that matches.
latest_version() {
  SUITES=$KERNEL_SUITES private_apt "$1" check
  apt-cache -c "$1/.apt/apt.conf" madison linux | awk '{ print $3 }' | grep -E "$2" | sort -V |
    tail -n 1 | grep . || die "Debian's $KERNEL_SUITES have no Linux that matches $2"
}

# fetch_kernel DIR NAME
fetch_kernel() {
  local dir=$1 work=$1/package pattern=. version
  mkdir -p "$work" "$dir/source"
  if [[ $2 == oldest ]]; then
    unpack_packages "$work" "linux-source-$OLDEST_SERIES"
    mv "$work/usr/src/linux-source-$OLDEST_SERIES.tar.xz" "$work/linux.orig.tar.xz"
  else
    [[ $2 == newest ]] || pattern="^$MIDDLE_SERIES\\."
    version=$(latest_version "$work" "$pattern")
    private_apt "$work" source --download-only "linux=$version"
  fi
  # These are most of the tree's size, and no part of the machine.
  tar -xf "$work"/linux*.orig.tar.xz -C "$dir/source" --strip-components=1 \
    --exclude='*/drivers/gpu/drm/amd/include/asic_reg'
  rm -rf "$work"
}

# build_kernel NAME DIR
build_kernel() {
  local name=$1 dir=$2 patch lost
  say "building the $name kernel (once; several minutes)"
  fetch_kernel "$dir" "$name"
  while read -r patch; do
    quietly patch -d "$dir/source" -p1 -F0 -i "$patch"
  done < <(kernel_patches "$name")
  kernel_config "$name" >"$dir/wanted.config"
  quietly kmake "$name" KCONFIG_ALLCONFIG="$dir/wanted.config" allnoconfig
  # Kconfig drops an option whose dependencies are unmet without a word.
  if lost=$(grep '^CONFIG_' "$dir/wanted.config" | grep -vxFf "$dir/build/.config"); then
    die "the $name kernel did not accept these options: $lost"
  fi
  if [[ $name == middle ]]; then
    quietly kmake "$name" -j"$(nproc)" modules_prepare
  else
    quietly kmake "$name" -j"$(nproc)" Image modules
  fi
}

# setup_kernel [NAME]
setup_kernel() {
  local name=${1:-oldest}
  install_packages make gcc gcc-aarch64-linux-gnu bc bison flex xz-utils perl patch
  cached "$(kernel_folder "$name")" build_kernel "$name"
}
