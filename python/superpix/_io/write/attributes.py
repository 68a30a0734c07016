"""Conversion of table columns and their names to the attribute fields of a vector file."""

import warnings
from collections.abc import Collection
from itertools import count

import numpy as np
lazy import pandas as pd

from superpix._typing import Array, FilePath

type Column = Array | pd.Series

_SHAPEFILE_NAME_BYTES, _MAX_NAME_BYTES = 10, 2**16


def convert_column(name: str, column: Column) -> np.ma.MaskedArray:
    """Return booleans, numbers, dates, times (in UTC if they have a zone) or text, with a mask."""
    if isinstance(column, pd.Series):
        is_null = column.isna().to_numpy()
        series = column[~is_null]
    else:
        data = np.ma.getdata(column)
        is_null = np.ma.getmaskarray(column) | pd.isna(data)
        series = pd.Series(data[~is_null], dtype=object if data.dtype.kind in "OSTU" else None)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(series.dtype.categories.dtype)
    if isinstance(series.dtype, pd.DatetimeTZDtype) and hasattr(column.dtype, "tz"):
        series = series.dt.tz_convert(None)
    content = pd.api.types.infer_dtype(series)
    values = (series if content == "string" else series.infer_objects()).to_numpy()
    if content == "date" or column.dtype == "datetime64[D]":
        values = values.astype("datetime64[D]")
    elif values.dtype.kind == "M":
        values = values.astype("datetime64[ms]")  # GDAL's resolution
    elif values.dtype.kind == "f":
        values = values.astype(np.float32 if values.itemsize <= 4 else np.float64)
    elif values.dtype.kind == "u" and values.max(initial=0) >= 2**63:
        raise ValueError(f"the column {name!r} exceeds int64; convert it to text or float")
    elif values.dtype.kind not in "biu":
        texts = [str(value).encode(errors="backslashreplace").decode() for value in series]
        values = np.array(texts, object)
    result = np.full(len(is_null), "" if values.dtype == object else 0, values.dtype)
    result[~is_null] = values
    return np.ma.array(result, mask=is_null)


def format_times(array: np.ma.MaskedArray, is_utc: bool) -> np.ma.MaskedArray:
    texts = np.datetime_as_string(array.data, timezone="UTC" if is_utc else "naive")
    return np.ma.array(texts, object, mask=array.mask)


def convert_to_json(name: str, array: np.ma.MaskedArray, is_utc: bool) -> list[object]:
    if array.dtype.kind == "M":
        array = format_times(array, is_utc)
    elif array.dtype.kind == "f" and np.isinf(array.data).any():
        warnings.warn(f"GeoJSON has no infinity, so {name!r} has null instead", stacklevel=2)
        array = np.ma.masked_invalid(array)
    return array.tolist()


def find_unused_name(
    name: str, used_names: Collection[str], max_bytes: int = _MAX_NAME_BYTES
) -> str:
    """Return `name`, cut to `max_bytes` and numbered if it is in `used_names` in any case."""
    folded_names = set(map(str.casefold, used_names))
    endings = (f"_{number}" if number else "" for number in count())
    candidates = (
        name.encode()[: max_bytes - len(ending)].decode(errors="ignore") + ending
        for ending in endings
    )
    return next(text for text in candidates if text and text.casefold() not in folded_names)


def choose_field_names(names: list[str], path: FilePath, suffix: str) -> list[str]:
    max_bytes = _SHAPEFILE_NAME_BYTES if suffix == ".shp" else _MAX_NAME_BYTES
    fields: dict[str, str] = {}
    # Names that fit come first, so that no shortened name displaces one of them.
    for name in sorted(names, key=lambda name: len(name.encode()) > max_bytes):
        fields[name] = find_unused_name(name, fields.values(), max_bytes)
    if changes := [f"{name!r} to {fields[name]!r}" for name in names if fields[name] != name]:
        limit = f"have at most {max_bytes} bytes and " if suffix == ".shp" else ""
        warnings.warn(
            f"{path}: field names must {limit}differ in more than case, so these columns were "
            f"renamed: {', '.join(changes)}",
            stacklevel=2,
        )
    return [fields[name] for name in names]
