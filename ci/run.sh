#!/usr/bin/env bash
# Everything that CI runs, from a bare machine.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v g++ >/dev/null || ! command -v chromium >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++ chromium
fi

python3 -m venv .venv && .venv/bin/pip install nox

# These spend much of their time on one core or downloading, so they run beside the README's test command.
log=$(mktemp)
.venv/bin/nox -s lint tenstorrent-tests >"$log" 2>&1 &
beside=$!

status=0
.venv/bin/nox -s tests || status=$?
wait "$beside" || status=$?
cat "$log"
rm "$log"
exit "$status"
