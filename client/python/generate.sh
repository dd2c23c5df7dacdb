#!/bin/sh
# Regenerates src/loopwise/v1 from the .proto files; a folder given as the argument replaces src.
#
# Use Debian 12's protoc (3.21). Generated code runs on the protobuf of its protoc and on later
# ones, so a newer protoc would raise the oldest version that the package supports.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/src}
rm -f "$out"/loopwise/v1/*_pb2.py "$out"/loopwise/v1/*_pb2.pyi
protoc -I "$here/../../proto" --python_out="$out" --pyi_out="$out" \
  "$here"/../../proto/loopwise/v1/*.proto
