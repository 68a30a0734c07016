"""Quartiles of the regions that span several tiles.

Quartiles cannot be pooled from those of a region's parts, so the tiles pass on their value counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from superpix._typing import Array, Flags, Floats

_QUARTILES = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True, slots=True)
class ValueCounts:
    """The count of each value of one channel in each region, sorted by region and then by value."""

    ids: Array
    values: Array
    counts: Array

    @classmethod
    def from_unsorted(cls, ids: Array, values: Array, counts: Array) -> Self:
        """Sort the entries, and add up the `counts` of equal (id, value) pairs."""
        order = np.lexsort((values, ids))
        ids, values = ids[order], values[order]
        is_first = np.ones(len(ids), bool)
        is_first[1:] = (ids[1:] != ids[:-1]) | (values[1:] != values[:-1])
        starts = np.flatnonzero(is_first)
        return cls(ids[starts], values[starts], np.add.reduceat(counts[order], starts))

    @classmethod
    def merge(cls, parts: Sequence[ValueCounts]) -> Self:
        return cls.from_unsorted(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def select_entries(self, is_selected: Flags) -> ValueCounts:
        return ValueCounts(
            self.ids[is_selected], self.values[is_selected], self.counts[is_selected]
        )

    def compute_quartiles(self) -> tuple[Array, Floats]:
        """Return the region ids and a row for each, interpolated as in `numpy.percentile`."""
        ids, starts = np.unique(self.ids, return_index=True)
        cumulative_counts = np.cumsum(self.counts)
        areas = np.add.reduceat(self.counts, starts)
        lower_ranks, fractions = np.divmod((areas[:, None] - 1) * _QUARTILES, 1)
        lower_ranks += (cumulative_counts - self.counts)[starts, None]
        lower, upper = (
            self.values[np.searchsorted(cumulative_counts, ranks, "right")]
            for ranks in (lower_ranks, lower_ranks + (fractions > 0))
        )
        return ids, lower * (1 - fractions) + upper * fractions
