# Each of these copies a URL to a path.
get_by_git() { git clone --quiet --depth 1 -- "$1" "$2"; }
get_by_scp() { scp -Bqpr -- "$1" "$2"; }
get_by_curl() {
    curl --fail --silent --show-error --globoff --retry 3 --location --proto-redir =https \
        --output "$2" --url "$1"
}
get_by_rsync() {
    rsync --archive --copy-links --protect-args -- "$1" "$2.in/"
    find "$2.in" -mindepth 1 -maxdepth 1 -exec mv -T {} "$2" \;
}

# download TOOL URL PATH [SHA256]: the path appears atomically, since other runs may share it.
download() {
    local part
    [[ ! -e $3 ]] || return 0
    part=$(mktemp -d "$fetched/part.XXXXXX")
    "get_by_$1" "$2" "$part/it"
    [[ ! ${4:-} ]] || check_sum "$part/it" "$4" "$2"
    mv -T "$part/it" "$3.$$"
    mv -T "$3.$$" "$3"
    rm -r "$part"
}
