"""Measurement of the region parts in one tile, and pooling of the parts into table rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from superpix._chunked.quantiles import ValueCounts
from superpix._chunked.tile_grid import compute_overlap
from superpix._features.parts import RegionParts
from superpix._features.table_schema import Measurements, TableSchema
from superpix._image.image import Image
from superpix._regions.regions import Regions
from superpix._regions.segmented_image import SegmentedImage, Tile
from superpix._typing import Array, Floats, Window, get_window_shape


@dataclass(frozen=True, slots=True)
class TileMeasurements:
    """A row for each region part of one or more tiles. An id may therefore repeat."""

    ids: Array
    areas: Floats
    groups: list[Floats]  # for each feature group
    value_counts: list[ValueCounts]  # for each channel, of the regions that span several tiles

    @classmethod
    def from_parts(cls, parts: Sequence[TileMeasurements]) -> Self:
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.areas for part in parts]),
            list(map(np.concatenate, zip(*(part.groups for part in parts), strict=True))),
            list(map(ValueCounts.merge, zip(*(part.value_counts for part in parts), strict=True))),
        )

    def select_partition(self, divisions: Array, partition: int) -> TileMeasurements:
        """Return the rows whose ids lie in the interval `partition` between the `divisions`."""

        def is_in_partition(ids: Array) -> Array:
            return np.searchsorted(divisions, ids, "right") == partition

        is_selected = is_in_partition(self.ids)
        return TileMeasurements(
            self.ids[is_selected],
            self.areas[is_selected],
            [group[is_selected] for group in self.groups],
            [counts.select_entries(is_in_partition(counts.ids)) for counts in self.value_counts],
        )

    def __sizeof__(self) -> int:
        arrays = [*self.groups, *(channel.counts for channel in self.value_counts)]
        return sum(array.nbytes for array in arrays)


def measure_tile(
    table_schema: TableSchema,
    raster_shape: tuple[int, int],
    core: Window,
    window: Window,
    image: Image,
    regions: Regions,
    shared_ids: Array | None,
) -> TileMeasurements:
    """Measure the pixels in `core`. `image` and `regions` cover `window`.

    `shared_ids` are the regions whose values are counted for `quantiles`, or None without those.
    """
    image = image.broadcast_channels(len(table_schema.channel_names))
    ids, window_labels = regions.restrict(image.valid)
    local_core = compute_overlap(window, core)
    core_labels = np.full(get_window_shape(window), -1, np.int32)
    core_labels[local_core] = window_labels[local_core]
    tile = Tile((window[0].start, window[1].start), raster_shape, local_core, window_labels)
    areas, groups, _ = table_schema.measure(
        SegmentedImage(image, Regions(ids, core_labels), table_schema.value_range, tile=tile)
    )
    value_counts = []
    if shared_ids is not None:
        is_shared = np.append(np.isin(ids, shared_ids), False)[core_labels]
        pixel_ids = ids[core_labels[is_shared]]
        unit_counts = np.ones(len(pixel_ids), np.int64)
        value_counts = [
            ValueCounts.from_unsorted(pixel_ids, channel, unit_counts)
            for channel in image.pixels[is_shared].T
        ]
    return TileMeasurements(ids, areas, list(map(np.ascontiguousarray, groups)), value_counts)


def pool_measurements(table_schema: TableSchema, tiles: Sequence[TileMeasurements]) -> pd.DataFrame:
    """Return the table of the regions in `tiles`, which must hold all parts of those regions."""
    combined = TileMeasurements.from_parts(tiles)
    order = np.argsort(combined.ids, kind="stable")
    ids, starts = np.unique(combined.ids[order], return_index=True)
    if not len(ids):
        return create_empty_table(table_schema, ids.dtype)
    parts = RegionParts(combined.areas[order], starts)
    groups = [
        group.pool(parts, measurements[order])
        for group, measurements in zip(table_schema.groups, combined.groups, strict=True)
        if group.pool
    ]
    for channel, value_counts in enumerate(combined.value_counts):
        shared_ids, quartiles = value_counts.compute_quartiles()
        columns = groups[table_schema.features.index("quantiles")][:, 3 * channel : 3 * channel + 3]
        columns[np.searchsorted(ids, shared_ids)] = quartiles
    rows = table_schema.finalize([Measurements(parts.total, groups, None)])
    return table_schema.to_data_frame(ids, rows)


def create_empty_table(table_schema: TableSchema, id_dtype: DTypeLike) -> pd.DataFrame:
    rows = np.empty((0, len(table_schema.columns)))
    return table_schema.to_data_frame(np.empty(0, id_dtype), rows)
