# srun would report the signal that killed the other ranks, so the first rank to fail saves its status.
keep_failure=(sh -c '
    trap : TERM USR1 USR2
    "$@" && exit
    status=$?
    (set -C; echo "$status" >"$0") 2>/dev/null
    exit "$status"' "$run/failure")

exit_as_first_failure() {
    status=$?
    exit "$(cat "$run/failure" 2>/dev/null || echo "$status")"
}
