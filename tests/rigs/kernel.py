"""The namespace calls that have no command-line tool."""

import contextlib
import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

_libc = ctypes.CDLL(None, use_errno=True)
_CLONE_FS, _AT_FDCWD = 0x200, -100
_OPEN_TREE, _OPEN_TREE_CLONE = 428, 1
_MOVE_MOUNT, _MOVE_MOUNT_F_EMPTY_PATH = 429, 4


def _checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@contextlib.contextmanager
def in_network_of(pid):
    """Move the calling thread, whose new threads and processes inherit the move."""
    with open("/proc/thread-self/ns/net") as before, open(f"/proc/{pid}/ns/net") as target:
        _checked(_libc.setns(target.fileno(), 0))
        try:
            yield
        finally:
            _checked(_libc.setns(before.fileno(), 0))


def bind_into(pid, source, target):
    """Mount a directory of ours in another process's mount namespace, where it is out of sight."""

    def attach():
        tree = _checked(
            _libc.syscall(_OPEN_TREE, _AT_FDCWD, os.fsencode(source), _OPEN_TREE_CLONE | os.O_CLOEXEC)
        )
        try:
            with open(f"/proc/{pid}/ns/mnt") as namespace:
                _checked(_libc.unshare(_CLONE_FS))
                _checked(_libc.setns(namespace.fileno(), 0))
            _checked(
                _libc.syscall(
                    _MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(target), _MOVE_MOUNT_F_EMPTY_PATH
                )
            )
        finally:
            os.close(tree)

    # A thread cannot come back from another mount namespace, so spend one.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(attach).result()
