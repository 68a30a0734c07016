"""The first pass over a raster: the statistics that all tiles must share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

from dask.task_spec import List, TaskRef

from superpix._chunked.sources import SegmentationSources, TileDecoder
from superpix._chunked.task_graph import GraphBuilder
from superpix._chunked.tile_grid import TileGrid
from superpix._image.image import Image
from superpix._image.normalization import ColorScale, ValueSample
from superpix._inputs.edge_maps import TileEdges, load_edge_values
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, Edges

_SAMPLE_SIZE, _MIN_TILE_SAMPLE_SIZE = 2**14, 16  # in pixels, for the color scale
_MAX_EDGE_FUNCTION_TILES = 8  # on which an `edges` function is called to find its maximum

# Raises an error for an unsuitable raster. Its argument returns a sample of the raster's values.
type SampleValidator = Callable[[Callable[[], ValueSample]], None]


@dataclass(frozen=True, slots=True)
class RasterStatistics:
    segment_count: int  # requested for the whole raster
    valid_pixel_count: int
    color_scale: ColorScale
    edge_maximum: float | None  # None without `edges`

    def apply_edge_scale(self, segmenter: Segmenter, edges: Array | None = None) -> Segmenter:
        """Return `segmenter` with a tile's `edges`, or its own function, at the raster's scale."""
        if self.edge_maximum is None:
            return segmenter
        return segmenter.replace_edges(
            TileEdges(segmenter.options["edges"] if edges is None else edges, self.edge_maximum)
        )


def add_statistics_tasks(
    graph: GraphBuilder,
    token: str,
    grid: TileGrid,
    sources: SegmentationSources,
    segmenter: Segmenter,
    validate_sample: SampleValidator | None,
) -> TaskRef:
    """Return the task that computes the `RasterStatistics`."""
    metadata = sources.decoder.metadata
    needs_samples = (
        sources.mask is not None
        or sources.image.may_have_nodata
        or segmenter.normalization.needs_sample(metadata.channel_count, metadata.dtype)
    )
    samples = [
        graph.add_task(
            (f"sample-{token}", *index),
            _sample_tile,
            sources.create_image_task(graph, grid.get_window(index)),
            _SAMPLE_SIZE / grid.pixel_count,
        )
        for index in (grid.iterate_indices() if needs_samples else ())
    ]
    return graph.add_task(
        f"statistics-{token}",
        _combine_statistics,
        segmenter,
        sources.decoder,
        validate_sample,
        grid.pixel_count,
        List(*samples),
        List(*_add_edge_maximum_tasks(graph, token, grid, sources, segmenter.options.get("edges"))),
    )


def _add_edge_maximum_tasks(
    graph: GraphBuilder,
    token: str,
    grid: TileGrid,
    sources: SegmentationSources,
    edges_option: Edges,
) -> list[TaskRef]:
    indices = list(grid.iterate_indices())
    if sources.edges is None:
        if not callable(edges_option):
            return []
        # The function may be an expensive network, so it is called on a subset of the tiles.
        indices = indices[:: ceil(len(indices) / _MAX_EDGE_FUNCTION_TILES)]
    maxima = []
    for index in indices:
        window = grid.get_window(index)
        edges = sources.create_edges_task(graph, window) if sources.edges else edges_option
        image = sources.create_image_task(graph, window)
        maxima.append(
            graph.add_task((f"edge-maximum-{token}", *index), _find_edge_maximum, edges, image)
        )
    return maxima


def _sample_tile(image: Image, fraction: float) -> tuple[int, ValueSample]:
    """Return the number of valid pixels, and a sample of `fraction` of them."""
    sample_size = max(ceil(fraction * image.valid_pixels), _MIN_TILE_SAMPLE_SIZE)
    return image.valid_pixels, ValueSample.from_image(image, sample_size)


def _find_edge_maximum(edges: Edges, image: Image) -> float:
    return float(load_edge_values(edges, image).max())


def _combine_statistics(
    segmenter: Segmenter,
    decoder: TileDecoder,
    validate_sample: SampleValidator | None,
    pixel_count: int,
    tile_samples: Sequence[tuple[int, ValueSample]],
    edge_maxima: Sequence[float],
) -> RasterStatistics:
    """`tile_samples` is empty if all pixels are valid and the color scale needs no sample."""
    valid_pixel_count = sum(count for count, _ in tile_samples) if tile_samples else pixel_count
    get_sample = partial(ValueSample.concatenate, [sample for _, sample in tile_samples])
    if validate_sample:
        validate_sample(get_sample)
    metadata = decoder.metadata
    return RasterStatistics(
        segmenter.compute_segment_count(valid_pixel_count, decoder.spacing),
        valid_pixel_count,
        segmenter.normalization.choose_scale(metadata.channel_count, metadata.dtype, get_sample),
        max(edge_maxima, default=None),
    )
