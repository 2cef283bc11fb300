# The builds that a host keeps: a folder for each key, and beside it KEY.done once it is whole.
# shellcheck shell=sh disable=SC2154

builds=$HOME/.hostsync/$project/builds

case $action in
    list)
        printf '%s\n' "$builds"
        uname -sm
        # shellcheck disable=SC1091
        (. /etc/os-release && echo "$ID $VERSION_ID") 2>/dev/null || echo unknown
        for mark in "$builds"/*.done; do
            if [ -d "${mark%.done}" ]; then basename "$mark" .done; fi
        done
        ;;
    clear)
        umask 077
        rm -rf "$builds/${key:?}.done" "${builds:?}/${key:?}" && mkdir -p "$builds"
        ;;
    finish)
        [ -d "$builds/$key" ] && : >"$builds/$key.done"
        ;;
esac
