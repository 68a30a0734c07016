"""Rasters whose windows Dask tasks can read, and the decoding of those windows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

from superpix._chunked.backpressure import ChunkReads
from superpix._chunked.task_graph import GraphBuilder, get_chunk_key
from superpix._chunked.tile_grid import TileGrid, compute_overlap
from superpix._image.image import Image, validate_dtype, validate_size
from superpix._image.metadata import Metadata
from superpix._image.source import ImageSource
from superpix._io.read.image_file import ImageFile
from superpix._typing import Array, Flags, Spacing, Window, get_window_shape
from superpix._validation import validate_spacing

DEFAULT_TILE_SIZE = 2048


class Raster(Protocol):
    name: str  # equal for rasters with equal content
    grid: TileGrid  # windows that are cheap to read
    dtype: np.dtype
    may_have_nodata: bool
    chunked_arrays: Sequence[da.Array]  # the pixel arrays that each pass must read again

    def create_read_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task:
        """Return an inline task that reads `window`, and add its dependencies to `graph`.

        `reads` are a pass's tasks for `chunked_arrays`. Without them, the arrays are used directly.
        """


class ArrayRaster:
    """A NumPy or Dask array of shape (height, width) or (height, width, channels)."""

    may_have_nodata = True  # any chunk may be a masked array

    def __init__(self, array: Array | da.Array, chunk_size: int | None = None) -> None:
        """`chunk_size` applies to a NumPy array, which then has a random name, not a hash."""
        if not isinstance(array, np.ndarray):
            chunked = array
        elif chunk_size is None:
            chunked = da.from_array(array, "auto", asarray=False)
        else:
            chunks = (chunk_size, chunk_size, -1)[: array.ndim]
            chunked = da.from_array(array, chunks, asarray=False, name=False)
        self._array = chunked.rechunk({2: -1}) if chunked.ndim == 3 else chunked
        self.name: str = self._array.name
        self.dtype: np.dtype = array.dtype
        self.grid = TileGrid.from_chunks(self._array.chunks)
        self.chunked_arrays: Sequence[da.Array] = [self._array]

    def create_read_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task:
        if reads is None:
            graph.add_dependency(self._array)
        parts, destinations = [], []
        for index in self.grid.find_overlapping_tiles(window):
            chunk_key = get_chunk_key(self.name, index, self._array.ndim)
            key = chunk_key if reads is None else reads[chunk_key]
            chunk_window = self.grid.get_window(index)
            overlap = compute_overlap(chunk_window, window)
            part = TaskRef(key)
            if get_window_shape(overlap) != get_window_shape(chunk_window):
                # A separate task crops the chunk, so that workers transfer only the overlap.
                bounds = [bound for span in overlap for bound in (span.start, span.stop)]
                part = graph.add_task(
                    (f"crop-{self.name}", key, *bounds), _crop_chunk, part, overlap
                )
            parts.append(part)
            destinations.append(compute_overlap(window, chunk_window))
        return Task(None, _assemble_window, get_window_shape(window), destinations, List(*parts))


def _crop_chunk(chunk: Array, window: Window) -> Array:
    return chunk[window].copy()  # a view would keep the whole chunk in memory


def _assemble_window(
    shape: tuple[int, int], destinations: Sequence[Window], parts: Sequence[Array]
) -> Array:
    if len(parts) == 1:
        return parts[0]
    pixels = np.empty((*shape, *parts[0].shape[2:]), parts[0].dtype)
    if any(map(np.ma.isMaskedArray, parts)):
        pixels = np.ma.array(pixels, mask=False)
    for destination, part in zip(destinations, parts, strict=True):
        pixels[destination] = part
    return pixels


class FileRaster:
    """A tiled TIFF or Zarr array. Each task reads its own window, so no pixels stay in memory."""

    chunked_arrays: Sequence[da.Array] = ()

    def __init__(self, file: ImageFile, convert: Callable[[Array], Array] = np.asanyarray) -> None:
        self._convert = convert
        self._read_window = file.read_detached
        timestamps = [Path(path).stat().st_mtime_ns for path in filter(os.path.exists, file.paths)]
        self.name = f"file-{tokenize(self._read_window, timestamps)}"
        self.dtype = file.metadata.stored_dtype
        self.may_have_nodata = file.may_have_nodata
        pixel_bytes = file.metadata.channel_count * file.metadata.dtype.itemsize
        tile_size = DEFAULT_TILE_SIZE if pixel_bytes <= 32 else 1024 if pixel_bytes <= 256 else 512
        self.grid = TileGrid.from_tile_size(file.metadata.shape, tile_size)

    def create_read_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task:
        return Task(None, self._convert, Task(None, self._read_window, window))


@dataclass(frozen=True, slots=True)
class TileDecoder:
    """Converts a window of a raster's stored values to an `Image`."""

    metadata: Metadata
    spacing: Spacing

    @classmethod
    def from_metadata(cls, metadata: Metadata, spacing: object) -> Self:
        # Every task holds a copy of the decoder, so `replace_shape` drops the coordinates.
        return cls(metadata.replace_shape(metadata.shape), validate_spacing(spacing))

    def __call__(self, stored: Array, mask: Array | None = None) -> Image:
        return Image.from_stored(stored, self.metadata, mask, self.spacing)


@dataclass(frozen=True, slots=True)
class SegmentationSources:
    """An image raster, with the optional `mask` and `edges` rasters of the same shape."""

    image: Raster
    decoder: TileDecoder
    mask: Raster | None = None
    edges: Raster | None = None

    @property
    def rasters(self) -> tuple[Raster | None, ...]:
        return self.image, self.mask, self.edges

    @property
    def chunked_arrays(self) -> list[da.Array]:
        return [array for raster in self.rasters if raster for array in raster.chunked_arrays]

    def create_image_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task:
        """Return an inline task that reads `window` as an `Image`, with the mask applied."""
        mask = self.mask.create_read_task(graph, window, reads) if self.mask else None
        return Task(None, self.decoder, self.image.create_read_task(graph, window, reads), mask)

    def create_edges_task(
        self, graph: GraphBuilder, window: Window, reads: ChunkReads | None = None
    ) -> Task | None:
        return self.edges.create_read_task(graph, window, reads) if self.edges else None


def to_raster(source: ImageSource) -> Raster:
    """Return the stored values of `source`. A file without windowed reads is read in full."""
    metadata = source.metadata
    validate_dtype("the image", metadata.stored_dtype)
    validate_size(tuple(min(size, 1) for size in metadata.shape), metadata.channel_count)
    if not isinstance(source, ImageFile):
        return ArrayRaster(source.read())
    if source.supports_windows:
        return FileRaster(source)
    return ArrayRaster(source.read(), DEFAULT_TILE_SIZE)


def read_valid_pixels(source: ImageSource) -> da.Array:
    """Return a lazy map of the pixels of `source` that have data."""
    find_valid = partial(_find_valid_pixels, source.metadata.replace_shape(()))
    if not isinstance(source, ImageFile):
        stored = da.asanyarray(source.read()).rechunk({-1: -1})
        meta = np.empty((0,) * (stored.ndim - 1), bool)
        return stored.map_blocks(find_valid, drop_axis=-1, meta=meta)
    raster, graph = to_raster(source), GraphBuilder()
    name = f"valid-{raster.name}"
    for index in raster.grid.iterate_indices():
        pixels = raster.create_read_task(graph, raster.grid.get_window(index))
        graph.add_task((name, *index), find_valid, pixels)
    return graph.to_array(name, raster.grid, np.empty((0, 0), bool))


def _find_valid_pixels(metadata: Metadata, stored: Array) -> Flags:
    image = Image.from_stored(stored, metadata)
    return np.ones(image.shape, bool) if image.valid is None else image.valid
