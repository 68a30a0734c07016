"""`paint` on a Dask array of labels."""

from collections.abc import Sequence
from typing import cast
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.task_spec import Alias, List, TaskRef
from numpy.typing import ArrayLike
lazy import dask.dataframe as dd
lazy from dask.dataframe.utils import make_meta

from superpix._chunked.backpressure import ReadSchedule, add_chunk_reads
from superpix._chunked.sources import ArrayRaster
from superpix._chunked.task_graph import GraphBuilder, get_chunk_key
from superpix._inputs.object_types import is_lazy_pandas, is_pandas
from superpix._regions.regions import Regions, select_rows, to_regions
from superpix._typing import Array

type RegionValues = ArrayLike | pd.Series | pd.DataFrame | da.Array | dd.Series | dd.DataFrame


def paint_array(values: RegionValues, labels: da.Array, fill: ArrayLike | None) -> da.Array:
    """`values` has a row for each label that is present, so a first pass finds those labels."""
    raster, graph, token = ArrayRaster(labels), GraphBuilder(), uuid4().hex
    name, grid = f"paint-{token}", raster.grid.drop_empty_tiles()
    meta = _create_meta(values, fill)

    chunk_ids = [
        graph.add_task(
            (f"chunk-ids-{token}", *index),
            _find_label_ids,
            raster.create_read_task(graph, grid.get_window(index)),
        )
        for index in grid.iterate_indices()
    ]
    ids = graph.add_task(f"ids-{token}", _merge_label_ids, List(*chunk_ids))
    delayed_values = _to_delayed(values)
    graph.add_dependency(delayed_values)
    rows = graph.add_task(f"rows-{token}", select_rows, ids, TaskRef(delayed_values.key))

    # The second pass reads the labels again, so that they do not all stay in memory until then.
    schedule = ReadSchedule.from_single_barrier(name, ids)
    reads = add_chunk_reads(graph, raster.chunked_arrays, schedule, last_step_only=True)
    for index in grid.iterate_indices():
        chunk = raster.create_read_task(graph, grid.get_window(index), reads)
        graph.add_task(get_chunk_key(name, index, meta.ndim), _paint_chunk, chunk, ids, rows, fill)
    return graph.to_array(name, grid, meta)


def _create_meta(values: RegionValues, fill: ArrayLike | None) -> Array:
    """Return an empty map with the result's type, dtype and trailing axes."""
    if isinstance(values, da.Array):
        rows = np.empty((0, *values.shape[1:]), values.dtype)
    elif is_lazy_pandas(values) or is_pandas(values):
        rows = np.asanyarray(_get_empty_table(values))
    else:
        rows = np.asanyarray(values)
    if not rows.ndim:
        raise ValueError("values is a scalar; pass one row for each label present")
    return Regions.from_dense(np.array([[-1]], np.int32)).paint(rows[:0], fill)[:0, :0]


def _get_empty_table(
    table: pd.Series | pd.DataFrame | dd.Series | dd.DataFrame,
) -> pd.Series | pd.DataFrame:
    return make_meta(table) if is_lazy_pandas(table) else table.iloc[:0]


def _to_delayed(values: RegionValues) -> Delayed:
    """Return `values` as the result of a single task."""
    if is_lazy_pandas(values):
        table = dask.delayed(pd.concat)(cast("dd.DataFrame", values).to_delayed())
        # `dd.from_delayed(verify_meta=False)` creates aliases without their own keys, which an
        # array's optimizer drops.
        tasks = {
            key: Alias(key, task.target) if isinstance(task, Alias) else task
            for key, task in table.__dask_graph__().items()
        }
        return Delayed(table.key, tasks)
    if isinstance(values, da.Array):
        return dask.delayed(np.asanyarray)(values)
    return dask.delayed(values, name=f"values-{uuid4().hex}", traverse=False)


def _find_label_ids(labels: Array) -> Array:
    return to_regions(labels).ids


def _merge_label_ids(chunk_ids: Sequence[Array]) -> Array:
    return np.unique(np.concatenate(chunk_ids))


def _paint_chunk(labels: Array, ids: Array, rows: Array, fill: ArrayLike | None) -> Array:
    regions = to_regions(labels)
    return regions.paint(rows[np.searchsorted(ids, regions.ids)], fill)
