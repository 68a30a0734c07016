"""An image whose metadata is known and whose pixels are read on demand."""

from collections.abc import Sequence
from typing import Self, cast, overload

import numpy as np

from superpix import _core
from superpix._errors import ErrorSource
from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.image import Image, decode_values, validate_dtype, validate_size
from superpix._image.metadata import Metadata
from superpix._image.nodata import find_valid_pixels, mask_invalid
from superpix._typing import Array, Spacing, Window, get_window_shape


class ImageSource:
    """The base of arrays, Pillow images and open files. It is a context manager."""

    metadata: Metadata
    paths: Sequence[str] = ()  # of every file that the pixels come from, the main file first
    palette: Array | None = None  # for each stored index: (red, green, blue) or (gray,), as uint8
    classes: Array | None = None  # for each stored value, in a class map that superpix wrote
    backing_paths: Sequence[str] = ()  # of the files that an array was read from
    is_lossy = False
    has_mask = False  # whether `read` may return a masked array
    is_chunked = False  # whether `read` returns a Dask array

    @property
    def name(self) -> str | None:
        """The path by which errors refer to the source."""
        return self.paths[0] if self.paths else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    @property
    def may_have_nodata(self) -> bool:
        return self.has_mask or self.metadata.may_have_nodata

    def read_raw(self, window: Window | None = None) -> Array:
        """Return the stored values or palette indices, with channels last and possibly masked."""
        raise NotImplementedError

    def read(self, window: Window | None = None) -> Array:
        """Return the stored values, which `metadata` describes, with any palette applied."""
        raw = self.read_raw(window)
        if self.palette is None:
            return raw
        colors = np.empty((*raw.shape[:-1], self.palette.shape[1]), np.uint8)
        _core.paint_rows(np.asarray(raw, np.int32)[..., 0], self.palette, colors)
        return mask_invalid(colors, find_valid_pixels(raw, self.metadata))

    def read_in_memory(self, window: Window | None = None) -> Array:
        """Return `read(window)` as a NumPy array, within the size limits."""
        with ErrorSource(self.name):
            validate_size(
                get_window_shape(window) if window else self.metadata.shape,
                self.metadata.channel_count,
            )
        stored: NumpyOrDaskArray = self.read(window)
        return stored if isinstance(stored, np.ndarray) else np.asanyarray(stored.compute())

    def read_values(self) -> Array:
        """Return the unpacked values, as a masked array if any pixel has no data."""
        return mask_invalid(*decode_values(self.read_in_memory(), self.metadata))

    def load(
        self,
        mask: Array | None = None,
        spacing: Spacing | None = None,
        window: Window | None = None,
    ) -> Image:
        validate_dtype("the image", self.metadata.stored_dtype)
        return Image.from_stored(self.read_in_memory(window), self.metadata, mask, spacing)


class ArraySource(ImageSource):
    """A NumPy or Dask `array` with its channels last."""

    def __init__(
        self, array: NumpyOrDaskArray, metadata: Metadata, paths: Sequence[str] = ()
    ) -> None:
        self._array, self.metadata, self.paths = array, metadata, paths
        self.is_chunked = not isinstance(array, np.ndarray)
        self.has_mask = type(array) is not np.ndarray

    def read_raw(self, window: Window | None = None) -> Array:
        # Callers check `is_chunked` before they treat the result as a NumPy array.
        return cast("Array", self._array if window is None else self._array[..., *window, :])


@overload
def decode_masked(stored: Array, metadata: Metadata) -> Array: ...
@overload
def decode_masked(stored: NumpyOrDaskArray, metadata: Metadata) -> NumpyOrDaskArray: ...
def decode_masked(stored: NumpyOrDaskArray, metadata: Metadata) -> NumpyOrDaskArray:
    """Apply the no-data values and packing of `metadata` to a NumPy array, or lazily to a Dask one.

    With declared no-data values the result is a masked array, even if no pixel is masked.
    """
    if not (metadata.nodata or metadata.packing):
        return stored
    if not isinstance(stored, np.ndarray):
        meta = decode_masked(
            np.empty((0,) * (stored.ndim - 1) + stored.shape[-1:], stored.dtype), metadata
        )
        return stored.rechunk({-1: -1}).map_blocks(
            decode_masked, metadata.replace_shape(()), meta=meta
        )
    return np.ma.asanyarray(mask_invalid(*decode_values(stored, metadata)))
