"""Predictions for each superpixel of a raster, and maps that are painted from them.

Only the tile that owns a superpixel predicts its row, so the maps have no seams. That tile also
sees the surrounding superpixels. No task waits for the labels of the whole raster.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from pathlib import Path
from typing import Self
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import List, TaskRef

from superpix._chunked.execution import Executor
from superpix._chunked.segmentation_graph import HALO_SUPERPIXELS, SegmentationGraph
from superpix._chunked.sources import SegmentationSources, TileDecoder, to_raster
from superpix._chunked.statistics import RasterStatistics, SampleValidator
from superpix._chunked.task_graph import GraphBuilder, get_chunk_key
from superpix._chunked.tile_grid import TileGrid
from superpix._chunked.tile_segmentation import TileSegmentation, paint_tiles_consecutively
from superpix._image.image import Image
from superpix._image.normalization import ColorScale
from superpix._image.source import ImageSource
from superpix._io.write.strips import get_strip_height
from superpix._regions.regions import Regions, to_regions
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, Window

_CONTEXT_SUPERPIXELS = 4  # side lengths beyond a tile's halo that its predictions may depend on
_WINDOW_ALIGNMENT = 16  # so that all tiles downsample the image on the same grid
_MAX_TABLE_CELLS = 2**23  # in the feature table of one tile
_MAX_TILE_SIZE = 2048

# Returns a row for each region. The color scale and the segmenter's edge scale are the raster's.
type WindowPredictor = Callable[[Image, Regions, ColorScale, Segmenter], Array]
type Painter = Callable[[Regions, Array], Array]


@dataclass(frozen=True, slots=True)
class _PredictedTile:
    segmentation: TileSegmentation
    rows: Array  # one for each label that the tile owns

    def load(self) -> _PredictedTile:
        return self

    def __sizeof__(self) -> int:
        return self.segmentation.runs.nbytes + self.rows.nbytes


@dataclass(frozen=True, slots=True)
class _SpooledTile:
    """A `_PredictedTile` in a temporary file."""

    path: Path

    @classmethod
    def write(cls, path: Path, tile: _PredictedTile) -> Self:
        with path.open("wb") as file:
            pickle.dump(tile, file, pickle.HIGHEST_PROTOCOL)
        return cls(path)

    def load(self) -> _PredictedTile:
        with self.path.open("rb") as file:
            return pickle.load(file)


@dataclass(frozen=True, slots=True)
class TilePredictions:
    tiles: da.Array  # each chunk is a `_PredictedTile` or a `_SpooledTile`
    grid: TileGrid
    halo: Sequence[int]
    source_grid: TileGrid

    def persist(self, executor: Executor, spool_directory: Path | None) -> Self:
        """Compute all tiles. Keep them in `spool_directory`, or in memory if that is None."""
        tiles = self.tiles if spool_directory is None else self._spool_tiles(spool_directory)
        return replace(self, tiles=executor.persist(tiles))

    def to_array(self, paint: Painter, meta: Array, in_strips: bool = False) -> da.Array:
        """Return the painted map, in the source's chunks or in the raster writer's strips.

        `meta` is an empty map with the type, dtype and trailing axes of the result.
        """
        if in_strips:
            chunk_grid = self.grid.to_strips(get_strip_height((*self.grid.shape, *meta.shape[2:])))
        else:
            chunk_grid = self.source_grid.drop_empty_tiles()
        name, graph = f"paint-predictions-{uuid4().hex}", GraphBuilder()
        graph.add_dependency(self.tiles)
        for index in chunk_grid.iterate_indices():
            window = chunk_grid.get_window(index)
            tile_indices = self.grid.find_overlapping_tiles(window, self.halo)
            tiles = List(*(TaskRef((self.tiles.name, *tile_index)) for tile_index in tile_indices))
            key = get_chunk_key(name, index, meta.ndim)
            graph.add_task(key, _paint_window, window, tiles, paint, meta.dtype)
        return graph.to_array(name, chunk_grid, meta)

    def _spool_tiles(self, directory: Path) -> da.Array:
        name, graph = f"spool-{self.tiles.name}", GraphBuilder()
        graph.add_dependency(self.tiles)
        for flat_index, index in enumerate(self.grid.iterate_indices()):
            tile = TaskRef((self.tiles.name, *index))
            graph.add_task((name, *index), _SpooledTile.write, directory / str(flat_index), tile)
        return graph.to_object_array(name, self.grid.tile_counts)


def predict_tiles(
    source: ImageSource,
    segmenter: Segmenter,
    spacing: object,
    validate_sample: SampleValidator,
    predict_window: WindowPredictor,
    column_count: int,
) -> TilePredictions:
    """Return lazy predictions. `column_count`, that of the feature table, limits the tile size."""
    raster, decoder = to_raster(source), TileDecoder.from_metadata(source.metadata, spacing)
    pixel_count = raster.grid.pixel_count
    superpixel_area = pixel_count / segmenter.compute_segment_count(pixel_count, decoder.spacing)
    max_size = min(ceil(sqrt(superpixel_area * _MAX_TABLE_CELLS / column_count)), _MAX_TILE_SIZE)
    segmentation = SegmentationGraph(
        SegmentationSources(raster, decoder), segmenter, validate_sample, max_size
    )
    graph, grid, halo = segmentation.graph, segmentation.grid, segmentation.halo
    name = f"predict-{uuid4().hex}"
    margins = [ceil(size * (1 + _CONTEXT_SUPERPIXELS / HALO_SUPERPIXELS)) for size in halo]
    predictor = graph.add_constant(f"model-{name}", predict_window)
    for index in grid.iterate_indices():
        window = grid.align_window(
            grid.expand_window(grid.get_window(index), margins), _WINDOW_ALIGNMENT
        )
        neighbors = [other for other in grid.find_overlapping_tiles(window, halo) if other != index]
        graph.add_task(
            (name, *index),
            _predict_tile,
            predictor,
            segmenter,
            segmentation.statistics,
            window,
            segmentation.create_image_task(window),
            segmentation.get_tile(index),
            segmentation.list_tiles(neighbors),
        )
    return TilePredictions(graph.to_object_array(name, grid.tile_counts), grid, halo, raster.grid)


def _predict_tile(
    predict_window: WindowPredictor,
    segmenter: Segmenter,
    statistics: RasterStatistics,
    window: Window,
    image: Image,
    tile: TileSegmentation,
    neighbors: Sequence[TileSegmentation],
) -> _PredictedTile:
    # All superpixels of `tile` lie in `window` and have the lowest labels, so their rows are first.
    labels, _ = paint_tiles_consecutively(window, [tile, *neighbors])
    rows = predict_window(
        image, to_regions(labels), statistics.color_scale, statistics.apply_edge_scale(segmenter)
    )
    return _PredictedTile(replace(tile, summary=None), rows[: tile.label_count].copy())


def _paint_window(
    window: Window, tiles: Sequence[_PredictedTile | _SpooledTile], paint: Painter, dtype: np.dtype
) -> Array:
    loaded_tiles = [tile.load() for tile in tiles]
    labels, _ = paint_tiles_consecutively(window, [tile.segmentation for tile in loaded_tiles])
    regions = to_regions(labels)
    rows = np.concatenate([tile.rows for tile in loaded_tiles])[regions.ids]
    return paint(regions, rows).astype(dtype, copy=False)
