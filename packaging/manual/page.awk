# Turns a --help text into a man page. It is given `name`, `summary` and `version`.

function escaped(text) {
    gsub(/\\/, "&e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return "\\&" text
}

function enter(title) {
    if (section == title)
        return
    printf "%s.SH %s\n", is_verbatim ? ".fi\n" : "", title
    section = title
    is_verbatim = title == "SYNOPSIS" || title == "EXAMPLE"
    if (is_verbatim)
        print ".nf"
}

function trimmed(text) {
    sub(/^ +/, "", text)
    return text
}

BEGIN {
    printf ".TH %s 1 \"\" \"%s\"\n.SH NAME\n%s \\- %s\n", toupper(name), version, escaped(name),
        escaped(summary)
    enter("SYNOPSIS")
}

/^$/ {
    if (section == "SYNOPSIS")
        enter("DESCRIPTION")
    else
        starts_paragraph = 1
    next
}
section == "SYNOPSIS" { print escaped(substr($0, length("Usage: ") + 1)); next }
/^Example:$/ { enter("EXAMPLE"); next }
section == "EXAMPLE" { print escaped(substr($0, 3)); next }

# In the list of commands, a single word heads a group.
name == "whorl" && /^[A-Z][a-z]+$/ { enter("COMMANDS"); print ".SS " $0; next }
name == "whorl" && /^  [a-z]/ {
    printf ".TP\n.BR whorl\\-%s (1)\n%s\n", $1, escaped(trimmed(substr($0, length($1) + 3)))
    starts_paragraph = 0
    next
}

# An option's words in capitals, and its choices, belong to it. Its meaning follows.
/^ +-/ && match($0, /-[-a-z]+(, -[-a-z]+)*( [][A-Z:=\/]+| [a-z|]+  | prometheus)?/) {
    enter("OPTIONS")
    term = substr($0, RSTART, RLENGTH)
    meaning = trimmed(substr($0, RSTART + RLENGTH))
    sub(/ +$/, "", term)
    printf ".TP\n\\fB%s\\fR\n%s\n", escaped(term), escaped(meaning)
    starts_paragraph = 0
    next
}

{
    if (starts_paragraph)
        print ".PP"
    starts_paragraph = 0
    print escaped(trimmed($0))
}

END {
    enter("EXIT STATUS")
    print "Unless it is said otherwise above: 0 for success, 1 for a failure, 2 for a wrong call,"
    print "and 3 for a limit or condition that is not kept."
    enter("SEE ALSO")
    if (name != "whorl")
        print ".BR whorl (1)."
    print "The whole manual is in"
    print ".IR share/doc/whorl ,"
    print "below the prefix that whorl is installed in."
}
