# shellcheck shell=sh disable=SC2154
# One idle container a host, into which ranks and MPI daemons are started.

# An engine's helpers may be shared with other containers, so they must not carry the job's mark.
run_engine() {
    (
        unset HOSTSYNC_KEEPER
        exec "$engine" "$@" 3<&- 4<&-
    )
}

has_image() {
    run_engine image inspect "$image" >/dev/null 2>&1
}

# With a choice, the engine that has the image wins, and then Docker.
choose_engine() {
    if [ "$engine" != auto ]; then
        command -v "$engine" >/dev/null && return
        echo "$engine is not installed" >&2
        return 1
    fi
    for engine in podman docker; do
        has_image && return
    done
    for engine in docker podman; do
        run_engine info >/dev/null 2>&1 && return
    done
    echo "neither docker nor podman works for this user" >&2
    return 1
}

pull_image() {
    [ "$pull" != always ] && has_image && return
    [ "$pull" != never ] || { echo "the image $image is not here, and --pull is never" >&2 && return 1; }
    note pulling
    run_engine pull --quiet "$image" >/dev/null
}

fetch_image() {
    choose_engine && pull_image
    tell fetched $? "$engine"
}

# with_run_arguments COMMAND... calls the command with the arguments of `docker run`.
with_run_arguments() {
    set -- "$@" run --detach --name "$container" --label "hostsync.project=$project" \
        --label "hostsync.job=$key" --label "hostsync.folder=$folder" --volume "$folder:$folder"
    for device in $devices; do
        [ -e "$device" ] || continue
        set -- "$@" --device "$device"
        case $device in /dev/kfd) set -- "$@" --group-add "$(stat -c %g "$device")" ;; esac
    done
    if [ -n "$nvidia" ] && [ -e /dev/nvidiactl ]; then
        case $engine in
            docker) set -- "$@" --gpus all ;;
            podman) set -- "$@" --device nvidia.com/gpu=all ;;
        esac
    fi
    # RDMA needs locked memory, but a rootless engine cannot grant more than its user has.
    # shellcheck disable=SC3045
    if [ "$(ulimit -H -l)" = unlimited ] || { [ "$engine" = docker ] && [ -e /dev/infiniband ]; }; then
        set -- "$@" --ulimit memlock=-1
    fi
    [ "$engine" = docker ] || set -- "$@" --annotation run.oci.keep_original_groups=1
    eval "$mounts"
    eval "set -- \"\$@\" $run_flags"
    "$@" --entrypoint /bin/sh "$image" -c 'while sleep 3600; do :; done'
}

missing_mount() {
    printf 'cannot mount %s, which does not exist\n' "$1" >&2
}

create_container() {
    engine=$1
    echo "$engine" >"$folder/engine" && note "engine $engine" && with_run_arguments run_engine >/dev/null
}

# Docker's processes belong to root, so they are signalled from inside.
end_container() {
    # shellcheck disable=SC2016 # for the other shell
    run_engine exec "$container" /bin/sh -c '. "$0/sweep.sh"; sweep "HOSTSYNC_FOLDER=$0" "$1"' \
        "$folder" "$grace" 2>/dev/null
    run_engine rm --force --volumes "$container" >/dev/null 2>&1 && rm -f "$folder/engine"
}
