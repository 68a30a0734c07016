"""A raster's labels: the superpixels of all tiles, numbered consecutively from 0."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

from superpix._chunked.backpressure import ChunkReads
from superpix._chunked.execution import Executor
from superpix._chunked.relabel import compute_global_labels
from superpix._chunked.segmentation_graph import SegmentationGraph
from superpix._chunked.sources import SegmentationSources
from superpix._chunked.task_graph import GraphBuilder
from superpix._chunked.tile_grid import TileGrid
from superpix._chunked.tile_segmentation import TileSegmentation, paint_tiles
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Labels, Window


class LabelRaster:
    """A `Raster` of labels that is stored as runs, which are much smaller than the pixels."""

    dtype: np.dtype = np.dtype(np.int32)
    may_have_nodata = True
    chunked_arrays: Sequence[da.Array] = ()

    def __init__(self, tiles: da.Array, grid: TileGrid, halo: Sequence[int]) -> None:
        """Each chunk of `tiles` is a `TileSegmentation`."""
        self._tiles = tiles
        self._halo = halo
        self.grid = grid
        self.name: str = tiles.name

    def persist(self, executor: Executor) -> LabelRaster:
        return LabelRaster(executor.persist(self._tiles), self.grid, self._halo)

    def create_read_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task:
        graph.add_dependency(self._tiles)
        indices = self.grid.find_overlapping_tiles(window, self._halo)
        tiles = List(*(TaskRef((self.name, *index)) for index in indices))
        return Task(None, paint_tiles, window, tiles)

    def to_array(self, chunk_grid: TileGrid) -> da.Array:
        name, graph = f"labels-{tokenize(self.name, chunk_grid.offsets)}", GraphBuilder()
        for index in chunk_grid.iterate_indices():
            labels = self.create_read_task(graph, chunk_grid.get_window(index))
            graph.add_task((name, *index), np.asarray, labels)
        return graph.to_array(name, chunk_grid, np.empty((0, 0), self.dtype))


def segment_raster(sources: SegmentationSources, segmenter: Segmenter) -> LabelRaster:
    segmentation = SegmentationGraph(sources, segmenter)
    graph, grid, name = segmentation.graph, segmentation.grid, f"relabel-{segmentation.token}"
    global_labels = graph.add_task(
        f"global-labels-{segmentation.token}",
        compute_global_labels,
        Task(None, attrgetter("segment_count"), segmentation.statistics),
        segmentation.list_summaries(),
    )
    for flat_index, index in enumerate(grid.iterate_indices()):
        tile = segmentation.get_tile(index)
        graph.add_task((name, *index), _relabel_tile, tile, global_labels, flat_index)
    return LabelRaster(graph.to_object_array(name, grid.tile_counts), grid, segmentation.halo)


def _relabel_tile(
    tile: TileSegmentation, global_labels: Sequence[Labels], flat_index: int
) -> TileSegmentation:
    return replace(tile, output_labels=global_labels[flat_index].copy(), summary=None)
