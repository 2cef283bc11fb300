# shellcheck shell=sh disable=SC2154
# send PATH: a file's bytes, $mark, and whether they are all there.
send() {
    if [ -f "$1" ] && cat -- "$1"; then
        printf '%s+' "$mark"
    else
        printf '%s-' "$mark"
    fi
}
export LC_ALL=C
