#!/bin/bash
# Usage: map.sh COMPRESSOR
set -e
minimap2 -t 2 -ax sr -o mapped.sam genome.fa double.fq
"$1" -5 mapped.sam
