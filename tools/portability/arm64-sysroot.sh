#!/usr/bin/env bash
# Usage: arm64-sysroot.sh FOLDER. Unpacks the ARM64 libraries of this machine's Debian release into
# FOLDER, for the cross-compiler and the emulator. The machine's own packages stay as they are.
set -euo pipefail
root=$(realpath -m "$1")
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# gRPC's CMake package insists that its plugins are there, though none is run.
packages=$(grep -E -e '-dev$' -e grpc "$(dirname "$0")/../debian-packages.txt" | paste -sd,)

rm -rf "$root"
mkdir -p "$root"
mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 \
  --include="$packages,base-files,libgmock-dev" "$release" "$root"
# An absolute link would lead to this machine's own files.
find "$root" -type l -lname '/*' | while read -r link; do
  ln -sfnr "$root$(readlink "$link")" "$link"
done
# So would the absolute paths in Snappy's CMake package, which RocksDB's asks for.
sed -i 's|"/usr/|"${CMAKE_SYSROOT}/usr/|' "$root"/usr/lib/*/cmake/Snappy/SnappyTargets*.cmake
