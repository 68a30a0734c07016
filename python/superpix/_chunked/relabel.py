"""Conversion of each tile's local labels to the raster's labels, at the requested count.

Under a mask, a tile may contain many mask components that are connected outside it, like the teeth
of a comb. Each component needs its own label in that tile. Here such isolated labels are merged
with their neighbors in other tiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from superpix._typing import Array, Flags, Labels


@dataclass(frozen=True, slots=True)
class LabelSummary:
    """What relabeling needs to know about one tile's labels."""

    areas: Array
    is_isolated: Flags  # whether a label touches no other label of this tile
    cross_tile_edges: Array  # rows of (label, flat index of an earlier tile, label in that tile)

    def __sizeof__(self) -> int:
        return self.areas.nbytes + self.is_isolated.nbytes + self.cross_tile_edges.nbytes


def compute_global_labels(segment_count: int, summaries: Sequence[LabelSummary]) -> list[Labels]:
    """Return for each tile, in row-major order, the raster's label for each local label."""
    offsets = np.cumsum([0, *(len(summary.areas) for summary in summaries)])
    label_count = int(offsets[-1])
    if label_count > 2**31:
        raise ValueError(
            f"{label_count:,} superpixels exceed the range of int32; pass fewer n_segments"
        )
    global_labels = np.arange(label_count, dtype=np.int32)
    if label_count > segment_count and any(len(summary.cross_tile_edges) for summary in summaries):
        global_labels = _merge_isolated_labels(summaries, offsets, label_count - segment_count)
    return np.split(global_labels, offsets[1:-1])


def _merge_isolated_labels(
    summaries: Sequence[LabelSummary], offsets: Array, max_merge_count: int
) -> Labels:
    """Merge the adjacent pairs that include an isolated label, by increasing combined area."""
    areas = np.concatenate([summary.areas for summary in summaries])
    is_isolated = np.concatenate([summary.is_isolated for summary in summaries])
    edges = np.concatenate([summary.cross_tile_edges for summary in summaries])
    edge_counts = [len(summary.cross_tile_edges) for summary in summaries]
    sources = edges[:, 0] + np.repeat(offsets[:-1], edge_counts)
    targets = edges[:, 2] + offsets[edges[:, 1]]
    is_candidate = is_isolated[sources] | is_isolated[targets]
    sources, targets = (labels[is_candidate].astype(np.int32) for labels in (sources, targets))

    shape = (len(areas), len(areas))
    candidates = csr_array((areas[sources] + areas[targets], (sources, targets)), shape)
    tree = minimum_spanning_tree(candidates).tocoo()
    selected = np.argsort(tree.data, kind="stable")[:max_merge_count]
    merges = csr_array((tree.data[selected], (tree.row[selected], tree.col[selected])), shape)
    return connected_components(merges, directed=False)[1].astype(np.int32)
