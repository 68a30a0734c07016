"""Reading the items of X with a pipeline's settings."""

from dataclasses import dataclass, replace
from typing import Self

from numpy.typing import ArrayLike

from superpix._image.image import Image
from superpix._image.metadata import Metadata
from superpix._image.pixel_size import PixelSizeRange
from superpix._image.source import ImageSource
from superpix._inputs.adapters import open_image
from superpix._pipeline.settings import PipelineSettings
from superpix._typing import ChannelAxis, ImageLike, Spacing
from superpix._validation import count_spacing_axes, validate_spacing

type Sample = ImageLike | ImageSource | Image


@dataclass(frozen=True)
class ImageReader:
    channel_order: str
    channel_axis: ChannelAxis
    spacing: ArrayLike | None
    checks_pixel_size: bool
    pixel_sizes: PixelSizeRange | None = None  # of the training images
    uses_stored_units: bool = False  # for models that were fitted on packed values and file units

    @classmethod
    def from_settings(cls, settings: PipelineSettings) -> Self:
        is_volume = settings.channel_axis == "auto" and count_spacing_axes(settings.spacing) == 3
        channel_axis = None if is_volume else settings.channel_axis
        return cls(
            settings.channel_order,
            channel_axis,
            settings.spacing,
            settings.validates_against_training,
        )

    def open_source(self, sample: Sample) -> ImageSource:
        source = open_image(sample, self.channel_order, self.channel_axis)
        if self.uses_stored_units:
            source.metadata = replace(source.metadata, packing=None)
        return source

    def read_image(self, sample: Sample) -> Image:
        if isinstance(sample, Image):
            return sample
        with self.open_source(sample) as source:
            return source.load(spacing=self.resolve_spacing(source.metadata))

    def resolve_spacing(self, metadata: Metadata) -> Spacing:
        """Return the spacing for an image, after checking its pixel size against the model's."""
        size, sizes = metadata.pixel_size, self.pixel_sizes
        if sizes and len(sizes.median) != len(metadata.shape):
            sizes = None  # the schema rejects this image
        if size and sizes and self.uses_stored_units:
            size = sizes.restore_file_unit(size)
        if size and sizes and self.checks_pixel_size:
            sizes.validate(size)
        spacing = self.spacing
        if spacing is None and metadata.is_volume:
            if not self.checks_pixel_size:
                spacing = size.lengths if size else None
            elif sizes:
                spacing = size.convert_lengths(sizes.unit) if size else sizes.median
        return validate_spacing(spacing, len(metadata.shape))
