"""Segmentation of one tile, given the results of its earlier neighbors.

A tile segments its core and a halo, except for the pixels that earlier tiles own. It then owns the
superpixels that overlap its core. Every boundary between the superpixels of two tiles was therefore
drawn by the algorithm, and there are no seams.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from superpix import _core
from superpix._chunked.relabel import LabelSummary
from superpix._chunked.statistics import RasterStatistics
from superpix._chunked.tile_grid import compute_overlap
from superpix._image.image import Image
from superpix._regions.graph import AdjacencyEdges
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, Flags, Labels, Window, get_window_shape


@dataclass(frozen=True, slots=True)
class TileSegmentation:
    """The superpixels that one tile owns, run-length encoded."""

    runs: Array
    origin: tuple[int, int]  # of the runs, in the raster
    output_labels: Labels  # the value that is painted for each label in `runs`
    count_residual: float  # missing superpixels, which the next tile of the 2 x 2 block adds
    summary: LabelSummary | None  # None after relabeling

    @property
    def label_count(self) -> int:
        return len(self.output_labels)

    def __sizeof__(self) -> int:
        return self.runs.nbytes


def segment_tile(
    segmenter: Segmenter,
    statistics: RasterStatistics,
    core: Window,
    window: Window,
    image: Image,
    edges: Array | None,
    neighbors: Sequence[TileSegmentation],
    neighbor_flat_indices: Sequence[int],
    previous_in_block: TileSegmentation | None,
) -> TileSegmentation:
    """`image` and `edges` cover `window`. `neighbors` are the tiles of earlier phases."""
    unowned = paint_tiles(window, neighbors) < 0 if neighbors else None
    if image.valid is not None:
        unowned = image.valid if unowned is None else unowned & image.valid
    pixel_count = image.shape[0] * image.shape[1] if unowned is None else np.count_nonzero(unowned)
    density = min(statistics.segment_count / max(statistics.valid_pixel_count, 1), 1)
    residual = previous_in_block.count_residual if previous_in_block else 0.0
    expected_count = density * pixel_count
    correction = np.clip(residual, -expected_count / 3, expected_count / 3)
    segmenter = replace(
        statistics.apply_edge_scale(segmenter, edges),
        n_segments=max(1, round(expected_count + correction)),
        region_size=None,
    )
    masked_image = replace(image, valid=unowned)
    colors = statistics.color_scale.convert_image(masked_image)
    labels = segmenter.segment(masked_image, colors=colors).labels

    is_owned = _find_owned_labels(labels, compute_overlap(window, core))
    new_labels = np.where(is_owned, np.cumsum(is_owned) - 1, -1).astype(np.int32)
    owned_count = int(is_owned[:-1].sum())
    runs, areas = _core.store_runs(labels, new_labels, owned_count)
    tile = TileSegmentation(
        runs,
        (window[0].start, window[1].start),
        np.arange(owned_count, dtype=np.int32),
        residual + density * areas.sum() - owned_count,
        LabelSummary(areas, np.zeros(owned_count, bool), np.empty((0, 3), np.int64)),
    )
    has_isolated_neighbor = any(
        neighbor.summary and neighbor.summary.is_isolated.any() for neighbor in neighbors
    )
    if image.valid is None and not has_isolated_neighbor:
        return tile
    adjacency = _find_adjacency(window, tile, neighbors, neighbor_flat_indices)
    return replace(tile, summary=LabelSummary(areas, *adjacency))


def _find_owned_labels(labels: Labels, core: Window) -> Flags:
    """Return whether each label overlaps `core`. An extra last entry absorbs the label -1."""
    rows, columns = core
    is_owned = np.ones(labels.max() + 2, bool)
    for halo in (
        labels[: rows.start],
        labels[rows.stop :],
        labels[:, : columns.start],
        labels[:, columns.stop :],
    ):
        is_owned[halo] = False
    # Superpixels are connected, so one in the halo can enter the core only through its border.
    core_labels = labels[core]
    for border in (core_labels[0], core_labels[-1], core_labels[:, 0], core_labels[:, -1]):
        is_owned[border] = True
    return is_owned


def _find_adjacency(
    window: Window,
    tile: TileSegmentation,
    neighbors: Sequence[TileSegmentation],
    neighbor_flat_indices: Sequence[int],
) -> tuple[Flags, Array]:
    """Return `is_isolated` and `cross_tile_edges` for the `LabelSummary` of `tile`."""
    rows, columns = (slice(span.start - 1, span.stop + 1) for span in window)
    labels, offsets = paint_tiles_consecutively((rows, columns), [tile, *neighbors])
    lower, upper = AdjacencyEdges.from_labels(labels, offsets[-1]).pairs.T
    is_internal = upper < tile.label_count
    is_isolated = np.ones(tile.label_count, bool)
    is_isolated[lower[is_internal]] = is_isolated[upper[is_internal]] = False
    is_crossing = (lower < tile.label_count) & ~is_internal
    lower, upper = lower[is_crossing], upper[is_crossing]
    owners = np.searchsorted(offsets, upper, "right") - 1
    flat_indices = np.array([0, *neighbor_flat_indices])[owners]
    return is_isolated, np.column_stack([lower, flat_indices, upper - offsets[owners]])


def paint_tiles(window: Window, tiles: Sequence[TileSegmentation]) -> Labels:
    """Return the `output_labels` of `tiles` in `window`, and -1 in all other pixels."""
    labels = np.full(get_window_shape(window), -1, np.int32)
    for tile in tiles:
        top, left = window[0].start - tile.origin[0], window[1].start - tile.origin[1]
        _core.paint_runs(tile.runs, tile.output_labels, top, left, labels)
    return labels


def paint_tiles_consecutively(
    window: Window, tiles: Sequence[TileSegmentation]
) -> tuple[Labels, Labels]:
    """Return labels in which tile `i` has the range `offsets[i]:offsets[i + 1]`, and `offsets`."""
    offsets = np.cumsum([0, *(tile.label_count for tile in tiles)], dtype=np.int32)
    shifted_tiles = [
        replace(tile, output_labels=tile.output_labels + offset)
        for tile, offset in zip(tiles, offsets[:-1], strict=True)
    ]
    return paint_tiles(window, shifted_tiles), offsets
