"""The mapping from pixel indices to map coordinates."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
lazy import rasterio.transform
lazy import rasterio.warp

from superpix._image.pixel_size import PixelSize
from superpix._typing import Floats

# A lazy import would be resolved when the dataclass reads its annotations.
if TYPE_CHECKING:
    from rasterio import CRS, Affine
    from rasterio.control import GroundControlPoint
    from rasterio.io import DatasetReader
    from rasterio.rpc import RPC

GRID_TOLERANCE = 0.25  # in pixels: the maximum distance between two grids that count as equal


@dataclass(frozen=True, slots=True)
class Georeference:
    """`transform`, `gcps` or `rpcs` locates the pixels. An irregular grid has none of them."""

    crs: CRS | None
    transform: Affine | None = None
    gcps: list[GroundControlPoint] | None = None
    rpcs: RPC | None = None

    @classmethod
    def from_dataset(cls, dataset: DatasetReader) -> Self | None:
        gcps, gcp_crs = dataset.gcps
        if not dataset.transform.is_identity or (dataset.crs and not gcps and not dataset.rpcs):
            return cls(dataset.crs, dataset.transform, rpcs=dataset.rpcs)
        if gcps:
            return cls(gcp_crs, gcps=gcps, rpcs=dataset.rpcs)
        return cls(rasterio.CRS.from_epsg(4326), rpcs=dataset.rpcs) if dataset.rpcs else None

    @property
    def is_irregular(self) -> bool:
        return not (self.transform or self.gcps or self.rpcs)

    @property
    def pixel_size(self) -> PixelSize | None:
        if not self.transform or self.transform.is_identity:
            return None
        a, b, _, d, e, _ = self.transform[:6]
        unit = self.crs.units_factor[0] if self.crs else None
        return PixelSize((math.hypot(b, e), math.hypot(a, d)), unit)

    def reject_irregular_grid(self) -> None:
        if self.is_irregular:
            raise ValueError(
                "the x and y coordinates are not evenly spaced, so no affine transform describes "
                "them; resample the data to a regular grid, or pass its values as a NumPy array"
            )

    def transform_points(self, points: Floats) -> Floats:
        """Convert (column, row) `points`, measured from the first pixel's corner, to (x, y)."""
        self.reject_irregular_grid()
        mapping = self.transform or self.gcps or self.rpcs
        columns, rows = points.T
        return np.column_stack(rasterio.transform.xy(mapping, rows, columns, offset="ul"))

    def has_same_crs(self, crs: CRS | None, shape: tuple[int, ...]) -> bool:
        """Return whether an image of `shape` has the same corner coordinates in `crs`."""
        if not self.crs or not crs:
            return not self.crs and not crs
        return self.has_same_grid(replace(self, crs=crs), shape)

    def has_same_grid(self, other: Georeference, shape: tuple[int, ...]) -> bool:
        """Return whether both put the corners of an image of `shape` at the same locations."""
        if self.is_irregular or other.is_irregular:
            return self.is_irregular == other.is_irregular
        height, width = shape[-2:]
        corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
        expected, actual = self.transform_points(corners), other.transform_points(corners)
        if self.crs and other.crs and self.crs != other.crs:
            try:
                actual = np.transpose(rasterio.warp.transform(other.crs, self.crs, *actual.T))
            except Exception:  # no transformation exists; rasterio's error classes are private
                return False
        pixel_length = np.linalg.norm(expected[3] - expected[0]) / math.hypot(height, width)
        distances = np.linalg.norm(expected - actual, axis=1)
        return bool(distances.max() <= GRID_TOLERANCE * pixel_length)
