#!/usr/bin/env bash
# Builds docker/Dockerfile with buildah, which needs no Docker engine and no registry, and tries the
# image. Arguments go to `buildah bud`. Use `make image`.
set -euo pipefail
cd "$(dirname "$0")/.."
if ((EUID != 0)); then exec sudo env "PATH=$PATH:/usr/sbin" docker/build-image.sh "$@"; fi
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
base=localhost/loopwise-base

# A stand-in for debian:12-slim.
make_base() (
  container=$(buildah from scratch)
  trap 'buildah rm "$container" >/dev/null' EXIT
  root=$(buildah mount "$container")
  debootstrap --variant=minbase bookworm "$root" >/dev/null
  rm -rf "$root"/var/{cache/apt,lib/apt/lists}/* "$root"/usr/share/{doc,info,locale,man}/* "$root"/dev/*
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet "$container" "$base"
)

buildah inspect --type image "$base" >/dev/null 2>&1 || make_base
buildah bud --pull-never --build-arg BASE="$base" --file docker/Dockerfile --tag loopwise "$@" .
# With a network of its own, the image can listen as it does by default and be open to nobody.
unshare --net docker/try-image.sh localhost/loopwise
