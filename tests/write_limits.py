"""A full disk, simulated by a limit on the size of files."""

import resource
from contextlib import contextmanager


@contextmanager
def limit_file_size(byte_count):
    """Python ignores SIGXFSZ, so a write past `byte_count` fails with EFBIG."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_directory(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}
