"""TIFFs from microscopes and slide scanners, through tifffile."""

import html
import os
import struct
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import tifffile
lazy import zarr

from superpix._errors import ErrorSource, InputError, catch_decoder_errors
from superpix._image.axes import MAX_SHORT_AXIS, Axes, resolve_axes
from superpix._image.metadata import Metadata, parse_channel_names
from superpix._image.nodata import mask_invalid, parse_nodata
from superpix._image.pixel_size import MICROMETER, PixelSize
from superpix._io.read.image_file import ORIENTATION_TAG, ImageFile, detect_alpha, get_full_window
from superpix._io.tags import GDAL_NODATA_TAG, decode_tags, parse_json
from superpix._typing import Array, ChannelAxis, Window

PLAIN_KINDS = ("uniform", "generic", "shaped", "geotiff")
# The description, ImageJ's and GDAL's metadata, and the georeference.
_METADATA_TAGS = (270, 50838, 50839, 42112, 42113, 33550, 33922, 34264, 34735, 34736, 34737)
_PREVIEW_NAMES = ("thumbnail", "label", "macro", "overview", "map")  # of a slide's other images
_ALPHA_TYPES = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_AXIS_NAMES = frozendict(T="time", Q="z", I="z", **{axis: axis for axis in "ZYXCS"})

type Series = tifffile.TiffPageSeries


def select_series(path: str, tiff: tifffile.TiffFile) -> list[Series]:
    """Return the file's one image, or the planes of a stack that was written page by page."""
    _validate_page_chain(path, tiff)
    with catch_decoder_errors(path):
        series = [item for item in tiff.series if not item.keyframe.is_mask]
    max_size = max((item.size for item in series if item.name.lower() != "macro"), default=0)
    images = [
        item
        for item in series
        if not item.keyframe.is_reduced
        and (
            item.size == max_size or item.name.lower().removesuffix(" image") not in _PREVIEW_NAMES
        )
    ] or series[:1]
    if not images:
        raise InputError(path, "the file holds no image")
    layouts = {(item.kind, item.shape, item.dtype, len(item)) for item in images}
    if len(images) > 1 and layouts != {("shaped", images[0].shape, images[0].dtype, 1)}:
        raise InputError(
            path,
            f"the file holds {len(images)} separate images; save each as a separate file, or pass "
            "one as an array",
        )
    declared_count = (tiff.imagej_metadata or {}).get("images", 1)
    if images[0].kind in PLAIN_KINDS and declared_count > len(tiff.pages):
        raise InputError(path, f"the file declares {declared_count} images, and is truncated")
    return images


def _validate_page_chain(path: str, tiff: tifffile.TiffFile) -> None:
    """Raise if the last page links to one past the end of the file. tifffile only logs that."""
    layout, handle = tiff.tiff, tiff.filehandle
    with catch_decoder_errors(path):
        position = tiff.pages.next_page_offset
        handle.seek(position or 0)
        (next_offset,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
    _validate_tags(path, tiff)
    if not position or (next_offset and not tiff.is_ndpi):
        raise InputError(path, f"the file is damaged or truncated after page {len(tiff.pages)}")


def _validate_tags(path: str, tiff: tifffile.TiffFile) -> None:
    """Raise if a metadata tag's value is cut off. tifffile and GDAL only skip such a tag."""
    layout, handle = tiff.tiff, tiff.filehandle
    with catch_decoder_errors(path):
        handle.seek(tiff.pages.first.offset)
        (count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
        entries = [
            struct.unpack(layout.tagheaderformat, handle.read(layout.tagsize)) for _ in range(count)
        ]
    for code, *_ in entries:
        if code in _METADATA_TAGS and code not in tiff.pages.first.tags:
            raise InputError(path, f"the file is damaged or truncated in tag {code}")


def validate_pages(path: str, series: list[Series]) -> list[str]:
    """Raise unless all the pages' data exists, and return the paths of the files that hold it."""
    with catch_decoder_errors(path):
        pages = [page for item in series for page in item]
    if missing_count := sum(page is None for page in pages):
        raise InputError(
            path,
            f"{missing_count} of {len(pages)} planes are missing: the file is truncated, or a file "
            "of its set is absent",
        )
    paths: dict[str, None] = {}
    for page in filter(None, pages):
        handle = page.parent.filehandle
        paths[handle.path] = None
        if np.add(page.dataoffsets, page.databytecounts).max(initial=0) > handle.size:
            is_main = handle.path == os.path.realpath(path)
            raise InputError(path if is_main else handle.path, "the file is truncated")
    return list(paths)


class TiffFile(ImageFile):
    """Display tables, such as ImageJ's, change no value."""

    def __init__(
        self,
        path: str,
        tiff: tifffile.TiffFile,
        series: list[Series],
        level: int,
        channel_axis: ChannelAxis,
    ) -> None:
        self.level_count = len(series[0].levels)
        self._base, self._level = series[0], min(level, self.level_count - 1)
        self._series = [item.levels[self._level] for item in series]
        self.paths = [path, *validate_pages(path, self._series)]
        first, page = self._series[0], self._series[0].keyframe
        self._validate_dtype(first.dtype)
        self.orientation = self._base.keyframe.tags.valueof(ORIENTATION_TAG)
        self.is_tiled = page.is_tiled
        self.is_lossy = page.compression == tifffile.COMPRESSION.JPEG
        # The first axis runs over `series`.
        shape, codes = (len(series), *first.shape), "Z" + first.axes
        is_array = first.kind == "shaped" and len(series) == 1
        is_planar_array = is_array and first.axes == "SYX"  # how tifffile tags 3 or 4 planes
        with ErrorSource(path):
            if (is_array and "Q" in codes) or (is_planar_array and channel_axis is None):
                self._axes = _resolve_array_axes(shape, channel_axis)
            else:
                self._axes = resolve_axes(shape, [_AXIS_NAMES.get(code, "frame") for code in codes])
        spatial_shape = self._axes.get_spatial_shape(shape)
        self._stored_window = get_full_window(spatial_shape)
        is_tagged = (
            any(sample in _ALPHA_TYPES for sample in page.extrasamples[-1:])
            and "C" not in codes
            and not is_planar_array
        )
        if is_tagged and len(spatial_shape) == 2:
            self.has_mask = detect_alpha(self._read_stored, spatial_shape, -1, page.bitspersample)
        channel_count = self._axes.count_channels(shape) - self.has_mask
        ome_image = _find_ome_image(path, tiff, self._base)
        nodata = None
        # `page.nodata` would be 0 for a value that the dtype cannot hold.
        with suppress(TypeError, ValueError):
            nodata = float(page.tags.valueof(GDAL_NODATA_TAG))
        dtype = first.dtype.newbyteorder("=")
        metadata = Metadata(
            self._get_upright_shape(spatial_shape),
            channel_count,
            dtype,
            parse_channel_names(_read_channel_names(tiff, ome_image), channel_count),
            nodata=parse_nodata([[nodata]] * channel_count, dtype),
            pixel_size=self._read_pixel_size(tiff, len(spatial_shape)),
        )
        self.metadata, self.classes = decode_tags(_read_description(ome_image), metadata)

    def _read_stored(self, window: Window) -> Array:
        is_partial = window != self._stored_window and len(self._series) == 1
        with catch_decoder_errors(self.paths[0]):
            if is_partial:
                array = zarr.open_array(self._base.aszarr(level=self._level), mode="r")
                spans = dict(zip(self._axes.spatial[-2:], window, strict=True))
                selection = tuple(spans.get(axis + 1, slice(None)) for axis in range(array.ndim))
                planes = [np.asarray(array[selection])]
            else:
                planes = [item.asarray() for item in self._series]
        stored = np.stack(planes) if len(planes) > 1 else planes[0][None]
        pixels = self._axes.select(stored, None if is_partial else window)
        return mask_invalid(pixels[..., :-1], pixels[..., -1] != 0) if self.has_mask else pixels

    def _read_pixel_size(self, tiff: tifffile.TiffFile, ndim: int) -> PixelSize | None:
        base, level, codes = self._base, self._series[0], "ZYX"[-ndim:]
        scales, units = dict(base.coord_scales), dict(base.coord_units)
        imagej = tiff.imagej_metadata or {}
        # ImageJ omits a plane distance of 1.
        if base.kind == "imagej" and "unit" in imagej and "Z" not in scales:
            scales["Z"], units["Z"] = 1, imagej.get("zunit", imagej["unit"])
        # Without a plane distance, a resolution in these units is only a print setting.
        is_print_resolution = units.get("X") in (None, "pixel", "inch", "centimeter")
        if base.kind in PLAIN_KINDS or (is_print_resolution and not (ndim == 3 and "Z" in scales)):
            return None
        lengths = [
            scales.get(code, 0) * base.sizes.get(code, 1) / level.sizes.get(code, 1)
            for code in codes
        ]
        return PixelSize.from_declaration(
            self._get_upright_shape(tuple(lengths)), [units.get(code, MICROMETER) for code in codes]
        )


def _resolve_array_axes(shape: tuple[int, ...], channel_axis: ChannelAxis) -> Axes:
    """Return the axes of an array that tifffile saved without axis names."""
    image_axes = [axis for axis, size in enumerate(shape) if size > 1]
    image_axes = image_axes if len(image_axes) >= 2 else list(range(len(shape)))[-2:]
    sizes = tuple(shape[axis] for axis in image_axes)
    # The pages are planes, unless they are too narrow to be images.
    if (
        channel_axis == "auto"
        and len(sizes) == 3
        and sizes[2] > min(MAX_SHORT_AXIS, min(sizes[:2]) - 1)
    ):
        channel_axis = None
    axes = resolve_axes(sizes, (), channel_axis)
    return Axes(
        *(tuple(image_axes[axis] for axis in group) for group in (axes.spatial, axes.channels))
    )


def _find_ome_image(
    path: str, tiff: tifffile.TiffFile, series: Series
) -> ElementTree.Element | None:
    if series.kind != "ome":
        return None
    with catch_decoder_errors(path):
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
    return next((image for image in images if image.get("Name", "") == series.name), None)


def _read_channel_names(
    tiff: tifffile.TiffFile, ome_image: ElementTree.Element | None
) -> list[str | None]:
    if ome_image is not None:
        return [channel.get("Name") for channel in ome_image.iterfind(".//{*}Channel")]
    imagej = tiff.imagej_metadata or {}
    # The label of a single slice is its title, not a channel name.
    return list(imagej.get("Labels", ())) if imagej.get("channels", 1) > 1 else []


def _read_description(ome_image: ElementTree.Element | None) -> dict[str, str]:
    text = "" if ome_image is None else ome_image.findtext("{*}Description", "")
    tags = parse_json(text) or parse_json(html.unescape(text))  # stored files may be escaped twice
    return tags if isinstance(tags, dict) else {}
