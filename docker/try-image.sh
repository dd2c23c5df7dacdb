#!/usr/bin/env bash
# Usage: try-image.sh IMAGE. The last part of build-image.sh, which gives it a network of its own:
# runs the image as it comes, and checks what docs/docker.md promises.
set -euo pipefail
cd "$(dirname "$0")"
ip link set lo up

work=$(mktemp -d)
container=$(buildah from --pull-never "$1")
stop() { [[ -z ${server:-} ]] || { kill "$server" && server= && wait "$runner"; }; }
trap 'stop || true; buildah rm "$container" >/dev/null; rm -rf "$work"' EXIT

fail() { echo "the image $*" >&2 && exit 1; }
inside() { buildah run "$container" -- "$@"; }
setting() { buildah inspect --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" "$container"; }
mapfile -t entrypoint < <(setting Entrypoint)
mapfile -t health_check < <(setting Healthcheck.Test | tail -n +2)

start() {
  # The shell tells its id, which becomes the server's.
  exec {output}< <(inside sh -c 'echo $$ && exec "$@"' sh "${entrypoint[@]}")
  runner=$!
  read -r -u "$output" server
  for _ in {1..60}; do
    sleep 0.5
    if inside "${health_check[@]}"; then return; fi
  done
  fail "never became healthy"
}

megabytes=$(du -sx --block-size=1MB "$(buildah mount "$container")" | cut -f1)
((megabytes < 200)) || fail "has $megabytes MB"
(($(inside id -u) != 0)) || fail "runs as root"
if inside "${health_check[@]}" 2>/dev/null; then fail "is healthy with no server"; fi

start
inside cat /data/connection.json >"$work/connection.json"
LOOPWISE_ADDRESS=$work/connection.json python plant.py
python - "$work" <<'PYTHON' || fail "does not demand its token"
import sys, loopwise
try:
    loopwise.connect(f"{sys.argv[1]}/connection.json", token="").sessions()
except loopwise.Unauthenticated:
    sys.exit(0)
sys.exit(1)
PYTHON

stop || fail "did not stop cleanly"
start
python - "$work" <<'PYTHON' || fail "lost its session in a restart"
import sys, loopwise
(session,) = loopwise.connect(f"{sys.argv[1]}/connection.json").sessions()
assert session.next_step == 1000
PYTHON
echo "$1 has $megabytes MB, and closed a loop over TLS with its own token"
