"""Statistics of a training set, from its headers and, only where needed, a sample of its values."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from superpix._errors import ErrorSource
from superpix._features.maps import compute_feature_map
from superpix._image.image import Image
from superpix._image.normalization import ValueSample
from superpix._image.pixel_size import PixelSizeRange
from superpix._image.schema import (
    ImageSchema,
    find_common_schema,
    has_length_unit,
    validate_voxel_unit,
)
from superpix._image.value_magnitudes import ValueMagnitudes
from superpix._inputs.adapters import get_source_name
from superpix._pipeline.image_reader import ImageReader, Sample
from superpix._pipeline.settings import PipelineSettings
from superpix._typing import MapFunction, ValueRanges

_MIN_IMAGES, _MAX_IMAGES, _MIN_PIXELS_PER_IMAGE = 16, 256, 256
_MAX_SAMPLE_PIXELS, _MAX_SAMPLE_VALUES = 2**15, 2**19


class DatasetStatistics:
    def __init__(self, samples: Sequence[Sample], settings: PipelineSettings) -> None:
        self._samples, self._settings = samples, settings
        self._reader, self._normalization = (
            ImageReader.from_settings(settings),
            settings.normalization,
        )
        records = []
        for index, sample in enumerate(samples):
            with self._create_error_context(index), self._reader.open_source(sample) as source:
                records.append(source.metadata)
        self.schema = find_common_schema(map(ImageSchema.from_metadata, records))
        for index, metadata in enumerate(records):
            with self._create_error_context(index):
                self.schema.validate(metadata)
                if settings.spacing is None and not settings.validates_against_training:
                    validate_voxel_unit(metadata, has_length_unit(records[0]))
        self.shapes = [metadata.shape for metadata in records]
        self.declared_ranges = self._normalization.get_declared_ranges(
            self.schema.channel_count, self.schema.dtype
        )
        self.pixel_sizes = PixelSizeRange.from_sizes(
            [metadata.pixel_size for metadata in records if metadata.pixel_size]
        )
        self._dtypes = [metadata.dtype for metadata in records]
        self._has_physical_scale = any(metadata.has_physical_scale for metadata in records)

    @cached_property
    def has_photo_colors(self) -> bool:
        """Whether the images have the colors of photographs, and not measured channels."""
        layout = self.schema.channel_count, self.schema.dtype

        def is_srgb() -> bool:
            return self._normalization.choose_scale(*layout, self._concatenate_samples).is_srgb

        return not self.schema.is_volume and self._normalization.has_photo_colors(*layout, is_srgb)

    @property
    def are_photos(self) -> bool:
        """Whether the images may come at any resolution, unlike maps and slides."""
        has_fixed_scale = self._settings.spacing is not None or self._has_physical_scale
        return not has_fixed_scale and self.has_photo_colors

    def estimate_ranges(self) -> ValueRanges:
        return self.declared_ranges or self._normalization.estimate_ranges(
            self._concatenate_samples(), self.schema.dtype
        )

    def estimate_magnitudes(self) -> ValueMagnitudes | None:
        """Return None for uint8, whose dtype fixes the units."""
        if self.schema.dtype == np.uint8:
            return None
        if self.declared_ranges:
            return ValueMagnitudes.from_ranges(self.declared_ranges)
        return ValueMagnitudes.combine(list(map(ValueMagnitudes.from_sample, self._value_samples)))

    def count_map_channels(self, functions: Sequence[MapFunction]) -> tuple[int, ...]:
        """Return the channel count of each function's map of the first image."""
        if not functions:
            return ()
        with self._create_error_context(0):
            image = self._read_image(0)
            return tuple(compute_feature_map(function, image).shape[-1] for function in functions)

    @cached_property
    def _value_samples(self) -> list[ValueSample]:
        """Samples of evenly spaced images of the common dtype, since units vary by dtype."""
        indices = [index for index, dtype in enumerate(self._dtypes) if dtype == self.schema.dtype]
        pixel_count = min(_MAX_SAMPLE_PIXELS, _MAX_SAMPLE_VALUES // self.schema.channel_count)
        image_count = min(_MAX_IMAGES, max(2 * pixel_count // _MIN_PIXELS_PER_IMAGE, _MIN_IMAGES))
        indices = indices[:: math.ceil(len(indices) / image_count)]
        sample_size = max(pixel_count // len(indices), _MIN_PIXELS_PER_IMAGE)
        samples = []
        for index in indices:
            with self._create_error_context(index):
                samples.append(ValueSample.from_image(self._read_image(index), sample_size))
        return samples

    def _concatenate_samples(self) -> ValueSample:
        return ValueSample.concatenate(self._value_samples)

    def _read_image(self, index: int) -> Image:
        return self.schema.conform(self._reader.read_image(self._samples[index]))

    def _create_error_context(self, index: int) -> ErrorSource:
        return ErrorSource(get_source_name(self._samples[index], index))
