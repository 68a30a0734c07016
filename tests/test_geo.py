"""Georeferenced label maps and polygons."""

import warnings

import dask.array as da
import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from rasterio.control import GroundControlPoint
from rasterio.transform import from_gcps

import superpix
from superpix._cli import main
from support import TRANSFORM, UTM, write_raster

UTM_PROJ_STRING = "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=500000 +datum=WGS84"


def write_scene(path, photo, crs="EPSG:32633", **options):
    pixels = photo.clip(1).transpose(2, 0, 1).copy()
    pixels[:, :20] = 0
    size = {"count": 3, "height": photo.shape[0], "width": photo.shape[1], "dtype": "uint8"}
    with rasterio.open(path, "w", crs=crs, transform=TRANSFORM, **size, **options) as raster:
        raster.write(pixels)
        if "nodata" not in options:
            raster.write_mask(pixels[0] > 0)
            raster.build_overviews([2])
    return str(path)


@pytest.mark.parametrize("options", [{"nodata": 0}, {"tiled": True, "compress": "deflate"}])
def test_label_maps_keep_the_georeferencing(photo, tmp_path, options):
    scene = write_scene(tmp_path / "scene.tif", photo, **options)
    assert main(["segment", scene, "-o", str(tmp_path)]) == 0
    with rasterio.open(f"{scene}.labels.tif") as raster:
        assert (raster.crs.to_epsg(), raster.transform, raster.nodata) == (32633, TRANSFORM, -1)
        labels = raster.read(1)
    assert (labels[:20] == -1).all()
    assert (labels[20:] >= 0).all()
    assert np.array_equal(labels, superpix.segment(scene))


def test_polygons_cover_their_superpixels(photo, tmp_path, capsys):
    scenes = [
        write_scene(tmp_path / f"{i}.tif", photo, crs, nodata=0)
        for i, crs in enumerate(["EPSG:32633", "EPSG:32633", "EPSG:32634"])
    ]
    assert main(["table", *scenes, "-n", "30", "-o", str(tmp_path / "out.gpkg")]) == 1
    assert "2.tif: the coordinate system differs" in capsys.readouterr().err
    header, _, geometries, values = pyogrio.raw.read(tmp_path / "out.gpkg")
    columns, polygons = (
        dict(zip(header["fields"], values, strict=True)),
        shapely.from_wkb(geometries),
    )
    assert (header["crs"], len(polygons)) == ("EPSG:32633", 60)
    np.testing.assert_allclose(shapely.area(polygons), 900 * columns["area"])
    rasterized = rasterio.features.rasterize(
        zip(polygons, columns["superpixel"].tolist(), strict=True),
        photo.shape[:2],
        -1,
        transform=TRANSFORM,
        dtype="int32",
    )
    assert np.array_equal(rasterized, superpix.segment(scenes[0], 30))


def test_write_polygons_keeps_nonconsecutive_labels(photo, tmp_path):
    scene = write_scene(tmp_path / "scene.tif", photo, nodata=0)
    labels = superpix.segment(scene, 9) * 2
    superpix.write_polygons(
        tmp_path / "out.gpkg", labels, superpix.describe(scene, labels), like=scene
    )
    assert pyogrio.raw.read(tmp_path / "out.gpkg")[3][0].tolist() == list(range(0, 18, 2))


@pytest.mark.filterwarnings("ignore:.*field names must have at most 10 bytes")
@pytest.mark.parametrize("is_georeferenced", [False, True])
@pytest.mark.parametrize(
    ("suffix", "driver"),
    [("gpkg", "GPKG"), ("geojson", "GeoJSON"), ("shp", "ESRI Shapefile"), ("fgb", "FlatGeobuf")],
)
def test_polygons_round_trip_in_each_format(photo, tmp_path, suffix, driver, is_georeferenced):
    scene = write_scene(tmp_path / "scene.tif", photo, nodata=0) if is_georeferenced else photo
    labels, path = superpix.segment(scene, 9), tmp_path / f"out.{suffix}"
    table = superpix.describe(scene, labels)
    for _ in range(2):  # The second write replaces the first file.
        superpix.write_polygons(
            path, labels, table.sort_values("area"), like=scene if is_georeferenced else None
        )
    header, _, geometries, values = pyogrio.raw.read(path)
    assert pyogrio.read_info(path)["driver"] == driver
    assert header["crs"] == "EPSG:32633" or not is_georeferenced
    assert np.array_equal(values[list(header["fields"]).index("area")], table["area"])
    np.testing.assert_allclose(
        shapely.area(shapely.from_wkb(geometries)), table["area"] * 900**is_georeferenced
    )
    rasterized = superpix.read_mask(path, like=scene, field="superpixel")
    assert np.array_equal(rasterized.filled(-1), labels)


def test_geopackage_keeps_its_other_layers(photo, tmp_path):
    path = tmp_path / "project.gpkg"
    write_raster(path, photo, driver="GPKG", tile_format="PNG")
    superpix.write_polygons(path, superpix.segment(photo, 4))
    point = shapely.to_wkb(np.array([shapely.Point(1, 2)]))
    pyogrio.raw.write(path, point, [], [], layer="survey", geometry_type="Point", crs="EPSG:32633")
    scenes = [
        write_raster(tmp_path / f"{i}.tif", photo, crs=crs)
        for i, crs in enumerate([UTM, UTM_PROJ_STRING])
    ]
    assert main(["table", *map(str, scenes), "-n", "5", "-o", str(path)]) == 0
    counts = [pyogrio.read_info(path, layer=name)["features"] for name in ("survey", "superpixels")]
    assert counts == [1, 10]
    with rasterio.open(path) as raster:
        assert np.array_equal(raster.read(1), photo[:, :, 0])


@pytest.mark.parametrize("name", ["a.jp2", "a.png", "a.vrt", "world.tif", "points.tif"])
def test_georeference_is_copied_from_any_source(photo, tmp_path, name):
    source = tmp_path / name
    corners = [
        GroundControlPoint(row, column, TRANSFORM.c + 30 * column, TRANSFORM.f - 30 * row)
        for row, column in [(0, 0), (99, 0), (0, 99)]
    ]
    options = {
        "world.tif": {"profile": "baseline", "tfw": "yes"},
        "points.tif": {"transform": None, "gcps": corners},
    }.get(name, {})
    if name == "a.vrt":
        rasterio.shutil.copy(write_raster(tmp_path / "b.tif", photo), source, driver="VRT")
    else:
        write_raster(source, photo, **options)
    superpix.write_labels(tmp_path / "out.tif", superpix.segment(source), like=source)
    with rasterio.open(tmp_path / "out.tif") as written:
        points, crs = written.gcps
        assert (from_gcps(points) if points else written.transform).almost_equals(TRANSFORM)
        assert (crs or written.crs) == UTM


def test_no_source_is_overwritten(photo, tmp_path):
    source = write_raster(tmp_path / "a.tif", photo)
    rasterio.shutil.copy(source, tmp_path / "a.vrt", driver="VRT")
    (tmp_path / "link.tif").symlink_to(source)
    for path, like in (("a.tif", "a.tif"), ("link.tif", "a.tif"), ("a.tif", "a.vrt")):
        with pytest.raises(ValueError, match="would be overwritten"):
            superpix.write_labels(tmp_path / path, photo[:, :, 0], like=tmp_path / like)
    assert np.array_equal(superpix.read_image(source), photo)


@pytest.mark.parametrize("classes", [np.uint8([0, 255]), np.int8([-1, 1]), np.float32([1, 2])])
@pytest.mark.parametrize("ignore_label", [None, 9])
def test_nodata_is_kept_from_predict_to_the_written_file(photo, tmp_path, classes, ignore_label):
    scene = write_scene(tmp_path / "scene.tif", photo, nodata=0)
    model = superpix.SuperpixelClassifier(features="color", ignore_label=ignore_label).fit(
        [scene], [classes[photo[:, :, 0] // 128]]
    )
    (predicted,) = model.predict([scene])
    superpix.write_labels(tmp_path / "out.tif", predicted, like=scene)
    with rasterio.open(tmp_path / "out.tif") as written:
        saved = written.read(1, masked=True)
    assert saved.mask.any(axis=1).tolist() == [True] * 20 + [False] * (len(photo) - 20)
    assert np.array_equal(saved[20:], predicted[20:])


@pytest.mark.parametrize("is_lazy", [False, True])
def test_label_tiles_keep_their_order_across_blocks(tmp_path, is_lazy, rng):
    labels = rng.integers(-1, 2**31 - 1, (53, 430), np.int32).repeat(10, 0).repeat(10, 1)
    superpix.write_labels(
        tmp_path / "a.tif", da.from_array(labels, (200, 700)) if is_lazy else labels
    )
    with warnings.catch_warnings(action="ignore"), rasterio.open(tmp_path / "a.tif") as raster:
        assert np.array_equal(raster.read(1), labels)
