"""Conversion between label maps and table rows."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from superpix import _core
from superpix._image.image import validate_size
from superpix._image.metadata import Metadata
from superpix._inputs.arrays import load_array, to_array
from superpix._inputs.object_types import is_lazy_pandas, is_pandas
from superpix._inputs.pixel_maps import to_pixel_map
from superpix._typing import Array, Flags, Labels


class Regions(NamedTuple):
    """A label map whose labels are renumbered as consecutive row indices."""

    ids: Array  # the original label of each row, in ascending order
    dense: Labels  # the row index of each pixel, or -1

    @classmethod
    def from_dense(cls, labels: Labels) -> Self:
        """Wrap `labels` that are known to be 0 to K - 1, or -1."""
        return cls(np.arange(labels.max() + 1), labels)

    def restrict(self, valid: Flags | None) -> Regions:
        """Remove the invalid pixels from the regions. Rows that become empty are kept."""
        if valid is None:
            return self
        return Regions(self.ids, np.where(valid, self.dense, np.int32(-1)))

    def drop_empty_rows(self) -> Regions:
        present = to_regions(self.dense)
        return Regions(self.ids[present.ids], present.dense)

    def paint(self, values: Array, fill: ArrayLike | None = 0) -> Array:
        """Return each pixel's row of `values`, or `fill` where the pixel has no region."""
        dtype = values.dtype
        if not _can_represent(dtype, fill):
            dtype = np.promote_types(dtype, np.asarray(fill).dtype)
        table = np.empty((len(values) + 1, *values.shape[1:]), dtype)
        table[:-1], table[-1] = values, fill
        if dtype.hasobject or not table.size:
            painted = table.take(self.dense, axis=0)
        else:
            painted = np.empty((*self.dense.shape, *table.shape[1:]), dtype)
            _core.paint_rows(self.dense, table.reshape(len(table), -1).view(np.uint8), painted)
        if not np.ma.is_masked(values):
            return painted
        return np.ma.array(painted, mask=self.paint(np.ma.getmaskarray(values), False))


def align_table(ids: Array, table: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Return the rows of `table` in the order of `ids`, matched by the table's index."""
    index = table.index.get_level_values(-1)  # the estimators' index is (image, label)
    if index.is_unique and ((positions := index.get_indexer(ids)) >= 0).all():
        return table.iloc[positions]
    # An unnamed ascending index is taken as positional, so the rows are already in order.
    if index.name is None and index.is_monotonic_increasing and len(index) == len(ids):
        return table
    missing = np.setdiff1d(ids, index) if index.dtype.kind in "ui" else ids
    problem = f"no row for label {missing[0]}" if len(missing) else "duplicate labels"
    raise ValueError(f"the table's index has {problem}; pass one row for each label present")


def select_rows(ids: Array, values: Any) -> Array:
    """Return the caller's `values` as an array with one row per label in `ids`."""
    values = values.compute() if is_lazy_pandas(values) else values
    table = load_array(align_table(ids, values) if is_pandas(values) else values)
    if table.shape[:1] != ids.shape:
        raise ValueError(
            f"values has shape {table.shape}; pass one row for each of the {len(ids)} labels"
        )
    return table


def _can_represent(dtype: np.dtype, fill: ArrayLike | None) -> bool:
    fill = np.asarray(fill)
    if fill.dtype == dtype:
        return True
    if fill.dtype.kind not in "buif" or dtype.kind not in "buif":
        return False
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool((fill.astype(dtype) == fill).all())


def to_label_map(labels: ArrayLike, like: Metadata | None = None) -> Any:
    """Return a NumPy or Dask array on the grid of the image `like`. Masked labels stay masked."""
    array = to_array(labels) if like is None else to_pixel_map("labels", labels, like)
    if array.dtype.kind not in "bui":
        raise TypeError(f"labels has dtype {array.dtype}; pass an array of integers")
    if array.ndim not in (2, 3):
        raise ValueError(
            f"labels has shape {array.shape}; pass (height, width) or (depth, height, width)"
        )
    return array


def get_id_dtype(labels_dtype: np.dtype) -> type[np.integer]:
    return np.uint64 if labels_dtype.kind == "u" and labels_dtype.itemsize == 8 else np.int64


def to_regions(labels: ArrayLike, like: Metadata | None = None) -> Regions:
    """Renumber any integer label map. Negative and masked labels belong to no row."""
    array = to_label_map(labels, like)
    validate_size(array.shape)
    array = load_array(array)
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        return to_regions(array.data).restrict(~np.ma.getmaskarray(array)).drop_empty_rows()
    id_dtype = get_id_dtype(array.dtype)
    min_label = array.min()
    is_core_ready = array.dtype == np.int32 and array.flags.carray  # as `segment` returns them
    if (
        is_core_ready
        or np.can_cast(array.dtype, np.int32)
        or (min_label >= -(2**31) and array.max() < 2**31)
    ):
        dense = array if is_core_ready else np.require(array, np.int32, ["C", "A"])
        ids = _core.find_unique_labels(dense)
        if ids is not None:
            if min_label < -1 or (len(ids) and ids[-1] >= len(ids)):
                new_labels = np.zeros(ids.max(initial=0) + 1, np.int32)
                new_labels[ids] = np.arange(len(ids))
                dense = _core.remap_labels(dense, new_labels)
            return Regions(ids.astype(id_dtype), dense)
    # The labels are too large for a lookup table, so their runs are sorted.
    values, _, lengths = find_joint_runs(array, array)
    unique_labels, inverse = np.unique(values, return_inverse=True)
    negative_count = np.count_nonzero(unique_labels < 0)
    run_rows = np.maximum(inverse - negative_count, -1).astype(np.int32)
    dense = run_rows.repeat(lengths).reshape(array.shape)
    return Regions(unique_labels[negative_count:].astype(id_dtype), dense)


def find_joint_runs(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Run-length encode two maps jointly. Return each run's two values and its length."""
    first = first.ravel()
    second = second.ravel()
    is_start = np.ones(len(first) + 1, bool)
    is_start[1:-1] = (first[1:] != first[:-1]) | (second[1:] != second[:-1])
    starts = np.flatnonzero(is_start)
    return first[starts[:-1]], second[starts[:-1]], np.diff(starts)


def find_boundary_pixels(labels: Array) -> Flags:
    """Return the pixels whose right or lower neighbor in the same plane has another label."""
    is_boundary = np.zeros(labels.shape, bool)
    is_boundary[..., :-1] = labels[..., 1:] != labels[..., :-1]
    is_boundary[..., :-1, :] |= labels[..., 1:, :] != labels[..., :-1, :]
    return is_boundary
