# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The Python packages of the tests and linters.

VENV=$CACHE/python-$(digest "$ROOT/tools/requirements.txt")
export PYTHONDONTWRITEBYTECODE=1

fill_venv() {
  say "installing the Python packages of tools/requirements.txt"
  quietly /usr/bin/python3 -m venv "$1"
  quietly "$1/bin/pip" install -r "$ROOT/tools/requirements.txt"
}

setup_python() {
  install_packages python3 python3-venv python3-dev gcc ca-certificates
  cached "$VENV" fill_venv
}

# The provider declares ONNX Runtime's interface itself. The tests check it against these headers.
export ONNXRUNTIME_HEADERS=$CACHE/onnxruntime/usr/include/onnxruntime

fetch_onnxruntime_headers() { SUITES=sid unpack_packages "$1" libonnxruntime-dev; }

setup_onnxruntime_headers() { cached "$CACHE/onnxruntime" fetch_onnxruntime_headers; }
