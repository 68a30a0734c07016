"""Detection of an image whose values are in other units than those of a model or a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from superpix._image.normalization import ValueSample
from superpix._typing import Floats, ValueRanges

# Other units shift every channel by a small factor, or most channels by a large one. A dark or
# bright scene may shift most channels by a small factor, as water does in the infrared.
_MAX_RATIO_OF_ALL, _MAX_MEDIAN_RATIO = 4, 100
_TYPICAL_FRACTION = 1 / 50  # of a declared range, which then replaces an image's median


@dataclass(frozen=True, slots=True)
class ValueMagnitudes:
    """Each channel's absolute values. Both fields are 0 for a channel of zeros."""

    medians: Floats  # of the values other than 0
    maxima: Floats

    @classmethod
    def from_sample(cls, sample: ValueSample) -> Self:
        channel_count = sample.values.shape[1]
        if not len(sample.values):
            return cls(np.zeros(channel_count), np.zeros(channel_count))
        values = np.sort(abs(np.concatenate([sample.values, sample.extremes])), axis=0)
        middle = (np.count_nonzero(values == 0, axis=0) + len(values)) // 2
        medians = values[np.minimum(middle, len(values) - 1), np.arange(channel_count)]
        return cls(medians, values[-1].copy())

    @classmethod
    def from_ranges(cls, ranges: ValueRanges) -> Self:
        maxima = np.abs(ranges).max(axis=1)
        return cls(maxima * _TYPICAL_FRACTION, maxima)

    @classmethod
    def combine(cls, images: Sequence[ValueMagnitudes]) -> Self:
        """Return the smallest medians and the largest maxima of `images`."""
        medians = np.array([image.medians for image in images])
        smallest = np.where(medians > 0, medians, np.inf).min(axis=0)
        maxima = np.max([image.maxima for image in images], axis=0)
        return cls(np.where(smallest < np.inf, smallest, 0), maxima)

    def validate(self, sample: ValueSample) -> None:
        image = self.from_sample(sample)
        is_known = (self.maxima > 0) & (image.maxima > 0)
        if not is_known.any():
            return
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratios = np.maximum(self.medians / image.maxima, image.medians / self.maxima)[is_known]
        if ratios.min() > _MAX_RATIO_OF_ALL or np.median(ratios) > _MAX_MEDIAN_RATIO:
            raise ValueError(
                f"the image has a maximum of {image.maxima.max():.4g}, but the training images "
                f"have {self.maxima.max():.4g}, which suggests other units; rescale the image, or "
                "set value_range and fit again"
            )
