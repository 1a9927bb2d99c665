#!/bin/bash
# Usage: unpack.sh DECOMPRESSOR
set -eo pipefail
"$1" -dc <reads.fq.bz2 | samtools import -u -0 - -o reads.bam
