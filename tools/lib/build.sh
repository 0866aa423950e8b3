# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Filling out/.

export OUT=$ROOT/out

# build_targets ARG...: naming several targets at once keeps every core busy.
# With $SHOW_PROGRESS set, Bazel counts its steps: in place on a terminal, else a line at a time.
build_targets() {
  local progress=()
  if [[ -n ${SHOW_PROGRESS:-} ]]; then
    progress=(--show_progress --curses=auto --show_progress_rate_limit=2 --ui_actions_shown=1)
  fi
  run_bazel build "${progress[@]}" "$@"
}

# stage FOLDER TARGET FLAG...: copies the files of TARGET, which has been built, into FOLDER.
stage() {
  local folder=$1 target=$2 built file
  shift 2
  built=$(run_bazel info "$@" execution_root)
  mkdir -p "$folder"
  run_bazel cquery "$@" --output=files "$target" | while read -r file; do
    update_file "$built/$file" "$folder/${file##*/}"
  done
}

# update_file FROM TO: replaces TO in one step, since another script may be using it.
update_file() {
  cmp -s "$1" "$2" && return
  install -m "$([[ ${1##*/} == *.* ]] && echo 644 || echo 755)" "$1" "$2.$BASHPID"
  mv "$2.$BASHPID" "$2"
}

# stage_userspace FOLDER FLAG...
stage_userspace() {
  local folder=$1 file
  shift
  stage "$folder/bin" //:programs "$@"
  stage "$folder/lib" //:libraries "$@"
  stage "$folder/lib/rknn" //:rknn "$@"
  mkdir -p "$folder"/{include,python/rocket_npu,lib/site,lib/rknn/{include,python/rknnlite}}
  for file in "$ROOT"/userspace/api/rknn/rknn_*api.h; do
    update_file "$file" "$folder/lib/rknn/include/${file##*/}"
  done
  for file in "$ROOT"/userspace/api/python/rknnlite/*.py; do
    update_file "$file" "$folder/lib/rknn/python/rknnlite/${file##*/}"
  done
  update_file "$ROOT/userspace/api/python/site/sitecustomize.py" "$folder/lib/site/sitecustomize.py"
  for file in "$ROOT"/userspace/api/c/rocket_npu*.h; do
    update_file "$file" "$folder/include/${file##*/}"
  done
  for file in "$ROOT"/userspace/api/python/rocket_npu/{*.py,py.typed}; do
    update_file "$file" "$folder/python/rocket_npu/${file##*/}"
  done
}

build_host() {
  setup_bazel
  build_targets //:programs //:libraries //:rknn //tools/cli:demo
  stage_userspace "$OUT/host"
  stage "$OUT" //tools/cli:demo
}

# build_board [TARGET]...: the targets named are built along with the userspace.
build_board() {
  setup_bazel
  setup_arm64
  build_targets --config=arm64 //:programs //:libraries //:rknn "$@"
  stage_userspace "$OUT/arm64" --config=arm64
}

build_fuzzer() {
  setup_bazel
  install_packages clang libclang-rt-dev
  build_targets --config=fuzz //userspace/lab/fuzz
  stage "$OUT/fuzz" //userspace/lab/fuzz --config=fuzz
}

# module_make KERNEL ARG...: Kbuild on links to kernel/, which keeps objects out of the sources.
module_make() {
  local name=$1 work
  shift
  work=$(module_folder "$name")
  mkdir -p "$work"
  (
    flock 9
    ln -sfn "$ROOT/uapi" "$work/../uapi"
    ln -sf "$ROOT"/kernel/{Kbuild,rocket_*.[ch]} "$work/"
    kmake "$name" -j"$(nproc)" M="$work" W=1 KCFLAGS=-Werror "$@"
  ) 9>"$work/../lock"
}

module_folder() { echo "$OUT/kbuild/$(basename "$(kernel_folder "$1")")/kernel"; }

# build_module [KERNEL]
build_module() {
  local name=${1:-oldest} result=$OUT/arm64/rocket.ko
  [[ $name == oldest ]] || result=$OUT/machine/rocket-$name.ko
  setup_kernel "$name"
  module_make "$name" modules
  mkdir -p "${result%/*}"
  update_file "$(module_folder "$name")/rocket.ko" "$result"
}

# build_machine [KERNEL]: all that tools/vm boots.
build_machine() {
  build_board //:machine_programs
  stage "$OUT/machine/bin" //:machine_programs --config=arm64
  build_module "$@"
  setup_qemu
  install_packages device-tree-compiler cpio
  build_targets //:model
  stage "$OUT/machine" //:model
}

build_generated() {
  setup_bazel
  local chip page built
  for chip in rk3576 rk3588; do
    build_targets "//userspace/hw/$chip:generate"
    built=$(run_bazel info bazel-bin)/userspace/hw/$chip
    page=registers-$chip.md
    update_file "$built/registers.md" "$ROOT/docs/${page/-rk3576/}"
    update_file "$built/rocket_registers.h" "$ROOT/kernel/rocket_$chip.h"
  done
  build_host
  /usr/bin/python3 "$ROOT/tools/man_pages.py" "$OUT/host/bin" "$ROOT/packaging/man"
  /usr/bin/python3 "$ROOT/tools/operator_page.py" "$OUT/host/bin/rocket" >"$OUT/operators.md"
  update_file "$OUT/operators.md" "$ROOT/docs/operators.md"
}

setup_packaging() {
  setup_libraries
  install_packages build-essential debhelper dh-dkms cmake ninja-build device-tree-compiler \
    python3-venv ca-certificates
}
