#!/usr/bin/env bash
# Usage: check-install.sh WHEEL... | check-install.sh --git REPOSITORY
# Installs both packages into a clean environment outside the checkout, and runs the README's loop
# there on the bundled server. From git, the server is compiled unless LOOPWISE_BUILD names a build.
set -euo pipefail
readme=$(realpath "$(dirname "$0")/../../README.md")
if [[ $1 == --git ]]; then
  set -- "git+file://$(realpath "$2")#subdirectory=client/python"{,-native}
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv venv --quiet --no-project "$work/venv"
uv pip install --quiet --python "$work/venv/bin/python" "$@"

cd "$work"
awk '/^```python$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$readme" >loop.py
env -i LANG=C.UTF-8 LOOPWISE_TRANSPORT=native venv/bin/python loop.py
# grpcio brings a gRPC of its own, which must not clash with the extension's.
for imports in "grpc, loopwise_native" "loopwise_native, grpc"; do
  env -i venv/bin/python -c "
import os, $imports, loopwise
os.environ['LOOPWISE_TRANSPORT'] = 'native'
with loopwise.connect() as ours:
    os.environ['LOOPWISE_TRANSPORT'] = 'grpcio'
    with loopwise.connect(ours.address) as theirs:
        assert ours.sessions() == theirs.sessions() == []"
done
