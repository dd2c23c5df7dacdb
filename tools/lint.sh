#!/usr/bin/env bash
# Runs every linter. It needs a finished build, and .venv/bin on the PATH: use `make lint`.
set -euo pipefail
cd "$(dirname "$0")/.."

ruff check --quiet
ruff format --quiet --check
mypy --config-file client/python/pyproject.toml client/python/src client/python/examples
(cd proto && buf lint)
(cd client/go && ! gofmt -l . | grep . && go vet -race ./...)
! gofmt -l tests/e2e/opcua_server | grep . || exit 1
find client core server tests \( -name '*.cc' -o -name '*.h' \) -print0 |
  xargs -0 clang-format-22 --dry-run --Werror
run-clang-tidy-22 -p build -quiet -hide-progress "^$PWD/(client|core|server|tests)/"
