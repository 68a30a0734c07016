"""Polygons, lines and points with classes, and their rasterization. Requires the extra `geo`."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
lazy import pyogrio
lazy import rasterio.features
lazy import shapely

from superpix._errors import InputError, catch_decoder_errors
from superpix._image.metadata import Metadata
from superpix._io.gdal_support import (
    call_without_georeference_warning,
    format_ogr_path,
    ignore_warnings,
)
from superpix._io.read.geometry import (
    apply_transform,
    clip_parts,
    contains_pixel_center,
    reproject_geometries,
    round_points,
)
from superpix._io.vector_formats import OUTPUT_LAYER, is_truncated_shapefile
from superpix._typing import Array, FilePath, Floats, Labels, Window, get_window_shape

_REPAIR_WARNINGS = (
    "Measured|invalid value|Non closed ring|Several features with id|.*(winding order|organizePoly)"
)


@dataclass(frozen=True, slots=True, eq=False)
class _Layer:
    geometries: Array
    classes: list[object]
    crs: str | None
    has_default_crs: bool  # GDAL reports WGS 84 for a GeoJSON file that declares no CRS

    def convert_to_pixels(self, metadata: Metadata) -> Array:
        """Return the geometries as (column, row), and None for those that miss the image."""
        georeference = metadata.georeference
        if not georeference or not georeference.transform:
            return apply_transform(self.geometries, np.eye(3), metadata.shape)
        matrix = np.reshape(~georeference.transform, (3, 3))
        if not (self.crs and georeference.crs):
            return apply_transform(self.geometries, matrix, metadata.shape)
        exceeds_degrees = (abs(shapely.bounds(self.geometries)) > (360, 90, 360, 90)).any()
        is_local = not (georeference.crs.is_projected or georeference.crs.is_geographic)
        if self.has_default_crs and (exceeds_degrees or is_local):
            geometries = apply_transform(self.geometries, matrix, metadata.shape)
            if shapely.is_geometry(geometries).any():
                return geometries
        geometries = reproject_geometries(
            self.geometries, rasterio.CRS.from_string(self.crs), georeference.crs
        )
        return apply_transform(geometries, matrix, metadata.shape)


@dataclass(frozen=True, slots=True, eq=False)
class Annotations:
    """The shapes of a file that have a class. A shape's index is the same on every image."""

    path: Path
    classes: Array  # of each shape
    _layers: tuple[_Layer, ...]
    # `project` sets these: single-part geometries in pixel coordinates, in drawing order.
    _parts: Array
    _part_bounds: Floats
    _part_shape_indices: Array

    @classmethod
    def read(cls, path: FilePath, field: str | None = None, layer: str | None = None) -> Self:
        """Read `layer`, or all layers that have `field`, which is optional if there is only one."""
        if not Path(path).is_file():
            raise InputError(path, "the path does not exist, or is not a file")
        Path(path).open("rb").close()  # GDAL would report EACCES like damage
        if is_truncated_shapefile(path):
            raise InputError(path, "the .shp, .shx or .dbf file is truncated")
        with ExitStack() as exit_stack, ignore_warnings(Warning, _REPAIR_WARNINGS):
            layers = _read_layers(path, format_ogr_path(path, exit_stack), field, layer)
        classes = np.array([value for layer in layers for value in layer.classes])
        return cls(Path(path), classes, layers, np.empty(0), np.empty((0, 4)), np.empty(0, int))

    def project(self, metadata: Metadata) -> Self:
        """Return the shapes on an image's grid. Without a georeference, they are (column, row)."""
        if metadata.is_volume:
            raise InputError(self.path, "shapes cannot label a volume; pass a mask of voxels")
        if metadata.georeference and not metadata.georeference.transform:
            raise InputError(
                self.path,
                "the image has control points or unevenly spaced coordinates instead of an affine "
                "transform; warp it to a regular grid",
            )
        geometries = np.concatenate([layer.convert_to_pixels(metadata) for layer in self._layers])
        is_invalid = ~shapely.is_valid(geometries)
        geometries[is_invalid] = shapely.make_valid(geometries[is_invalid], method="structure")
        parts, indices = clip_parts(geometries, metadata.shape)

        # A shape that contains no pixel center is drawn as a point.
        is_visible = np.isin(indices, indices[contains_pixel_center(parts)])
        first_parts = np.flatnonzero(~is_visible)
        first_parts = first_parts[np.unique(indices[first_parts], return_index=True)[1]]
        parts[first_parts] = shapely.point_on_surface(parts[first_parts])
        is_visible[first_parts] = True
        parts, indices = shapely.transform(parts[is_visible], round_points), indices[is_visible]

        # Large polygons come first, then lines, then points. Of equal ones, the last is on top.
        areas = shapely.area(geometries)
        lengths = np.where(areas > 0, 0, shapely.length(geometries))
        order = np.lexsort((indices, -lengths[indices], -areas[indices]))
        parts, indices = parts[order], indices[order]
        return replace(
            self, _parts=parts, _part_bounds=shapely.bounds(parts), _part_shape_indices=indices
        )

    def find_near(self, window: Window) -> Array:
        """Return the indices of the shapes that may label a pixel of `window`."""
        return np.unique(self._part_shape_indices[self._select_parts(window)])

    def rasterize(self, window: Window) -> Labels:
        """Return the index of the topmost shape on each pixel of `window`, or -1."""
        result = np.full(get_window_shape(window), -1, np.int32)
        is_near = self._select_parts(window)
        if result.size and is_near.any():
            call_without_georeference_warning(
                rasterio.features.rasterize,
                zip(self._parts[is_near], self._part_shape_indices[is_near].tolist(), strict=True),
                out=result,
                transform=rasterio.Affine.translation(window[1].start, window[0].start),
            )
        return result

    def _select_parts(self, window: Window) -> Array:
        (rows, columns), bounds = window, self._part_bounds
        ends_after_start = (bounds[:, 2:] >= (columns.start, rows.start)).all(axis=1)
        return ends_after_start & (bounds[:, :2] < (columns.stop, rows.stop)).all(axis=1)


def _read_layers(
    path: FilePath, ogr_path: str, field: str | None, layer: str | None
) -> tuple[_Layer, ...]:
    with catch_decoder_errors(path):
        names = [name for name, geometry_type in pyogrio.list_layers(ogr_path) if geometry_type]
    if not names:
        raise InputError(path, "the file has no layer with geometries")
    if layer is None and len(names) > 1:  # results that were saved beside the annotations
        names = [name for name in names if name != OUTPUT_LAYER]
    if layer is not None and layer not in names:
        raise InputError(
            path, f"layer={layer!r} is not one of the file's layers: {', '.join(names)}"
        )
    with catch_decoder_errors(path):
        infos = [pyogrio.read_info(ogr_path, name) for name in names if layer in (None, name)]
    fields = list(dict.fromkeys(name for info in infos for name in info["fields"]))
    if field is None and len(fields) == 1:
        field = fields[0]
    if field not in fields:
        choices = ", ".join(fields) or "the file has none"
        raise InputError(path, f"field={field!r}; name the field that holds the classes: {choices}")

    layers = []
    for info in (info for info in infos if field in info["fields"]):
        with catch_decoder_errors(path):
            header, _, wkb, (values,) = pyogrio.raw.read(
                ogr_path,
                info["layer_name"],
                columns=[field],
                force_2d=True,
                datetime_as_string=True,
            )
            geometries = shapely.from_wkb(wkb, on_invalid="fix")
        dtype = header["dtypes"][0]
        if dtype.startswith("list"):
            raise InputError(path, f"field={field!r} holds lists; each shape needs a single class")
        is_used = np.not_equal(values, None) & (values == values)
        is_used &= shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)
        geometries, values = geometries[is_used], values[is_used]
        # pyogrio converts integers and booleans to floats if some are null.
        classes = (values.astype(dtype) if values.dtype.kind == "f" else values).tolist()
        # A GeoPackage declares a missing CRS as "Undefined Cartesian SRS" or a similar name.
        crs = None if '["Undefined' in (header["crs"] or "")[:20] else header["crs"]
        has_default_crs = info["driver"] == "GeoJSON" and crs in ("EPSG:4326", "EPSG:4979")
        layers.append(_Layer(geometries, classes, crs, has_default_crs))
    return tuple(layers)
