"""An image in memory, as every algorithm receives it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from superpix import _core
from superpix._image.metadata import MAX_CHANNELS, Metadata
from superpix._image.nodata import (
    find_valid_pixels,
    intersect,
    mask_invalid,
    reduce_channels,
    to_flags,
)
from superpix._typing import Array, Flags, Spacing
from superpix._validation import validate_spacing

_CORE_DTYPES = frozenset(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))


@dataclass(frozen=True, slots=True)
class Image:
    pixels: Array  # (*shape, channels), unpacked, in RGB order and in a dtype that the core reads
    valid: Flags | None  # None if every pixel has data
    metadata: Metadata
    spacing: Spacing  # the pixel size that segmentation and measurements use

    @classmethod
    def from_stored(
        cls,
        stored: Array,
        metadata: Metadata,
        mask: Array | None = None,
        spacing: Spacing | None = None,
    ) -> Self:
        """Decode `stored`, which is the image or a window of it, with its channels last."""
        shape = stored.shape[:-1]
        if shape != metadata.shape:
            metadata = metadata.replace_shape(shape)
        values, valid = decode_values(stored, metadata)
        pixels = _convert_for_core(values)
        if len(shape) == 3:  # the core indexes the planes as one tall image, which may need a copy
            pixels = pixels.reshape(-1, *pixels.shape[2:]).reshape(pixels.shape)
        if mask is not None:
            valid = intersect(valid, to_flags(mask))
        if values.dtype.kind == "f" and not (is_finite := np.isfinite(pixels)).all():
            valid = intersect(valid, reduce_channels(is_finite))
        valid = None if valid is None or valid.all() else np.ascontiguousarray(valid)
        return cls(pixels, valid, metadata, spacing or resolve_spacing(None, metadata))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.metadata.shape

    @property
    def dtype(self) -> np.dtype:
        """The source's dtype, which may differ from that of `pixels`."""
        return self.metadata.dtype

    @property
    def is_volume(self) -> bool:
        return self.pixels.ndim == 4

    @property
    def channel_count(self) -> int:
        return self.pixels.shape[-1]

    @property
    def aspect(self) -> float:
        return self.spacing[-2] / self.spacing[-1]

    @property
    def thickness(self) -> float:
        return self.spacing[0] / self.spacing[2] if len(self.spacing) == 3 else 1.0

    @property
    def valid_pixels(self) -> int:
        return math.prod(self.shape) if self.valid is None else int(np.count_nonzero(self.valid))

    def to_array(self) -> Array:
        """Return a copy for a caller's function: gray or RGB, in the source's dtype, and masked."""
        pixels = mask_invalid(np.array(self.pixels, self.dtype, order="C"), self.valid)
        return pixels[..., 0] if self.channel_count == 1 else pixels

    def replace_pixels(self, pixels: Array, valid: Flags | None) -> Self:
        """Return a crop, a resampled copy or a channel subset of the image."""
        metadata = self.metadata
        if pixels.shape[:-1] != metadata.shape:
            metadata = metadata.replace_shape(pixels.shape[:-1])
        if pixels.shape[-1] != metadata.channel_count:
            metadata = replace(metadata, channel_count=pixels.shape[-1], channel_names=None)
        return type(self)(pixels, valid, metadata, self.spacing)

    def broadcast_channels(self, channel_count: int) -> Self:
        """Repeat a gray image in `channel_count` channels."""
        if channel_count == self.channel_count:
            return self
        return self.replace_pixels(
            np.broadcast_to(self.pixels, (*self.shape, channel_count)), self.valid
        )


def decode_values(stored: Array, metadata: Metadata) -> tuple[Array, Flags | None]:
    """Return the unpacked values of `stored` in RGB order, and its valid pixels."""
    valid, values = find_valid_pixels(stored, metadata), np.asarray(stored)
    if packing := metadata.packing:
        values = np.multiply(values, packing.scales, dtype=metadata.dtype)
        values += np.array(packing.offsets, metadata.dtype)
    return swap_red_and_blue(values) if metadata.is_bgr else values, valid


def swap_red_and_blue(pixels: Array) -> Array:
    return pixels[..., ::-1] if pixels.shape[-1] == 3 else pixels[..., [2, 1, 0, 3]]


def resolve_spacing(spacing: object, metadata: Metadata) -> Spacing:
    """Validate the caller's `spacing`. The default is a volume's declared voxel size, or else 1."""
    if spacing is None and metadata.pixel_size and metadata.is_volume:
        spacing = metadata.pixel_size.lengths
    return validate_spacing(spacing, len(metadata.shape))


def validate_size(shape: tuple[int, ...], channel_count: int = 1) -> None:
    """Reject an empty image, and one that the core cannot index."""
    pixel_count = math.prod(shape)
    if not pixel_count * channel_count:
        raise ValueError(
            f"the image is empty, with shape {(*shape, channel_count)}; pass at least one pixel"
        )
    if pixel_count > _core.MAX_PIXELS:
        Metadata(shape, channel_count, np.dtype(np.uint8)).reject_oversized()
    if channel_count > MAX_CHANNELS:
        raise ValueError(
            f"the image has {channel_count} channels; pass at most {MAX_CHANNELS}, or check "
            "channel_axis"
        )


def validate_dtype(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in "buif":
        raise TypeError(f"{name} has dtype {dtype}; pass booleans or real numbers")


def _convert_for_core(pixels: Array) -> Array:
    if pixels.dtype in _CORE_DTYPES and pixels.flags.aligned:
        return pixels
    dtype = pixels.dtype.newbyteorder("=")
    if dtype not in _CORE_DTYPES:
        dtype = np.dtype({1: "int16", 2: "float32"}.get(dtype.itemsize, "float64"))
    return pixels.astype(dtype, order="C")
