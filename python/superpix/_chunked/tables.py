"""The task graph of `describe`: tiles measure region parts, and partitions pool the parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from math import ceil
from operator import attrgetter
from typing import Self

import dask.dataframe as dd
import numpy as np
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

from superpix import _core
from superpix._chunked.backpressure import add_barriers, add_chunk_reads
from superpix._chunked.sources import Raster, TileDecoder
from superpix._chunked.task_graph import GraphBuilder
from superpix._chunked.tile_grid import TileGrid
from superpix._chunked.tile_measurements import (
    TileMeasurements,
    create_empty_table,
    measure_tile,
    pool_measurements,
)
from superpix._features.maps import get_function_name
from superpix._features.table_schema import GROUPS, TableSchema
from superpix._regions.regions import Regions, get_id_dtype, to_regions
from superpix._typing import Array, Window

_MIN_TILE_SHAPE = 256, 256
_TILES_PER_PARTITION, _PIXELS_PER_PARTITION, _MAX_PARTITIONS = 32, 2**27, 64
_ID_SAMPLE_STRIDE = 64


@dataclass(frozen=True, slots=True)
class _EncodedRegions:
    """A window's regions as runs, which are small enough to keep until all tiles are read."""

    ids: Array
    runs: Array
    shape: tuple[int, int]

    @classmethod
    def from_labels(cls, labels: Array) -> Self:
        ids, dense = to_regions(labels)
        runs, _ = _core.store_runs(dense, np.arange(len(ids), dtype=np.int32), len(ids))
        return cls(ids, runs, dense.shape)

    def to_regions(self) -> Regions:
        dense = np.full(self.shape, -1, np.int32)
        _core.paint_runs(self.runs, np.arange(len(self.ids), dtype=np.int32), 0, 0, dense)
        return Regions(self.ids, dense)

    def __sizeof__(self) -> int:
        return self.runs.nbytes


def describe_raster(
    image: Raster, labels: Raster, table_schema: TableSchema, decoder: TileDecoder
) -> dd.DataFrame:
    """Return a lazy table whose partitions hold increasing ranges of labels."""
    _validate_chunk_support(table_schema)
    graph, grid = GraphBuilder(), image.grid.merge_small_tiles(_MIN_TILE_SHAPE)
    token = tokenize(image.name, labels.name, table_schema, decoder)
    tiles = _add_measurement_tasks(graph, token, grid, image, labels, table_schema, decoder)
    preferred_count = max(
        len(tiles) / _TILES_PER_PARTITION, grid.pixel_count / _PIXELS_PER_PARTITION
    )
    partition_count = min(ceil(preferred_count), _MAX_PARTITIONS, len(tiles))
    name = f"table-{token}"
    _add_partition_tasks(graph, name, tiles, partition_count, table_schema)
    partitions = graph.to_object_array(name, [partition_count]).to_delayed(optimize_graph=False)
    # Keep `verify_meta` on: without it, Dask creates aliases with wrong keys, which fusion loses.
    return dd.from_delayed(
        list(partitions), create_empty_table(table_schema, get_id_dtype(labels.dtype))
    )


def _validate_chunk_support(table_schema: TableSchema) -> None:
    if table_schema.supports_chunks:
        return
    supported = [name for name, group in GROUPS.items() if group.pool]
    feature = next(feature for feature in table_schema.features if feature not in supported)
    name = get_function_name(feature) if callable(feature) else feature
    raise ValueError(
        f"the feature group {name!r} cannot be computed in chunks; choose from "
        f"{', '.join(supported)}, or pass an array in memory"
    )


def _add_measurement_tasks(
    graph: GraphBuilder,
    token: str,
    grid: TileGrid,
    image: Raster,
    labels: Raster,
    table_schema: TableSchema,
    decoder: TileDecoder,
) -> list[TaskRef]:
    """Return the task that computes the `TileMeasurements` of each tile."""
    name = f"measure-{token}"
    margin = max(group.margin for group in table_schema.groups)
    windows = {
        index: _add_margin(grid, grid.get_window(index), margin) for index in grid.iterate_indices()
    }
    schedule = add_barriers(graph, name, grid, name, start=None)
    image_reads = add_chunk_reads(graph, image.chunked_arrays, schedule)
    if "quantiles" in table_schema.features:
        regions, shared_ids = _add_shared_id_tasks(graph, token, labels, list(windows.values()))
    else:
        label_reads = add_chunk_reads(graph, labels.chunked_arrays, schedule, last_step_only=True)
        shared_ids = None
        regions = [
            Task(None, to_regions, labels.create_read_task(graph, window, label_reads))
            for window in windows.values()
        ]
    return [
        graph.add_task(
            (name, *index),
            measure_tile,
            table_schema,
            grid.shape,
            grid.get_window(index),
            window,
            Task(None, decoder, image.create_read_task(graph, window, image_reads)),
            tile_regions,
            shared_ids,
        )
        for (index, window), tile_regions in zip(windows.items(), regions, strict=True)
    ]


def _add_margin(grid: TileGrid, core: Window, margin: int) -> Window:
    """Return the window that is read to measure `core`.

    It includes at least the preceding row and column, which show the regions that continue there.
    It is aligned to `margin`, so that all tiles downsample the image on the same grid.
    """
    if not margin:
        return grid.expand_window(core, (1, 1), (0, 0))
    return grid.align_window(grid.expand_window(core, (margin, margin)), margin)


def _add_shared_id_tasks(
    graph: GraphBuilder, token: str, labels: Raster, windows: Sequence[Window]
) -> tuple[list[Task], TaskRef]:
    """Read all labels first. Return each window's `Regions`, and the ids in several windows."""
    regions, window_ids = [], []
    for index, window in enumerate(windows):
        encoded = graph.add_task(
            (f"runs-{token}", index),
            _EncodedRegions.from_labels,
            labels.create_read_task(graph, window),
        )
        regions.append(Task(None, _EncodedRegions.to_regions, encoded))
        window_ids.append(graph.add_task((f"tile-ids-{token}", index), attrgetter("ids"), encoded))
    return regions, graph.add_task(f"shared-ids-{token}", _find_shared_ids, List(*window_ids))


def _find_shared_ids(window_ids: Sequence[Array]) -> Array:
    ids, counts = np.unique(np.concatenate(window_ids), return_counts=True)
    return ids[counts > 1]


def _add_partition_tasks(
    graph: GraphBuilder,
    name: str,
    tiles: Sequence[TaskRef],
    partition_count: int,
    table_schema: TableSchema,
) -> None:
    """Shuffle the measurements by label into the tasks `(name, partition)`.

    The tiles are batched first, because a task for each tile and partition would be too many.
    """
    batch_size = ceil(len(tiles) / partition_count)
    batches = [
        graph.add_task((f"batch-{name}", index), TileMeasurements.from_parts, List(*batch))
        for index, batch in enumerate(batched(tiles, batch_size, strict=False))
    ]
    id_samples = [
        graph.add_task((f"sample-ids-{name}", index), _sample_ids, batch)
        for index, batch in enumerate(batches)
    ]
    divisions = graph.add_task(
        f"divisions-{name}", _compute_divisions, List(*id_samples), partition_count
    )
    for partition in range(partition_count):
        shards = [
            graph.add_task(
                (f"shard-{name}", partition, index),
                TileMeasurements.select_partition,
                batch,
                divisions,
                partition,
            )
            for index, batch in enumerate(batches)
        ]
        graph.add_task((name, partition), pool_measurements, table_schema, List(*shards))


def _sample_ids(batch: TileMeasurements) -> Array:
    return batch.ids[::_ID_SAMPLE_STRIDE].copy()


def _compute_divisions(id_samples: Sequence[Array], partition_count: int) -> Array:
    """Return the first id of each partition but the first, for partitions of similar size."""
    ids = np.sort(np.concatenate(id_samples))
    return ids[np.arange(1, partition_count) * len(ids) // partition_count] if len(ids) else ids
