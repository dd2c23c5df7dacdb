#!/usr/bin/env bash
# Makes both wheels in dist/ from a finished build, and tries them. Use `make wheels`.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The Debian packages whose code is in the wheel: shared, static, and compiled in from headers.
bundled_packages() {
  {
    ldd build/bin/loopwise-server build/python/_transport.abi3.so | awk '/=>/ { print "*/" $1 }'
    sed -n 's/.*_ARCHIVE:FILEPATH=//p' build/CMakeCache.txt
  } | xargs dpkg --search | cut -d: -f1 | sort -u | grep -vE 'libc6|gcc-s1|stdc\+\+'
  printf '%s\n' libeigen3-dev libhwy-dev libxxhash-dev
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
uv build --quiet --out-dir dist client/python
LOOPWISE_BUILD=$PWD/build uv build --quiet --wheel --out-dir "$work" client/python-native
# This copies in the shared libraries that the server and the extension need.
uv tool run --quiet --with patchelf auditwheel repair --wheel-dir "$work/repaired" "$work"/*.whl

uv tool run --quiet wheel unpack --dest "$work/tree" "$work"/repaired/*.whl
licenses=$(echo "$work"/tree/*/*.dist-info)/licenses
bundled_packages | xargs -I{} install -Dm644 /usr/share/doc/{}/copyright "$licenses/{}/copyright"
cp -rL /usr/share/common-licenses "$licenses" # the full texts, which those files only point to
uv tool run --quiet wheel pack --dest-dir dist "$work"/tree/*

client/python-native/check-install.sh dist/*.whl
du -h dist/*.whl
