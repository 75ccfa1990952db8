"""One process at a time in a folder."""

import contextlib
import errno
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import UsageError
from .manifest import MANIFEST

LOCK, MARKER = ".lock", ".in-use"


@contextlib.contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Make the folder and lock it. If it has no manifest in the end, leave no trace."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    with contextlib.ExitStack() as stack:
        stack.callback(remove_if_empty, *created)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_by_system(folder, wait) if _has_locks(folder) else _marked(folder))
        except OSError as error:
            raise UsageError(
                f"out={folder} cannot be written ({error.strerror}): use another out"
            ) from error
        yield


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def _has_locks(folder: Path) -> bool:
    """Some Lustre and NFS mounts have no `flock`."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


@contextlib.contextmanager
def _by_system(folder: Path, wait: bool) -> Iterator[None]:
    """The operating system's lock, which ends with the process."""
    path = folder / LOCK
    if path.is_symlink() or (path.exists() and path.stat().st_size):
        raise UsageError(f"{path} is another program's: move it, or use another out")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise UsageError(
                f"out={folder} is in use by another process: wait, or use another out"
            ) from None
        print(f"waiting for {folder}, which another process uses", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        # While held, so that nobody locks a file that is about to go. Windows allows it only after.
        is_left_over = not (folder / MANIFEST).exists() and not _unlinked(path)
        lock.release()
        if is_left_over:
            _unlinked(path)


def _unlinked(path: Path) -> bool:
    with contextlib.suppress(OSError):
        path.unlink(missing_ok=True)
        return True
    return False


@contextlib.contextmanager
def _marked(folder: Path) -> Iterator[None]:
    """A marker outlives a killed process, so nobody waits for one."""
    marker = folder / MARKER
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        raise UsageError(
            f"out={folder} is marked as in use, on a file system without locks: "
            f"wait, or delete {marker} if that process has ended"
        ) from None
    try:
        yield
    finally:
        marker.unlink(missing_ok=True)
