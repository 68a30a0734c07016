"""`write_labels` and `write_polygons`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from superpix._docstrings import fill_docstring
from superpix._image.class_map import NODATA_LABEL, ClassMap
from superpix._image.metadata import Metadata
from superpix._image.pixel_size import PixelSize
from superpix._image.source import ImageSource
from superpix._inputs.adapters import open_image
from superpix._inputs.arrays import load_array
from superpix._inputs.object_types import is_chunked
from superpix._inputs.pixel_maps import read_single_channel
from superpix._io.atomic import reject_overwrite
from superpix._io.write.raster import write_class_raster
from superpix._regions.regions import Regions, align_table, to_regions
from superpix._typing import Array, FilePath, ImageLike
from superpix._validation import reject_volume, validate_spacing
lazy from superpix._chunked.sources import read_valid_pixels
lazy from superpix._io.write.vector import open_polygon_writer


@fill_docstring
def write_labels(
    path: FilePath,
    labels: ArrayLike,
    *,
    like: ImageLike | None = None,
    spacing: ArrayLike | None = None,
) -> None:
    """Save a label image or a class mask as int32.

    Parameters
    ----------
    path : path
        A `.tif` or `.npy` file. An existing file is replaced only after the new one is verified.
    labels : array-like of shape (H, W) or (D, H, W)
        Integers or, for a TIFF, class names. The masked pixels of a masked array, or the pixels
        equal to -1 in any other array, are written as no-data. The georeference of a DataArray is
        preserved. A Dask array is computed in blocks of rows, so call its `persist` method first.
    {like}
    spacing : float or sequence of float, optional
        The pixel size to declare in a TIFF without a georeference. The default is that of `like`.

    Examples
    --------
    >>> import superpix
    >>> superpix.write_labels("labels.tif", [[0, 1, -1]])
    >>> superpix.read_image("labels.tif").tolist()
    [[0, 1, None]]
    """
    path = Path(path)
    if (suffix := path.suffix.lower()) not in (".tif", ".tiff", ".npy"):
        raise ValueError(f"path is {path}; pass a .tif or .npy file")
    values, metadata = _read_labels(path, labels, like)
    has_names = values.dtype.kind in "UOT" and not is_chunked(values) and suffix != ".npy"
    if values.dtype.kind not in "buif" and not has_names:
        raise TypeError(
            f"labels has dtype {values.dtype}; pass numbers, or write class names from memory to a "
            ".tif file"
        )
    if spacing is not None:
        if suffix == ".npy" or (metadata.georeference and not metadata.is_volume):
            raise ValueError("a .npy file or a georeferenced map cannot hold spacing; leave it out")
        metadata = replace(metadata, pixel_size=PixelSize(validate_spacing(spacing, values.ndim)))
    classes = None
    if has_names:
        regions = _index_classes(values, metadata)
        values, classes = regions.dense, regions.ids
    write_class_raster(path, values, metadata, classes)


@fill_docstring
def write_polygons(
    path: FilePath,
    labels: ArrayLike,
    table: pd.DataFrame | pd.Series | None = None,
    *,
    like: ImageLike | None = None,
) -> None:
    """Save superpixels as polygons. This requires the `geo` extra.

    The vertices are in map coordinates or, without a georeference, in (column, row) pixel
    coordinates.

    Parameters
    ----------
    path : path
        A `.gpkg`, `.geojson`, `.shp` or `.fgb` file. The other layers of an existing GeoPackage are
        preserved.
    labels : array-like of shape (H, W)
        A label image from any library, or a class mask. The masked pixels of a masked array, or the
        negative pixels of any other array, belong to no polygon.
    table : pandas.DataFrame, optional
        One row per label, as `describe` returns. Its columns become the polygons' attributes.
    {like}

    Examples
    --------
    >>> import pyogrio
    >>> import superpix
    >>> superpix.write_polygons("superpixels.geojson", [[0, 0, 1]])
    >>> pyogrio.read_info("superpixels.geojson")["features"]
    2
    """
    values, metadata = _read_labels(Path(path), labels, like)
    reject_volume("write_polygons", metadata.shape)
    values = load_array(values)
    # `describe` has no rows for negative labels.
    are_labels = values.dtype.kind in "bui" and (
        table is not None or not np.ma.isMaskedArray(values)
    )
    if values.dtype.kind == "f" and not np.ma.isMaskedArray(values):
        values = np.ma.masked_equal(values, NODATA_LABEL)
    regions = to_regions(values) if are_labels else _index_classes(values, metadata)
    columns = {"superpixel": regions.ids}
    if table is not None:
        table = align_table(regions.ids, table.to_frame() if table.ndim == 1 else table)
        columns |= {str(name): column for name, column in table.items()}
    with open_polygon_writer(path) as writer:
        writer.add(regions.dense, len(regions.ids), metadata.georeference, columns)


def _read_labels(path: Path, labels: ArrayLike, like: ImageLike | None) -> tuple[Any, Metadata]:
    """Return `labels` as a NumPy or Dask array, and the metadata of the grid that they lie on."""
    if like is None:
        return read_single_channel("labels", labels, spatial_ndim=np.ndim(labels))
    with open_image(like, spatial_ndim=np.ndim(labels)) as image:
        reject_overwrite(path, [*image.paths, *image.backing_paths])
        values, metadata = read_single_channel("labels", labels, image.metadata)
        if image.metadata.has_physical_scale:
            metadata = image.metadata
        return _mask_fill_value(values, image), metadata


def _mask_fill_value(values: Any, image: ImageSource) -> Any:
    """Mask a class that covers exactly the no-data of `image`, like `predict`'s `ignore_label`."""
    if not image.may_have_nodata or np.ma.is_masked(values):
        return values
    is_read_in_chunks = image.is_chunked or image.metadata.is_oversized
    valid = read_valid_pixels(image) if is_read_in_chunks else image.load().valid
    if valid is None:
        return values
    index = tuple(map(int, np.unravel_index(int(valid.argmin()), valid.shape)))
    fill_value = np.asarray(values[index])
    is_plain_nodata = not np.ma.isMaskedArray(values) and np.array_equal(fill_value, NODATA_LABEL)
    if valid[index] or is_plain_nodata or not ((values != fill_value) == valid).all():
        return values
    mask_value = partial(_mask_value, fill_value=fill_value)
    return (
        values.map_blocks(mask_value, dtype=values.dtype)
        if is_chunked(values)
        else mask_value(values)
    )


def _mask_value(values: Array, fill_value: Array) -> Array:
    return np.ma.array(values, mask=values == fill_value)


def _index_classes(values: Any, metadata: Metadata) -> Regions:
    """Return the classes that occur in `values`, and each pixel's index among them."""
    class_map = ClassMap.from_values(np.ma.getdata(values), ~np.ma.getmaskarray(values), metadata)
    present = to_regions(np.ma.array(class_map.indices, mask=~class_map.is_valid))
    return Regions(class_map.classes[present.ids], present.dense)
