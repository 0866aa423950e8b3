# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Stock builds of llama.cpp and ggml, which load our backend in the tests.

export LLAMA_HOSTS=$CACHE/llama

# Debian's builds need a newer C library, which comes along and is never installed.
LLAMA_PACKAGES=(llama.cpp-tools llama.cpp-tools-extra libllama0 libggml0 libc6 libgcc-s1 libgomp1
  libstdc++6 libssl3t64 zlib1g libzstd1)

fetch_debians_llama() {
  say "fetching Debian's llama.cpp"
  SUITES=forky unpack_packages "$1" "${LLAMA_PACKAGES[@]}" libggml-dev
}

fetch_debians_newest_ggml() { SUITES=trixie-backports unpack_packages "$1" libggml1 libggml-dev; }

# The backend declares ggml's interface itself. The tests check it against each release on offer.
fetch_ggml_headers() {
  local version archive
  SUITES="forky trixie-backports" private_apt "$1" check
  for version in $(apt-cache -c "$1/.apt/apt.conf" showsrc ggml | awk '/^Version:/ { print $2 }'); do
    private_apt "$1" source --download-only --tar-only "ggml=$version"
  done
  for archive in "$1"/ggml_*.orig.tar.*; do
    version=${archive##*_}
    mkdir "$1/${version%.orig*}"
    tar -xf "$archive" -C "$1/${version%.orig*}" --transform='s|.*/||' --wildcards \
      --no-wildcards-match-slash '*/include/ggml*.h' '*/src/ggml-backend-impl.h'
  done
  rm -rf "$1"/ggml_* "$1/.apt"
}

fetch_condas_llama() {
  say "fetching conda-forge's llama.cpp"
  command -v micromamba >/dev/null || die "conda-forge's llama.cpp needs micromamba on the PATH"
  conda_package "$1/env" 'llama.cpp=9222=cpu*'
}

setup_llama() {
  mkdir -p "$LLAMA_HOSTS"
  cached "$LLAMA_HOSTS/debian" fetch_debians_llama
  cached "$LLAMA_HOSTS/newest" fetch_debians_newest_ggml
  cached "$LLAMA_HOSTS/headers" fetch_ggml_headers
}

setup_condas_llama() { cached "$LLAMA_HOSTS/conda" fetch_condas_llama; }
