#!/bin/bash
# Usage: archive.sh name|size
set -euo pipefail
cp -rL runs outbox
# shellcheck disable=SC2011,SC2012
ls --sort="${1/name/version}" outbox/*.csv | xargs -P 2 -n 1 xz
