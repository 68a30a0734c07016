"""Superpixels as polygons with attributes. Requires the extra `geo`."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
lazy import pyogrio
lazy import rasterio.features
lazy import rasterio.warp
lazy import shapely

from superpix._image.georeference import Georeference
from superpix._io.atomic import replace_atomically
from superpix._io.gdal_support import (
    call_without_georeference_warning,
    format_ogr_path,
    ignore_warnings,
)
from superpix._io.vector_formats import (
    OUTPUT_LAYER,
    VECTOR_SUFFIXES,
    is_truncated_shapefile,
    is_vector_file,
)
from superpix._io.write.attributes import (
    Column,
    choose_field_names,
    convert_column,
    convert_to_json,
    find_unused_name,
    format_times,
)
from superpix._io.write.geopackage import copy_layer, has_geopackage
from superpix._typing import Array, FilePath, Labels

_SHAPEFILE_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".qpj", ".qix", ".sbn", ".sbx", ".shp.xml")
_BUFFER_BYTES = 2**25  # GDAL rewrites a FlatGeobuf file on every append
_UTC_FLAG = 100  # GDAL's time zone code


@contextmanager
def open_polygon_writer(path: FilePath) -> Iterator[PolygonWriter]:
    """Yield a writer for one layer, which replaces `path`, or only that layer of a GeoPackage."""
    if not is_vector_file(path):
        raise ValueError(f"path={str(path)!r} must end in one of {', '.join(VECTOR_SUFFIXES)}")
    suffix, target = Path(path).suffix.lower(), Path(os.path.realpath(path))
    sidecar_paths = []
    if suffix == ".shp":
        endings = [*_SHAPEFILE_SIDECARS, *map(str.upper, _SHAPEFILE_SIDECARS)]
        sidecar_paths = [target.with_name(target.stem + ending) for ending in endings]
    elif suffix == ".gpkg":
        has_geopackage(target)  # rejects another kind of file before any work
        # SQLite would apply the journal of a deleted database to a new one.
        sidecar_paths = [Path(f"{target}-{ending}") for ending in ("journal", "wal", "shm")]

    with replace_atomically(target, sidecar_paths) as temporary_path, ExitStack() as exit_stack:
        layer_path = temporary_path.with_name(OUTPUT_LAYER + suffix)
        writer_type = _GeoJSONWriter if suffix.endswith("json") else PolygonWriter
        writer = writer_type(path, format_ogr_path(layer_path, exit_stack))
        yield writer
        writer.close()
        if suffix == ".gpkg" and has_geopackage(target):
            copy_layer(layer_path, target, OUTPUT_LAYER)
            layer_path.unlink()
        for file in list(layer_path.parent.iterdir()):
            is_main_file = file == layer_path
            file.rename(temporary_path if is_main_file else temporary_path.with_suffix(file.suffix))


class PolygonWriter:
    """Appends the superpixels of successive images to a layer, which has the first image's CRS."""

    def __init__(self, path: FilePath, ogr_path: str) -> None:
        self._path, self._ogr_path = path, ogr_path
        self._suffix = Path(ogr_path).suffix
        self._crs: rasterio.CRS | None = None
        self._column_kinds: dict[str, str] | None = None  # None until the first image
        self._field_names: list[str] = []
        self._utc_columns: list[bool] = []
        self._batches: list[list[np.ma.MaskedArray]] = []  # each has the WKB, then the columns
        self._buffer_bytes = self._row_count = self._polygon_count = 0

    def validate_crs(self, georeference: Georeference | None, shape: tuple[int, ...]) -> None:
        if georeference:
            georeference.reject_irregular_grid()
        is_same = georeference.has_same_crs(self._crs, shape) if georeference else not self._crs
        if self._column_kinds is not None and not is_same:
            raise ValueError(
                f"the coordinate system differs from that of the other polygons in {self._path}; "
                "write this image to a separate file"
            )

    def add(
        self,
        indices: Labels,
        row_count: int,
        georeference: Georeference | None,
        columns: Mapping[str, Column],
    ) -> None:
        """Append `row_count` features. `indices` holds the row of each pixel, or -1."""
        self.validate_crs(georeference, indices.shape)
        arrays = {name: convert_column(name, column) for name, column in columns.items()}
        kinds: dict[str, str] = {name: array.dtype.kind for name, array in arrays.items()}
        if any(len(array) != row_count for array in arrays.values()):
            raise ValueError(f"every column must have row_count={row_count} values")
        if self._column_kinds is None:
            self._crs, self._column_kinds = georeference.crs if georeference else None, kinds
            self._field_names = choose_field_names(list(columns), self._path, self._suffix)
            self._utc_columns = [hasattr(column.dtype, "tz") for column in columns.values()]
        elif kinds != self._column_kinds:
            raise ValueError(f"the columns differ from those of the other polygons in {self._path}")
        geometries = _trace_polygons(indices, row_count)
        if georeference and shapely.is_geometry(geometries).any():
            geometries = shapely.transform(geometries, georeference.transform_points)
        self._append_features(geometries, [arrays[name] for name in self._column_kinds])
        self._row_count += row_count
        self._polygon_count += int(shapely.is_geometry(geometries).sum())

    def close(self) -> None:
        """Complete the file and verify it."""
        if self._column_kinds is None:
            self.add(np.full((1, 1), -1, np.int32), 0, None, {})
        self._finish_file()
        self._verify_file()

    def _finish_file(self) -> None:
        self._flush_features()

    def _verify_file(self) -> None:
        """Read the file back, because GDAL does not report every failed write."""
        # The query parses every geometry in constant memory.
        query = f"SELECT COUNT(OGR_GEOM_AREA) FROM {OUTPUT_LAYER}"
        with self._catch_gdal_errors(), ignore_warnings(RuntimeWarning):
            info = pyogrio.read_info(self._ogr_path, force_feature_count=True)
            (polygon_counts,) = pyogrio.raw.read(self._ogr_path, sql=query, sql_dialect="OGRSQL")[3]
        is_complete = info["features"] == self._row_count
        is_complete &= polygon_counts[0] == self._polygon_count
        is_complete &= len(info["fields"]) >= len(self._field_names) or not self._row_count
        if self._suffix == ".gpkg":  # the spatial index is written last
            is_complete &= info["capabilities"]["fast_spatial_filter"]
        if not is_complete or info["encoding"] != "UTF-8" or is_truncated_shapefile(self._ogr_path):
            raise OSError(
                f"cannot write {self._path}: the file is incomplete; the disk may be full"
            )
        if self._crs and not info["crs"]:
            raise OSError(f"cannot write {self._path}: the coordinate system was not stored")
        has_datum_shift = self._crs and "TOWGS84" in self._crs.to_wkt()
        if has_datum_shift and self._suffix in (".shp", ".fgb") and not _find_crs_code(self._crs):
            warnings.warn(
                f"{self._path}: this format does not store the datum shift (TOWGS84) of the "
                "coordinate system, so the polygons may appear displaced; write a GeoPackage",
                stacklevel=2,
            )

    def _append_features(self, geometries: Array, arrays: list[np.ma.MaskedArray]) -> None:
        self._batches.append([np.ma.array(shapely.to_wkb(geometries)), *arrays])
        self._buffer_bytes += 16 * int(shapely.get_num_coordinates(geometries).sum())
        self._buffer_bytes += sum(array.nbytes + 1024 for array in self._batches[-1])
        if self._buffer_bytes > _BUFFER_BYTES:
            self._flush_features()

    def _flush_features(self) -> None:
        if not self._batches:
            return
        wkb, *arrays = map(np.ma.concatenate, zip(*self._batches, strict=True))
        self._batches, self._buffer_bytes = [], 0
        if self._suffix == ".shp":  # dBase has dates, but no times
            arrays = [
                format_times(array, is_utc) if array.dtype == "datetime64[ms]" else array
                for array, is_utc in zip(arrays, self._utc_columns, strict=True)
            ]
        options = {
            ".fgb": {"SPATIAL_INDEX": "NO"},  # an index would reorder the rows
            ".gpkg": {
                "FID": find_unused_name("fid", self._field_names),
                "GEOMETRY_NAME": find_unused_name("geom", self._field_names),
            },
        }
        with self._catch_gdal_errors(), ignore_warnings(UserWarning, "'crs' was not provided"):
            pyogrio.raw.write(
                self._ogr_path,
                wkb.data,
                [array.data for array in arrays],
                self._field_names,
                [np.ma.getmaskarray(array) for array in arrays],
                layer=OUTPUT_LAYER,
                geometry_type="MultiPolygon",
                crs=self._crs.to_wkt() if self._crs else None,
                append=os.path.exists(self._ogr_path),
                layer_options=options.get(self._suffix),
                gdal_tz_offsets={
                    name: np.full(len(wkb), _UTC_FLAG)
                    for name, is_utc in zip(self._field_names, self._utc_columns, strict=True)
                    if is_utc
                },
            )

    @contextmanager
    def _catch_gdal_errors(self) -> Iterator[None]:
        try:
            yield
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise OSError(f"cannot write {self._path}: {error}") from error


class _GeoJSONWriter(PolygonWriter):
    """Writes the text itself: GDAL parses the file on every append, and infers the types again."""

    def _append_features(self, geometries: Array, arrays: list[np.ma.MaskedArray]) -> None:
        code = _find_crs_code(self._crs)
        if self._crs and not code and (self._crs.is_projected or self._crs.is_geographic):
            geometries = _reproject_to_wgs84(geometries, self._crs)
        columns = list(
            map(convert_to_json, self._field_names, arrays, self._utc_columns, strict=True)
        )
        with Path(self._ogr_path).open("a", encoding="utf-8") as file:
            if not file.tell():
                file.write(f'{{"type": "FeatureCollection", "name": "{OUTPUT_LAYER}", ')
                if code and code != ("EPSG", "4326"):
                    name = f"urn:ogc:def:crs:{code[0]}::{code[1]}"
                    file.write(f'"crs": {{"type": "name", "properties": {{"name": "{name}"}}}}, ')
                file.write('"features": [')
            texts = shapely.to_geojson(shapely.orient_polygons(geometries))
            for index, (text, *row) in enumerate(
                zip(texts, *columns, strict=True), self._row_count
            ):
                properties = dict(zip(self._field_names, row, strict=True))
                file.write(
                    f'{"," if index else ""}\n{{"type": "Feature", "properties": '
                    f'{json.dumps(properties, ensure_ascii=False)}, "geometry": {text or "null"}}}'
                )

    def _finish_file(self) -> None:
        with Path(self._ogr_path).open("a", encoding="utf-8") as file:
            file.write("\n]}\n")


def _trace_polygons(indices: Labels, row_count: int) -> Array:
    """Return a multipolygon in pixel coordinates for each row, or None if it has no pixels."""
    parts: list[list[shapely.Polygon]] = [[] for _ in range(row_count)]
    shapes = rasterio.features.shapes(indices, indices >= 0)
    for geometry, row in call_without_georeference_warning(lambda: list(shapes)):
        shell, *holes = map(np.array, geometry["coordinates"])
        parts[int(row)].append(shapely.Polygon(shell, holes))
    return np.array([shapely.MultiPolygon(row) if row else None for row in parts], object)


def _find_crs_code(crs: rasterio.CRS | None) -> tuple[str, str] | None:
    """Return the authority and code of `crs`. `to_authority` alone also matches another datum."""
    code = crs.to_authority() if crs else None
    return code if code and rasterio.CRS.from_authority(*code) == crs else None


def _reproject_to_wgs84(geometries: Array, crs: rasterio.CRS) -> Array:
    """Also split the polygons that cross the antimeridian."""
    is_present, result = shapely.is_geometry(geometries), geometries.copy()
    try:
        mappings = rasterio.warp.transform_geom(crs, "EPSG:4326", list(geometries[is_present]))
    except Exception as error:  # rasterio's error classes are private
        raise ValueError(
            "GeoJSON requires an EPSG code or WGS 84, but the polygons cannot be reprojected "
            f"({error}); write a GeoPackage"
        ) from error
    result[is_present] = [shapely.geometry.shape(mapping) for mapping in mappings]
    return result
