#!/bin/bash
# Usage: deliver.sh EXTRA_THREADS, for the last step.
set -euo pipefail
samtools sort -@ 2 -n -l 1 -o named.bam lane.bam
samtools view -@ "$1" -O bam,level=9 -e 'mapq >= 30' -o delivered.bam named.bam
