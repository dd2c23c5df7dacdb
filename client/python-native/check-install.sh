#!/usr/bin/env bash
# Usage: check-install.sh WHEEL... | check-install.sh --git REPOSITORY
# Installs both packages into a clean environment outside the checkout, and runs the README's loop
# there on the bundled server. From git, the server is compiled unless LOOPWISE_BUILD names a build.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
if [[ $1 == --git ]]; then
  set -- "git+file://$(realpath "$2")#subdirectory=client/python"{,-native}
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv venv --quiet --no-project "$work/venv"
uv pip install --quiet --python "$work/venv/bin/python" "$@"

cd "$work"
awk '/^```python$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$here/../../README.md" >loop.py
env -i LANG=C.UTF-8 LOOPWISE_TRANSPORT=native venv/bin/python loop.py
for first in grpc loopwise_native; do env -i venv/bin/python "$here/check_install.py" "$first"; done
