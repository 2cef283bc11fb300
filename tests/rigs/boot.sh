#!/bin/sh
# Process 1 of a namespace host: mounts its files, changes root, and lives until stdin closes.
# The kernel then ends all the host's processes, and its mounts and links go with them.
set -eu
folder=$1 name=$2
read -r outer_pid _ </proc/self/stat
cd "$folder/root"
mount --no-mtab --bind . "$folder/root"
mount --no-mtab -t tmpfs layers "$folder/layers"
cd "$folder/layers"
mkdir etc etc.work usr usr.work
cd "$folder/root"
mount --no-mtab --no-canonicalize --all --fstab "$folder/fstab"
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/std* dev/
ln -s pts/ptmx dev/ptmx
echo "$name" >proc/sys/kernel/hostname
echo "$name" >etc/hostname
pivot_root . mnt
umount --no-mtab --lazy /mnt
cd /
echo "$outer_pid"
# With SIGCHLD ignored, orphans are reaped.
exec env --ignore-signal=CHLD cat >/dev/null 2>&1
