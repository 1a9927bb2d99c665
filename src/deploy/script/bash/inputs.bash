# Prints the size, time and name of each file of an input.
list_files() {
    find -H "$1" -name whorl-runs -prune -o \( -type f -o -xtype f \) \
        -exec stat --dereference --format '%s %.9Y %n' {} + | LC_ALL=C sort
}

# Whether it has over 1 GiB, counting an extra 32 KiB for each file.
is_too_large() {
    list_files "$1" | awk '{ bytes += $1 + 2^15 } END { exit bytes <= 2^30 }'
}

# copy_input SOURCE COPY: a link to data outside the input is replaced by that data.
copy_input() {
    local link
    if [[ $(realpath "$run") == "$(realpath "$1")"/* ]]; then
        mkdir "$2"
        tar -C "$1" --exclude=whorl-runs -cf - . | tar -C "$2" -xf -
    else
        cp -RH --reflink=auto --preserve=mode,timestamps -T "$1" "$2"
    fi
    while IFS= read -rd '' link; do
        [[ $(realpath -m "$2/$link") == "$(realpath "$2")"/* ]] ||
            cp --remove-destination --preserve=mode,timestamps "$1/$link" "$2/$link"
    done < <(find -H "$1" -mindepth 1 -name whorl-runs -prune -o \
        -type l -xtype f ! -executable -printf '%P\0')
}

# snapshot_input SOURCE SNAPSHOT DESTINATION: protects this run from later edits. If the input is too
# large to copy, or already lies at its destination, it is linked and its files are listed instead.
snapshot_input() {
    [[ ! -e $2 ]] || return 0
    if [[ ! $1 -ef $3 ]] && ! is_too_large "$1"; then
        copy_input "$1" "$2.$$"
        mv -T "$2.$$" "$2"
    elif [[ $1 -ef $3 || -d $1 ]] || ! cp --reflink=always -p "$1" "$2" 2>/dev/null; then
        ln -sfT "$1" "$2"
        [[ $1 -ef $work ]] || list_files "$2" >"$2.list"
    fi
}

check_input() {
    if [[ -e $1.list ]] && ! list_files "$1" | cmp -s - "$1.list"; then
        printf 'whorl: the input %q has changed since the job was submitted\n' "$(readlink "$1")"
        echo 'Submit the job again, and leave that input alone until it has started.'
        exit 1
    fi >&2
}

# stage_input SNAPSHOT DESTINATION
stage_input() {
    check_input "$1"
    mkdir -p "$(dirname "$2")"
    if [[ $1 -ef $2 ]]; then
        rm -f "$1.list" # from here on, the job itself may change it
    else
        cp -RH --reflink=auto --preserve=mode,timestamps --backup=numbered -T "$1" "$2"
    fi
    check_input "$1"
}

# unpack_input SNAPSHOT FOLDER
unpack_input() {
    check_input "$1"
    mkdir -p "$2"
    tar --extract --no-same-owner --force-local --backup=numbered --file "$1" --directory "$2"
    check_input "$1"
}

# check_sum FILE SHA256 NAME
check_sum() {
    [[ $(sha256sum <"$1") != "$2"* ]] || return 0
    printf 'whorl: %q does not have the sha256 that the job file gives\n' "$3" >&2
    exit 1
}
