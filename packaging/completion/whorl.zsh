#compdef whorl
# The words come from --help, so they are those of the installed release.

local whorl=${~words[1]} help
local -a found
local -i dashes=$words[(i)--]

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif ((CURRENT == 2)); then
    found=(${(f)"$($whorl --help | sed -n 's/^  \([a-z]*\)  */\1:/p')"})
    _describe command found
else
    help=$($whorl $words[2] --help 2>/dev/null | sed '/^Example:/,$d')
    if [[ $words[CURRENT-1] == --format ]]; then
        compadd -- $(grep -oE -- '--format [a-z|]+' <<<$help | cut -d ' ' -f 2 | tr '|' '\n')
    elif [[ $PREFIX == -* ]]; then
        compadd -- --help $(grep -E '^( +-|Usage| +whorl)' <<<$help | grep -oE -- '--[a-z-]+')
    else
        _files
    fi
fi
