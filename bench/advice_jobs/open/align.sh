#!/bin/bash
# Usage: align.sh THREADS
set -eo pipefail
bwa mem -t "$1" -K 500000 genome.fa reads.fq | samtools sort -l 1 -o sorted.bam
