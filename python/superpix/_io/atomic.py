"""Atomic replacement of output files."""

import errno
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from superpix._typing import FilePath

_scratch_directories: set[Path] = set()
_lock = threading.Lock()  # keeps `remove_unfinished_files` from splitting a file from its sidecars


@contextmanager
def replace_atomically(path: FilePath, sidecar_paths: Iterable[FilePath] = ()) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds.

    Other files in the temporary directory move with it, and those of `sidecar_paths` that were not
    rewritten are removed. If the block leaves that directory empty, nothing changes.
    """
    path = Path(os.path.realpath(path))
    _validate_target(path)
    with create_scratch_directory(path.parent) as directory:
        yield directory / path.name
        # The main file moves last, so that a new file never appears without its sidecars.
        sources = sorted(directory.iterdir(), key=lambda source: source.name == path.name)
        targets = {path.with_name(source.name): source for source in sources}
        for target, source in targets.items():
            _validate_target(target)
            with source.open("rb") as file:
                os.fsync(file.fileno())
            _copy_permissions(target, source)
        with _lock:
            for target, source in targets.items():
                source.replace(target)
            for sidecar in map(Path, sidecar_paths if targets else ()):
                if sidecar.parent.resolve() / sidecar.name not in targets and sidecar.is_file():
                    sidecar.unlink()


@contextmanager
def create_scratch_directory(parent: FilePath) -> Iterator[Path]:
    """Yield a new hidden directory in `parent`, and remove it afterward."""
    Path(parent).mkdir(parents=True, exist_ok=True)
    with _lock:
        directory = Path(tempfile.mkdtemp(prefix=".partial-", dir=parent))
        _scratch_directories.add(directory)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        _scratch_directories.discard(directory)


def remove_unfinished_files() -> None:
    """Remove all scratch directories before `os._exit`. Later writes block forever."""
    _lock.acquire()
    for directory in list(_scratch_directories):
        shutil.rmtree(directory, ignore_errors=True)


def reject_overwrite(path: FilePath, source_paths: Iterable[FilePath]) -> None:
    for source in source_paths:
        if os.path.exists(path) and os.path.exists(source) and Path(path).samefile(source):
            raise ValueError(f"{path} is the source and would be overwritten; pass another path")


def _validate_target(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, "the output path is a directory", str(path))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "the output path is not a regular file", str(path))
    if not (mode & 0o222 and os.access(path, os.W_OK)):  # root passes `access` at any mode
        raise PermissionError(errno.EACCES, "the output file is read-only", str(path))


def _copy_permissions(original: Path, replacement: Path) -> None:
    if not original.exists():
        return
    status = original.stat()
    # A user may be allowed to set only the group, and some file systems store neither.
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(replacement, owner, group)
    with suppress(PermissionError):
        replacement.chmod(stat.S_IMODE(status.st_mode))
