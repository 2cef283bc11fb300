# shellcheck shell=sh disable=SC2154,SC2034
# Finds this host's folder for a job. A home may be shared by all hosts, so each machine has a
# subfolder of its own, and one machine may stand for several hosts, so the name has the node's number.
jobs_folder=${HOME%/}/.hostsync/$project/jobs
machine_folder=$jobs_folder/$(uname -n)
folder=$machine_folder/$node.$key

# The machine may have been renamed since the launch.
find_folder() {
    [ -d "$folder" ] && return
    for other in "$jobs_folder"/*/"$node.$key"; do
        [ -d "$other" ] && folder=$other && return
    done
    return 1
}

# Opened for reading too, so that it never blocks.
tell() {
    [ -p "$folder/control" ] && echo "$*" 1<>"$folder/control"
}

# Prints what sets a living process apart from any later one with its number.
identity() {
    { read -r boot </proc/sys/kernel/random/boot_id && read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
    # shellcheck disable=SC2086 # split into fields
    set -- ${stat##*) }
    [ "$1" != Z ] && echo "$boot.${20}"
}

supervised() {
    { read -r pid born <"$folder/supervisor"; } 2>/dev/null && [ "$(identity "$pid")" = "$born" ]
}

nap() {
    sleep "$1" 2>/dev/null || sleep 1
}

find_python() {
    for python in python3 "$@"; do
        "$python" -ES -c 'import sys; sys.exit(sys.version_info < (3, 7))' 2>/dev/null && return
    done
    return 1
}
