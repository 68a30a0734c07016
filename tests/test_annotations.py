"""Reading vector annotations and rasterizing them onto an image."""

import json
import warnings

import numpy as np
import pyogrio
import pytest
import rasterio.warp
import shapely
from rasterio import CRS, Affine
from shapely import LineString, Point, Polygon, box

from superpix._errors import InputError
from superpix._image.georeference import Georeference
from superpix._image.metadata import Metadata
from superpix._io.read.annotations import Annotations

UTM, TRANSFORM = CRS.from_epsg(32633), Affine(10, 0, 500_000, 0, -10, 4_000_000)
PHOTO = Metadata((40, 50), 3, np.dtype(np.uint8))
SCENE = Metadata((40, 50), 3, np.dtype(np.uint8), georeference=Georeference(UTM, TRANSFORM))
FULL_WINDOW = slice(0, 40), slice(0, 50)


def write_geojson(path, geometries, classes=None):
    features = [
        {
            "type": "Feature",
            "geometry": shape and shape.__geo_interface__,
            "properties": {"c": value},
        }
        for shape, value in zip(geometries, classes or range(len(geometries)), strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_layer(path, wkb, classes, field="c", **options):
    with warnings.catch_warnings(action="ignore"):
        options = {"geometry_type": "Unknown", **options}
        pyogrio.raw.write(path, wkb, [np.array(classes)], [field], **options)
    return path


def convert_to_map(geometry, crs=UTM):
    return shapely.transform(
        geometry, lambda xy: np.transpose(rasterio.warp.transform(UTM, crs, *(TRANSFORM @ xy.T)))
    )


def rasterize_file(path, metadata=PHOTO, **options):
    return Annotations.read(path, **options).project(metadata).rasterize(FULL_WINDOW)


def test_smallest_polygon_that_contains_the_center_labels_a_pixel(tmp_path, rng):
    discs = shapely.buffer(shapely.points(rng.uniform(1, 39, (20, 2))), rng.uniform(1, 15, 20))
    rows, columns = np.indices(PHOTO.shape) + 0.5
    is_inside = shapely.contains_xy(discs[:, None, None], columns, rows)
    areas = np.where(is_inside, shapely.area(discs)[:, None, None], np.inf)
    expected = np.where(is_inside.any(axis=0), areas.argmin(axis=0), -1)
    assert np.array_equal(rasterize_file(write_geojson(tmp_path / "a.json", discs)), expected)


def test_result_does_not_depend_on_the_windows(tmp_path, rng):
    points = rng.integers(-20, 120, (90, 3, 2)) / 2  # many vertices are pixel centers or corners
    points[::2] += rng.normal(size=(45, 3, 2))
    shapes = [*map(Polygon, points[:30]), *map(LineString, points[30:60])]
    shapes += map(shapely.MultiPoint, points[60:])
    path = write_geojson(tmp_path / "a.json", convert_to_map(shapes))
    annotations = Annotations.read(path).project(SCENE)
    expected = annotations.rasterize(FULL_WINDOW)
    for top, left in np.ndindex(6, 10):
        window = slice(7 * top, min(7 * top + 7, 40)), slice(5 * left, 5 * left + 5)
        assert np.array_equal(annotations.rasterize(window), expected[window])
        assert set(expected[window].ravel()) <= {-1, *annotations.find_near(window)}


def test_every_shape_on_the_image_labels_a_pixel(tmp_path):
    shapes = [
        box(0, 0, 50, 40),
        box(3.6, 3.6, 4.3, 4.3),
        box(6.5, 6.5, 7.5, 7.5),
        LineString([(10.5, 0), (40.5, 30)]).buffer(0.05),
        box(-9, 20, 0.2, 25),
        box(20, 30, 20 + 1e-9, 30 + 1e-9),
        Point(0, 0),
        LineString([(49, 41), (51, 38)]),
        Polygon([(5, 30), (9, 34), (9, 30), (5, 34)]),
        shapely.GeometryCollection([shapely.GeometryCollection([Point(30, 35, 9)]), Polygon()]),
        Polygon([(40, 2), (45, 2), (42, 2)]),
    ]
    outside = [box(-5, 5, 0, 9), box(50, 5, 55, 9), Point(60, 3), LineString([(-3, 1), (1, -3)])]
    actual = rasterize_file(write_geojson(tmp_path / "a.json", shapes + outside))
    assert np.unique(actual).tolist() == list(range(len(shapes)))
    assert np.bincount(actual.ravel())[1:8].tolist() == [1] * 7


def test_layers_are_combined_in_their_own_crs(tmp_path):
    path = tmp_path / "a.gpkg"
    write_layer(path, None, ["style"], "styleName", layer="layer_styles", geometry_type=None)
    for name, crs, left in (("west", "EPSG:4326", 0), ("east", "EPSG:3857", 30)):
        wkb = [convert_to_map(box(left, 0, left + 10, 10), crs).wkb]
        write_layer(path, np.array(wkb, object), [name], layer=name, crs=crs)
    assert Annotations.read(path).classes.tolist() == ["west", "east"]
    assert np.bincount(rasterize_file(path, SCENE).ravel() + 1).tolist() == [1800, 100, 100]
    assert Annotations.read(path, layer="east").classes.tolist() == ["east"]
    write_layer(path, shapely.to_wkb([Point(1, 1)]), [1], "height", layer="trees")
    assert len(Annotations.read(path, "c").classes) == 2
    for options, message in (({}, "c, height"), ({"layer": "x"}, "west, east, trees")):
        with pytest.raises(InputError, match=message):
            Annotations.read(path, **options)


def test_shapes_outside_the_projection_domain_are_ignored(tmp_path):
    shapes = [Point(104, 1).buffer(0.01)] * 30 + [Point(15, 95)]
    path = write_geojson(
        tmp_path / "a.json", [*shapes, convert_to_map(box(0, 0, 5, 5), "EPSG:4326")]
    )
    assert np.unique(rasterize_file(path, SCENE)).tolist() == [-1, 31]


@pytest.mark.parametrize("classes", [[None, 2, 3], [None, "b", "c"], [None, True, False]])
def test_null_classes_and_geometries_are_dropped(tmp_path, classes):
    path = write_geojson(tmp_path / "a!b;\udce9.json", [Point(1, 1), None, Point(2, 2)], classes)
    actual = Annotations.read(path).classes
    assert (actual.tolist(), actual.dtype) == (classes[2:], np.array(classes[2:]).dtype)


def test_file_without_classes_labels_nothing(tmp_path):
    path = write_geojson(tmp_path / "a.json", [Point(1, 1)], [None])
    assert rasterize_file(path, SCENE).max() == rasterize_file(path).max() == -1


def test_curves_and_measures_are_read(tmp_path):
    circle = np.array([10, 20, 30, 20, 10, 20], "<f8").tobytes()
    curve = b"\1" + np.uint32([10, 1]).tobytes() + b"\1" + np.uint32([8, 3]).tobytes() + circle
    point = shapely.to_wkb(shapely.from_wkt("POINT ZM (1 2 3 4)"), flavor="iso")
    actual = rasterize_file(
        write_layer(tmp_path / "a.gpkg", np.array([curve, point], object), [1, 2])
    )
    assert actual[2, 1] == 1
    assert abs(np.sum(actual == 0) - 314) < 10


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp", "fgb"])
def test_truncated_file_is_rejected(tmp_path, suffix):
    wkb = shapely.to_wkb([box(0, 0, size, size) for size in range(1, 200)])
    path = write_layer(tmp_path / f"a.{suffix}", wkb, range(199), geometry_type="Polygon")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match="truncated"):
        Annotations.read(path)


def test_volume_and_irregular_grid_are_rejected(tmp_path):
    annotations = Annotations.read(write_geojson(tmp_path / "a.json", [Point(1, 1)]))
    with pytest.raises(InputError, match="volume"):
        annotations.project(PHOTO.replace_shape((2, 3, 4)))
    with pytest.raises(InputError, match="regular grid"):
        annotations.project(Metadata((3, 4), 1, PHOTO.dtype, georeference=Georeference(UTM)))
