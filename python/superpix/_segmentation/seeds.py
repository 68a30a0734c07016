"""Validation of the caller's seeds."""

import numpy as np
from numpy.typing import ArrayLike

from superpix._image.image import Image
from superpix._typing import Array, Flags, Labels


def validate_seeds(seeds: ArrayLike, image: Image) -> Labels:
    """Return `seeds` as rounded (row, column) pairs. A volume's planes count as one tall image."""
    seeds = np.asarray(seeds)
    layout = "(plane, row, col)" if image.is_volume else "(row, col)"
    if seeds.dtype.kind not in "uif" or seeds.shape[1:] != (len(image.shape),) or not len(seeds):
        raise ValueError(
            f"seeds has shape {seeds.shape} and dtype {seeds.dtype}; pass one or more {layout} "
            "tuples of numbers"
        )
    coordinates = np.floor(seeds + 0.5)
    is_inside = ((coordinates >= 0) & (coordinates < image.shape)).all(axis=1)
    _reject_seeds(seeds, ~is_inside, f"is outside the image; pass {layout} below {image.shape}")
    indices = np.ravel_multi_index(tuple(coordinates.astype(np.int64).T), image.shape)
    if image.valid is not None:
        is_valid = image.valid.ravel()[indices]
        _reject_seeds(seeds, ~is_valid, "has no data; pass seeds on valid pixels")
    is_duplicate = np.ones(len(seeds), bool)
    is_duplicate[np.unique(indices, return_index=True)[1]] = False
    _reject_seeds(seeds, is_duplicate, "repeats an earlier seed; pass distinct pixels")
    return np.column_stack(np.divmod(indices, image.shape[-1])).astype(np.int32)


def _reject_seeds(seeds: Array, is_invalid: Flags, reason: str) -> None:
    if is_invalid.any():
        index = int(is_invalid.argmax())
        raise ValueError(f"seed {index}, {seeds[index].tolist()}, {reason}")
