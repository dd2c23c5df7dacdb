#!/usr/bin/env bash
# Usage: install.sh VENV BUILD. Installs loopwise-native from a finished build, compiling nothing.
set -euo pipefail
LOOPWISE_BUILD=$(realpath "$2") \
  uv pip install --quiet --python "$1/bin/python" --reinstall "$(realpath "$(dirname "$0")")"
