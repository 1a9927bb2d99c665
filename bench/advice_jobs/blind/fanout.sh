#!/bin/bash
# The two readers of tee's named pipes run one after the other, so neither gets its input.
set -euo pipefail
mkfifo flags.pipe stats.pipe
samtools view -u lane.bam | tee flags.pipe >stats.pipe &
samtools stats stats.pipe >stats.txt
samtools flagstat flags.pipe >flags.txt
wait
