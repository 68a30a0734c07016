"""One input image, segmented in memory or in chunks."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from superpix._cli.runner import BatchRunner
from superpix._features.table_schema import TableSchema
from superpix._image.image import Image
from superpix._inputs.images import load_image
from superpix._io.read.image_file import ImageFile
from superpix._regions.regions import Regions, to_regions
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Array, Floats
lazy from superpix._chunked.file_segmentation import ChunkedSegmentation

_MIN_CHUNKED_PIXELS = 2**25  # a smaller tiled file fits in memory, where it is faster

type TableParts = Iterable[tuple[Array, Floats]]  # key columns and feature columns, part by part


class SegmentedFile:
    """All segmenting precedes any writing, so a bad file leaves no partial result."""

    def __init__(
        self, file: ImageFile, segmenter: Segmenter, spacing: object, runner: BatchRunner
    ) -> None:
        self.file, self._spacing = file, spacing
        self._chunks = None
        self.labels: Any  # a NumPy or Dask array
        if needs_chunks(file, runner.scheduler is not None):
            self._chunks = ChunkedSegmentation(file, segmenter, spacing, runner.create_executor())
            self.labels = self._chunks.labels
        else:
            self.labels = segmenter.segment(self.image, runner.threads_per_image).labels

    @cached_property
    def image(self) -> Image:
        return load_image(self.file, None, self._spacing)

    @cached_property
    def regions(self) -> Regions:
        return to_regions(self.labels)

    def compute_rows(self, schema: TableSchema) -> TableParts:
        if self._chunks and schema.supports_chunks:
            return self._chunks.compute_rows(schema)
        image = self.image.broadcast_channels(len(schema.channel_names))
        return [(self.regions.ids, schema.compute_table(image, self.regions))]


def needs_chunks(file: ImageFile, uses_cluster: bool) -> bool:
    """Decide from the file alone, so that the labels do not depend on the requested outputs."""
    if file.metadata.is_volume:
        return False
    if file.metadata.is_oversized:
        return file.supports_windows
    return file.is_tiled and (uses_cluster or math.prod(file.metadata.shape) > _MIN_CHUNKED_PIXELS)
