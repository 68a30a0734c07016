"""Processing the input files a few at a time, so that memory does not grow with their number."""

import errno
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from threading import RLock

from tqdm import tqdm
lazy from distributed import Client

from superpix._cli.file_names import escape_path
from superpix._errors import InputError
from superpix._validation import resolve_thread_count
lazy from superpix._chunked.execution import Executor


class SkippedInputError(Exception):
    """One input cannot be used, for the reason in `__cause__`. The others are still processed."""


@contextmanager
def skip_on_read_error() -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError, TypeError, ValueError) as error:
        raise SkippedInputError from error


@contextmanager
def skip_on_input_error() -> Iterator[None]:
    """For a block that writes, where any other error, such as a full disk, ends the run."""
    try:
        yield
    except InputError as error:
        raise SkippedInputError from error
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise SkippedInputError from ValueError(
            "the name of its result would be too long; shorten it"
        )


class BatchRunner:
    def __init__(self, paths: Sequence[str], arguments: Namespace) -> None:
        tqdm.set_lock(RLock())  # the default is a system semaphore, which Ctrl-C would leak
        self.paths, self.is_quiet = paths, arguments.quiet
        self.scheduler: str | None = getattr(arguments, "scheduler", None)
        self.skipped_count, self._has_reported = 0, False
        self._core_count = resolve_thread_count(arguments.n_jobs)
        self._job_count = min(self._core_count, len(paths))
        self.threads_per_image = self._core_count // self._job_count

    def connect_cluster(self) -> AbstractContextManager[object]:
        """Return a context in which Dask uses the cluster of `--scheduler`, if there is one."""
        return Client(self.scheduler, timeout=10) if self.scheduler else nullcontext()

    def create_executor(self) -> Executor:
        return Executor(self._core_count, self.is_quiet)

    def report_error(self, path: str, error: object, is_skipped: bool = True) -> None:
        self.skipped_count += is_skipped
        self._has_reported = True
        if isinstance(error, MemoryError):
            error = "out of memory"
        elif isinstance(error, OSError) and error.filename == path:
            error = error.strerror
        names_path = isinstance(error, InputError) and error.source == path
        message = str(error) if names_path else f"{path}: {error}"
        tqdm.write(f"superpix: {escape_path(message)}", sys.stderr)

    def print_summary(self, output: Path) -> int:
        """Print how many images were processed, and return the exit status."""
        if not self.is_quiet:
            count = f"{len(self.paths) - self.skipped_count} of {len(self.paths)}"
            print(f"superpix: {count} images in {escape_path(output)}", file=sys.stderr)
        return int(self._has_reported)

    def process_all(self, process: Callable[[str], None]) -> None:
        with self.connect_cluster():
            for _ in self.iterate_results(process):
                pass

    def iterate_results[T](self, process: Callable[[str], T]) -> Iterator[tuple[str, T]]:
        """Yield each usable path with its result, in order, and report the other paths."""

        def try_process(path: str) -> T | SkippedInputError:
            try:
                return process(path)
            except SkippedInputError as error:
                return error

        # This thread only waits, so it receives Ctrl-C at once, however long an image takes.
        pool = ThreadPoolExecutor(self._job_count)
        try:
            results = pool.map(try_process, self.paths, buffersize=max(2 * self._job_count - 2, 1))
            for path, result in zip(
                tqdm(self.paths, unit="image", disable=self.is_quiet), results, strict=True
            ):
                if isinstance(result, SkippedInputError):
                    self.report_error(path, result.__cause__)
                else:
                    yield path, result
        finally:
            is_interrupted = isinstance(sys.exception(), KeyboardInterrupt | GeneratorExit)
            pool.shutdown(wait=not is_interrupted, cancel_futures=True)
