"""Errors that name the input which caused them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from superpix._typing import FilePath


class InputError(ValueError):
    """The file or array `source` cannot be used, for `reason`."""

    def __init__(self, source: FilePath, reason: str) -> None:
        self.source, self.reason = os.fspath(source), reason
        super().__init__(self.source, reason)

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


class InputTypeError(InputError, TypeError):
    """The `InputError` of a `TypeError`."""


class ErrorSource:
    """Turns a ValueError or TypeError of the block into an `InputError` of `source`, if any.

    An `InputError` passes unchanged, so the innermost source is the one that is reported. This is a
    class because a generator's overhead is measurable on small images.
    """

    __slots__ = ("_source",)

    def __init__(self, source: FilePath | None) -> None:
        self._source = source

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None or self._source is None or isinstance(error, InputError):
            return
        if isinstance(error, TypeError | ValueError):
            error_type = InputTypeError if isinstance(error, TypeError) else InputError
            raise error_type(self._source, str(error)) from error


@contextmanager
def catch_decoder_errors(path: FilePath, subject: str = "the file") -> Iterator[None]:
    """Report an exception of the block as damage to `path`.

    Decoders raise any exception type on corrupt data, so the block must hold only their calls.
    """
    try:
        yield
    except MemoryError, ImportError, InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # a file system error, such as EACCES
            raise
        cause = error.__cause__ or error  # rasterio chains GDAL's message
        raise InputError(path, f"{subject} is damaged or truncated ({cause})") from error
