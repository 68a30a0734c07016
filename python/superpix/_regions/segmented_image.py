"""One image with its regions, and the measurements that several feature groups share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from superpix import _core
from superpix._image.image import Image
from superpix._image.normalization import ColorScale, Normalization
from superpix._regions import moments
from superpix._regions.graph import AdjacencyEdges
from superpix._regions.regions import Regions
from superpix._typing import Floats, Labels, ValueRanges, Window


@dataclass(frozen=True, slots=True)
class Tile:
    """The position of an image in a larger raster. The regions cover only the tile's `core`."""

    origin: tuple[int, int]  # the raster's row and column at the image's first pixel
    raster_shape: tuple[int, int]
    core: Window  # the image without its halo
    halo_labels: Labels  # the dense labels of the core and the halo


@dataclass(frozen=True, slots=True)
class Segmentation:
    """A segmenter's result."""

    labels: Labels
    colors: _core.Colors  # the working colors that were segmented
    boundary_map: _core.BoundaryMap | None
    has_fixed_scale: bool  # whether the scale of `colors` is independent of the image's values


class SegmentedImage:
    """An image and its regions, with cached measurements. The regions hold only valid pixels."""

    def __init__(
        self,
        image: Image,
        regions: Regions,
        value_range: ValueRanges | None = None,
        grain_size: float | None = None,
        tile: Tile | None = None,
        *,
        colors: _core.Colors | None = None,
        boundary_map: _core.BoundaryMap | None = None,
    ) -> None:
        self._colors = colors
        self.boundary_map = boundary_map
        self.image = image
        self.regions = regions
        self.value_range = value_range
        self.grain_size = grain_size
        self.tile = tile
        self.dense = regions.dense
        self.count = len(regions.ids)

    @classmethod
    def from_segmentation(
        cls,
        image: Image,
        segmentation: Segmentation,
        value_range: ValueRanges | None,
        grain_size: float | None = None,
    ) -> Self:
        # Measurements use `value_range`, so colors with a fitted scale must be recomputed.
        colors = segmentation.colors if segmentation.has_fixed_scale else None
        regions = Regions.from_dense(segmentation.labels)
        return cls(
            image,
            regions,
            value_range,
            grain_size,
            colors=colors,
            boundary_map=segmentation.boundary_map,
        )

    @cached_property
    def ranges(self) -> Floats:
        """`value_range` as an array with one (low, high) row per channel."""
        return np.array(self.value_range, float)

    @cached_property
    def mean_region_size(self) -> float:
        """The square root of the mean area of the non-empty regions, in pixels."""
        area = self.moments[:, moments.AREA]
        return max(area.sum() / max(int(np.count_nonzero(area)), 1), 1) ** 0.5

    @cached_property
    def adjacency_edges(self) -> AdjacencyEdges:
        return AdjacencyEdges.from_labels(self.dense, self.count)

    @cached_property
    def edge_probabilities(self) -> Floats | None:
        """The mean of `boundary_map`, if there is one, along each of `adjacency_edges`."""
        return (
            self.boundary_map.average_along_edges(self.dense, self.count)
            if self.boundary_map
            else None
        )

    def select_subset(self, image: Image, regions: Regions) -> SegmentedImage:
        """Return a subset of the pixels or rows, with the same value range and boundary map."""
        return SegmentedImage(image, regions, self.value_range, boundary_map=self.boundary_map)

    @cached_property
    def colors(self) -> _core.Colors:
        """The working colors: CIELAB for 1 or 3 channels, and otherwise the normalized channels.

        Without `value_range`, the scale is fitted to the image's values, as in `segment`.
        """
        if self._colors:
            return self._colors
        if self.value_range is None:
            return Normalization().convert_image(self.image)
        is_srgb = self.image.channel_count in (1, 3)
        return ColorScale.from_ranges(self.value_range, is_srgb).convert_image(self.image)

    @cached_property
    def _spatial_and_color_moments(self) -> Floats:
        return _core.measure_color_moments(self.colors, self.dense, self.count)

    @property
    def areas_and_centroids(self) -> Floats:
        """The area and the approximate centroid (row, column), a by-product of `color_moments`."""
        return self._spatial_and_color_moments[:, : _core.GEOMETRY_COLUMN_COUNT]

    @property
    def color_moments(self) -> Floats:
        """The mean and the variance of each channel of `colors`, interleaved."""
        return self._spatial_and_color_moments[:, _core.GEOMETRY_COLUMN_COUNT :]

    @cached_property
    def moments(self) -> Floats:
        """One row per region. moments.py defines the columns."""
        return _core.measure_moments(self.image.pixels, self.dense, self.count)

    @cached_property
    def plane_shapes(self) -> Floats:
        """The moments along the depth axis of a volume. `_core.PLANE_SHAPE` defines the columns."""
        return _core.measure_plane_shapes(self.dense, self.count)

    @property
    def centroids(self) -> Floats:
        """The centroid of each region, with one column per axis."""
        return self._select_axis_columns("centroid", moments.CENTROID)

    @property
    def face_counts(self) -> Floats:
        """For each region and axis, the number of boundary faces that are normal to the axis."""
        return self._select_axis_columns("faces", moments.SIDES)

    def _select_axis_columns(self, depth_measure: str, plane_columns: slice) -> Floats:
        if not self.image.is_volume:
            return self.moments[:, plane_columns]
        depth_column = self.plane_shapes[:, _core.PLANE_SHAPE[depth_measure]]
        return np.hstack([depth_column, self.moments[:, plane_columns]])
