#!/bin/bash
# Usage: regions.sh each|together
set -e
for ((start = 1; start < 950000; start += 1000)); do
    echo "chr1:$start-$((start + 99))"
done >regions.txt
if [[ $1 == together ]]; then
    samtools faidx -r regions.txt genome.fa
else
    while read -r region; do
        samtools faidx genome.fa "$region"
    done <regions.txt
fi
