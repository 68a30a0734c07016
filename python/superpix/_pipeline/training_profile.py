"""What `fit` learns about the training images."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from superpix._features.table_schema import list_groups_needing_range
from superpix._features.texture import GRAIN_SIZE
from superpix._image.image import Image
from superpix._image.normalization import ValueSample
from superpix._image.pixel_size import PixelSizeRange
from superpix._image.schema import ImageSchema
from superpix._image.value_magnitudes import ValueMagnitudes
from superpix._pipeline.auto_features import resolve_features
from superpix._pipeline.dataset_statistics import DatasetStatistics
from superpix._pipeline.settings import PipelineSettings
from superpix._pipeline.targets import Targets
from superpix._typing import MapFunction, ValueRanges

_MAX_SIZE_RATIO = 2  # between the superpixels of an image and those in training


@dataclass(frozen=True, kw_only=True)
class TrainingProfile:
    features: tuple[str | MapFunction, ...]
    schema: ImageSchema
    channel_ranges: ValueRanges | None  # each channel's (low, high)
    magnitudes: ValueMagnitudes | None
    pixel_sizes: PixelSizeRange | None
    # The minimum and maximum superpixel size in pixels, if a count is tied to the images' extent.
    superpixel_sizes: tuple[float, float] | None
    grain_size: float | None
    map_channels: tuple[int, ...]  # of each function in `features`
    uses_stored_units: bool = False  # see `ImageReader`

    @classmethod
    def from_statistics(
        cls,
        statistics: DatasetStatistics,
        settings: PipelineSettings,
        targets: Targets | None = None,
    ) -> Self:
        features, schema = resolve_features(settings, statistics, targets), statistics.schema
        needs_ranges = list_groups_needing_range(features)
        ranges = statistics.estimate_ranges() if needs_ranges else statistics.declared_ranges
        region_size = settings.resolve_region_size(schema.is_volume, statistics.pixel_sizes)
        superpixel_sizes = grain_size = None
        if region_size is None and not callable(settings.algorithm):
            areas = np.maximum(np.prod(statistics.shapes, axis=1) / settings.segment_count, 1)
            sizes = np.cbrt(areas) if schema.is_volume else np.sqrt(areas)
            grain_size = min(GRAIN_SIZE, float(np.median(sizes)))
            if settings.validates_against_training and not statistics.are_photos:
                superpixel_sizes = float(sizes.min()), float(sizes.max())
        return cls(
            features=features,
            schema=schema,
            channel_ranges=ranges,
            magnitudes=statistics.estimate_magnitudes()
            if settings.validates_against_training or ranges
            else None,
            pixel_sizes=statistics.pixel_sizes,
            superpixel_sizes=superpixel_sizes,
            grain_size=grain_size,
            map_channels=statistics.count_map_channels(
                [item for item in features if not isinstance(item, str)]
            ),
        )

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `export_state`."""
        pixel_sizes = None
        if state["pixel_sizes"]:
            median, minimum, maximum = map(tuple, state["pixel_sizes"])
            pixel_sizes = PixelSizeRange(median, minimum, maximum, state["pixel_unit"])
        return cls(
            features=state["features"],
            schema=ImageSchema(
                state["bands"],
                np.dtype(state["dtype"]),
                state["is_volume"],
                state["band_names"],
                state["channel_keys"],
            ),
            channel_ranges=state["band_ranges"],
            magnitudes=ValueMagnitudes(*map(np.array, state["units"])) if state["units"] else None,
            pixel_sizes=pixel_sizes,
            superpixel_sizes=state["sides"],
            grain_size=state["grain_side"],
            map_channels=state["map_channels"],
            uses_stored_units=state["uses_stored_units"],
        )

    def export_state(self) -> dict[str, Any]:
        """Return plain values, under the keys of a saved model."""
        magnitudes, sizes = self.magnitudes, self.pixel_sizes
        return {
            "features": self.features,
            "bands": self.schema.channel_count,
            "dtype": self.schema.dtype.name,
            "band_names": self.schema.channel_names,
            "band_ranges": self.channel_ranges,
            "value_range": self.value_range,
            "channel_keys": self.schema.channel_keys,
            "is_volume": self.schema.is_volume,
            "pixel_sizes": sizes and [sizes.median, sizes.minimum, sizes.maximum],
            "pixel_unit": sizes and sizes.unit,
            "uses_stored_units": self.uses_stored_units,
            "units": magnitudes and [magnitudes.medians.tolist(), magnitudes.maxima.tolist()],
            "sides": self.superpixel_sizes,
            "grain_side": self.grain_size,
            "map_channels": self.map_channels,
        }

    @property
    def value_range(self) -> tuple[float, float] | None:
        """The range that spans `channel_ranges`."""
        if not self.channel_ranges:
            return None
        lows, highs = zip(*self.channel_ranges, strict=True)
        return min(lows), max(highs)

    def validate_values(self, get_sample: Callable[[], ValueSample]) -> None:
        """Reject an image whose values are in other units than those of the training images."""
        if not self.magnitudes:
            return
        sample = get_sample()
        self.magnitudes.validate(sample)
        # A model of format 1 or 2 may be fitted on the packed integers that `read_image` unpacks.
        if self.uses_stored_units and self.schema.dtype.kind in "ui" and (sample.values % 1).any():
            raise ValueError(
                "the image has fractional values, but the model was fitted on stored "
                f"{self.schema.dtype} values, without any scale and offset; "
                "pass the file's path, or fit the model again"
            )

    def validate_extent(self, image: Image, segment_count: int) -> None:
        """Reject an image in which `segment_count` gives superpixels of another size."""
        if self.superpixel_sizes is None:
            return
        minimum, maximum = self.superpixel_sizes
        exponent = 1 / len(image.shape)
        size = max(math.prod(image.shape) / segment_count, 1) ** exponent
        if not minimum / _MAX_SIZE_RATIO <= size <= maximum * _MAX_SIZE_RATIO:
            region_size = (minimum * maximum) ** 0.5 * math.prod(image.spacing) ** exponent
            raise ValueError(
                f"n_segments={segment_count} gives this image superpixels of {size:.3g} "
                "pixels per side, "
                f"unlike those in training; fit with region_size={region_size:.3g}, "
                "which suits any extent"
            )
