#!/bin/bash
# Usage: lookup.sh each|once
set -euo pipefail
queries() {
    seq -f 'select gene, frequency from variant where id = %.0f;' 1 50 45000
}
if [[ $1 == each ]]; then
    queries | while read -r query; do
        sqlite3 -readonly variants.db "$query"
    done
else
    queries | sqlite3 -readonly variants.db
fi >annotated.txt
