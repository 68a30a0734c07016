"""Computation of Dask collections for the command line, on threads or on a cluster."""

from dataclasses import dataclass
from functools import partial
from threading import Lock

from tqdm import tqdm
lazy import dask
lazy import dask.array as da
lazy import dask.dataframe as dd
lazy from distributed import as_completed, futures_of
lazy from tqdm.dask import TqdmCallback

_PERSIST_LOCK = Lock()  # one collection at a time, because each uses all threads


@dataclass(frozen=True, slots=True)
class Executor:
    thread_count: int  # ignored on a cluster
    quiet: bool  # whether to hide the progress bar

    def persist[T: (da.Array, dd.DataFrame)](self, collection: T) -> T:
        """Compute all chunks of `collection` and keep them in memory. Raise any task's error."""
        create_progress_bar = partial(tqdm, leave=False, disable=self.quiet)
        with _PERSIST_LOCK:
            with (
                dask.config.set(num_workers=self.thread_count),
                TqdmCallback(tqdm_class=create_progress_bar, unit="task"),
            ):
                persisted = collection.persist()
            if dask.config.get("scheduler", None) == "dask.distributed":
                futures = futures_of(persisted)
                completed = as_completed(futures)
                for future in create_progress_bar(completed, total=len(futures), unit="tile"):
                    if future.status != "finished":
                        future.result()
        return persisted
