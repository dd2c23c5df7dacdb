#!/usr/bin/env bash
# Usage: fresh-debian.sh RELEASE [TARGET...]. Makes a minimal root of that Debian release in
# build-RELEASE, and runs make there, in a clone of the last commit. The targets are by default the
# README's: demo, and then test. Use `make test-debian-12` or `make test-debian-13`.
set -euo pipefail
cd "$(dirname "$0")/../.."
if ((EUID != 0)); then exec sudo --preserve-env tools/portability/fresh-debian.sh "$@"; fi
release=$1
shift
(($#)) || set -- demo test
root=$PWD/build-$release

rm -rf "$root"
debootstrap --variant=minbase --include=make "$release" "$root" >/dev/null
git clone --quiet --no-hardlinks . "$root/loopwise"
# The root reaches the network as this machine does, with its names and the authorities it trusts.
cp /etc/hosts "$root/etc"
mkdir -p "$root/usr/local/share" "$root/ccache"
cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
environment=(HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin
  SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt)
for name in CMAKE_BUILD_PARALLEL_LEVEL http_proxy https_proxy no_proxy; do
  [[ ! -v $name ]] || environment+=("$name=${!name}")
done

cache=
if [[ ${CMAKE_CXX_COMPILER_LAUNCHER:-} == ccache ]]; then
  cache=$(ccache --get-config cache_dir)
  chroot "$root" /loopwise/tools/install-debian.sh ccache
  environment+=(CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=/ccache CCACHE_BASEDIR=/loopwise
    "CCACHE_MAXSIZE=$(ccache --get-config max_size)")
fi

# The mounts and the processes are in namespaces of their own, and so end with this command.
unshare --mount --pid --kill-child bash -ec '
  root=$1 cache=$2
  shift 2
  mount -t proc proc "$root/proc"
  for folder in /dev /sys; do mount --rbind $folder "$root$folder"; done
  [[ -z $cache ]] || mount --bind "$cache" "$root/ccache"
  chroot "$root" env --ignore-environment --chdir=/loopwise "$@"
' bash "$root" "$cache" "${environment[@]}" make "$@"
