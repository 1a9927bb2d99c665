#!/bin/bash
# Usage: merge.sh EXTRA_THREADS
set -euo pipefail
samtools merge -@ "$1" -l 8 -o - lane.bam lane.bam lane.bam | tee merged.bam | samtools flagstat -
