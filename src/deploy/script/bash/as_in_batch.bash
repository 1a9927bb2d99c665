# A step without MPI gets this script's SLURM_ variables. With srun's, an MPI
# library would treat it as a rank, and a launcher would see only one task.
WHORL_BATCH=$(declare -p "${!SLURM_@}")
export WHORL_BATCH
as_in_batch=(bash -c 'unset "${!SLURM_@}"; eval "$WHORL_BATCH"; exec "$@"' whorl
    env WHORL_SERIAL=1)
