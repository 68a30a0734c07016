"""Declared pixel sizes, channel names, packing and no-data reach the tables and the models."""

import json
import struct
import zipfile
import zlib
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import tifffile
import xarray as xr
from PIL import Image

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures, metrics
from superpix._cli import main
from support import DISC, TRANSFORM, UTM, write_raster

pytestmark = pytest.mark.usefixtures("working_directory")

NOISE = np.random.default_rng(0).integers(0, 40, (64, 64, 2))
SCENE = (NOISE + np.dstack([DISC, ~DISC]) * 500).astype(np.uint16)
VOLUME = np.stack([SCENE[::2, ::2, 0]] * 12)


def write_ome(path, pixels, length, unit="µm"):
    axes = "ZYX"[-pixels.ndim :]
    sizes = {
        f"PhysicalSize{axis}{key}": value
        for axis in axes
        for key, value in (("", length), ("Unit", unit))
    }
    tifffile.imwrite(path, pixels, ome=True, metadata={"axes": axes, **sizes})
    return path


def fit_classifier(image, mask=DISC, **options):
    return SuperpixelClassifier(**{"region_size": 6, "features": "color"} | options).fit(
        [image], [mask]
    )


@pytest.mark.parametrize(("bit_depth", "channel_count"), [(8, 1), (8, 3), (16, 1), (16, 3)])
def test_interlaced_png_keeps_its_values(rng, bit_depth, channel_count):
    expected = rng.integers(0, 2**bit_depth, (13, 21, channel_count)).astype(f">u{bit_depth // 8}")
    # Adam7: the first row and column of each pass, and its strides.
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = (row for top, left, dy, dx in passes for row in expected[top::dy, left::dx])
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 21, 13, bit_depth, channel_count - 1, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    body = (
        struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))
        for data in chunks
    )
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(body))
    assert np.array_equal(np.atleast_3d(superpix.read_image("a.png")), expected)


def test_internal_error_is_not_reported_as_damage(photo, monkeypatch):
    Image.fromarray(photo).save("a.png")
    monkeypatch.setattr("superpix._io.read.pillow.PhotoFile._mask_transparent", lambda *_: [][0])
    for call in (lambda: superpix.read_image("a.png"), lambda: main(["segment", "a.png", "-q"])):
        with pytest.raises(IndexError):
            call()


def test_error_names_the_damaged_or_missing_file():
    write_raster("red.tif", SCENE[..., 0])
    rasterio.shutil.copy(write_raster("nir.tif", SCENE[..., 1]), "nir.vrt", driver="VRT")
    Path("nir.tif").write_bytes(Path("nir.tif").read_bytes()[:3000])
    with pytest.raises(ValueError, match=r"^nir\.tif: the file is damaged"):
        superpix.segment(["red.tif", "nir.tif"])
    with pytest.raises(ValueError, match=r"^nir\.vrt: a source file is damaged.*nir\.tif"):
        superpix.segment("nir.vrt")
    Path("nir.tif").unlink()
    with pytest.raises(ValueError, match=r"nir\.tif does not exist"):
        superpix.segment("nir.vrt")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib"},
        {"ome": True},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"metadata": None},
    ],
    ids=str,
)
@pytest.mark.parametrize("fraction", [0.15, 0.5, 0.9])
def test_truncated_stack_is_rejected(options, fraction):
    tifffile.imwrite("a.tif", VOLUME, **{"metadata": {"axes": "ZYX"}} | options)
    data = Path("a.tif").read_bytes()
    Path("a.tif").write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(ValueError, match=r"a\.tif: .*truncated"):
        superpix.segment("a.tif")


def test_multipage_tiff_nodata_and_orientation_are_applied():
    tifffile.imwrite("a.tif", VOLUME, extratags=[(42113, "s", 0, "7", True)])
    assert np.array_equal(superpix.read_volume("a.tif")[0].mask, VOLUME == 7)
    plane = SCENE[:48, :, 0]
    with tifffile.TiffWriter("b.tif") as writer:
        writer.write(plane, subifds=1, tile=(16, 16), extratags=[(274, "H", 1, 6, True)])
        writer.write(plane[::2, ::2], subfiletype=1, tile=(16, 16))
    assert np.array_equal(superpix.read_image("b.tif"), np.rot90(plane, -1))
    assert np.array_equal(superpix.read_image("b.tif", level=1), np.rot90(plane[::2, ::2], -1))


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_bilevel_tiff_is_read_as_0_and_255(tile, photometric):
    tifffile.imwrite("a.tif", DISC, photometric=photometric, tile=tile)
    assert np.array_equal(superpix.read_mask("a.tif"), DISC)
    assert np.array_equal(
        superpix.read_image("a.tif"), 255 * ((photometric == "minisblack") == DISC)
    )


@pytest.mark.parametrize("version", ["ZARR_V2", "ZARR_V3"])
@pytest.mark.parametrize(("channel_count", "nodata"), [(1, None), (1, 7), (2, None)])
def test_gdal_zarr_store_keeps_values_nodata_and_georeference(version, channel_count, nodata):
    pixels = SCENE[..., :channel_count].squeeze()
    rasterio.shutil.copy(
        write_raster("a.tif", pixels, nodata=nodata), "a.zarr", driver="Zarr", FORMAT=version
    )
    image = superpix.read_image("a.zarr")
    assert np.array_equal(image, pixels)
    assert np.array_equal(np.ma.getmaskarray(image), pixels == nodata)
    superpix.write_labels("labels.tif", DISC, like="a.zarr")
    with rasterio.open("labels.tif") as file:
        assert (file.crs, file.transform) == (UTM, TRANSFORM)


def test_packed_values_are_unpacked_from_every_source():
    expected = SCENE[..., 0] * 0.25 - 100
    with rasterio.open(write_raster("a.tif", SCENE[..., 0]), "r+") as file:
        file.scales, file.offsets = [0.25], [-100]
    array = xr.DataArray(
        SCENE[..., 0], dims=("y", "x"), attrs={"scale_factor": 0.25, "add_offset": -100}
    )
    array.to_dataset(name="height").to_zarr("a.zarr", consolidated=False)
    for image in ("a.tif", "a.zarr", array, array.chunk(32)):
        table = superpix.describe(image, DISC)
        table = table if isinstance(table, pd.DataFrame) else table.compute()
        assert table["mean_0"].tolist() == pytest.approx(
            [expected[~DISC].mean(), expected[DISC].mean()]
        )


@pytest.mark.parametrize(
    ("length", "unit", "is_accepted"),
    [(700, "nm", True), (0.34, "µm", True), (0.76, "µm", False), (0.33, "µm", False)],
)
@pytest.mark.parametrize("pixels", [SCENE[..., 0], VOLUME], ids=["2-D", "3-D"])
def test_model_validates_the_pixel_size(pixels, length, unit, is_accepted):
    superpix.save(
        fit_classifier(write_ome("a.tif", pixels, 0.5), pixels > 250, region_size=3), "model"
    )
    model, path = superpix.load("model"), write_ome("b.tif", pixels, length, unit)
    if is_accepted:
        assert model.score([path], [pixels > 250]) > 0.9
    else:
        with pytest.raises(ValueError, match=r"b\.tif: the (pixel|voxel) size is"):
            model.predict([path])
    assert model.score([pixels[..., None]], [pixels > 250]) > 0.9


def test_model_compares_map_resolutions_across_units():
    model = fit_classifier(write_raster("a.tif", SCENE))
    feet = write_raster("b.tif", SCENE, crs="EPSG:2264", transform=rasterio.Affine.scale(100, -100))
    assert model.score([feet], [DISC]) > 0.95
    with pytest.raises(ValueError, match="pixel size is 30 x 30 US survey foot"):
        model.predict([write_raster("c.tif", SCENE, crs="EPSG:2264")])


def test_format_2_model_keeps_the_units_of_its_files():
    """Such a model was fitted on a file's own length unit, here nanometers."""
    model = fit_classifier(
        write_ome("a.tif", VOLUME, 40), VOLUME > 250, region_size=120, features=("color", "shape")
    )
    superpix.save(model, "model")
    with zipfile.ZipFile("model") as file:
        members = {name: file.read(name) for name in file.namelist()}
    description = json.loads(members["model.json"]) | {"format": 2}
    description["model"]["estimator"]["learned"]["voxel"] = {"tuple": [40.0] * 3}
    with zipfile.ZipFile("model", "w") as file:
        for name, data in (members | {"model.json": json.dumps(description)}).items():
            file.writestr(name, data)
    actual = superpix.load("model").predict_proba([write_ome("b.tif", VOLUME, 40, "nm")])[0]
    assert np.allclose(actual, model.predict_proba(["a.tif"])[0])


def test_volumes_with_and_without_a_unit_are_rejected_in_one_table(capsys):
    paths = [write_ome("a.tif", VOLUME, 0.5), write_ome("b.tif", VOLUME, 500, "nm"), "c.tif"]
    tifffile.imwrite("c.tif", VOLUME)
    with pytest.raises(ValueError, match=r"c\.tif: the volume declares no physical"):
        SuperpixelFeatures(5).fit(paths)
    assert main(["table", *paths, "-n", "5"]) == 1
    assert "c.tif: the volume declares no" in capsys.readouterr().err
    assert (
        pd.read_csv("superpixels.csv").groupby("image")["volume"].sum().tolist()
        == [VOLUME.size / 8] * 2
    )
    assert main(["table", "--spacing", "0.5", *paths, "-n", "5"]) == 0


def test_known_channels_at_other_indices_are_rejected():
    swapped = write_raster("swapped.tif", SCENE[..., ::-1], names=["NIR", "Red"])
    for model in (
        fit_classifier(write_raster("a.tif", SCENE, names=["red", "nir"])),
        fit_classifier(SCENE, channel_names=["red", "nir"]),
    ):
        assert model.score([write_raster("b.tif", SCENE, names=["Red", "B08"])], [DISC]) > 0.95
        for path in (swapped, write_raster("c.tif", SCENE, names=["nir", "swir"])):
            with pytest.raises(ValueError, match=r"but the table's are \(red, nir\)"):
                model.predict([path])


def test_channel_files_in_another_order_are_rejected():
    may, june = (
        [write_raster(f"{month}_B0{index + 2}_10m.tif", SCENE[..., index]) for index in (0, 1)]
        for month in ("may", "june")
    )
    superpix.save(fit_classifier(may), "model")
    assert superpix.load("model").score([june], [DISC]) > 0.95
    with pytest.raises(ValueError, match=r"channels are \(3, 2\)"):
        superpix.load("model").predict([june[::-1]])


def test_model_with_n_segments_rejects_a_scene_larger_than_its_chips(photo):
    for pixels in (SCENE[..., 0], photo[:64, :64]):
        scene = np.tile(pixels, (4, 4, 1)[: pixels.ndim])
        model = fit_classifier(write_raster("chip.tif", pixels), region_size=None)
        with pytest.raises(ValueError, match="region_size="):
            model.predict([write_raster("scene.tif", scene)])


def test_data_array_maps_are_aligned_by_their_coordinates():
    image = xr.DataArray(SCENE[:40, :, 0], {"y": np.arange(40)[::-1], "x": np.arange(64)})
    labels = image.copy(data=DISC[:40].astype(int))
    expected = superpix.describe(image, labels)
    pd.testing.assert_frame_equal(superpix.describe(image, labels.sortby("y").T), expected)
    assert np.array_equal(superpix.segment(image, mask=labels.sortby("y")) >= 0, DISC[:40])
    with pytest.raises(ValueError, match="coordinates along 'x' differ"):
        superpix.describe(image, labels.assign_coords(x=labels["x"] + 1))


@pytest.mark.parametrize("is_lazy", [False, True])
def test_prediction_fill_value_is_written_as_nodata(is_lazy):
    pixels = SCENE.copy()
    pixels[:9] = 9999
    path = write_raster("a.tif", pixels, nodata=9999)
    (classes,) = fit_classifier(path, DISC + 1, ignore_label=0).predict([path])
    superpix.write_labels("b.tif", da.from_array(classes, 20) if is_lazy else classes, like=path)
    superpix.write_polygons("b.gpkg", classes, like=path)
    for written in ("b.tif", "b.gpkg"):
        assert np.array_equal(superpix.read_mask(written, like=path).mask, pixels[..., 0] == 9999)


def test_minus_one_stays_a_class_from_fit_to_the_files():
    (classes,) = fit_classifier(SCENE, DISC * 2 - 1).predict([SCENE])
    for write, path in ((superpix.write_labels, "a.tif"), (superpix.write_polygons, "a.fgb")):
        write(path, classes)
        assert superpix.read_mask(path, like=SCENE).tolist() == classes.tolist()
    assert set(classes.flat) == {-1, 1}


def test_class_with_only_nodata_pixels_warns():
    image = np.where(DISC[..., None], SCENE, np.nan)
    with pytest.warns(UserWarning, match="not learned: cloud$"):
        fit_classifier(image, np.where(DISC, np.where(NOISE[..., 0] > 20, "a", "b"), "cloud"))


@pytest.mark.parametrize("is_function", [False, True])
def test_edge_map_is_normalized_across_tiles(is_function):
    image = np.tile(SCENE[..., 0], (8, 8)) * np.linspace(0.01, 1, 512)

    def find_edges(pixels):
        return np.asarray(pixels) / 64

    def find_scaled_edges(pixels):
        return find_edges(pixels) / find_edges(image).max()

    actual, expected = (
        superpix.segment(
            da.from_array(image, 256), 900, edges=function if is_function else function(image)
        ).compute()
        for function in (find_edges, find_scaled_edges)
    )
    assert np.array_equal(actual, expected)


def test_channel_axis_does_not_count_the_batch_axis():
    with pytest.raises(ValueError, match="pass channel_axis=0"):
        SuperpixelFeatures(channel_axis=1).fit(np.zeros((5, 3, 32, 32)))


def test_saliency_map_may_have_a_singleton_channel_axis(rng):
    values = DISC + rng.random(DISC.shape) * 2
    expected = metrics.max_f_measure(values, DISC)
    for index in (np.s_[..., None], np.s_[None, ..., None], np.s_[None, None]):
        assert metrics.max_f_measure(values[index], DISC[index]) == expected


def test_output_directory_with_a_file_suffix_is_rejected(capsys):
    superpix.save(fit_classifier(write_raster("a.tif", SCENE)), "model")
    assert main(["predict", "model", "a.tif", "-o", "x.geojson"]) == 2
    assert "pass a directory" in capsys.readouterr().err and not Path("x.geojson").exists()


@pytest.mark.parametrize(
    "mask", [DISC, DISC.astype("u1"), np.where(DISC, "in", "out")], ids=["bool", "uint8", "str"]
)
def test_lazy_data_array_prediction_has_the_class_dtype(mask):
    image = xr.DataArray(SCENE, dims=("y", "x", "band"))
    eager, lazy = fit_classifier(image, mask).predict([image, image.chunk(64)])
    assert eager.dtype == lazy.dtype == lazy.compute().dtype == mask.dtype


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [("u1", "-9999", None), ("u1", "7.0", 7), ("f4", "-3.4e+38", -3.4e38)],
)
def test_nodata_tag_of_a_stack_is_parsed(dtype, text, value):
    volume = np.zeros((5, 20, 20), dtype)
    volume[0] = value or 0
    tifffile.imwrite("a.tif", volume, extratags=[(42113, "s", 0, text, True)])
    assert np.array_equal(np.ma.getmaskarray(superpix.read_volume("a.tif")[0]), volume != 0)


def test_truncated_trailing_metadata_is_rejected():
    data = Path(write_ome("a.tif", VOLUME, 0.5)).read_bytes()
    Path("a.tif").write_bytes(data[:-30])
    with pytest.raises(ValueError, match="truncated in tag 270"):
        superpix.read_volume("a.tif")


@pytest.mark.parametrize(
    ("shape", "channel_axis", "expected"),
    [
        ((40, 50, 30), "auto", (40, 50, 30)),
        ((40, 50, 30), -1, (40, 50)),
        ((2, 40, 50), 0, (40, 50)),
        ((6, 16, 16), "auto", (6, 16, 16)),
        ((6, 20, 30, 2), "auto", (6, 20, 30)),
        ((6, 2, 20, 30), 1, (6, 20, 30)),
    ],
)
def test_channel_axis_applies_to_a_tiff_without_axis_names(shape, channel_axis, expected):
    tifffile.imwrite("a.tif", np.zeros(shape, np.float32))
    assert superpix.segment("a.tif", 4, channel_axis=channel_axis).shape == expected


def test_outdated_attributes_of_a_data_array_are_not_applied():
    attributes = {"scales": (1, 0.5), "offsets": (0, 0), "long_name": ("red", "nir")}
    image = xr.DataArray(SCENE, {"band": [1, 2]}, ("y", "x", "band"), attrs=attributes)
    labels, expected = np.zeros(DISC.shape, int), SCENE[..., 1].mean() / 2
    for array, column in (
        (image.sel(band=2), "mean_0"),
        (image.sel(band=[2, 1]), "mean_nir"),
        (image * 0.5, "mean_nir"),
    ):
        assert superpix.describe(array, labels)[column].item() == pytest.approx(expected)


def test_world_file_of_another_raster_is_kept():
    write_raster("scene.tiff", SCENE, profile="baseline", tfw="yes")
    for _ in range(2):
        superpix.write_labels("scene.tif", DISC, like="scene.tiff")
    assert Path("scene.tfw").exists()


@pytest.mark.parametrize("classes", [["a", "b"], [-2, 0], [1.0, 2.0], [False, True]], ids=str)
@pytest.mark.parametrize("ignore_label", [None, 9])
def test_predictions_of_a_data_array_keep_their_classes_and_nodata(classes, ignore_label):
    image = xr.DataArray(
        np.where(np.arange(64)[:, None, None] < 5, np.nan, SCENE), dims=("y", "x", "band")
    )
    (predicted,) = fit_classifier(
        image, np.array(classes)[DISC * 1], ignore_label=ignore_label
    ).predict([image])
    # String classes have no _FillValue, so their no-data mask comes from `like`.
    like = image if ignore_label and isinstance(classes[0], str) else None
    for write, path in ((superpix.write_labels, "a.tif"), (superpix.write_polygons, "a.gpkg")):
        write(path, predicted, like=like)
        restored = superpix.read_mask(path, like=SCENE)
        assert restored.mask[:5].all() and sorted(set(restored[5:].flat)) == classes


def test_region_size_in_the_unit_of_the_file_is_rejected():
    with pytest.raises(ValueError, match="pass region_size in µm"):
        superpix.segment(write_ome("a.tif", VOLUME, 40, "nm"), region_size=200)
