"""What the images of one table or model must have in common."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from superpix._image.image import Image
from superpix._image.metadata import Metadata

type Names = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ImageSchema:
    channel_count: int
    dtype: np.dtype
    is_volume: bool = False
    channel_names: Names | None = None
    # Labels that may differ between images, such as parts of file names, but never only by order.
    channel_keys: Names | None = None
    channel_aliases: Names | None = None  # the caller's names, which count like `channel_names`

    @classmethod
    def from_metadata(cls, metadata: Metadata) -> Self:
        return cls(
            metadata.channel_count,
            metadata.dtype,
            metadata.is_volume,
            metadata.channel_names,
            metadata.channel_file_keys,
        )

    def __str__(self) -> str:
        channels = f"{self.channel_count} channel{'s' * (self.channel_count != 1)}"
        bit_depth = f"{8 * self.dtype.itemsize} bits"
        return f"{channels} of {self.dtype.name} ({bit_depth})" + " in 3-D" * self.is_volume

    def drop_names(self) -> Self:
        return type(self)(self.channel_count, self.dtype, self.is_volume)

    def accepts(self, other: ImageSchema) -> bool:
        """Gray may join RGB. uint8 joins no other dtype, whose values would be in other units."""
        counts = other.channel_count, self.channel_count
        return (
            (counts[0] == counts[1] or counts == (1, 3))
            and other.is_volume == self.is_volume
            and (other.dtype == np.uint8) == (self.dtype == np.uint8)
        )

    def validate(self, metadata: Metadata, same_bit_depth: bool = False) -> None:
        """`same_bit_depth` is for a table that has no other evidence that the units agree."""
        other = self.from_metadata(metadata)
        if other == self:
            return
        bit_depths = {(dtype.itemsize, dtype.kind == "f") for dtype in (self.dtype, other.dtype)}
        if not self.accepts(other) or (same_bit_depth and len(bit_depths) > 1):
            raise ValueError(
                f"the image has {other}, but the table is for {self}; convert the image, or give "
                "it a separate table"
            )
        if other.channel_count != self.channel_count:
            return
        for expected, actual in product(
            filter(None, (self.channel_names, self.channel_aliases, self.channel_keys)),
            filter(None, (other.channel_names, other.channel_keys)),
        ):
            if actual == self.channel_names:
                return
            are_names = expected is not self.channel_keys and actual is other.channel_names
            first, second = _fold_case(expected), _fold_case(actual)
            is_moved = any(a != b and b in first for a, b in zip(first, second, strict=False))
            if is_moved and (are_names or sorted(first) == sorted(second)):
                raise ValueError(
                    f"the channels are ({', '.join(actual)}), but the table's are "
                    f"({', '.join(expected)}); put them in the table's order"
                )

    def conform(self, image: Image) -> Image:
        self.validate(image.metadata)
        return image.broadcast_channels(self.channel_count)


def find_common_schema(schemas: Iterable[ImageSchema]) -> ImageSchema:
    """Return the most frequent schema, or that of RGB if it is gray and RGB images may join it.

    It has channel names unless the images disagree on them, as when each channel holds a date.
    """
    counts = Counter(schemas)
    unnamed = Counter[ImageSchema]()
    for schema, count in counts.items():
        unnamed[schema.drop_names()] += count
    common = unnamed.most_common(1)[0][0]
    if common.channel_count == 1:
        common = next(
            (rgb for rgb in unnamed if rgb.channel_count == 3 and rgb.accepts(common)), common
        )
    members = [schema for schema, _ in counts.most_common() if schema.drop_names() == common]
    names = [schema.channel_names for schema in members if schema.channel_names]
    keys = [schema.channel_keys for schema in members if schema.channel_keys]
    if len({frozenset(_fold_case(item)) for item in names}) == 1:
        return replace(common, channel_names=names[0], channel_keys=keys[0] if keys else None)
    return replace(common, channel_keys=next(iter(names + keys), None))


def validate_voxel_unit(metadata: Metadata, has_unit: bool) -> None:
    """Keep volumes that are measured in micrometers and in voxels out of one table."""
    if metadata.is_volume and has_length_unit(metadata) != has_unit:
        raise ValueError(
            f"the volume declares {'no' if has_unit else 'a'} physical voxel size, unlike the "
            "table's other volumes, so its lengths would be in another unit; pass spacing, or give "
            "it a separate table"
        )


def has_length_unit(metadata: Metadata) -> bool:
    return bool(metadata.pixel_size and metadata.pixel_size.unit)


def _fold_case(names: Names) -> list[str]:
    return [name.casefold() for name in names]
