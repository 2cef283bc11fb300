# shellcheck shell=sh disable=SC2154
# The user's own key on a host.

# inspect_key BLOB
inspect_key() {
    if has_key "$1"; then echo "present yes"; fi
    for place in "$HOME" "$HOME/.ssh" "$authorized_keys"; do
        if [ -n "$(find "$place/." "$place" -prune ! -type l \( -perm -020 -o -perm -002 \) 2>/dev/null)" ]; then
            printf 'open %s\n' "~${place#"$HOME"}"
        fi
    done
}

# install_key BLOB LINE: sshd ignores a file that others can write, so that is mended too.
install_key() {
    chmod go-w "$HOME/.ssh" "$authorized_keys" 2>/dev/null
    if ! has_key "$1"; then
        open_record user && edit_file "$record/user/added" with_line "$2" && join_record user &&
            edit_file "$authorized_keys" with_line "$2" || return
        echo "added yes"
    fi
    rely_on_key "$1"
}

# rely_on_key BLOB: another host of the same home may have added it.
rely_on_key() {
    if LC_ALL=C grep -qF -e " $1" "$record/user/added" 2>/dev/null; then join_record user; fi
}

list_added_keys() {
    [ -d "$record/user" ] || return 0
    echo "recorded yes"
    list_members user
    [ -f "$record/user/added" ] || return 0
    while IFS= read -r line; do
        if has_line "$line"; then printf 'added %s\n' "$line"; fi
    done <"$record/user/added"
}

remove_added_keys() {
    if [ -f "$record/user/added" ]; then
        while IFS= read -r line; do
            if has_line "$line"; then edit_file "$authorized_keys" without_line "$line" || return; fi
        done <"$record/user/added"
    fi
    close_record user
}
