"""Label, class and probability maps as TIFF or `.npy` files, written a strip at a time."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from superpix._image.class_map import NODATA_LABEL
from superpix._image.metadata import Metadata
from superpix._io.atomic import replace_atomically
from superpix._io.write.strips import Converter, StripSource, load_strips
from superpix._io.write.tiff import TiffEncoding, write_tiff
from superpix._typing import Array, Labels

INT32_MIN = -(2**31)  # the no-data value where -1 is a class


class _NodataCollisionError(ValueError):
    """A class equals the no-data value."""


def write_class_raster(
    path: Path,
    values: StripSource,
    metadata: Metadata,
    classes: Array | None = None,
    nodata: int = NODATA_LABEL,
    threads: int | None = None,
) -> None:
    """Write `values` as int32 on the grid of `metadata`. They index `classes`, if that is given."""
    convert = partial(convert_to_int32, nodata=nodata)
    if path.suffix.lower() == ".npy":
        return _write_npy(path, values, convert)
    try:
        write_tiff(
            path,
            values,
            metadata,
            TiffEncoding(np.int32, convert, nodata, classes=classes),
            threads,
        )
    except _NodataCollisionError:  # for a Dask array, a test in advance would double the work
        if nodata == INT32_MIN:
            raise
        write_class_raster(path, values, metadata, classes, INT32_MIN, threads)


def write_probability_raster(
    path: Path,
    values: StripSource,
    metadata: Metadata,
    class_names: list[str],
    threads: int | None = None,
) -> None:
    encoding = TiffEncoding(np.float32, np.asarray, np.nan, class_names)
    write_tiff(path, values, metadata, encoding, threads)


def convert_to_int32(labels: Array, nodata: int = NODATA_LABEL) -> Labels:
    """Replace NaN and masked pixels with `nodata`, and also -1 unless `labels` is masked."""
    values = np.ma.getdata(labels)
    is_masked_array = np.ma.isMaskedArray(labels)
    invalid = (
        np.ma.getmask(labels)
        if is_masked_array
        else nodata != NODATA_LABEL and values == NODATA_LABEL
    )
    if values.dtype.kind == "f":
        invalid = invalid | ~np.isfinite(values)
    with np.errstate(invalid="ignore"):
        result = np.ascontiguousarray(values, np.int32)
    if not np.can_cast(values.dtype, np.int32) and np.any((result != values) > invalid):
        raise ValueError("the labels do not fit int32; renumber them")
    if is_masked_array and np.any((result == nodata) > invalid):
        raise _NodataCollisionError(
            f"{nodata} is both a class and the file's no-data value; renumber the classes, or "
            "write a .tif file"
        )
    return np.where(invalid, np.int32(nodata), result) if np.any(invalid) else result


def _write_npy(path: Path, values: StripSource, convert: Converter) -> None:
    header = {"descr": np.dtype(np.int32).str, "fortran_order": False, "shape": values.shape}
    with replace_atomically(path) as temporary_path:
        with temporary_path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            expected_size = file.tell() + 4 * math.prod(values.shape)
            strips = load_strips(values, convert, is_volume=len(values.shape) != 2)
            file.writelines(strip.data for strip in strips)
        if temporary_path.stat().st_size != expected_size:
            raise OSError(f"cannot write {path}: the written file is incomplete")
