#!/bin/bash
# Counts the reads on each exon.
set -euo pipefail
while read -r line; do
    chrom=$(echo "$line" | cut -f1)
    region=$(echo "$line" | awk '{print $2 + 1 "-" $3}')
    echo "$line $(samtools view -c reads.bam "$chrom:$region")"
done <exons.bed >counts.txt
