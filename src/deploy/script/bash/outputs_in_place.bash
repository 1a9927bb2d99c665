# The steps overwrite earlier outputs in place, so those are backed up first: up to 16 GiB, or any
# amount if the file system has reflinks.
save_earlier_outputs() {
    local file files=() reflink=auto
    for file; do
        [[ ! -e $file || $file == ./whorl-runs ]] || files+=("$file")
    done
    ((${#files[@]})) && mkdir "$run/replaced" 2>/dev/null || return 0
    (($(du -scbH "${files[@]}" | tail -n 1 | cut -f 1) <= 2 ** 34)) || reflink=always
    for file in "${files[@]}"; do
        cp -RH --reflink="$reflink" --preserve=mode,timestamps --parents "$file" "$run/replaced" \
            2>/dev/null && continue
        rm -rf "${run:?}/replaced/$file"
        printf 'whorl: there is no room for a copy of the earlier output %q\n' "$file" >&2
    done
}

# Removes the backups of outputs that the steps did not change.
drop_unchanged_outputs() {
    [[ -d $run/replaced ]] || return 0
    (cd "$run/replaced" && find . -type f -print0) | while IFS= read -rd '' file; do
        ! cmp -s "$file" "$run/replaced/$file" || rm -f "$run/replaced/$file"
    done
}
