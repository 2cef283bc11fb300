# shellcheck shell=sh disable=SC2154
# A shell or command step. The first line of output says whether the command is run; the rest is its own.
hostsync_found() (
    IFS=
    for path in $1; do
        [ -e "$path" ] && exit
    done
    exit 1
)

hostsync_run() {
    [ -z "$hostsync_executable" ] || exec "$hostsync_executable" -c "$hostsync_command"
    eval "$hostsync_command"
}

case $hostsync_chdir in '' | /*) ;; *) hostsync_chdir=./$hostsync_chdir ;; esac
if [ -n "$hostsync_chdir" ] && ! cd "$hostsync_chdir" 2>/dev/null; then
    echo chdir
elif [ -n "$hostsync_creates" ] && hostsync_found "$hostsync_creates"; then
    echo creates
elif [ -n "$hostsync_removes" ] && ! hostsync_found "$hostsync_removes"; then
    echo removes
else
    echo run
    if [ -n "$hostsync_dry_run" ]; then
        :
    elif [ -n "$hostsync_stdin" ]; then
        printf '%s\n' "$hostsync_stdin" | hostsync_run
    else
        hostsync_run
    fi
fi
