"""The groups `quantiles` and `histogram`."""

import numpy as np

from superpix import _core
from superpix._features.group import FeatureGroup, name_per_channel
from superpix._features.parts import RegionParts
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Floats

_BIN_COUNT = 8


def _compute_histograms(segmented: SegmentedImage) -> Floats:
    return _core.count_histograms(
        segmented.image.pixels, segmented.dense, segmented.count, _BIN_COUNT, segmented.ranges
    )


def _normalize_histograms(counts: Floats) -> Floats:
    return counts / np.maximum(counts[:, :_BIN_COUNT].sum(axis=1, keepdims=True), 1)


QUANTILES = FeatureGroup(
    name_per_channel("q25", "median", "q75"),
    lambda segmented: _core.measure_quartiles(
        segmented.image.pixels, segmented.dense, segmented.count
    ),
    # The sum is correct for a region within one tile. `_chunked` recomputes the other regions.
    pool=RegionParts.reduce_sum,
)
HISTOGRAM = FeatureGroup(
    name_per_channel(*(f"hist{index}" for index in range(_BIN_COUNT))),
    _compute_histograms,
    _normalize_histograms,
    needs_range=True,
    pool=RegionParts.reduce_sum,
)
