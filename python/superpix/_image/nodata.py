"""Which pixels have no data."""

from collections.abc import Iterable, Sequence

import numpy as np

from superpix._image.metadata import Metadata, NodataValues
from superpix._typing import Array, Flags

# Files round the float32 limits to as few as 6 digits, as in "-3.40282e+38".
_MIN_ROUNDED_MAGNITUDE, _ROUNDING_TOLERANCE = 1e30, 1e-5


def parse_nodata(
    channels: Iterable[Iterable[float | None]], dtype: np.dtype
) -> NodataValues | None:
    """Return each channel's declared values, rounded as `dtype` stores them."""
    convert = dtype.type if dtype.kind == "f" else np.asarray
    with np.errstate(over="ignore"):
        nodata = tuple(
            tuple(convert(value).item() for value in values if value is not None)
            for values in channels
        )
    return nodata if any(nodata) else None


def find_valid_pixels(stored: Array, metadata: Metadata) -> Flags | None:
    """Return the pixels of `stored` that are unmasked and hold no no-data value; None for all."""
    valid = None
    if type(stored) is not np.ndarray and np.ma.getmask(stored) is not np.ma.nomask:
        valid = reduce_channels(~np.ma.getmaskarray(stored))
    if metadata.nodata is None:
        return valid
    values = np.ma.getdata(stored)
    has_data = np.ones(values.shape, bool)
    is_uniform = len(set(metadata.nodata)) == 1
    for channel, nodata in enumerate(metadata.nodata[:1] if is_uniform else metadata.nodata):
        span = np.s_[..., :] if is_uniform else np.s_[..., channel]
        for value in nodata:
            has_data[span] &= ~_match_value(values[span], value)
    # Real 8-bit pixels are often 0 or 255 in one channel, so those values must fill all channels.
    if values.dtype == np.uint8 and all(value in ((0,), (255,)) for value in metadata.nodata):
        return intersect(valid, ~reduce_channels(~has_data))
    return intersect(valid, reduce_channels(has_data))


def reduce_channels(flags: Flags) -> Flags:
    """Return the pixels at which `flags` is true in every channel."""
    if flags.shape[-1] > 8:
        return flags.all(axis=-1)
    result = flags[..., 0].copy()  # NumPy reduces a short last axis slowly
    for channel in range(1, flags.shape[-1]):
        result &= flags[..., channel]
    return result


def intersect(first: Flags | None, second: Flags | None) -> Flags | None:
    """Combine two maps of valid pixels, of which None stands for all pixels."""
    return first if second is None else second if first is None else first & second


def mask_invalid(pixels: Array, valid: Flags | None) -> Array:
    """Return `pixels`, whose channels are last, as a masked array if any of them is invalid."""
    if valid is None or valid.all():
        return pixels
    return np.ma.array(pixels, mask=np.repeat(~valid[..., None], pixels.shape[-1], axis=-1))


def to_flags(values: Array) -> Flags:
    """Return true where `values` is not 0, NaN or masked."""
    values = np.ma.filled(values, 0)
    return np.ascontiguousarray(np.nan_to_num(values) if values.dtype.kind == "f" else values, bool)


def is_alpha_channel(samples: Sequence[Array], channel: int, maximum: float) -> bool:
    """Return whether a `channel` that is tagged as alpha holds transparency and not data.

    Writers tag any fourth channel as alpha. `samples` are windows of the image, and `maximum` is
    the largest value of its dtype.
    """
    pixels = np.concatenate([sample.reshape(-1, sample.shape[-1]) for sample in samples])
    visible = pixels[:, channel][pixels[:, channel] != 0]
    if not len(visible):  # an empty channel beside channels with data must not mask them
        return bool((pixels == pixels[0]).all())
    # GDAL writes 255 for opaque pixels also in wider dtypes.
    return any((visible == opaque).mean() >= 0.5 for opaque in (maximum, 255))


def _match_value(values: Array, nodata: float) -> Flags:
    if nodata != nodata:
        return np.isnan(values)
    if values.dtype.kind == "f" and abs(nodata) >= _MIN_ROUNDED_MAGNITUDE:
        with np.errstate(over="ignore"):
            return np.isclose(values, np.float64(nodata), rtol=_ROUNDING_TOLERANCE)
    return values == nodata
