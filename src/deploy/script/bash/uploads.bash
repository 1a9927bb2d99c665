# Each of these sends a file to a folder on another machine. rsync keeps a backup there of a file that
# it replaces. The others first download that file into the run's folder.
send_by_rsync() {
    rsync --archive --checksum --backup --suffix=".~$(date +%Y%m%d-%H%M%S)-$$~" --relative \
        --protect-args -- "$1" "$2"
}
send_by_scp() {
    mkdir -p "$run/replaced/${1%/*}"
    scp -Bqpr -- "$2$(printf %q "${1##*/}")" "$run/replaced/$1" 2>/dev/null
    scp -Bqpr -- "$1" "$2"
}
send_by_curl() {
    local LC_ALL=C name=${1##*/} encoded='' i
    for ((i = 0; i < ${#name}; i++)); do
        [[ ${name:i:1} == [[:alnum:]._-] ]] && encoded+=${name:i:1} ||
            encoded+=$(printf %%%02X "'${name:i:1}")
    done
    curl --fail --silent --globoff --create-dirs --output "$run/replaced/$1" --url "$2$encoded"
    curl --fail --silent --show-error --globoff --retry 3 --upload-file "$1" --url "$2"
}
