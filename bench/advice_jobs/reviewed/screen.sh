#!/bin/bash
# Screens a run's reads for one amplicon. Usage: screen.sh DECOMPRESSOR READS
set -euo pipefail
"$1" -dc "$2" | minimap2 -x sr -t 2 -K 1M amplicon.fa - >hits.paf
