"""Conversion of masks, as arrays, objects and files, to a `ClassMap`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from superpix._errors import ErrorSource
from superpix._image.class_map import ClassMap, has_color_names, match_classes
from superpix._image.image import decode_values
from superpix._image.mask_restoration import restore_binary_mask
from superpix._image.metadata import Metadata
from superpix._image.nodata import find_valid_pixels, intersect, reduce_channels
from superpix._image.source import ImageSource
from superpix._inputs.pixel_maps import open_map
from superpix._typing import Array, Flags


def to_class_map(
    mask: object,
    like: Metadata | None = None,
    by_color: bool = False,
    spatial_ndim: int | None = None,
) -> ClassMap:
    """Read the `mask` of the image `like`. `by_color` applies `ClassMap.name_by_color`."""
    with open_map("the mask", mask, like, spatial_ndim) as source:
        class_map = _read_class_map(source)
    return class_map.name_by_color() if by_color else class_map


def needs_color_names(
    masks: Sequence[object], ignored: Sequence[object], spatial_ndim: int | None = None
) -> bool:
    """Return whether only colors identify the classes of all `masks`.

    That is so if one mask is in color, since an empty mask of such a set is stored as gray, or if
    their palettes give one index different colors.
    """
    palettes = {}
    for index, mask in enumerate(masks):
        # A mask that cannot be read is reported later, together with its image.
        with (
            suppress(OSError, ValueError),
            open_map("the mask", mask, None, spatial_ndim) as source,
        ):
            if source.palette is None:
                may_have_colors = (
                    source.metadata.channel_count > 1 or source.metadata.stored_dtype.kind == "U"
                )
                if may_have_colors and has_color_names(_read_class_map(source).classes):
                    return True
            elif source.palette.shape[1] == 3:
                palettes[index] = source.palette.tobytes()
    if len(set(palettes.values())) < 2:
        return False
    return _have_conflicting_palettes([masks[index] for index in palettes], ignored)


def _have_conflicting_palettes(masks: Sequence[object], ignored: Sequence[object]) -> bool:
    """Return whether the indices that occur in `masks` and their colors are not one-to-one."""
    colors: dict[int, set[tuple[int, ...]]] = {}  # of each index that occurs
    for class_map in map(to_class_map, masks):
        assert class_map.colors is not None
        for value in np.flatnonzero(class_map.find_present_classes()).tolist():
            colors.setdefault(value, set()).add(tuple(class_map.colors[value].tolist()))
    distinct_colors = set().union(*colors.values())
    if len(distinct_colors) >= sum(map(len, colors.values())) == len(colors):
        return False
    for value, index_colors in colors.items():
        if match_classes(np.array([value]), ignored)[0] and (value,) * 3 not in index_colors:
            raise ValueError(
                "the masks' palettes disagree, so their classes are named by color, and "
                f"ignore_label={value} is ambiguous; pass a color name such as '#e0e0c0', or save "
                "the masks with one palette"
            )
    return True


def _read_class_map(source: ImageSource) -> ClassMap:
    metadata = replace(source.metadata, packing=None)
    if source.palette is not None:
        raw = source.read_raw()
        indices = np.asarray(raw)[..., 0]
        classes = np.arange(len(source.palette), dtype=indices.dtype)
        return ClassMap(
            indices, classes, find_valid_pixels(raw, metadata), metadata, source.palette
        )
    values, valid = decode_values(source.read_in_memory(), metadata)
    if source.classes is not None:
        codes = values[..., 0]
        # A code without a name shows that the file was edited, so its codes stand for themselves.
        if codes.max() < len(source.classes):
            return ClassMap(codes.clip(0), source.classes, intersect(valid, codes >= 0), metadata)
    with ErrorSource(source.name):
        values, valid = _reduce_channels(values, valid)
        # Volumes and GIS rasters are not anti-aliased.
        if not metadata.is_volume and (source.is_lossy or not metadata.georeference):
            values = restore_binary_mask(values, source.is_lossy)
    if values.shape[-1] == 3:
        return ClassMap.from_colors(values, valid, metadata)
    return ClassMap.from_values(values[..., 0], valid, metadata)


def _reduce_channels(values: Array, valid: Flags | None) -> tuple[Array, Flags | None]:
    """Drop an alpha channel and the copies of a gray channel."""
    # A maximum of 1 shows a one-hot mask, not alpha.
    if values.shape[-1] == 4 and values.dtype == np.uint8 and values[..., 3].max() != 1:
        values, valid = values[..., :3], intersect(valid, values[..., 3] > 0)
    if values.shape[-1] > 1 and reduce_channels(values[..., 1:] == values[..., :1]).all():
        values = values[..., :1]
    if values.shape[-1] > 1 and (values.shape[-1] != 3 or values.dtype != np.uint8):
        raise ValueError(
            f"the mask has {values.shape[-1]} channels of {values.dtype}; pass one channel of "
            "classes, or 8-bit RGB"
        )
    return values, valid
