# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Finding Bazel and buildifier, and the packages that a build needs.

ARM64_PACKAGES=(busybox-static libdrm-dev libdrm2 libjpeg62-turbo{,-dev} libpng-dev libpng16-16
  libzmq3-dev libzmq5 zlib1g{,-dev})
ARM64_ROOT=$CACHE/arm64-root-$(digest <<<"${ARM64_PACKAGES[*]}")

# release_binary FILE URL SHA256: a program from its makers' release page.
release_binary() {
  install_packages curl ca-certificates
  mkdir -p "$(dirname "$1")"
  quietly curl --fail --location --output "$1" "$2"
  sha256sum --check --status <<<"$3  $1" || die "$2 does not have the expected checksum"
  chmod +x "$1"
}

# conda_package FOLDER NAME=VERSION
conda_package() {
  install_packages ca-certificates
  quietly micromamba create -y -p "$1" --override-channels -c conda-forge "$2"
}

fetch_bazel() {
  say "fetching Bazel"
  if command -v micromamba >/dev/null; then
    conda_package "$1/env" bazel=7.7.1
    return
  fi
  local url=https://github.com/bazelbuild/bazel/releases/download/7.4.1/bazel-7.4.1-linux
  case $(uname -m) in
    x86_64) release_binary "$1/env/bin/bazel" "$url-x86_64" \
      c97f02133adce63f0c28678ac1f21d65fa8255c80429b588aeeba8a1fac6202b ;;
    aarch64) release_binary "$1/env/bin/bazel" "$url-arm64" \
      d7aedc8565ed47b6231badb80b09f034e389c5f2b1c2ac2c55406f7c661d8b88 ;;
    *) die "Bazel has no release for $(uname -m); put Bazel 7 on the PATH" ;;
  esac
}

fetch_buildifier() {
  say "fetching buildifier"
  if command -v micromamba >/dev/null; then
    conda_package "$1/env" buildifier=8.5.1
    return
  fi
  local url=https://github.com/bazelbuild/buildtools/releases/download/v7.3.1/buildifier-linux
  case $(uname -m) in
    x86_64) release_binary "$1/env/bin/buildifier" "$url-amd64" \
      5474cc5128a74e806783d54081f581662c4be8ae65022f557e9281ed5dc88009 ;;
    aarch64) release_binary "$1/env/bin/buildifier" "$url-arm64" \
      0bf86c4bfffaf4f08eed77bde5b2082e4ae5039a11e2e8b03984c173c34a561c ;;
    *) die "buildifier has no release for $(uname -m); put it on the PATH" ;;
  esac
}

# What either build of the userspace needs.
setup_libraries() {
  install_packages g++ python3 libdrm-dev libflatbuffers-dev flatbuffers-compiler libcli11-dev \
    nlohmann-json3-dev libfmt-dev libstb-dev libprotozero-dev libjpeg-dev libpng-dev libxxhash-dev \
    libhwy-dev libzmq3-dev
}

# Sets BAZEL.
setup_bazel() {
  setup_libraries
  install_packages googletest
  if BAZEL=$(type -P bazel) && [[ $("$BAZEL" --version 2>/dev/null) == "bazel 7."* ]]; then
    return
  fi
  cached "$CACHE/bazel" fetch_bazel
  BAZEL=$CACHE/bazel/env/bin/bazel
  # conda-forge's Bazel brings its JDK beside it rather than inside it.
  if [[ -d $CACHE/bazel/env/lib/jvm ]]; then
    export JAVA_HOME=$CACHE/bazel/env/lib/jvm
  fi
}

# Sets BUILDIFIER.
setup_buildifier() {
  BUILDIFIER=$(type -P buildifier) && return
  cached "$CACHE/buildifier" fetch_buildifier
  # shellcheck disable=SC2034 # The caller uses it.
  BUILDIFIER=$CACHE/buildifier/env/bin/buildifier
}

fetch_arm64_root() {
  say "fetching libraries and BusyBox for arm64"
  unpack_packages "$1" "${ARM64_PACKAGES[@]/%/:arm64}"
  # Debian's link is absolute, and would lead out of the folder.
  ln -sfr "$1"/lib/aarch64-linux-gnu/libz.so.1 "$1"/usr/lib/aarch64-linux-gnu/libz.so
}

setup_arm64() {
  # On arm64 itself, g++ provides the aarch64-linux-gnu- tools.
  [[ $(uname -m) == aarch64 ]] || install_packages g++-aarch64-linux-gnu
  cached "$ARM64_ROOT" fetch_arm64_root
}

# run_bazel COMMAND ARG...: Bazel in this checkout, with its state and results in the cache.
run_bazel() {
  local command=$1 hidden=-info,-warning
  shift
  # Bazel counts what a test prints as information, even if the test fails.
  [[ $command != test ]] || hidden=-warning
  (
    cd "$ROOT" || exit
    ROCKET_ARM64_ROOT=$ARM64_ROOT "$BAZEL" --max_idle_secs=900 \
      --output_base="$CACHE/bazel-out/$(digest <<<"$ROOT")" \
      "$command" --disk_cache="$CACHE/bazel-results" --ui_event_filters="$hidden" "$@"
  )
}
