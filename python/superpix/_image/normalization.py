"""The normalization that maps any values to one color scale, so that one compactness suits all.

RGB is converted to CIELAB. Other data goes channel by channel through monotonic curves, which
cpp/color/curves.hpp explains. A `ValueSample` decides both. It may represent one image, the tiles
of a raster or a training set.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from superpix import _core
from superpix._image.image import Image
from superpix._typing import Floats, ValueRanges
from superpix._validation import validate_choice

COLOR_SPACES = ("auto", "srgb", "bands")
_ALL_CHANNELS = slice(None)
_COLOR_RANGE = 100  # the color distance from black to white
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE, _PIXELS_PER_SAMPLE = 128, 1024, 256
# RGB channels have correlated gradients and similar ranges. Stains and spectral indices do not.
_MIN_CORRELATION, _MAX_RANGE_RATIO, _MIN_GRADIENT_COUNT = 0.3, 4, 16


@dataclass(frozen=True, slots=True)
class ValueSample:
    """The values of some valid pixels. Each field has a column for each channel."""

    values: Floats
    neighbors: Floats  # the values of a pixel next to each
    extremes: Floats  # the minima and maxima of each block of rows

    @classmethod
    def from_image(cls, image: Image, size: int | None = None, threads: int = 1) -> Self:
        if size is None:
            size = math.prod(image.shape) // _PIXELS_PER_SAMPLE
            size = min(max(size, _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE)
        return cls(*_core.sample_values(image.pixels, image.valid, size, threads))

    @classmethod
    def concatenate(cls, samples: Iterable[ValueSample]) -> Self:
        return cls(*map(np.concatenate, zip(*(sample.fields for sample in samples), strict=True)))

    @property
    def fields(self) -> tuple[Floats, Floats, Floats]:
        return self.values, self.neighbors, self.extremes

    def select_channels(self, channels: slice) -> Self:
        return type(self)(*(field[:, channels] for field in self.fields))

    def pool_channels(self) -> Self:
        return type(self)(*(field.reshape(-1, 1) for field in self.fields))


@dataclass(frozen=True, slots=True)
class ColorScale:
    """The mapping from an image's values to the working colors of the core."""

    knots: Floats  # increasing values, in a row for each selected channel
    levels: Floats  # at each knot: sRGB in 0..1, or else quantization steps of the working colors
    is_srgb: bool
    unit: float  # the color distance of one quantization step
    channels: slice = _ALL_CHANNELS

    @classmethod
    def from_srgb_curve(
        cls, knots: ArrayLike, levels: ArrayLike = (0, 1), channels: slice = _ALL_CHANNELS
    ) -> Self:
        """`knots` and `levels` have one row for all three channels, or a row for each."""
        curves = np.empty((2, 3, np.shape(knots)[-1]))
        curves[0], curves[1] = knots, levels
        return cls(curves[0], curves[1], True, 1 / _core.STEPS_PER_UNIT, channels)

    @classmethod
    def from_channel_curves(cls, knots: Floats, distances: Floats) -> Self:
        """The color distance is the root mean square over the channels that vary."""
        varying_count = sum(map(bool, distances[:, -1].tolist())) or 1
        steps = _core.STEPS_PER_UNIT
        return cls(knots, distances * steps, False, 1 / (steps * varying_count**0.5))

    @classmethod
    def from_ranges(cls, ranges: ValueRanges, is_srgb: bool) -> Self:
        """Scale each channel linearly from its black to its white, and clip it there."""
        if is_srgb:
            return cls.from_srgb_curve(ranges)
        distances = np.tile((0.0, _COLOR_RANGE), (len(ranges), 1))
        return cls.from_channel_curves(np.array(ranges), distances)

    @classmethod
    def preserve_distances(cls, image: Image) -> Self:
        """Quantize the values of `image`, and keep color distances in its own units."""
        if image.dtype == np.uint8:
            minima = np.zeros(image.channel_count)
            step = 1 / _core.STEPS_PER_UNIT
        else:
            extremes = ValueSample.from_image(image).extremes
            extremes = extremes if len(extremes) else np.zeros((1, image.channel_count))
            minima = extremes.min(axis=0)
            step = float(np.clip(np.ptp(extremes, axis=0).max() / _core.FIELD_MAX, 1e-6, 1e9))
        levels = np.tile((0.0, _core.FIELD_MAX), (image.channel_count, 1))
        return cls(minima[:, None] + step * levels, levels, False, step)

    def compute_deviations(self, values: Floats) -> Floats:
        """Return the standard deviation of each selected channel of `values`, in color units."""
        columns = values[:, self.channels].T
        levels = [
            np.interp(*curve) for curve in zip(columns, self.knots, self.levels, strict=False)
        ]
        return np.std(levels, axis=1) * (_COLOR_RANGE if self.is_srgb else self.unit)

    def convert_image(self, image: Image, threads: int = 1) -> _core.Colors:
        is_gray_srgb = self.is_srgb and image.channel_count == 1
        pixels = image.broadcast_channels(3).pixels if is_gray_srgb else image.pixels
        return _core.Colors(
            pixels if self.channels == _ALL_CHANNELS else pixels[..., self.channels],
            image.valid,
            self.knots,
            self.levels,
            self.is_srgb,
            self.unit,
            image.aspect,
            image.thickness,
            threads,
        )


_UINT8_SRGB = ColorScale.from_srgb_curve((0, 255))


@dataclass(frozen=True, slots=True)
class Normalization:
    """Chooses a `ColorScale`, subject to the caller's `color_space` and `value_range`."""

    color_space: str = "auto"
    value_range: ValueRanges | None = None  # one for all channels, or one for each

    @classmethod
    def from_parameters(cls, color_space: object = "auto", value_range: object = None) -> Self:
        return cls(
            validate_choice("color_space", color_space, COLOR_SPACES), _parse_ranges(value_range)
        )

    def convert_image(self, image: Image, threads: int = 1) -> _core.Colors:
        return self.fit_scale(image, threads).convert_image(image, threads)

    def fit_scale(self, image: Image, threads: int = 1) -> ColorScale:
        get_sample = partial(ValueSample.from_image, image, None, threads)
        return self.choose_scale(image.channel_count, image.dtype, get_sample)

    def needs_sample(self, channel_count: int, dtype: np.dtype) -> bool:
        return not (channel_count == 3 and dtype == np.uint8 and self.color_space != "bands")

    def choose_scale(
        self, channel_count: int, dtype: np.dtype, get_sample: Callable[[], ValueSample]
    ) -> ColorScale:
        """Call `get_sample` only if the scale depends on the values, unlike that of 8-bit RGB."""
        ranges = self.value_range and _broadcast_ranges(self.value_range, channel_count)
        if not self.needs_sample(channel_count, dtype):
            return ColorScale.from_srgb_curve(ranges) if ranges else _UINT8_SRGB
        sample = get_sample()
        channels = self._find_srgb_channels(sample, dtype)
        if channels is None:
            if ranges:
                return ColorScale.from_ranges(ranges, is_srgb=False)
            knots, distances, _ = _core.fit_curves(*sample.fields, is_photo=False)
            return ColorScale.from_channel_curves(knots, distances)
        if ranges := self.get_declared_ranges(channel_count, dtype):
            return ColorScale.from_srgb_curve(ranges[channels], channels=channels)
        pooled = sample.select_channels(channels).pool_channels()
        knots, distances, _ = _core.fit_curves(*pooled.fields, is_photo=True)
        return ColorScale.from_srgb_curve(knots, distances / (distances[0, -1] or 1), channels)

    def has_photo_colors(
        self, channel_count: int, dtype: np.dtype, is_srgb: Callable[[], bool]
    ) -> bool:
        """Return whether the values are those of a photograph, and not measurements.

        They are if the image is 8-bit gray, or if `is_srgb` says that its scale is sRGB.
        """
        if self.color_space == "bands" or channel_count not in (1, 3, 4):
            return False
        return (channel_count == 1 and dtype == np.uint8) or is_srgb()

    def get_declared_ranges(self, channel_count: int, dtype: np.dtype) -> ValueRanges | None:
        """Return each channel's black and white, if `value_range` or the dtype defines them."""
        white = 255.0 if dtype == np.uint8 else 1.0 if dtype.kind == "b" else None
        if self.value_range is None and white is not None:
            return ((0.0, white),) * channel_count
        return self.value_range and _broadcast_ranges(self.value_range, channel_count)

    def estimate_ranges(self, sample: ValueSample, dtype: np.dtype) -> ValueRanges:
        """Return each channel's black and white, for measurements that need a linear scale.

        Outliers lie outside the range, and RGB channels share one range.
        """
        channel_count = sample.values.shape[1]
        if ranges := self.get_declared_ranges(channel_count, dtype):
            return ranges
        if channels := self._find_srgb_channels(sample, dtype):
            sample = sample.select_channels(channels).pool_channels()
        _, _, limits = _core.fit_curves(*sample.fields, is_photo=False)
        return _broadcast_ranges(
            tuple(_extend_range(*row) for row in limits.tolist()), channel_count
        )

    def _find_srgb_channels(self, sample: ValueSample, dtype: np.dtype) -> slice | None:
        """Return the channels that hold sRGB, if any. A constant fourth channel is left out."""
        channel_count = sample.values.shape[1]
        channels = _ALL_CHANNELS if channel_count == 3 else None
        if channel_count == 4:
            is_constant = (sample.extremes == sample.extremes[:1]).all(axis=0)
            channels = slice(0, 3) if is_constant[3] else slice(1, 4) if is_constant[0] else None
        if self.color_space == "srgb":
            if channels is None and channel_count != 1:
                raise ValueError(
                    f"color_space='srgb' needs 1 or 3 channels, not {channel_count}; pass only the "
                    "red, green and blue channels"
                )
            return channels or _ALL_CHANNELS
        if channels is None or self.color_space == "bands":
            return None
        return channels if dtype == np.uint8 or _is_rgb(sample.select_channels(channels)) else None


def _parse_ranges(value_range: object) -> ValueRanges | None:
    if value_range is None:
        return None
    try:
        limits = np.atleast_2d(np.asarray(value_range))
    except ValueError:
        limits = np.empty(0)
    is_numeric = limits.shape[1:] == (2,) and limits.size and limits.dtype.kind in "uif"
    if not is_numeric or not np.isfinite(limits).all() or (limits[:, 0] >= limits[:, 1]).any():
        raise ValueError(
            f"value_range is {value_range!r}; pass (low, high) with low < high, or such a pair for "
            "each channel"
        )
    return tuple((float(low), float(high)) for low, high in limits)


def _broadcast_ranges(ranges: ValueRanges, channel_count: int) -> ValueRanges:
    if len(ranges) not in (1, channel_count):
        raise ValueError(
            f"value_range has {len(ranges)} pairs; pass one, or one for each of {channel_count} "
            "channels"
        )
    return ranges * (channel_count // len(ranges))


def _extend_range(low: float, high: float) -> tuple[float, float]:
    if 0 < low < high / 2:  # black is 0, although no pixel is that dark
        low = 0.0
    return low, high if high > low else low + max(abs(low), 1)


def _is_rgb(sample: ValueSample) -> bool:
    signs = np.sign(sample.neighbors / 2 - sample.values / 2)  # the division prevents overflow
    products = signs.T @ signs
    counts = products.diagonal()
    if counts.max() < _MIN_GRADIENT_COUNT:  # in flat areas, as of a drawing, only the ranges differ
        values = sample.extremes
    elif (products <= _MIN_CORRELATION * np.sqrt(counts[:, None] * counts)).any():
        return False
    else:
        values = sample.values[signs.any(axis=1)]  # a constant fill is equal in every channel
    if not len(values):
        return True
    values = np.sort(values, axis=0)
    trim = len(values) // 20
    spans = (values[-1 - trim] / 2 - np.minimum(values[trim] / 2, 0)).tolist()
    return max(spans) / _MAX_RANGE_RATIO <= min(spans)
