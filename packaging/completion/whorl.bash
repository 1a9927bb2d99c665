# shellcheck shell=bash
# Completion for whorl. The words come from --help, so they are those of the installed release.

_whorl() {
    local whorl=$1 word=$2 previous=$3 help words index
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done
    whorl=${whorl/#\~/$HOME}
    if ((COMP_CWORD == 1)); then
        words="$("$whorl" --help | sed -n 's/^  \([a-z]*\) .*/\1/p') --help --version"
    else
        help=$("$whorl" "${COMP_WORDS[1]}" --help 2>/dev/null | sed '/^Example:/,$d')
        if [[ $previous == --format ]]; then
            words=$(grep -oE -- '--format [a-z|]+' <<<"$help" | cut -d ' ' -f 2 | tr '|' '\n')
        elif [[ $word == -* ]]; then
            words="$(grep -E '^( +-|Usage| +whorl)' <<<"$help" | grep -oE -- '--[a-z-]+') --help"
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word" | sort -u)
}

complete -o default -F _whorl whorl
