"""Scientific raster files are read with their stored values."""

import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
import xarray as xr
import zarr
from PIL import Image

import superpix
from superpix import read_image
from superpix._io.read.formats import open_file
from support import SHIFTED_TRANSFORM, write_raster

pytestmark = pytest.mark.usefixtures("working_directory")


def assert_file_equals(path, expected, expected_mask=False):
    """Check the values, no-data mask and metadata, for the full image and for a window."""
    actual = read_image(path)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    is_masked = np.atleast_3d(np.ma.getmaskarray(actual))[:, :, 0]
    assert np.array_equal(is_masked, np.broadcast_to(expected_mask, is_masked.shape))
    assert np.array_equal(actual[~is_masked], expected[~is_masked])
    with open_file(path) as file:
        metadata = file.metadata
        assert (*metadata.shape, metadata.channel_count) == np.atleast_3d(expected).shape
        assert metadata.dtype == expected.dtype
        if file.supports_windows:
            window_pixels = np.ma.atleast_3d(file.load(window=np.s_[3:40, 17:50]).to_array())
            assert np.ma.allequal(window_pixels, np.ma.atleast_3d(actual)[3:40, 17:50])


def get_channel_names(image):
    table = superpix.describe(image, superpix.segment(image, 1), features="color")
    return [name.removeprefix("mean_") for name in table.columns[::4]]


@pytest.mark.parametrize(
    ("dtype", "bit_depth", "channel_count"),
    [("u2", 15, 1), ("u2", 12, 3), ("i2", 16, 5), ("u1", 5, 1)],
)
def test_jpeg_2000_keeps_its_values(rng, dtype, bit_depth, channel_count):
    values = rng.integers(0, 2**bit_depth, (50, 60, channel_count)).astype(dtype).squeeze()
    assert_file_equals(write_raster("a.jp2", values, nbits=bit_depth), values)


@pytest.mark.parametrize("max_value", [15, 255, 1023, 65535])
@pytest.mark.parametrize("magic_number", ["P2", "P3", "P5", "P6"])
def test_pnm_keeps_its_values(rng, magic_number, max_value):
    values = rng.integers(
        0, max_value + 1, (50, 60, 3 if magic_number in ("P3", "P6") else 1)
    ).squeeze()
    stored = values.astype(">u2" if max_value > 255 else "u1")
    body = (
        stored.tobytes()
        if magic_number > "P3"
        else " ".join(map(str, values.flat)).encode() + b"\n"
    )
    with open("a.pnm", "wb") as file:  # noqa: PTH123
        file.write(f"{magic_number}\n# a comment\n60 50\n{max_value}\n".encode() + body)
    assert_file_equals("a.pnm", stored.astype(stored.dtype.newbyteorder("=")))


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("compress", ["lzw", "zstd", "lerc", "lerc_deflate", "packbits", "lzma"])
def test_compressed_tiff_keeps_its_values(photo, compress, interleave):
    values = np.dstack([photo, photo[:, :, :2]]).astype("i2") - 99
    assert_file_equals(
        write_raster("a.tif", values, compress=compress, interleave=interleave, tiled=True), values
    )


@pytest.mark.parametrize("bit_depth", [1, 2, 4, 11])
def test_tiff_of_any_bit_depth_keeps_its_values(photo, bit_depth):
    values = photo[:, :, 0].astype("u1" if bit_depth < 8 else "u2") % np.uint8(
        min(2**bit_depth, 255)
    )
    assert_file_equals(write_raster("a.tif", values, nbits=bit_depth), values)


def test_fourth_channel_is_alpha_only_if_its_values_resemble_alpha(photo):
    infrared, is_transparent = photo[::-1, :, 0].copy(), np.arange(len(photo))[:, None] < 100
    infrared[:100] = 0
    for channel in (infrared, infrared * 0):
        assert_file_equals(
            write_raster("a.tif", np.dstack([photo, channel])), np.dstack([photo, channel])
        )
    alpha = np.where(is_transparent, 0, np.full_like(infrared, 255))
    alpha[100] = 90
    assert_file_equals(write_raster("a.tif", np.dstack([photo, alpha])), photo, is_transparent)


def test_nodata_in_sparse_tiles_and_sidecars_is_masked(photo):
    values, is_nodata = photo.astype("i2"), np.arange(len(photo))[:, None] < 32
    values[:32] = -5
    assert_file_equals(
        write_raster(
            "a.tif", values, nodata=-5, sparse_ok=True, tiled=True, blockysize=16, blockxsize=16
        ),
        values,
        is_nodata,
    )
    assert_file_equals(
        write_raster("b.tif", values, nodata=-5, profile="baseline"), values, is_nodata
    )
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(write_raster("c.tif", values), "r+") as raster,
    ):
        raster.write_mask(values[:, :, 0] >= 0)
    assert os.path.exists("b.tif.aux.xml") and os.path.exists("c.tif.msk")
    assert_file_equals("c.tif", values, is_nodata)
    rasterio.shutil.copy("a.tif", "a.vrt", driver="VRT")
    assert_file_equals("a.vrt", values, is_nodata)


def test_single_channel_files_are_stacked(photo):
    red, infrared = photo[:, :, 0].astype("f4"), photo[:, :, 1].astype("i2")
    red[:5], infrared[-5:] = -99, -1
    paths = [
        write_raster("r.tif", red, names=["red"], nodata=-99),
        write_raster("n.tif", infrared, names=["nir"], nodata=-1),
    ]
    assert_file_equals(paths, np.dstack([red, infrared]), (red == -99) | (infrared == -1))
    assert get_channel_names(paths) == ["red", "nir"]
    assert superpix.SuperpixelFeatures().fit([paths]).get_feature_names_out()[4] == "mean_nir"
    shifted = write_raster("s.tif", red, transform=SHIFTED_TRANSFORM)
    for other, cause in (
        (shifted, "the georeference differs"),
        (write_raster("h.tif", red[::2]), "the shape is"),
    ):
        with pytest.raises(ValueError, match=f"{other}: {cause}"):
            read_image([*paths, other])


def test_imagej_and_ome_channels_and_names_are_read(photo):
    colormap, planes = (
        np.tile(np.arange(256, dtype="u2")[::-1] << 8, (3, 1)),
        np.moveaxis(photo, -1, 0),
    )
    names = ["DAPI", "GFP", "Cy5"]
    tifffile.imwrite(
        "a.tif", planes, imagej=True, colormap=colormap, metadata={"axes": "CYX", "Labels": names}
    )
    tifffile.imwrite("b.tif", planes[0], imagej=True, colormap=colormap)
    tifffile.imwrite(
        "c.ome.tif",
        planes,
        photometric="minisblack",
        metadata={"axes": "CYX", "Channel": {"Name": names}},
    )
    for path, expected in (("a.tif", photo), ("b.tif", planes[0]), ("c.ome.tif", photo)):
        assert_file_equals(path, expected)
    assert get_channel_names("a.tif") == get_channel_names("c.ome.tif") == names


def test_pyramid_levels_are_read(photo):
    with tifffile.TiffWriter("a.svs") as slide:
        options = {"description": "Aperio Image Library\n|MPP = 0.5", "metadata": None}
        slide.write(photo, tile=(32, 32), **options)
        slide.write(photo[::8, ::8], **options)
        slide.write(photo[::2, ::2], tile=(32, 32), **options)
        slide.write(photo[:9, :9], subfiletype=1, description="Aperio\nlabel 9x9", metadata=None)
    assert_file_equals("a.svs", photo)
    assert np.array_equal(read_image("a.svs", level=1), photo[::2, ::2])
    with rasterio.open(write_raster("a.tif", photo[:128, :128]), "r+") as raster:
        raster.build_overviews([2, 4])
    assert read_image("a.tif", level=2).shape == (32, 32, 3)
    with pytest.raises(ValueError, match=r"a\.tif.*no level 3"):
        read_image("a.tif", level=3)


@pytest.mark.filterwarnings("ignore:.*(Consolidated metadata|Zarr V3 spec)")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_xarray_zarr_store_keeps_values_nodata_and_names(photo, version, dtype):
    values, is_nodata = np.dstack([photo, photo]).astype("f4"), np.arange(len(photo))[:, None] < 9
    values[:9, :, 4] = np.nan
    scene = xr.DataArray(values, {"band": list("abcdef")}, ("y", "x", "band")).transpose(
        "band", ...
    )
    encoding = {"scene": {"dtype": dtype, "_FillValue": -9999}}
    scene.expand_dims("time").to_dataset(name="scene").to_zarr(
        "a.zarr", encoding=encoding, zarr_format=version
    )
    for path in ("a.zarr", "a.zarr/scene"):
        assert_file_equals(path, np.nan_to_num(values).astype(dtype), is_nodata)
        assert get_channel_names(path) == list("abcdef")


def test_ome_zarr_levels_and_channel_names_are_read(photo):
    attributes = {
        "multiscales": [
            {
                "axes": [{"name": name} for name in "tczyx"],
                "datasets": [{"path": "0"}, {"path": "1"}],
            }
        ],
        "omero": {"channels": [{"label": name} for name in "uvw"]},
    }
    group = zarr.open_group("a.zarr", mode="w", attributes=attributes)
    for level in (0, 1):
        planes = np.moveaxis(photo[:: level + 1, :: level + 1], -1, 0)
        group.create_array(str(level), data=planes[None, :, None])
    assert_file_equals("a.zarr", photo)
    assert np.array_equal(read_image("a.zarr", level=1), photo[::2, ::2])
    assert get_channel_names("a.zarr/1") == list("uvw")
    zarr.create_array("z.zarr", shape=(3, 60, 80), dtype="u1", dimension_names=list("zyx"))
    with pytest.raises(ValueError, match=r"z\.zarr.*3 planes"):
        read_image("z.zarr")


@pytest.mark.parametrize("name", ["a!b?c#d.tif", "zip:x.tif", os.fsdecode(b"caf\xe9.tif")])
def test_special_characters_in_file_names_are_read(photo, name):
    Image.fromarray(photo).save(name, "TIFF")
    assert_file_equals(name, photo)


@pytest.mark.parametrize("name", ["a.jp2", "a.tif", "a.jpg", "a.png"])
def test_truncated_rasters_are_reported(photo, name):
    os.truncate(write_raster(name, photo), os.stat(name).st_size * 2 // 3)  # noqa: PTH116
    with pytest.raises(ValueError, match=f"{name}: the file is damaged"):
        read_image(name)


def test_statistics_sidecar_does_not_change_the_pixels(photo):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo).save("a.png", exif=exif)
    tifffile.imwrite("b.tif", photo[:, :, 0], imagej=True, colormap=np.zeros((3, 256), "u2"))
    for name, expected in (("a.png", np.rot90(photo, -1)), ("b.tif", photo[:, :, 0])):
        Path(f"{name}.aux.xml").write_text("<PAMDataset/>")
        assert_file_equals(name, expected)
