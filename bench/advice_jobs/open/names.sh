#!/bin/bash
# Usage: names.sh tools|builtins
set -e
for ((number = 0; number < 750; number++)); do
    path=/data/run7/sample${number}_R1.fastq
    if [[ $1 == tools ]]; then
        sample=$(basename "$path" | cut -d _ -f 1 | tr '[:lower:]' '[:upper:]')
    else
        sample=${path##*/} sample=${sample%%_*} sample=${sample^^}
    fi
    echo "$sample"
done
