"""The base class and the helpers of all image file readers."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from superpix._errors import ErrorSource, InputError
from superpix._image.nodata import is_alpha_channel
from superpix._image.source import ImageSource
from superpix._typing import Array, Window

ORIENTATION_TAG = 274
# EXIF orientations, by what turns the stored image upright. The flips follow the transposition.
_TRANSPOSED, _FLIPPED_ROWS, _FLIPPED_COLUMNS = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)
_MAX_ALPHA_PIXELS, _ALPHA_WINDOW_COUNT, _ALPHA_WINDOW_SIZE = 2**22, 6, 32


class ImageFile(ImageSource):
    """An open file. A subclass sets `metadata`, of the upright image, and reads stored windows."""

    read_detached: Callable[[Window], Array]  # a picklable `read` that opens the file itself
    resources: ExitStack  # what leaving the context closes
    orientation: int | None = None
    level_count = 1  # of its pyramid
    is_tiled = False  # whether it is laid out for reading in windows
    supports_windows = True

    def __exit__(self, *exception: object) -> None:
        self.resources.close()

    def read_raw(self, window: Window | None = None) -> Array:
        if window is None:
            with ErrorSource(self.paths[0]):
                self.metadata.reject_oversized()
            window = get_full_window(self.metadata.shape)
        (rows, columns), (height, width) = window, self.metadata.shape[-2:]
        if self.orientation in _FLIPPED_ROWS:
            rows = slice(height - rows.stop, height - rows.start)
        if self.orientation in _FLIPPED_COLUMNS:
            columns = slice(width - columns.stop, width - columns.start)
        if self.orientation in _TRANSPOSED:
            pixels = self._read_stored((columns, rows)).swapaxes(-3, -2)
        else:
            pixels = self._read_stored((rows, columns))
        row_step = -1 if self.orientation in _FLIPPED_ROWS else 1
        pixels = pixels[..., ::row_step, :: -1 if self.orientation in _FLIPPED_COLUMNS else 1, :]
        return pixels if pixels.flags.c_contiguous else pixels.copy()

    def _read_stored(self, window: Window) -> Array:
        raise NotImplementedError

    def _get_upright_shape[T](self, shape: tuple[T, ...]) -> tuple[T, ...]:
        return (*shape[:-2], shape[-1], shape[-2]) if self.orientation in _TRANSPOSED else shape

    def _validate_dtype(self, dtype: np.dtype | str) -> None:
        if "complex" in str(dtype) or np.dtype(dtype).kind not in "buif":
            raise InputError(self.paths[0], f"the samples have dtype {dtype}; save real numbers")


def get_full_window(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[-2]), slice(0, shape[-1])


def detect_alpha(
    read: Callable[[Window], Array], shape: tuple[int, ...], channel: int, bit_depth: int | None
) -> bool:
    """Return whether a `channel` that is tagged as alpha holds transparency."""
    if shape[0] * shape[1] <= _MAX_ALPHA_PIXELS:
        samples = [read(get_full_window(shape))]
    else:
        starts = (np.linspace(0, size, _ALPHA_WINDOW_COUNT + 2, dtype=int)[1:-1] for size in shape)
        rows, columns = (
            [slice(start, min(start + _ALPHA_WINDOW_SIZE, size)) for start in axis_starts.tolist()]
            for axis_starts, size in zip(starts, shape, strict=True)
        )
        samples = [read((row_span, column_span)) for row_span in rows for column_span in columns]
    dtype = samples[0].dtype
    if dtype.kind == "f":  # beside colors above 1, a channel of 0 and 1 holds flags
        is_unit_range = not any((sample > 1).any() for sample in samples)
        return is_alpha_channel(samples, channel, 1 if is_unit_range else 255)
    value_bits = (bit_depth or 8 * dtype.itemsize) - (dtype.kind == "i")
    return is_alpha_channel(samples, channel, 1 if dtype.kind == "b" else 2**value_bits - 1)
