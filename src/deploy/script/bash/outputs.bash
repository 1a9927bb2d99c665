# send_by_cp FILE FOLDER: a file that it replaces is kept as NAME.~1~ and so on.
send_by_cp() {
    local file
    [[ ! . -ef $2 ]] || return 0
    # An equal file needs no backup.
    [[ ! -e $2/$1 ]] || find -H "$1" -type f -print0 | while IFS= read -rd '' file; do
        [[ -L $2/$file || $file -ef $2/$file ]] || ! cmp -s "$file" "$2/$file" || rm -f "$2/$file"
    done
    mkdir -p "$2" &&
        LC_ALL=C cp -RHv --reflink=auto --preserve=mode,timestamps --parents --backup=numbered \
            "$1" "$2" | sed -n 's/.* (backup: \(.*\))$/whorl: the earlier output is now \1/p' >&2
}

# stage_output TOOL FOLDER FILE...: an output that is missing, or cannot be sent, fails the job.
stage_output() {
    local file
    for file in "${@:3}"; do
        # After a failure, a file that the steps did not touch is left over from an earlier run.
        if ((status)) && [[ -e $run/started && -e $file ]] &&
            [[ ! $(find -H "$file" -cnewer "$run/started" -print -quit) ]]; then
            continue
        fi
        [[ -e $file ]] && "send_by_$1" "$file" "$2" && continue
        printf 'whorl: the output %q could not be staged out, because ' "$file" >&2
        if [[ -e $file ]]; then
            echo "$1 failed" >&2
        else
            echo 'no step wrote it to the working folder' >&2
        fi
        ((status)) || status=1 step=-1
    done
}
