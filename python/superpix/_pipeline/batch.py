"""Processing a list of images in batches, on joblib's threads or workers."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from superpix._image.source import ImageSource
from superpix._pipeline.image_reader import Sample

type Batch = Sequence[tuple[int, Sample]]  # samples with their indices in X

# Sizes count the images' values. A batch is one task.
_BATCH_SIZE, _PENDING_SIZE_PER_JOB, _ASSUMED_FILE_SIZE = 2**20, 2**25, 2**20
_MAX_BATCH_LENGTH, _MIN_BATCHES_PER_JOB = 64, 8


def run_batches[T](
    work: Callable[[Batch, int], list[T]],
    samples: Sequence[Sample],
    n_jobs: int | None,
    verbose: int,
) -> Iterator[T]:
    """Yield a result for each sample, in order. `work` gets a batch and its thread count."""
    job_count = effective_n_jobs(n_jobs)
    max_length = (
        len(samples) // (_MIN_BATCHES_PER_JOB * job_count) if job_count > 1 else len(samples)
    )
    batches = list(_split_batches(samples, min(_MAX_BATCH_LENGTH, max(1, max_length))))
    threads = max(1, job_count // len(samples))  # idle cores become threads per image
    with (
        Parallel(min(job_count, len(batches)), prefer="threads") as parallel,
        tqdm(total=len(samples), unit="image", disable=not verbose) as progress,
    ):
        # joblib would run ahead of a slow consumer without bound, so it gets a group at a time.
        for group in batched(batches, _count_pending_batches(batches, job_count), strict=False):
            for results in parallel(delayed(work)(batch, threads) for batch in group):
                progress.update(len(results))
                yield from results


def _estimate_size(sample: Sample) -> int:
    shape = getattr(sample.metadata if isinstance(sample, ImageSource) else sample, "shape", None)
    return _ASSUMED_FILE_SIZE if shape is None else math.prod(shape)


def _split_batches(samples: Sequence[Sample], max_length: int) -> Iterator[Batch]:
    batch, size = [], 0
    for index, sample in enumerate(samples):
        batch.append((index, sample))
        size += _estimate_size(sample)
        if len(batch) == max_length or size >= _BATCH_SIZE or index == len(samples) - 1:
            yield batch
            batch, size = [], 0


def _count_pending_batches(batches: Sequence[Batch], job_count: int) -> int:
    if job_count == 1:
        return 1
    max_size = max(sum(_estimate_size(sample) for _, sample in batch) for batch in batches)
    return job_count * max(1, _PENDING_SIZE_PER_JOB // max(max_size, 1))
