#!/bin/bash
# Usage: sites.sh each|once
set -euo pipefail
members=(site{0..23}.csv)
if [[ $1 == each ]]; then
    for member in "${members[@]}"; do
        tar -xzf survey.tar.gz "$member"
    done
else
    tar -xzf survey.tar.gz "${members[@]}"
fi
wc -l "${members[@]}"
