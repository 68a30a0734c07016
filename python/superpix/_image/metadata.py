"""The frozen record that describes an image. It is created once, where the image enters."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from superpix import _core
from superpix._image.axes import Axes
from superpix._image.georeference import Georeference
from superpix._image.pixel_size import PixelSize

if TYPE_CHECKING:
    from xarray import Variable

MAX_CHANNELS, MAX_BYTES = 4096, 2**34

type NodataValues = tuple[tuple[float, ...], ...]  # the no-data values of each channel


@dataclass(frozen=True, slots=True)
class Packing:
    """Each channel's value is its stored value times `scales`, plus `offsets`."""

    scales: tuple[float, ...]
    offsets: tuple[float, ...]

    @classmethod
    def from_declaration(cls, scales: Iterable[float], offsets: Iterable[float]) -> Self | None:
        """Return None for the identity."""
        packing = cls(tuple(map(float, scales)), tuple(map(float, offsets)))
        return packing if set(packing.scales) != {1} or any(packing.offsets) else None


@dataclass(frozen=True, slots=True, eq=False)
class Coordinates:
    """The spatial dimensions and coordinates of a DataArray."""

    dims: tuple[Hashable, ...]
    variables: Mapping[Hashable, Variable]
    grid_mapping: str | None
    gdal_crs: Mapping[str, object] | None  # the attribute `_CRS` of GDAL's Zarr stores


@dataclass(frozen=True, slots=True)
class Metadata:
    """A field is None where the source declares nothing."""

    shape: tuple[int, ...]  # (height, width) or (depth, height, width)
    channel_count: int
    stored_dtype: np.dtype
    channel_names: tuple[str, ...] | None = None  # in RGB order, also if `is_bgr`
    # For a file per channel: the parts of the paths that differ, such as ("2", "3").
    channel_file_keys: tuple[str, ...] | None = None
    is_bgr: bool = False
    nodata: NodataValues | None = None
    packing: Packing | None = None
    pixel_size: PixelSize | None = None
    georeference: Georeference | None = None
    coordinates: Coordinates | None = None

    @classmethod
    def from_axes(cls, axes: Axes, array_shape: tuple[int, ...], dtype: np.dtype) -> Self:
        """Return the record of an array that declares nothing else."""
        return cls(axes.get_spatial_shape(array_shape), axes.count_channels(array_shape), dtype)

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the unpacked values, in native byte order."""
        dtype = self.stored_dtype
        if self.packing:
            return np.result_type(dtype, np.float32)
        return dtype if dtype.isnative else dtype.newbyteorder("=")

    @property
    def is_volume(self) -> bool:
        return len(self.shape) == 3

    @property
    def has_physical_scale(self) -> bool:
        """Whether a pixel has a fixed size, as in a map or a slide and unlike in a photograph."""
        return bool(self.pixel_size or self.georeference)

    @property
    def may_have_nodata(self) -> bool:
        """Whether a value can mark no-data, as a declared value and NaN do."""
        return bool(self.nodata) or self.dtype.kind == "f"

    @property
    def is_oversized(self) -> bool:
        """Whether the image exceeds the limits for processing in memory."""
        pixel_count = math.prod(self.shape)
        byte_count = pixel_count * self.channel_count * self.stored_dtype.itemsize
        return pixel_count > _core.MAX_PIXELS or byte_count > MAX_BYTES

    def has_same_georeference(self, other: Metadata) -> bool:
        """Return False only if both have a georeference, and the two differ."""
        if not self.georeference or not other.georeference:
            return True
        return self.georeference.has_same_grid(other.georeference, self.shape)

    def replace_shape(self, shape: tuple[int, ...]) -> Self:
        """Return the record of a window of the image, which has no coordinates of its own."""
        return replace(self, shape=shape, georeference=None, coordinates=None)

    def reject_oversized(self) -> None:
        if not self.is_oversized:
            return
        size = " x ".join(map(str, (*self.shape, self.channel_count)))
        limit = f"{_core.MAX_PIXELS:,} {'voxels' if self.is_volume else 'pixels'}"
        advice = (
            "crop the volume, or read a higher pyramid level"
            if self.is_volume
            else "crop it, or work in chunks: segment, describe and predict take Dask arrays, "
            "and the command takes tiled TIFFs and Zarr stores"
        )
        raise ValueError(
            f"{size} values exceed the in-memory limit of {limit} or {MAX_BYTES >> 30} GiB; "
            f"{advice}"
        )


def parse_channel_names(names: Iterable[object], channel_count: int) -> tuple[str, ...] | None:
    """Return the source's `names` if they give each channel a distinct text."""
    texts = tuple(name.strip() for name in names if isinstance(name, str) and name.strip())
    return texts if len(texts) == len(set(texts)) == channel_count else None
