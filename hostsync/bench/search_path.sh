# Puts the benchmark on PATH: --bin-dir first, then the builds, then PATH itself, then the usual places.
# shellcheck shell=sh disable=SC2154

builds=${HOSTSYNC_HOME:-$HOME}/.hostsync/$project/builds
number=0
for built in $keys; do
    number=$((number + 1))
    export "SOURCE_$number=$builds/$built"
    for part in . bin build build/bin; do
        PATH=$builds/$built/$part:$PATH
    done
    for part in lib build build/lib build/release; do
        LD_LIBRARY_PATH=$builds/$built/$part${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
    export LD_LIBRARY_PATH
done
case $bin_dir in
    '') ;;
    \~ | \~/*) PATH=${HOSTSYNC_HOME:-$HOME}${bin_dir#?}:$PATH ;;
    *) PATH=$bin_dir:$PATH ;;
esac
export PATH="$PATH${usual_dirs:+:$usual_dirs}"
