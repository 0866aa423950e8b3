# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Everything that the scripts in tools/ share. Source it; do not run it.

# shellcheck source=tools/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=tools/lib/debian.sh
source "$ROOT/tools/lib/debian.sh"
# shellcheck source=tools/lib/bazel.sh
source "$ROOT/tools/lib/bazel.sh"
# shellcheck source=tools/lib/kernels.sh
source "$ROOT/tools/lib/kernels.sh"
# shellcheck source=tools/lib/llama.sh
source "$ROOT/tools/lib/llama.sh"
# shellcheck source=tools/lib/machine.sh
source "$ROOT/tools/lib/machine.sh"
# shellcheck source=tools/lib/build.sh
source "$ROOT/tools/lib/build.sh"
# shellcheck source=tools/lib/python.sh
source "$ROOT/tools/lib/python.sh"
