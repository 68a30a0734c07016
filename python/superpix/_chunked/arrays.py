"""`segment` and `describe` on Dask arrays."""

from dataclasses import replace

import dask.array as da
from numpy.typing import ArrayLike
lazy import dask.dataframe as dd

from superpix._chunked.label_raster import segment_raster
from superpix._chunked.sources import ArrayRaster, SegmentationSources, TileDecoder, to_raster
from superpix._features.table_schema import TableSchema
from superpix._image.source import ImageSource
from superpix._inputs.edge_maps import read_edge_values
from superpix._inputs.images import to_mask
from superpix._regions.regions import to_label_map
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import ImageLike
lazy from superpix._chunked.tables import describe_raster


def segment_array(
    source: ImageSource,
    segmenter: Segmenter,
    mask: ImageLike | None,
    seeds: ArrayLike | None,
    spacing: object,
) -> da.Array:
    """Return lazy labels in the chunks of `source`."""
    if seeds is not None:
        raise ValueError("seeds need the whole image, not a Dask array; pass an array in memory")
    raster, metadata = to_raster(source), source.metadata
    mask_raster = None if mask is None else ArrayRaster(to_mask(mask, metadata))
    edges, edge_raster = segmenter.options.get("edges"), None
    if edges is not None and not callable(edges):  # each tile calls a function itself
        edge_raster = ArrayRaster(read_edge_values(edges, metadata))
        segmenter = replace(segmenter, options={**segmenter.options, "edges": None})
    decoder = TileDecoder.from_metadata(metadata, spacing)
    sources = SegmentationSources(raster, decoder, mask_raster, edge_raster)
    return segment_raster(sources, segmenter).to_array(raster.grid.drop_empty_tiles())


def describe_array(
    source: ImageSource, labels: ArrayLike, table_schema: TableSchema, spacing: object
) -> dd.DataFrame:
    label_raster = ArrayRaster(to_label_map(labels, source.metadata))
    return describe_raster(
        to_raster(source),
        label_raster,
        table_schema,
        TileDecoder.from_metadata(source.metadata, spacing),
    )
