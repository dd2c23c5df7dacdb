#!/usr/bin/env bash
# Regenerates loopwisev1 from the .proto files. It needs protoc and go.
set -euo pipefail
cd "$(dirname "$0")"

plugins=$(mktemp -d)
trap 'rm -rf "$plugins"' EXIT
export GOBIN=$plugins PATH=$plugins:$PATH
go install google.golang.org/protobuf/cmd/protoc-gen-go
go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1

mapfile -t files < <(cd ../../proto && printf '%s\n' loopwise/v1/*.proto)
options=module=loopwise$(printf ',M%s=loopwise/loopwisev1' "${files[@]}")
rm -f loopwisev1/*.pb.go
protoc -I ../../proto --go_out=. --go_opt="$options" --go-grpc_out=. --go-grpc_opt="$options" \
  "${files[@]}"
