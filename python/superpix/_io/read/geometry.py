"""Operations on arrays of Shapely geometries that prepare them for rasterization."""

import numpy as np
lazy import rasterio.warp
lazy import shapely

from superpix._typing import Array, Floats

# Pixel coordinates are multiples of this, so that subtracting a window's origin is exact.
_PRECISION = 2.0**-20
_MAX_COORDINATE = 1e30  # larger values are infinite or stand for no-data


def reproject_geometries(geometries: Array, source: rasterio.CRS, target: rasterio.CRS) -> Array:
    """Return None for each geometry that PROJ rejects. Others may get infinite coordinates."""
    try:
        return shapely.transform(
            geometries, lambda xy: np.transpose(rasterio.warp.transform(source, target, *xy.T))
        )
    except MemoryError:
        raise
    except Exception:  # one point fails the whole call; rasterio's error classes are private
        if len(geometries) <= 1:
            return np.full(len(geometries), None)
        halves = np.array_split(geometries, 2)
        return np.concatenate([reproject_geometries(half, source, target) for half in halves])


def apply_transform(geometries: Array, matrix: Floats, shape: tuple[int, ...]) -> Array:
    """Apply the affine `matrix`, and return None for results outside an image of `shape`."""
    points, indices = shapely.get_coordinates(geometries, return_index=True)
    geometries = geometries.copy()
    geometries[indices[~(abs(points) < _MAX_COORDINATE).all(axis=1)]] = None
    geometries = shapely.transform(
        geometries, lambda xy: round_points(xy @ matrix[:2, :2].T + matrix[:2, 2])
    )
    bounds = shapely.bounds(geometries)
    is_near = ((bounds[:, 2:] >= 0) & (bounds[:, :2] < shape[::-1])).all(axis=1)
    return np.where(is_near, geometries, np.array(None))


def round_points(points: Floats) -> Floats:
    return np.round(points / _PRECISION) * _PRECISION


def _split_parts(geometries: Array) -> tuple[Array, Array]:
    """Return the points, lines and polygons of `geometries`, and the index that each came from."""
    parts, indices = shapely.get_parts(geometries, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        indices = indices[parents]
    is_present = ~shapely.is_empty(parts)
    return parts[is_present], indices[is_present]


def clip_parts(geometries: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return `_split_parts` of the geometries within an image of `shape`."""
    image_box = shapely.box(0, 0, shape[1] - _PRECISION, shape[0] - _PRECISION)
    parts, indices = _split_parts(geometries)
    dimensions, is_crossing = shapely.get_dimensions(parts), ~shapely.covers(image_box, parts)
    parts[is_crossing] = shapely.intersection(parts[is_crossing], image_box)
    parts, parents = _split_parts(parts)
    is_inside = shapely.get_dimensions(parts) == dimensions[parents]  # not only touching the border
    return parts[is_inside], indices[parents[is_inside]]


def contains_pixel_center(parts: Array) -> Array:
    """Return True also for points and lines, which always label a pixel."""
    centers = np.floor(shapely.get_coordinates(shapely.point_on_surface(parts))) + 0.5
    result = (shapely.get_dimensions(parts) < 2) | shapely.contains_xy(parts, centers)
    bounds = shapely.bounds(parts)
    first_centers = np.floor(bounds[:, :2] + 0.5) + 0.5
    for index in np.flatnonzero(~result & (first_centers < bounds[:, 2:]).all(axis=1)):
        # Scanlines keep the cost linear in the length of a thin diagonal polygon.
        left, _, right, bottom = bounds[index]
        rows = np.arange(first_centers[index, 1], bottom)
        scanlines = shapely.MultiLineString([[(left, row), (right, row)] for row in rows])
        spans = shapely.bounds(shapely.get_parts(shapely.intersection(scanlines, parts[index])))
        columns = np.floor(spans[:, 0] + 0.5) + 0.5
        result[index] = shapely.contains_xy(parts[index], columns, spans[:, 1]).any()
    return result
