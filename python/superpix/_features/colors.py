"""The groups `color` and `lab`: means, standard deviations and extremes."""

import numpy as np

from superpix._features.group import FeatureGroup, name_per_channel
from superpix._features.parts import RegionParts
from superpix._regions import moments
from superpix._typing import Floats

_CHROMA_OFFSET = 128  # the working colors add it to a and b, to keep them positive


def _finalize_color(measurements: Floats) -> Floats:
    columns = measurements.copy()
    columns[:, moments.VARIANCES] = np.sqrt(measurements[:, moments.VARIANCES])
    return columns


def _finalize_lab(measurements: Floats) -> Floats:
    columns = measurements - (0, 0, _CHROMA_OFFSET, 0, _CHROMA_OFFSET, 0)
    columns[:, 1::2] = np.sqrt(measurements[:, 1::2])
    return columns


def _pool_color(parts: RegionParts, measurements: Floats) -> Floats:
    pooled = np.empty((len(parts.starts), measurements.shape[1]))
    pooled[:, moments.MEANS], pooled[:, moments.VARIANCES] = parts.pool_means_and_variances(
        measurements[:, moments.MEANS], measurements[:, moments.VARIANCES]
    )
    pooled[:, moments.MINIMA] = parts.reduce_min(measurements[:, moments.MINIMA])
    pooled[:, moments.MAXIMA] = parts.reduce_max(measurements[:, moments.MAXIMA])
    return pooled


def _pool_lab(parts: RegionParts, measurements: Floats) -> Floats:
    pooled = parts.pool_means_and_variances(measurements[:, ::2], measurements[:, 1::2])
    return np.stack(pooled, axis=2).reshape(len(parts.starts), -1)


COLOR = FeatureGroup(
    name_per_channel("mean", "std", "min", "max"),
    lambda segmented: segmented.moments[:, moments.BANDS],
    _finalize_color,
    pool=_pool_color,
)
LAB = FeatureGroup(
    lambda _: name_per_channel("lab_mean", "lab_std")("Lab"),
    lambda segmented: segmented.color_moments,
    _finalize_lab,
    needs_range=True,
    needs_gray_or_rgb=True,
    pool=_pool_lab,
)
