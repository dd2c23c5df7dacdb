#!/usr/bin/env bash
# Usage: install-tools.sh PREFIX [grpcurl]. Puts go, and grpcurl if it is named, in PREFIX/bin,
# unless they are at hand.
set -euo pipefail
prefix=$(realpath -m "$1")
mkdir -p "$prefix/bin"
export PATH=$prefix/bin:$PATH
go_version=1.23

has_go() {
  local found
  found=$(go env GOVERSION 2>/dev/null) && printf '%s\n' "go$go_version" "$found" | sort -CV
}

# Debian 12's own Go is too old. Its backport is unpacked, so the system's packages stay as they are.
unpack_backport() (
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  mkdir -p lists/partial
  echo "deb http://deb.debian.org/debian bookworm-backports main" >sources.list
  apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download "golang-$go_version-go" "golang-$go_version-src"
  for package in *.deb; do dpkg-deb --extract "$package" "$prefix/go"; done
  ln -sf "$prefix/go/usr/lib/go-$go_version/bin/"{go,gofmt} "$prefix/bin"
)

install_go() {
  if grep -q bookworm /etc/os-release; then
    unpack_backport
  else
    "$(dirname "$0")/../../tools/install-debian.sh" golang-go
  fi
}

# Compiling grpcurl takes a minute or two, so conda-forge's build comes first.
install_grpcurl() {
  if command -v micromamba >/dev/null; then
    micromamba create -qy -p "$prefix/grpcurl" -c conda-forge grpcurl
    ln -sf "$prefix/grpcurl/bin/grpcurl" "$prefix/bin"
  else
    GOBIN=$prefix/bin go install github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3
  fi
}

has_go || install_go
[[ ${2:-} != grpcurl ]] || command -v grpcurl >/dev/null || install_grpcurl
