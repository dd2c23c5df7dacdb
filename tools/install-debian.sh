#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so make sure that you have the like of: $*" >&2
  exit 0
fi
missing=()
for package in "$@"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing ${missing[*]}"
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
"${apt[@]}" update
# Clang 22 is in Debian 12's security archive, which a root made by debootstrap does not list.
if ! apt-cache policy | grep -- -security >/dev/null && grep -q bookworm /etc/os-release; then
  sources=$(mktemp --suffix=.list)
  trap 'rm "$sources"' EXIT
  cat /etc/apt/sources.list - >"$sources" <<<"deb http://deb.debian.org/debian-security bookworm-security main"
  apt+=(-o "Dir::Etc::SourceList=$sources")
  "${apt[@]}" update
fi
"${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
