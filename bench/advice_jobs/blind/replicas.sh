#!/bin/bash
# Usage: replicas.sh [MPIRUN_OPTION...]. By default, each mpirun binds its rank to the first core.
set -euo pipefail
for seed in 1 2; do
    mkdir "replica$seed"
    TMPDIR=$PWD/replica$seed mpirun -n 1 "$@" lmp -in fluid.lmp -var seed "$seed" -log "replica$seed/log" &
done
wait -n
wait -n
