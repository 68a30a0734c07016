"""The groups `shape`, `form` and `position` for 2-D images."""

import math
from dataclasses import dataclass

import numpy as np

from superpix._features.group import FeatureGroup
from superpix._features.parts import RegionParts
from superpix._regions import moments
from superpix._regions.segmented_image import SegmentedImage, Tile
from superpix._typing import Floats

# A row of measurements holds the region's geometric moments, the image's shape and its spacing.
_IMAGE_SHAPE = slice(moments.GEOMETRY.stop, moments.GEOMETRY.stop + 2)
_SPACING = slice(_IMAGE_SHAPE.stop, _IMAGE_SHAPE.stop + 2)

_SHAPE_COLUMNS = [
    *("area", "centroid_row", "centroid_col"),
    *("bbox_min_row", "bbox_min_col", "bbox_max_row", "bbox_max_col"),
    *("perimeter", "eccentricity", "orientation", "relative_row", "relative_col", "relative_area"),
]


@dataclass(frozen=True, slots=True)
class _ShapeProperties:
    """Each field has a value for each region, in the units of the spacing."""

    area: Floats
    perimeter: Floats
    eccentricity: Floats
    orientation: Floats


def _measure_geometry(segmented: SegmentedImage) -> Floats:
    measurements = np.empty((segmented.count, _SPACING.stop))
    measurements[:, moments.GEOMETRY] = segmented.moments[:, moments.GEOMETRY]
    measurements[:, _IMAGE_SHAPE.start :] = segmented.dense.shape + segmented.image.spacing
    if segmented.tile:
        top, left = segmented.tile.origin
        measurements[:, moments.CENTROID] += (top, left)
        measurements[:, moments.BOX] += (top, left, top, left)
        measurements[:, _IMAGE_SHAPE] = segmented.tile.raster_shape
        # Both tiles at a seam count its pixel faces, which are not part of the perimeter.
        measurements[:, moments.SIDES] -= 2 * _count_seam_faces(segmented.tile, segmented.count)
    return measurements


def _count_seam_faces(tile: Tile, region_count: int) -> Floats:
    """Count the pixel faces at which each region crosses the top and the left border of `tile`."""
    counts = np.zeros((region_count, 2))
    for axis, labels in enumerate((tile.halo_labels, tile.halo_labels.T)):
        start, span = tile.core[axis].start, tile.core[1 - axis]
        if start:
            inside, outside = labels[start, span], labels[start - 1, span]
            counts[:, axis] = np.bincount(
                inside[(inside == outside) & (inside >= 0)], minlength=region_count
            )
    return counts


def _pool_geometry(parts: RegionParts, measurements: Floats) -> Floats:
    centroids, offsets = parts.pool_means(measurements[:, moments.CENTROID])
    boxes, products = measurements[:, moments.BOX], offsets[:, [0, 0, 1]] * offsets[:, [0, 1, 1]]
    return np.column_stack(
        [
            parts.total,
            centroids,
            parts.reduce_min(boxes[:, :2]),
            parts.reduce_max(boxes[:, 2:]),
            parts.reduce_sum(measurements[:, moments.SIDES]),
            parts.reduce_mean(measurements[:, moments.COVARIANCE] + products),
            measurements[parts.starts, _IMAGE_SHAPE.start :],
        ]
    )


def _compute_properties(measurements: Floats) -> _ShapeProperties:
    height, width = measurements[:, _SPACING].T
    horizontal_faces, vertical_faces = measurements[:, moments.SIDES].T
    yy, yx, xx = measurements[:, moments.COVARIANCE].T
    yy, xx = yy * (height / width), xx * (width / height)
    trace = yy + xx
    # Rounding errors must not decide the orientation of a symmetric region.
    shear, difference = (np.where(abs(term) <= 1e-9 * trace, 0, term) for term in (2 * yx, yy - xx))
    eigengap = np.hypot(shear, difference)
    return _ShapeProperties(
        area=measurements[:, moments.AREA] * height * width,
        perimeter=horizontal_faces * width + vertical_faces * height,
        eccentricity=np.sqrt(np.minimum(2 * eigengap / np.maximum(trace + eigengap, 1e-300), 1)),
        orientation=np.where(eigengap == 0, -np.pi / 4, np.arctan2(shear, difference) / 2),
    )


def _compute_relative_centroids(measurements: Floats) -> Floats:
    return (measurements[:, moments.CENTROID] + 0.5) / measurements[:, _IMAGE_SHAPE]


def _finalize_shape(measurements: Floats) -> Floats:
    properties = _compute_properties(measurements)
    image_height, image_width = measurements[:, _IMAGE_SHAPE].T
    return np.column_stack(
        [
            properties.area,
            measurements[:, moments.CENTROID] * measurements[:, _SPACING],
            measurements[:, moments.BOX],
            properties.perimeter,
            properties.eccentricity,
            properties.orientation,
            _compute_relative_centroids(measurements),
            measurements[:, moments.AREA] / (image_height * image_width),
        ]
    )


def _measure_form(segmented: SegmentedImage) -> Floats:
    """Return the geometry, with a spacing at which the mean superpixel has an area of 1."""
    measurements = _measure_geometry(segmented)
    pixel_length = math.prod(segmented.image.spacing) ** 0.5
    measurements[:, _SPACING] /= segmented.mean_region_size * pixel_length
    return measurements


def _finalize_form(measurements: Floats) -> Floats:
    properties = _compute_properties(measurements)
    log_size = np.log(np.maximum(properties.area, 1e-300))
    elongation = properties.eccentricity**2
    return np.column_stack([log_size, elongation, elongation * np.cos(2 * properties.orientation)])


def _finalize_position(measurements: Floats) -> Floats:
    centroids = _compute_relative_centroids(measurements)
    return np.column_stack([centroids[:, 0], abs(centroids - 0.5)])


SHAPE = FeatureGroup(
    lambda _: _SHAPE_COLUMNS,
    _measure_geometry,
    _finalize_shape,
    is_local=False,
    pool=_pool_geometry,
)
FORM = FeatureGroup(
    lambda _: ["log_size", "elongation", "uprightness"], _measure_form, _finalize_form
)
POSITION = FeatureGroup(
    lambda _: ["depth", "off_center_row", "off_center_col"],
    _measure_geometry,
    _finalize_position,
    is_local=False,
    pool=_pool_geometry,
)
