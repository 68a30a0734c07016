"""Maps as tiled TIFF or GeoTIFF files, and volumes as OME-TIFF files."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import chain
from pathlib import Path
from typing import TypedDict
from xml.etree import ElementTree

import numpy as np
lazy import dask
lazy import rasterio
lazy import tifffile
lazy from imagecodecs import zlibng_encode

from superpix._errors import InputError
from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.metadata import Metadata
from superpix._image.pixel_size import MICROMETER
from superpix._io.atomic import replace_atomically
from superpix._io.gdal_support import call_without_georeference_warning, format_gdal_path
from superpix._io.paths import list_sidecar_paths
from superpix._io.tags import GDAL_METADATA_TAG, GDAL_NODATA_TAG, encode_tags
from superpix._io.write.strips import TILE_SIZE, Converter, StripSource, iterate_strips, load_strips
from superpix._typing import Array
lazy from superpix._io.read.formats import open_file
lazy from superpix._io.read.tiff import select_series, validate_pages

_BLOCK_WIDTH = 2048  # one task compresses the tiles of a block
_MAX_CLASSIC_TIFF_VALUES = 2**29
_ZLIB_LEVEL = 2  # at which zlib-ng is twice as fast on labels as any other deflate


@dataclass(frozen=True, slots=True)
class TiffEncoding:
    """How a file stores a map's values, and what they mean."""

    dtype: type[np.generic]
    convert: Converter  # returns `dtype`
    nodata: float
    channel_names: Sequence[str] = ()
    classes: Array | None = None  # which the values index


def write_tiff(
    path: Path, values: StripSource, metadata: Metadata, encoding: TiffEncoding, threads: int | None
) -> None:
    if metadata.georeference:
        metadata.georeference.reject_irregular_grid()
    names, tags = encoding.channel_names, encode_tags(metadata, encoding.classes)
    text_tags: dict[int, str | bytes] = {GDAL_NODATA_TAG: str(encoding.nodata)}
    if metadata.is_volume:
        data = _compress_pages(values, encoding.convert)
        options = _build_volume_options(metadata, names, tags)
    else:
        strips = iterate_strips(values, is_volume=False)
        data = (
            tile for strip in strips for tile in _compress_strip(strip, encoding.convert, threads)
        )
        options = _build_tile_options(metadata, len(names))
        if names or tags:
            text_tags[GDAL_METADATA_TAG] = _build_gdal_metadata(names, tags)
    with replace_atomically(path, _list_stale_sidecars(path)) as temporary_path:
        with temporary_path.open("wb") as file:
            tifffile.imwrite(
                file,
                data,
                dtype=encoding.dtype,
                photometric="minisblack",
                compression="zlib",
                bigtiff=math.prod(values.shape) > _MAX_CLASSIC_TIFF_VALUES,
                ome=metadata.is_volume,
                extratags=[(code, "s", 0, text, True) for code, text in text_tags.items()],
                **options,
            )
        try:
            if metadata.georeference and not metadata.is_volume:
                _add_georeference(temporary_path, metadata)
            _verify_tiff(temporary_path, math.prod(values.shape))
        except InputError as error:
            raise OSError(f"cannot write {path}: on reading it back, {error.reason}") from error


class _LayoutOptions(TypedDict, total=False):
    """Keyword arguments of `tifffile.imwrite`."""

    shape: tuple[int, ...]
    rowsperstrip: int
    tile: tuple[int, int]
    planarconfig: str
    resolution: tuple[float, float]
    resolutionunit: str
    metadata: dict[str, object] | None


def _build_volume_options(
    metadata: Metadata, channel_names: Sequence[str], tags: dict[str, str]
) -> _LayoutOptions:
    depth, height, width = metadata.shape
    return {
        "shape": (depth, len(channel_names) or 1, height, width),
        "rowsperstrip": height,
        "metadata": _build_ome_metadata(metadata, channel_names, tags),
    }


def _build_tile_options(metadata: Metadata, channel_count: int) -> _LayoutOptions:
    options = _LayoutOptions(shape=metadata.shape, tile=(TILE_SIZE, TILE_SIZE), metadata=None)
    if channel_count > 1:
        options["shape"], options["planarconfig"] = (*metadata.shape, channel_count), "contig"
    if (size := metadata.pixel_size) and size.unit == MICROMETER:  # for ImageJ and QuPath
        options["resolution"] = 1e4 / size.lengths[-1], 1e4 / size.lengths[-2]
        options["resolutionunit"] = "CENTIMETER"
    return options


def _list_stale_sidecars(path: Path) -> list[Path]:
    """Return the sidecar files that would wrongly describe a new raster at `path`."""
    stale_paths = []
    for name in {path, Path(os.path.realpath(path))}:
        # A world file is found by the stem alone, so it may belong to another raster.
        rasters = [name.with_suffix(suffix) for suffix in (".tif", ".tiff", ".TIF", ".TIFF")]
        owns_world_file = [raster for raster in rasters if raster.exists()] == [name]
        stale_paths += [
            sidecar
            for sidecar in map(Path, list_sidecar_paths(name))
            if sidecar.name.startswith(f"{name.name}.")
            or (owns_world_file and sidecar.suffix.lower() != ".wld")
        ]
    return stale_paths


def _build_ome_metadata(
    metadata: Metadata, channel_names: Sequence[str], tags: dict[str, str]
) -> dict[str, object]:
    fields: dict[str, object] = {"axes": "ZCYX"}
    if size := metadata.pixel_size:
        for axis, length in zip("ZYX", size.lengths, strict=True):
            fields |= {
                f"PhysicalSize{axis}": length,
                f"PhysicalSize{axis}Unit": size.unit or "reference frame",
            }
    if channel_names:
        fields["Channel"] = {"Name": channel_names}
    return fields | ({"Description": json.dumps(tags)} if tags else {})


def _build_gdal_metadata(channel_names: Sequence[str], tags: dict[str, str]) -> bytes:
    root = ElementTree.Element("GDALMetadata")
    items = [({"name": name}, text) for name, text in tags.items()]
    items += [
        ({"name": "DESCRIPTION", "sample": str(index), "role": "description"}, name)
        for index, name in enumerate(channel_names)
    ]
    for attributes, text in items:  # GDAL unescapes each text twice
        ElementTree.SubElement(root, "Item", attributes).text = escape(text, quote=False)
    return ElementTree.tostring(root, "unicode").encode()


def _add_georeference(path: Path, metadata: Metadata) -> None:
    """Let GDAL add the tags, and a sidecar file for a CRS that GeoTIFF keys cannot express."""
    expected = metadata.georeference
    assert expected is not None
    with ExitStack() as resources, rasterio.Env():
        name = format_gdal_path(path, resources)
        with call_without_georeference_warning(
            rasterio.open, name, "r+", driver="GTiff"
        ) as dataset:
            if expected.transform:
                dataset.transform = expected.transform
                if expected.crs:
                    dataset.crs = expected.crs
            if expected.gcps:
                dataset.gcps = expected.gcps, expected.crs or rasterio.CRS()
            if expected.rpcs:
                dataset.rpcs = expected.rpcs
    with open_file(path) as file:  # GDAL reports no failed write
        actual = file.metadata.georeference
    if not (
        actual
        and bool(actual.crs) == bool(expected.crs)
        and expected.has_same_grid(actual, metadata.shape)
    ):
        raise InputError(path, "the georeference differs")


def _verify_tiff(path: Path, value_count: int) -> None:
    with path.open("rb") as file, tifffile.TiffFile(file) as tiff:
        series = select_series(str(path), tiff)
        validate_pages(str(path), series)
        if series[0].size != value_count:
            raise InputError(path, "the shape differs")


def _compress_array(values: Array) -> bytes:
    return bytes(zlibng_encode(values.tobytes(), _ZLIB_LEVEL))


def _compress_pages(values: StripSource, convert: Converter) -> Iterator[bytes]:
    """Yield a page for each channel of each plane of a volume."""
    for plane in chain.from_iterable(load_strips(values, convert, is_volume=True)):
        yield from map(_compress_array, np.moveaxis(np.atleast_3d(plane), -1, 0))


def _compress_strip(
    strip: NumpyOrDaskArray, convert: Converter, threads: int | None
) -> Iterator[bytes]:
    """Yield the tiles in raster order. Dask's workers compress them, which reduces the transfer."""
    if isinstance(strip, np.ndarray):
        parts = [
            strip[:, left : left + _BLOCK_WIDTH] for left in range(0, strip.shape[1], _BLOCK_WIDTH)
        ]
        with ThreadPoolExecutor(threads) as pool:
            blocks = list(pool.map(partial(_compress_block, convert=convert), parts))
    else:
        parts = strip.rechunk({0: -1, 1: _BLOCK_WIDTH}).to_delayed().ravel()
        blocks = dask.compute(
            *(dask.delayed(_compress_block)(part, convert) for part in parts), num_workers=threads
        )
    return (tile for row in zip(*blocks, strict=True) for tile in chain(*row))


def _compress_block(block: Array, convert: Converter) -> list[list[bytes]]:
    """Return the rows of compressed tiles."""
    values = convert(block)

    def compress_tile(top: int, left: int) -> bytes:
        tile = values[top : top + TILE_SIZE, left : left + TILE_SIZE]
        if tile.shape[:2] != (TILE_SIZE, TILE_SIZE):
            padding = [(0, TILE_SIZE - size) for size in tile.shape[:2]]
            tile = np.pad(tile, padding + [(0, 0)] * (tile.ndim - 2))
        return _compress_array(tile)

    tops, lefts = (range(0, size, TILE_SIZE) for size in values.shape[:2])
    return [[compress_tile(top, left) for left in lefts] for top in tops]
