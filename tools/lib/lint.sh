# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# One function for each linter. They run in the checkout's root, and fail on any finding.

# shellcheck disable=SC2034 # tools/check uses it.
LINTERS=(spdx clang_format buildifier shellcheck ruff mypy oelint checkpatch sparse clang_tidy)

# Later kernels pass over a sparse as old as Debian 12's, with only a warning.
SPARSE=$CACHE/sparse

build_sparse() {
  local dir=$1 work=$1/work
  say "building sparse"
  mkdir -p "$work"
  SUITES=sid private_apt "$work" source --download-only sparse
  quietly dpkg-source --no-check -x "$work"/sparse_*.dsc "$work/source"
  quietly make -C "$work/source" -j"$(nproc)" CC=gcc sparse
  mv "$work/source/sparse" "$dir/"
  rm -rf "$work"
}

setup_linters() {
  # Unlike Debian's default, this clang-tidy skips system headers, which halves its time.
  install_packages clang-format clang-tidy-22 shellcheck dpkg-dev make gcc
  cached "$SPARSE" build_sparse
  setup_bazel
  setup_buildifier
  setup_python
  together "${KERNELS[@]/#/setup_kernel }"
}

# sources FIND-TEST...: the project's files that pass the tests, each ended by a NUL.
sources() {
  find . \( -path ./.git -o -path ./out -o -name '.*_cache' -o -name __pycache__ \) \
    -prune -o -type f \( "$@" \) -print0
}

lint_spdx() {
  local missing
  missing=$(sources ! -path './LICENSES/*' ! -name '*.md' ! -name '*.json' ! -name '.*ignore' \
    ! -name '*.rocket' ! -name .git | xargs -0 grep -L SPDX-License-Identifier) || true
  [[ -z $missing ]] || die "no SPDX line in: $missing"
}

lint_clang_format() {
  sources -regex '.*\.\(c\|cc\|h\)' ! -path './kernel/*' ! -path './uapi/*' |
    xargs -0 clang-format --dry-run -Werror
}

lint_buildifier() {
  setup_buildifier
  sources -name '*BUILD*' -o -name '*.bzl' -o -name WORKSPACE |
    xargs -0 "$BUILDIFIER" -mode=check -lint=warn -warnings="$(
      # The project uses Bazel's built-in rules, since it downloads none.
      printf -- '-%s,' native-cc{,-binary,-library,-test,-toolchain,-common,-info,-import} \
        native-cc-{toolchain-suite,proto} native-py native-sh-test function-docstring-args
    )-module-docstring"
}

lint_shellcheck() {
  sources -name '*.sh' -o -name '*.bash' -o -perm -u+x ! -name '*.py' ! -name rules |
    xargs -0 shellcheck --external-sources
}

lint_ruff() {
  "$VENV/bin/ruff" check --no-cache --quiet .
  "$VENV/bin/ruff" format --no-cache --quiet --check .
}

lint_mypy() {
  sources -name '*.py' ! -path './tools/tests/*' |
    xargs -0 "$VENV/bin/mypy" --cache-dir="$CACHE/mypy" --no-error-summary
}

# The project has no home page or bug tracker to name, and a linter should not need the network.
lint_oelint() {
  local release releases
  releases=$(grep ^LAYERSERIES_COMPAT packaging/yocto/conf/layer.conf | cut -d'"' -f2)
  for release in $releases; do
    sources -path './packaging/yocto/*' \( -name '*.bb*' -o -name '*.inc' -o -name '*.conf' \) |
      xargs -0 "$VENV/bin/oelint-adv" --quiet --jobs 1 --release "$release" \
        --suppress oelint.var.mandatoryvar.HOMEPAGE --suppress oelint.var.suggestedvar.BUGTRACKER \
        --suppress oelint.vars.homepageping
  done
}

lint_checkpatch() {
  local kernel
  for kernel in "${KERNELS[@]}"; do
    "$(kernel_folder "$kernel")/source/scripts/checkpatch.pl" --no-tree --strict --terse \
      --no-summary --file kernel/{Kbuild,rocket_*.[ch]} uapi/drm/*.h dts/*.dts* dts/overlays/*
  done
}

# This also shows that the module compiles on each, with W=1.
lint_sparse() {
  local kernel output
  for kernel in "${KERNELS[@]}"; do
    output=$(module_make "$kernel" C=2 CHECK="$SPARSE/sparse" rocket.o 2>&1) || output+=" failed"
    [[ -z $output ]] || die "on the $kernel kernel: $output"
  done
}

lint_clang_tidy() {
  setup_bazel
  run_bazel build --keep_going --config=tidy //...
}
