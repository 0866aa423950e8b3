# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Paths, messages and the cache.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Everything downloaded or slow to build lives here, outside the checkout.
CACHE=${ROCKET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rocket-npu}
export ROOT CACHE
mkdir -p "$CACHE"

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# For a script that defines usage().
usage_error() {
  printf 'error: %s\n' "$*" >&2
  usage >&2
  exit 2
}

# quietly CMD...: runs CMD and shows its output only if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" >"$log" 2>&1 </dev/null || status=$?
  if ((status)); then
    tail -n 60 "$log" | cut -c1-500 >&2
    printf 'error: "%s" failed with status %d\n' "$*" "$status" >&2
  fi
  rm -f "$log"
  return "$status"
}

# together COMMAND...: runs the commands at once, each split at its spaces, and fails if one does.
# It is a pipeline because, unlike background jobs, a pipeline stops at Ctrl-C.
together() {
  (($#)) || return 0
  $1 >&2 | together "${@:2}"
}

# digest FILE...: a short name for the files' contents.
digest() { cat "$@" | sha256sum | cut -c1-12; }

# cached DIR COMMAND...: calls "COMMAND... DIR" unless an earlier call filled DIR to the end.
# Two scripts may ask at once; the second waits.
cached() {
  local dir=$1
  shift
  [[ -e $dir/.complete ]] && return
  (
    flock 9
    [[ -e $dir/.complete ]] && exit
    rm -rf "$dir"
    mkdir -p "$dir"
    "$@" "$dir"
    touch "$dir/.complete"
  ) 9>"$dir.lock"
}

# Tests read the corpus where it lies, and skip without it.
if [[ -z ${ROCKET_CORPUS+set} && -d $ROOT/../shared/corpus ]]; then
  ROCKET_CORPUS=$(cd "$ROOT/../shared/corpus" && pwd)
fi
export ROCKET_CORPUS=${ROCKET_CORPUS:-}
