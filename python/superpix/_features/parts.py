"""Reductions that combine the measurements of a region's parts in different tiles."""

import numpy as np

from superpix._typing import Array, Floats


class RegionParts:
    """A row for each part, sorted by region. Each region's rows begin at its entry in `starts`.

    The measurements of a part without pixels are NaN.
    """

    def __init__(self, area: Floats, starts: Array) -> None:
        self.starts = starts
        self.total = np.add.reduceat(area, starts)  # the area of each region
        self._region_indices = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(area)))
        self._has_pixels = area[:, None] > 0
        self.area_fractions = (area / np.maximum(self.total, 1)[self._region_indices])[:, None]

    def reduce_sum(self, values: Floats) -> Floats:
        return np.add.reduceat(np.where(self._has_pixels, values, 0), self.starts)

    def reduce_mean(self, values: Floats) -> Floats:
        return self.reduce_sum(values * self.area_fractions)

    def reduce_weighted_mean(
        self, values: Floats, weights: Floats, default: Floats | float
    ) -> Floats:
        """Return `default` for a region whose `weights` sum to 0."""
        weight_sums = self.reduce_sum(weights)
        means = self.reduce_sum(values * weights) / np.where(weight_sums > 0, weight_sums, 1)
        return np.where(weight_sums > 0, means, default)

    def reduce_min(self, values: Floats) -> Floats:
        return np.fmin.reduceat(values, self.starts)

    def reduce_max(self, values: Floats) -> Floats:
        return np.fmax.reduceat(values, self.starts)

    def pool_means(self, means: Floats) -> tuple[Floats, Floats]:
        """Return the pooled means, and each part's offset from them."""
        # Subtracting the minimum keeps a constant exact, and avoids cancellation for large means.
        origin = self.reduce_min(means)
        pooled = origin + self.reduce_mean(means - origin[self._region_indices])
        return pooled, means - pooled[self._region_indices]

    def pool_means_and_variances(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        pooled, offsets = self.pool_means(means)
        return pooled, self.reduce_mean(variances + offsets**2)
