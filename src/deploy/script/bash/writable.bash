# allow_writing FOLDER PATH...: lists the paths that the steps may write to. Folders for settings,
# caches and temporary files are included, unless they contain the job's FOLDER.
allow_writing() {
    local path places=("$run" "$work" /dev /proc /sys '$PMIX_SERVER_TMPDIR' "${@:2}")
    if [[ $1/ == "${TMPDIR:-/tmp}"/* ]]; then
        own_temporary=$(mktemp -d)
        export TMPDIR=$own_temporary
    fi
    for path in "${TMPDIR:-/tmp}" /tmp /var/{tmp,spool,opt} /run "${XDG_CACHE_HOME:-/run}" ~/.[!.]*; do
        [[ $1/ == "$path"/* ]] || places+=("$path")
    done
    printf -v WHORL_WRITABLE '%s\n' "${places[@]}"
    export WHORL_WRITABLE SLURM_PMIX_TMPDIR=${SLURM_PMIX_TMPDIR:-${TMPDIR:-/tmp}}
}
