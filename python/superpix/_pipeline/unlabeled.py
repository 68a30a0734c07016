"""Detecting masks in which 0 marks unlabeled pixels, although `ignore_label` is not set.

Between scribbles, 0 covers the same content as the scribbled classes. A true background, as around
cracks, differs from its objects. A nearest-neighbor two-sample test separates the two cases.
"""

from collections.abc import Sequence

import numpy as np

from superpix._image.class_map import ClassMap, match_classes
from superpix._image.image import Image
from superpix._typing import Array, Floats

_MIN_ZERO_FRACTION = 0.75
_SAMPLE_SIZE, _MIN_SAMPLE_SIZE, _MAX_CHANNELS, _PATCH_RADIUS = 192, 8, 6, 4
# The limit separates scribbles from rare objects on photos, slides, scenes and volumes. Masks that
# label more pixels are less likely scribbles, so their limit is higher.
_MAX_BACKGROUND_OVERLAP, _OVERLAP_PER_LABELED_FRACTION = 0.25, 0.4


def measure_zero_overlap(image: Image, mask: ClassMap) -> float | None:
    """Return how far class 0 overlaps the other classes beyond what a true background would.

    The overlap is the fraction of class-0 pixels whose most similar sampled pixel has another
    class, which is 0.5 for identical content. Return None unless 0 fills most of `mask`.
    """
    mask = mask.restrict(image.valid)
    labeled = np.flatnonzero(is_labeled := mask.find_foreground())
    is_zero = mask.is_valid & ~is_labeled
    size = min(_SAMPLE_SIZE, len(labeled))
    if (
        size < _MIN_SAMPLE_SIZE
        or np.count_nonzero(is_zero) < _MIN_ZERO_FRACTION * image.valid_pixels
    ):
        return None
    rng = np.random.default_rng(0)
    zeros = rng.choice(np.flatnonzero(is_zero), size, replace=False)
    indices = np.append(zeros, rng.choice(labeled, size, replace=False))
    groups = np.append(np.full(size, -1), mask.indices.flat[indices[size:]])
    centers = image.pixels[np.unravel_index(indices, image.shape)].astype(float)
    channels = np.argsort(-_measure_separation(centers, groups))[:_MAX_CHANNELS]
    features = _standardize_features(_describe_patches(image, indices, channels))
    # Otherwise noisy features would hide the few that show a true object.
    features *= np.maximum(_measure_separation(features, groups), 1)
    features += rng.normal(0, 1e-3, features.shape)  # breaks the ties of flat areas
    norms = np.square(features).sum(axis=1)
    distances = norms - 2 * features[:size] @ features.T
    np.fill_diagonal(distances, np.inf)
    limit = (
        _MAX_BACKGROUND_OVERLAP + _OVERLAP_PER_LABELED_FRACTION * len(labeled) / image.valid_pixels
    )
    return float(np.mean(distances.argmin(axis=1) >= size)) - limit


def reject_unlabeled_zeros(overlaps: Sequence[float | None], classes: Array) -> None:
    """Raise if most masks are sparse, and their zeros resemble their other `classes`."""
    measured = [overlap for overlap in overlaps if overlap is not None]
    # Scribbles of a single class would leave nothing to learn.
    is_sparse = 2 * len(measured) >= len(overlaps) and np.sum(~match_classes(classes, [0])) >= 2
    if is_sparse and np.median(measured) > 0:
        raise ValueError(
            "class 0 fills most of the masks, and its pixels resemble those of the other classes; "
            "pass ignore_label=0 (--ignore-label 0) if 0 marks unlabeled pixels, or "
            "ignore_label=[] (--zero-is-class) if it is a class"
        )


def _standardize_features(features: Floats) -> Floats:
    features = features / np.maximum(
        abs(features).max(axis=0), 1e-300
    )  # so that squares cannot overflow
    return (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-30)


def _measure_separation(features: Floats, groups: Array) -> Floats:
    """Return each column's largest z-score of a class mean, relative to the zeros."""
    features = _standardize_features(features)
    zeros = features[groups < 0]
    means = np.array([features[groups == group].mean(axis=0) for group in np.unique(groups)])
    return abs(means - zeros.mean(axis=0)).max(axis=0) / np.maximum(zeros.std(axis=0), 0.1)


def _describe_patches(image: Image, flat_indices: Array, channels: Array) -> Floats:
    """Return the value, two local means and a local deviation of `channels` at each index."""
    *planes, rows, columns = (
        axis[:, None, None] for axis in np.unravel_index(flat_indices, image.shape)
    )
    offsets = np.arange(-_PATCH_RADIUS, _PATCH_RADIUS + 1)
    height, width = image.shape[-2:]
    index = (
        *planes,
        (rows + offsets[:, None]).clip(0, height - 1),
        (columns + offsets).clip(0, width - 1),
    )
    patches = image.pixels[*(axis[..., None] for axis in index), channels].astype(float)
    centers = patches[:, _PATCH_RADIUS, _PATCH_RADIUS]
    if image.valid is not None:
        patches = np.where(image.valid[index][..., None], patches, centers[:, None, None])
    patches /= max(abs(patches).max(), 1e-300)  # so that squares cannot overflow
    inner = slice(_PATCH_RADIUS - 1, _PATCH_RADIUS + 2)
    return np.hstack(
        [
            patches[:, _PATCH_RADIUS, _PATCH_RADIUS],
            patches[:, inner, inner].mean(axis=(1, 2)),
            patches.mean(axis=(1, 2)),
            patches.std(axis=(1, 2)),
        ]
    )
