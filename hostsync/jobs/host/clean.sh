# shellcheck shell=sh disable=SC2154
# Ends whatever is left of the jobs whose folders begin with $1, whether or not their supervisors live.

end_jobs() {
    for folder in "$1"*; do
        if supervised && ! grep -q '^done' "$folder/events"; then tell stop request; fi
    done
    hundredths_since_boot
    patience=$((now + grace + 1000))
    for folder in "$1"*; do
        while supervised && ! grep -q '^done' "$folder/events" && [ "$now" -lt "$patience" ]; do
            nap 0.1
            hundredths_since_boot
        done
    done
    sweep "HOSTSYNC_KEEPER=$1" 0 && sweep "HOSTSYNC_FOLDER=$1" "$grace"
    survivors=$?
    for folder in "$1"*; do
        [ ! -s "$folder/engine" ] || remove_containers "$(cat "$folder/engine")" "$folder" || return
        remove_scratch
    done
    [ "$survivors" = 0 ] || { echo "some of its processes cannot be killed" >&2 && return 1; }
}

# MPI's temporary folder. Ranks can write to the note of it, so only this job's name is accepted.
remove_scratch() {
    { read -r scratch <"$folder/scratch"; } 2>/dev/null || return 0
    case $scratch in /*/"hostsync-mpi.${folder##*/}") rm -rf "$scratch" ;; esac
}

remove_containers() {
    case $1 in docker | podman) ;; *) return 0 ;; esac
    containers=$("$1" ps --all --quiet --filter "label=hostsync.folder=$2") || return
    # shellcheck disable=SC2086 # a list of ids
    [ -z "$containers" ] || "$1" rm --force --volumes $containers >/dev/null
}

remove_empty_parents() {
    rmdir "$1" "$jobs_folder" "${jobs_folder%/*}" "$HOME/.hostsync" 2>/dev/null
    return 0
}

# $engine is set if the controller saw a container start and never saw it go.
clean_job() {
    find_folder
    own=$folder
    end_jobs "$own" && remove_containers "$engine" "$own" && rm -rf "$own" && remove_empty_parents "${own%/*}"
}

# Prints `found` if there is anything of the project's jobs on this machine.
find_jobs() {
    for folder in "$machine_folder"/*; do
        [ ! -d "$folder" ] || [ -O "$folder" ] || { echo sudo && return; }
    done
    if [ -d "$machine_folder" ] ||
        [ -n "$(marked "HOSTSYNC_FOLDER=$machine_folder/")$(marked "HOSTSYNC_KEEPER=$machine_folder/")" ]; then
        echo found
    fi
}

clean_machine() {
    end_jobs "$machine_folder/" && rm -rf "$machine_folder" && remove_empty_parents "$machine_folder"
}
