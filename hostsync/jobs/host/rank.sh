# shellcheck shell=sh disable=SC2154,SC2034
# Runs where the ranks run, which may be a container, and in their environment: hence the prefix.

hs_fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# For when the ranks' PATH has no room for the basics.
hs_tool() {
    PATH=$PATH:/usr/bin:/bin "$@"
}

hs_enter() {
    [ -z "$hs_chdir" ] || cd "$hs_chdir" 2>/dev/null || hs_fail "cannot enter the directory $hs_chdir"
    case $hs_mpirun in */*) PATH=${hs_mpirun%/*}:$PATH ;; esac
    [ -n "$hs_venv" ] || return 0
    case $hs_venv in /*) ;; *) hs_venv=$PWD/$hs_venv ;; esac
    [ -x "$hs_venv/bin/python" ] || hs_fail "the venv $hs_venv has no working bin/python"
    if [ -f "$hs_venv/pyvenv.cfg" ] && [ -f "$hs_venv/bin/activate" ]; then
        # shellcheck disable=SC1091
        . "$hs_venv/bin/activate"
    fi
    # `activate` names the place where the venv was made, which a copy may not share.
    export VIRTUAL_ENV="$hs_venv" PATH="$hs_venv/bin:$PATH"
}

hs_find_mpi() {
    command -v "${hs_mpirun##*/}" >/dev/null || hs_fail "$hs_mpirun is not installed, or not on the PATH"
    case $("${hs_mpirun##*/}" --version 2>&1) in
        *"Open MPI"* | *OpenRTE*) hs_mpi=openmpi ;;
        *HYDRA*) hs_mpi=mpich ;;
        *) hs_fail "$hs_mpirun is neither Open MPI's nor MPICH's" ;;
    esac
}

hs_check() {
    hs_enter
    [ "$hs_launcher" != mpirun ] || command -v "${hs_mpirun##*/}" >/dev/null || hs_find_mpi
    [ "$hs_launcher$hs_node" != mpirun0 ] || hs_find_mpi
}

hs_note() {
    echo "$*" >>"$HOSTSYNC_FOLDER/events"
}

hs_tell() {
    echo "$*" 1<>"$HOSTSYNC_FOLDER/control"
}

# Output goes through a pipe, since `>/dev/stderr` would empty a file. The copier outlasts TERM, so
# that a rank's last words are kept. On a full disk it reads on, or the rank would die of SIGPIPE.
hs_copy() {
    trap '' TERM INT HUP
    PATH=$PATH:/usr/bin:/bin
    exec <"$1.pipe" 2>/dev/null
    cat >>"$1" || [ $? -gt 128 ] || { hs_note unsaved; exec cat >/dev/null; }
}

hs_exec_command() {
    hs_enter
    export PYTHONPATH="$HOSTSYNC_FOLDER/lib${PYTHONPATH:+:$PYTHONPATH}"
    # A shell's background commands ignore INT and QUIT, and only a newer `env` can undo that.
    if env --default-signal=INT /bin/sh -c : 2>/dev/null; then
        exec env --default-signal=INT,QUIT /bin/sh -c "$hs_command"
    fi
    exec /bin/sh -c "$hs_command"
}

# Slurm starts its tasks on the host, so each has to step into the container.
hs_exec_in_container() {
    read -r hs_engine <"$HOSTSYNC_FOLDER/engine"
    set --
    for hs_name in $hs_names $(hs_tool awk 'BEGIN { for (name in ENVIRON) if (name ~ /^SLURM_/) print name }'); do
        set -- "$@" --env "$hs_name"
    done
    # shellcheck disable=SC2016 # for the other shell
    exec "$hs_engine" exec "$@" "$hs_container" /bin/sh -c '. "$HOSTSYNC_FOLDER/rank.sh"; hs_exec_command'
}

# hs_run_rank RANK LOCAL_RANK LOCAL_SIZE
hs_run_rank() {
    hs_log=$HOSTSYNC_FOLDER/$1
    hs_tool mkfifo "$hs_log.out.pipe" "$hs_log.err.pipe" || return
    hs_copy "$hs_log.out" &
    hs_out=$!
    hs_copy "$hs_log.err" &
    hs_err=$!
    exec 2>/dev/null
    (
        exec >"$hs_log.out.pipe" 2>"$hs_log.err.pipe" </dev/null
        [ ! -e "$HOSTSYNC_FOLDER/stopping" ] || exit 143
        hs_note start "$1"
        export RANK="$1" LOCAL_RANK="$2" LOCAL_WORLD_SIZE="$3" NODE_RANK="$hs_node" HOSTSYNC_HOME="$hs_home"
        [ -z "$hs_rank_table" ] || export RANK_ID="$1" RANK_TABLE_FILE="$HOSTSYNC_FOLDER/rank_table.json"
        [ "$hs_launcher${hs_container:+ in a container}" != "srun in a container" ] || hs_exec_in_container
        hs_exec_command
    )
    hs_status=$?
    hs_note exit "$1" "$hs_status"
    [ "$hs_status" = 0 ] || hs_tell exit "$1" "$hs_status"
    return "$hs_status"
}

hs_start_ranks() {
    hs_local=0
    while [ "$hs_local" -lt "$hs_slots" ]; do
        hs_rank=$((hs_first_rank + hs_local))
        hs_run_rank "$hs_rank" "$hs_local" "$hs_slots" && hs_tell exit "$hs_rank" 0 &
        hs_local=$((hs_local + 1))
    done
    wait
}

# A task of mpirun or srun. They kill a task's process group almost at once, so the rank gets a session
# of its own, where it keeps its grace period and its exit status is seen.
hs_task() {
    hs_setsid=$(hs_tool command -v setsid)
    # shellcheck disable=SC2016 # for the other shell
    $hs_setsid /bin/sh -c '. "$HOSTSYNC_FOLDER/rank.sh"; hs_run_and_drain "$@"' sh "$@" && hs_tell exit "$1" 0
    exit
}

# Slurm kills what a task leaves behind, so the copiers get a moment to finish.
hs_run_and_drain() {
    hs_run_rank "$@"
    hs_status=$?
    for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
        kill -0 "$hs_out" || kill -0 "$hs_err" || break
        hs_tool sleep 0.05
    done
    exit "$hs_status"
}

hs_mpi_task() {
    if [ -n "${HOSTSYNC_RANK_TMPDIR-}" ]; then TMPDIR=$HOSTSYNC_RANK_TMPDIR; else unset TMPDIR; fi
    unset HOSTSYNC_RANK_TMPDIR
    if [ -n "${OMPI_COMM_WORLD_RANK-}" ]; then
        hs_task "$OMPI_COMM_WORLD_RANK" "$OMPI_COMM_WORLD_LOCAL_RANK" "$OMPI_COMM_WORLD_LOCAL_SIZE"
    fi
    hs_task "$PMI_RANK" "$MPI_LOCALRANKID" "$MPI_LOCALNRANKS"
}

hs_slurm_task() {
    hs_task "$SLURM_PROCID" "$SLURM_LOCALID" "$hs_slots"
}

# Raises the soft limit on open files to this many, or as far as it goes.
# shellcheck disable=SC3045 # dash and BusyBox have these flags
hs_allow_files() {
    [ "$(ulimit -Sn)" -lt "$1" ] || return 0
    ulimit -Sn "$1" || ulimit -Sn "$(ulimit -Hn)"
} 2>/dev/null

# A killed Open MPI leaves its session files, so they get a folder that goes with the job. The job's own
# will not do: they hold shared memory, and the home may be on NFS.
hs_enter_mpi() {
    hs_enter
    PATH=$PATH:$HOSTSYNC_FOLDER/bin
    hs_scratch=${TMPDIR:-/tmp}/hostsync-mpi.${HOSTSYNC_FOLDER##*/}
    export HOSTSYNC_RANK_TMPDIR="${TMPDIR-}"
    echo "$hs_scratch" >"$HOSTSYNC_FOLDER/scratch" && hs_tool mkdir -m 700 "$hs_scratch" 2>/dev/null &&
        export TMPDIR="$hs_scratch"
}

hs_run_daemon() {
    hs_enter_mpi
    # shellcheck disable=SC1091
    . "$HOSTSYNC_FOLDER/daemon"
}
