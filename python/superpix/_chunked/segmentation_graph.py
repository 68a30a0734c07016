"""The task graph that segments a raster tile by tile.

The tiles run in four interleaved phases, so that no two neighbors run concurrently:

    0 1 0 1
    2 3 2 3
"""

from collections.abc import Iterable, Sequence
from math import ceil, prod, sqrt
from operator import attrgetter

from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

from superpix import _core
from superpix._chunked.backpressure import add_barriers, add_chunk_reads
from superpix._chunked.sources import SegmentationSources
from superpix._chunked.statistics import SampleValidator, add_statistics_tasks
from superpix._chunked.task_graph import GraphBuilder
from superpix._chunked.tile_grid import TileGrid, TileIndex
from superpix._chunked.tile_segmentation import segment_tile
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Spacing, Window

HALO_SUPERPIXELS, _MIN_TILE_SUPERPIXELS = 3, 8  # in superpixel side lengths
_MIN_TILE_SIZE = 256  # in pixels


class SegmentationGraph:
    """The tasks that compute each tile's `TileSegmentation`. Callers add theirs to `graph`."""

    def __init__(
        self,
        sources: SegmentationSources,
        segmenter: Segmenter,
        validate_sample: SampleValidator | None = None,
        max_chunk_size: int | None = None,
    ) -> None:
        """Chunks that are longer than `max_chunk_size` are split before they form tiles."""
        chunk_grid = sources.image.grid
        if max_chunk_size:
            chunk_grid = chunk_grid.split_large_tiles(max_chunk_size)
        self.grid, self.halo = plan_tiles(chunk_grid, segmenter, sources.decoder.spacing)
        names = [raster.name if raster else None for raster in sources.rasters]
        self.token = tokenize(names, segmenter, sources.decoder, validate_sample, max_chunk_size)
        self._tile_name, self._summary_name = f"segment-{self.token}", f"summary-{self.token}"
        self._sources = sources

        self.graph = GraphBuilder()
        self.statistics = add_statistics_tasks(
            self.graph, self.token, self.grid, sources, segmenter, validate_sample
        )
        schedule = add_barriers(
            self.graph, self._tile_name, self.grid, self._summary_name, self.statistics
        )
        self._reads = add_chunk_reads(self.graph, sources.chunked_arrays, schedule)
        for index in self.grid.iterate_indices():
            self._add_tile_tasks(segmenter, index)

    def get_tile(self, index: TileIndex) -> TaskRef:
        return TaskRef((self._tile_name, *index))

    def list_tiles(self, indices: Iterable[TileIndex]) -> List:
        return List(*map(self.get_tile, indices))

    def list_summaries(self) -> List:
        """Return the `LabelSummary` tasks of all tiles, in row-major order."""
        indices = self.grid.iterate_indices()
        return List(*(TaskRef((self._summary_name, *index)) for index in indices))

    def create_image_task(self, window: Window) -> Task:
        """Return an inline task that reads `window` as an `Image` in the segmentation's pass."""
        return self._sources.create_image_task(self.graph, window, self._reads)

    def _add_tile_tasks(self, segmenter: Segmenter, index: TileIndex) -> None:
        core, window = self.grid.get_window(index), get_halo_window(self.grid, index, self.halo)
        neighbors = [
            neighbor
            for neighbor in sorted(
                self.grid.find_overlapping_tiles(core, self.halo), key=_get_phase
            )
            if _get_phase(neighbor) < _get_phase(index)
        ]
        same_block = [
            neighbor for neighbor in neighbors if _get_block(neighbor) == _get_block(index)
        ]
        tile = self.graph.add_task(
            (self._tile_name, *index),
            segment_tile,
            segmenter,
            self.statistics,
            core,
            window,
            self.create_image_task(window),
            self._sources.create_edges_task(self.graph, window, self._reads),
            self.list_tiles(neighbors),
            [row * self.grid.tile_counts[1] + column for row, column in neighbors],
            self.get_tile(same_block[-1]) if same_block else None,
        )
        self.graph.add_task((self._summary_name, *index), attrgetter("summary"), tile)


def plan_tiles(
    chunk_grid: TileGrid, segmenter: Segmenter, spacing: Spacing
) -> tuple[TileGrid, list[int]]:
    """Merge chunks into tiles that hold enough superpixels. Return those, and the halo per axis."""
    height, width = chunk_grid.shape
    segment_count = segmenter.compute_segment_count(height * width, spacing)
    aspect_ratio = spacing[0] / spacing[1]
    superpixel_area = max(height * width / segment_count, 1)
    superpixel_shape = [
        max(sqrt(superpixel_area / aspect_ratio), superpixel_area / width),
        max(sqrt(superpixel_area * aspect_ratio), superpixel_area / height),
    ]
    grid = chunk_grid.merge_small_tiles(
        [max(ceil(_MIN_TILE_SUPERPIXELS * size), _MIN_TILE_SIZE) for size in superpixel_shape]
    )
    halo = [ceil(HALO_SUPERPIXELS * size) for size in superpixel_shape]
    max_window_pixels = prod(
        min(max(sizes) + 2 * margin, sum(sizes))
        for sizes, margin in zip(grid.chunks, halo, strict=True)
    )
    if max_window_pixels > _core.MAX_PIXELS:
        raise ValueError(
            f"{segment_count} superpixels on an image of {height} x {width} need tiles of more "
            f"than {_core.MAX_PIXELS:,} pixels; pass more n_segments, or smaller chunks"
        )
    return grid, halo


def get_halo_window(grid: TileGrid, index: TileIndex, halo: Sequence[int]) -> Window:
    """Return the window that a tile segments.

    It has no halo along an axis with an odd index, because earlier tiles own those pixels.
    """
    margins = [0 if i % 2 else margin for i, margin in zip(index, halo, strict=True)]
    return grid.expand_window(grid.get_window(index), margins)


def _get_phase(index: TileIndex) -> int:
    return 2 * (index[0] % 2) + index[1] % 2


def _get_block(index: TileIndex) -> tuple[int, int]:
    """Return the index of the 2 x 2 block of tiles that contains the tile."""
    return index[0] // 2, index[1] // 2
