"""The definition of a feature group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from superpix._features.parts import RegionParts
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats

type ColumnNamer = Callable[[Sequence[str]], list[str]]  # channel names to column names


@dataclass(frozen=True, slots=True)
class FeatureGroup:
    """`measure` reads one image. `finalize` converts the rows of many images to columns at once."""

    list_columns: ColumnNamer
    measure: Callable[[SegmentedImage], Array]
    finalize: Callable[[Array], Array] = lambda measurements: measurements
    needs_range: bool = False
    needs_gray_or_rgb: bool = False
    is_local: bool = True  # False if a column depends on the image's extent or on all its content
    # Combines the measurements of each region's parts. None if the group does not support chunks.
    pool: Callable[[RegionParts, Floats], Floats] | None = None
    margin: int = 0  # the halo that `measure` needs around a tile, in pixels


def name_per_channel(*statistics: str) -> ColumnNamer:
    return lambda channel_names: [
        f"{statistic}_{channel}" for channel in channel_names for statistic in statistics
    ]
