#!/usr/bin/env bash
# Everything that CI runs, from a bare machine.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v g++ >/dev/null || ! command -v chromium >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++ chromium
fi

# The README's test command, between the two other sessions.
python3 -m venv .venv && .venv/bin/pip install nox
.venv/bin/nox -s lint
.venv/bin/nox -s tests
.venv/bin/nox -s tenstorrent-tests
