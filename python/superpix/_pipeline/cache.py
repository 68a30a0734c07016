"""The disk cache of feature tables.

Its keys hash the decoded images and masks. They therefore cover everything that the readers use,
such as no-data masks, attributes, palettes and sidecar files.
"""

import dataclasses
import os
from collections.abc import Callable

import joblib
import numpy as np
from sklearn.utils.validation import check_memory

from superpix._errors import ErrorSource
from superpix._functions.objects import boundaries
from superpix._inputs.adapters import get_source_name
from superpix._inputs.object_types import is_path
from superpix._pipeline.batch import Batch
from superpix._pipeline.image_reader import ImageReader
from superpix._pipeline.targets import Targets


def contains_user_function(value: object) -> bool:
    """Return whether `value` holds a callable, whose result may depend on any global state."""
    if isinstance(value, dict):
        return any(map(contains_user_function, value.values()))
    if isinstance(value, list | tuple):
        return any(map(contains_user_function, value))
    return callable(value) and value is not boundaries


def compute_hash(value: object) -> str:
    """Return a hash of `value`. Unlike `joblib.hash`, it includes the masks of masked arrays."""
    if isinstance(value, np.ma.MaskedArray):
        return compute_hash(["masked", value.data, np.ma.getmaskarray(value)])
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        value = list(map(compute_hash, value))
    return joblib.hash(value)


def run_cached[T](
    memory: object,
    settings_hash: str,
    reader: ImageReader,
    targets: Targets | None,
    work: Callable[[Batch, int], list[T]],
    batch: Batch,
    threads: int,
) -> list[T]:
    """Return `work(batch, threads)`, from `memory` if it has the result for the same inputs."""
    hashes = [settings_hash]
    for index, sample in batch:
        with ErrorSource(get_source_name(sample, index)):
            image = reader.read_image(sample)
            mask = None if targets is None else targets.read_mask(index, image.metadata)
        hashes.append(compute_hash([index, image, mask]))
    compute = check_memory(os.fspath(memory) if is_path(memory) else memory).cache(
        _compute_entry, ignore=["work"]
    )
    return compute(joblib.hash(hashes), lambda: work(batch, threads))


def _compute_entry[T](key: str, work: Callable[[], T]) -> T:
    return work()
