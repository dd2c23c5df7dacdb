#!/usr/bin/env bash
# Makes both wheels in dist/ from a finished build, and tries them. Use `make wheels`.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
uv build --quiet --out-dir dist client/python
LOOPWISE_BUILD=$PWD/build uv build --quiet --wheel --out-dir "$work" client/python-native
# This copies in the shared libraries that the server and the extension need.
uv tool run --quiet --with patchelf auditwheel repair --wheel-dir dist "$work"/*.whl

client/python-native/check-install.sh dist/*.whl
du -h dist/*.whl
