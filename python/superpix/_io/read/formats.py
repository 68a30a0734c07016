"""Detection of a file's format, and the choice of its reader."""

import math
import os
import re
import stat
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

lazy import PIL.Image
lazy import tifffile

from superpix._errors import ErrorSource, InputError, catch_decoder_errors
from superpix._io.paths import is_zarr, list_sidecar_paths
from superpix._io.read.channel_files import ChannelFiles
from superpix._io.read.image_file import ORIENTATION_TAG, ImageFile
from superpix._io.tags import GDAL_METADATA_TAG, GDAL_NODATA_TAG, parse_json
from superpix._typing import Array, ChannelAxis, Source, Window, list_paths
lazy from superpix._io.read.gdal import GdalFile
lazy from superpix._io.read.pillow import PhotoFile
lazy from superpix._io.read.tiff import PLAIN_KINDS, TiffFile, select_series
lazy from superpix._io.read.zarr import ZarrFile

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_2000_SIGNATURES = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
_GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 50844)  # scale, tie points, transform, keys and RPCs
_GDAL_DRIVERS = frozendict(JPEG="JPEG", PNG="PNG", BMP="BMP", GIF="GIF", WEBP="WEBP", PPM="PNM")


def open_file(source: Source, level: int = 0, channel_axis: ChannelAxis = "auto") -> ImageFile:
    """Open a file, or a file for each channel. Use the result as a context manager.

    `channel_axis` applies only to a stored array whose axes have no names.
    """
    paths = [os.fspath(path) for path in list_paths(source)]
    if not paths:
        raise ValueError("the list of files is empty; pass a file for each channel")
    with ExitStack() as resources:
        files = []
        for path in paths:
            with ErrorSource(path):
                files.append(file := _open_path(path, level, channel_axis, resources))
            if level >= file.level_count:
                raise InputError(
                    path, f"the file has no level {level}; its last is {file.level_count - 1}"
                )
        file = ChannelFiles(files) if len(files) > 1 else file
        file.read_detached = partial(
            _read_window, [os.path.abspath(path) for path in paths], level, channel_axis
        )
        file.resources = resources.pop_all()
    return file


def _read_window(source: Source, level: int, channel_axis: ChannelAxis, window: Window) -> Array:
    with open_file(source, level, channel_axis) as file:
        return file.read(window)


def _open_path(path: str, level: int, channel_axis: ChannelAxis, resources: ExitStack) -> ImageFile:
    mode = os.stat(path).st_mode  # noqa: PTH116
    if stat.S_ISDIR(mode) and is_zarr(path):
        return _open_zarr(path, level, channel_axis, resources)
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):  # opening a pipe would block
        raise ValueError("the path is a pipe or a device, not a file")
    file = resources.enter_context(open(path, "rb"))  # noqa: PTH123, SIM115
    if not (header := file.read(256)):
        raise ValueError("the file is empty")
    if header.startswith(_TIFF_SIGNATURES):
        return _open_tiff(path, file, level, channel_axis, resources)
    if header.startswith(_JPEG_2000_SIGNATURES):
        return GdalFile(path, "JP2OpenJPEG", level, resources)
    if b"<VRTDataset" in header:
        return GdalFile(path, "VRT", level, resources)
    photo = PhotoFile(path, file)
    if photo.format in _GDAL_DRIVERS and _has_sidecar(path):
        return GdalFile(path, _GDAL_DRIVERS[photo.format], level, resources, photo.orientation)
    return photo


def _open_tiff(
    path: str, file: BinaryIO, level: int, channel_axis: ChannelAxis, resources: ExitStack
) -> ImageFile:
    file.seek(0)
    with catch_decoder_errors(path):
        tiff = resources.enter_context(tifffile.TiffFile(file))
    series = select_series(path, tiff)
    first, page = series[0], series[0].keyframe
    is_plain = first.kind in PLAIN_KINDS
    has_gdal_tags = GDAL_METADATA_TAG in page.tags or GDAL_NODATA_TAG in page.tags
    needs_gdal = any(tag in page.tags for tag in _GEOTIFF_TAGS) or (
        is_plain and (has_gdal_tags or _has_sidecar(path))
    )
    photometric = getattr(page.photometric, "name", "")
    is_array = (
        first.kind == "shaped"
        and photometric in ("MINISBLACK", "MINISWHITE", "RGB")
        and page.bitspersample > 1
    )
    is_stack = len(series) > 1 or len(first) > 1 or first.size > page.size
    if is_stack or (not needs_gdal and (is_array or not is_plain or len(first.levels) > 1)):
        return TiffFile(path, tiff, series, level, channel_axis)
    needs_conversion = photometric == "SEPARATED" or (
        photometric in ("YCBCR", "CIELAB") and page.bitspersample <= 8
    )
    is_small = page.imagelength * page.imagewidth <= (PIL.Image.MAX_IMAGE_PIXELS or math.inf)
    if needs_conversion and is_small and not (needs_gdal or page.is_tiled):
        return PhotoFile(path, file)
    return GdalFile(path, "GTiff", level, resources, page.tags.valueof(ORIENTATION_TAG))


def _open_zarr(path: str, level: int, channel_axis: ChannelAxis, resources: ExitStack) -> ImageFile:
    """GDAL reads its own stores, whose version 3 fill values zarr-python rejects."""
    store = Path(path).absolute()
    store = store.parent if is_zarr(store.parent) else store
    pam = store / "pam.aux.xml"  # where GDAL keeps the CRS of several bands
    records = (file.read_text(errors="replace") for file in store.glob("*/zarr.json"))
    is_gdal_array = (
        re.search('"_CRS"|"COLOR_INTERPRETATION"', text)
        and isinstance(record := parse_json(text), dict)
        and set(record.get("dimension_names", ())) <= {"Band", "Y", "X"}
        for text in records
    )
    if not pam.exists() and not any(is_gdal_array):
        return ZarrFile(path, level, channel_axis)
    with catch_decoder_errors(pam):
        crs = ElementTree.parse(pam).findtext(".//SRS") if pam.exists() else None
    return GdalFile(path, "Zarr", level, resources, default_crs=crs)


def _has_sidecar(path: str) -> bool:
    return any(os.access(name, os.F_OK) for name in list_sidecar_paths(path))  # faster than stat
