"""Labels and table rows for a file that is processed in chunks."""

from collections.abc import Iterable
from functools import partial

from superpix._chunked.execution import Executor
from superpix._chunked.label_raster import segment_raster
from superpix._chunked.sources import (
    DEFAULT_TILE_SIZE,
    ArrayRaster,
    FileRaster,
    Raster,
    SegmentationSources,
    TileDecoder,
)
from superpix._features.table_schema import TableSchema
from superpix._image.metadata import Metadata
from superpix._inputs.edge_maps import decode_edge_values
from superpix._inputs.pixel_maps import open_map
from superpix._io.read.image_file import ImageFile
from superpix._io.write.strips import get_strip_height
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, FilePath, Floats
lazy from superpix._chunked.tables import describe_raster


class ChunkedSegmentation:
    """Results are computed before they are returned, so a damaged file leaves no partial output."""

    def __init__(
        self, file: ImageFile, segmenter: Segmenter, spacing: object, executor: Executor
    ) -> None:
        self._raster, self._decoder = (
            FileRaster(file),
            TileDecoder.from_metadata(file.metadata, spacing),
        )
        self._executor = executor
        edges_path = segmenter.options.get("edges")
        edges = _open_edges(edges_path, file.metadata) if edges_path else None
        sources = SegmentationSources(self._raster, self._decoder, edges=edges)
        self._label_raster = segment_raster(sources, segmenter).persist(executor)
        grid = self._label_raster.grid
        self.labels = self._label_raster.to_array(grid.to_strips(get_strip_height(grid.shape)))

    def compute_rows(self, table_schema: TableSchema) -> Iterable[tuple[Array, Floats]]:
        """Return the labels and table rows of each partition, in increasing order of label."""
        table = self._executor.persist(
            describe_raster(self._raster, self._label_raster, table_schema, self._decoder)
        )
        partitions = (partition.compute() for partition in table.partitions)
        return ((partition.index.to_numpy(), partition.to_numpy()) for partition in partitions)


def _open_edges(path: FilePath, image_metadata: Metadata) -> Raster:
    with open_map("edges", path, image_metadata) as source:
        decode = partial(decode_edge_values, source.metadata.replace_shape(()))
        if isinstance(source, ImageFile) and source.supports_windows:
            return FileRaster(source, decode)
        return ArrayRaster(decode(source.read()), DEFAULT_TILE_SIZE)
