"""The polygon writer, in each vector format."""

import datetime
import json
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.warp
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import CRS, Affine

from superpix._image.georeference import Georeference
from superpix._io.write.vector import open_polygon_writer
from write_limits import limit_file_size, read_directory

SUFFIXES = ["gpkg", "geojson", "shp", "fgb"]
INDICES = np.array([[0, 0, 1], [2, -1, 1]], np.int32)
TRANSFORM = Affine(10, 0, 500_000, 0, -10, 4_000_000)
SINUSOIDAL = "+proj=sinu +R=6371007.181"
SHIFTED_DATUM = "+proj=utm +zone=48 +ellps=WGS84 +towgs84=-191.9,-39.3,-111.45"
COLUMN_TYPES = {  # the dtype that is read back, and a function from integers to a column
    "bool": ("bool", lambda n: pd.Series(n % 2 == 0, dtype="boolean")),
    "int": ("int", lambda n: pd.Series(n * 2**33, dtype="Int64")),
    "masked": ("int", lambda n: np.ma.array(n.astype(np.uint8))),
    "float": ("float", lambda n: n / 4),
    "half": ("float", lambda n: n.astype(np.float16)),
    "text": ("object", lambda n: pd.Series([f'é"{value}' for value in n], dtype="str")),
    "category": ("object", lambda n: pd.Series([f"c{value}" for value in n], dtype="category")),
    "code": ("int", lambda n: pd.Series(n, dtype="category")),
    "time": ("datetime", lambda n: pd.Series(pd.to_datetime(n * 1001 + 10**12, unit="ms"))),
}


def write_polygons(path, columns=None, crs=None, indices=INDICES, image_count=1):
    georeference = crs and Georeference(CRS.from_string(crs), TRANSFORM)
    with open_polygon_writer(path) as writer:
        for _ in range(image_count):
            writer.add(indices, indices.max() + 1, georeference, columns or {})


def read_polygons(path, **options):
    header, _, wkb, values = pyogrio.raw.read(path, **options)
    return header, shapely.from_wkb(wkb), dict(zip(header["fields"], values, strict=True))


def add_layer(path, name, crs="EPSG:4326"):
    wkb = shapely.to_wkb([shapely.Point(1, 2)])
    pyogrio.raw.write(path, wkb, [], [], layer=name, geometry_type="Point", crs=crs)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.filterwarnings("ignore:The 'generic' unit")  # pyogrio, on reading a null time
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    crs=st.sampled_from([None, "EPSG:32633", "EPSG:3857", SINUSOIDAL]),
    angle=st.floats(0, 360),
    scale=st.tuples(st.sampled_from([-30, 0.5, 10]), st.sampled_from([-10, 2])),
    names=st.sets(st.sampled_from(list(COLUMN_TYPES))),
)
def test_polygons_round_trip(tmp_path_factory, suffix, seed, crs, angle, scale, names):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("polygons") / f"a.{suffix}"
    indices = rng.integers(-1, 4, rng.integers(1, 9, 2), np.int32)
    transform = Affine.translation(5e5, 4e6) @ Affine.rotation(angle) @ Affine.scale(*scale)
    columns = {name: COLUMN_TYPES[name][1](rng.integers(0, 100, 4)) for name in sorted(names)}
    null_row = rng.integers(4)
    for name, column in columns.items():
        column[null_row] = np.ma.masked if name == "masked" else None
    with open_polygon_writer(path) as writer:
        georeference = crs and Georeference(CRS.from_string(crs), transform)
        writer.add(indices, 4, georeference, {"row": np.arange(4), **columns})

    header, geometries, actual = read_polygons(path)
    assert actual["row"].tolist() == [0, 1, 2, 3]
    assert shapely.is_valid(geometries[shapely.is_geometry(geometries)]).all()
    y, x = np.indices(indices.shape).reshape(2, -1) + 0.5
    if crs:
        x, y = rasterio.warp.transform(crs, header["crs"], *(transform @ (x, y)))
    is_inside = shapely.contains_xy(geometries[:, None], x, y)
    assert np.array_equal(is_inside, np.arange(4)[:, None] == indices.ravel())
    for (name, column), dtype in zip(columns.items(), header["dtypes"][1:], strict=True):
        if (name, suffix) == ("time", "shp"):
            actual[name] = pd.to_datetime(actual[name])
        else:
            assert dtype.startswith(COLUMN_TYPES[name][0])
        assert np.flatnonzero(pd.isna(actual[name])).tolist() == [null_row]
        assert all(actual[name][row] == column[row] for row in range(4) if row != null_row)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_dates_time_zones_and_null_columns_round_trip(tmp_path, suffix):
    columns = {
        "zoned": pd.Series(pd.to_datetime(["2020-01-01T12:00+02:00", None, None])),
        "date": pd.Series([datetime.date(2020, 1, 2), None, None]),
        "flag": np.array([True, None, False]),
        "null": pd.Series([None] * 3, dtype="Int64"),
        "null_text": pd.Series([None] * 3, dtype="category"),
    }
    write_polygons(tmp_path / f"a.{suffix}", columns)
    header, _, actual = read_polygons(tmp_path / f"a.{suffix}", datetime_as_string=True)
    assert pd.Timestamp(actual["zoned"][0]) == columns["zoned"][0]
    assert actual["date"][0].startswith("2020-01-02")
    assert header["dtypes"][2] == "bool"
    assert pd.isna(actual["null"]).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_appended_images_keep_their_order_and_crs(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("superpix._io.write.vector._BUFFER_BYTES", 3000)
    path, georeference = (
        tmp_path / f"a.{suffix}",
        Georeference(CRS.from_string(SINUSOIDAL), TRANSFORM),
    )
    with open_polygon_writer(path) as writer:
        for image in range(7):
            writer.add(INDICES, 3, georeference, {"row": np.arange(3) + 3 * image})
        for other in (None, Georeference(CRS.from_epsg(32633), TRANSFORM), Georeference(None)):
            with pytest.raises(ValueError, match=r"differs|evenly spaced"):
                writer.validate_crs(other, INDICES.shape)
    _, geometries, actual = read_polygons(path)
    assert actual["row"].tolist() == list(range(21))
    assert shapely.equals(geometries, np.tile(geometries[:3], 7)).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_layer_without_features_is_written(tmp_path, suffix):
    write_polygons(tmp_path / f"a.{suffix}", image_count=0)
    write_polygons(tmp_path / f"b.{suffix}", {"a": np.zeros(0)}, SINUSOIDAL, INDICES * 0 - 1)
    assert (tmp_path / f"a.{suffix}").exists()
    assert not len(read_polygons(tmp_path / f"b.{suffix}")[1])


@pytest.mark.parametrize("suffix", ["shp", "fgb"])
def test_lost_datum_is_reported(tmp_path, suffix):
    with pytest.warns(UserWarning, match="datum shift"):
        write_polygons(tmp_path / f"a.{suffix}", crs=SHIFTED_DATUM)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_datum_is_kept(tmp_path, suffix):
    write_polygons(tmp_path / f"a.{suffix}", crs=SHIFTED_DATUM)
    header, geometries, _ = read_polygons(tmp_path / f"a.{suffix}")
    center = geometries[2].centroid
    actual = rasterio.warp.transform(header["crs"], "EPSG:4326", [center.x], [center.y])
    expected = rasterio.warp.transform(SHIFTED_DATUM, "EPSG:4326", [500_005], [3_999_985])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_colliding_columns_are_kept(tmp_path, suffix):
    names = ["fid", "geom", "id", "Area", "area", "mean_channel_1", "mean_channel_2", "mean_chann"]
    names += ["ééééééa", "ééééééb"]
    with pytest.warns(UserWarning, match="'area' to 'area_1'"):
        write_polygons(tmp_path / f"a.{suffix}", {n: np.full(3, i) for i, n in enumerate(names)})
    with warnings.catch_warnings(action="ignore"):  # GDAL warns of equal IDs in GeoJSON
        actual = read_polygons(tmp_path / f"a.{suffix}")[2]
    assert [values[2] for values in actual.values()] == list(range(len(names)))
    assert [actual[name][0] for name in ("fid", "geom", "mean_chann")] == [0, 1, 7]


def test_geojson_has_no_infinity(tmp_path):
    with pytest.warns(UserWarning, match="infinity"):
        write_polygons(tmp_path / "a.json", {"a": np.array([np.inf, np.nan, 1e-300])})
    features = json.loads((tmp_path / "a.json").read_text())["features"]
    assert [feature["properties"]["a"] for feature in features] == [None, None, 1e-300]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "SHP"])
@pytest.mark.parametrize("stem", ["a!b", "zip:a?b#c", "a;b.c", "caf\udce9", "a\tb"])
def test_special_characters_in_the_path_create_no_other_file(
    working_directory, tmp_path, suffix, stem
):
    for _ in range(2):
        write_polygons(f"{stem}/{stem}.{suffix}")
    assert list(read_directory(tmp_path)) == [stem]
    for file in list((tmp_path / stem).iterdir()):
        assert file.stem == stem
        file.rename(f"plain{file.suffix}")
    assert len(read_polygons(f"plain.{suffix}")[1]) == 3


def test_stale_shapefile_sidecars_are_removed(tmp_path):
    write_polygons(tmp_path / "a.shp", crs="EPSG:32633")
    for name in ("a.qix", "a.PRJ", "a.tif"):
        (tmp_path / name).touch()
    write_polygons(tmp_path / "a.shp")
    assert set(read_directory(tmp_path)) == {"a.shp", "a.shx", "a.dbf", "a.cpg", "a.tif"}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("column_count", [1, 40])  # with 40, the .dbf file is the largest
def test_full_disk_keeps_the_earlier_file(tmp_path, rng, suffix, column_count):
    path, indices = tmp_path / f"a.{suffix}", np.arange(100, dtype=np.int32).reshape(10, 10)
    columns = {f"c{index}": rng.random(100) for index in range(column_count)}
    write_polygons(path, columns, "EPSG:32633", indices)
    expected = read_directory(tmp_path)
    size = max(map(len, expected.values()))
    for limit in (0, 50, size // 2, size - 5000, size - 100, size - 4):
        with (
            pytest.raises(OSError),
            warnings.catch_warnings(action="ignore"),
            limit_file_size(limit),
        ):
            write_polygons(path, columns, "EPSG:32633", indices)
        assert read_directory(tmp_path) == expected


@pytest.mark.parametrize("crs", [None, "EPSG:32633", SINUSOIDAL, "EPSG:4979", "+proj=eqearth"])
def test_geopackage_update_keeps_the_inode_and_other_layers(tmp_path, crs):
    path, reference = tmp_path / "a.gpkg", tmp_path / "reference.gpkg"
    write_polygons(reference, crs=crs)
    add_layer(path, "earlier", SHIFTED_DATUM)
    add_layer(path, "SuperPixels")
    inode = path.stat().st_ino
    with open_polygon_writer(path) as writer:
        writer.add(INDICES, 3, None, {"geom": np.arange(3)})
        add_layer(path, "concurrent")
    write_polygons(path, {"a b": np.arange(3)}, crs)
    assert path.stat().st_ino == inode
    assert set(pyogrio.list_layers(path)[:, 0]) == {"earlier", "concurrent", "superpixels"}
    assert "-191.9" in pyogrio.read_info(path, "earlier")["crs"]
    header, geometries, _ = read_polygons(reference)
    window = geometries[2].buffer(-0.1).bounds
    actual_header, _, actual = read_polygons(path, layer="superpixels", bbox=window)
    assert (actual_header["crs"], actual["a b"].tolist()) == (header["crs"], [2])
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
        query = (
            "SELECT geom, srs_id FROM superpixels, gpkg_contents WHERE table_name = 'superpixels'"
        )
        blob, srs_id = database.execute(query).fetchone()
        assert int.from_bytes(blob[4:8], "little") == srs_id
    wkb = shapely.to_wkb(geometries[:1])
    options = {"geometry_type": "MultiPolygon", "crs": "EPSG:4326", "append": True}
    pyogrio.raw.write(path, wkb, [], [], layer="superpixels", **options)
    assert pyogrio.read_info(path, "superpixels")["features"] == 4


def test_failed_geopackage_transaction_is_rolled_back(tmp_path):
    path, indices = tmp_path / "a.gpkg", np.arange(900, dtype=np.int32).reshape(30, 30)
    write_polygons(tmp_path / "reference.gpkg", indices=indices)
    write_polygons(path)
    add_layer(path, "other")
    expected = read_directory(tmp_path)
    with pytest.raises(OSError, match="update"), limit_file_size(len(expected["reference.gpkg"])):
        write_polygons(path, indices=indices)
    assert len(read_polygons(path, layer="superpixels")[1]) == 3


def test_other_file_with_the_geopackage_suffix_is_kept(tmp_path):
    (tmp_path / "text.gpkg").write_text("notes")
    with closing(sqlite3.connect(tmp_path / "database.gpkg")) as database:
        database.execute("CREATE TABLE notes (text)")
    expected = read_directory(tmp_path)
    for name in expected:
        with pytest.raises(OSError, match="as a GeoPackage"):
            write_polygons(tmp_path / name)
    assert read_directory(tmp_path) == expected
