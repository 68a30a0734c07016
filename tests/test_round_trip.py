"""A label map round-trips in each format that can store it. Other formats raise."""

import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import superpix
from superpix._io.read.formats import open_file
from support import write_raster

ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +R=6371229"
MICROMETERS = {"nm": 1e-3, "µm": 1, "mm": 1e3, "Å": 1e-4, "dm": 1e5, "pm": 1e-6, "in": 25_400}
DTYPES = ["?", "u1", "i1", "u2", ">i2", "i4", "u4", "i8", "f4", "f8"]

property_test = settings(max_examples=120, deadline=None, derandomize=True, database=None)
shapes = st.lists(st.integers(5, 24), min_size=2, max_size=3).map(tuple)
seeds = st.integers(0, 2**32 - 1)
class_names = st.lists(
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]), max_size=6),
    min_size=1,
    max_size=4,
    unique=True,
)
transforms = st.builds(
    lambda size, angle, flip: (
        rasterio.Affine.translation(10, 20)
        @ rasterio.Affine.rotation(angle)
        @ rasterio.Affine.scale(size, size * flip)
    ),
    st.sampled_from([0.01, 0.25]),
    st.sampled_from([0, 0, 30]),
    st.sampled_from([-1, -2, 1]),
)
coordinate_systems = st.sampled_from(["EPSG:32633", "EPSG:4326", "EPSG:2264", ROTATED_POLE])


@st.composite
def draw_class_map(draw, shape=None):
    """Return a plain or masked array of classes, and which of its pixels have no data."""
    shape, rng = shape or draw(shapes), np.random.default_rng(draw(seeds))
    if draw(st.booleans()):
        classes = np.array(draw(class_names))
    else:
        dtype = np.dtype(draw(st.sampled_from(DTYPES)))
        candidates = [0, 1] + [7, 100] * (dtype.kind != "b") + [-1, -99] * (dtype.kind in "if")
        classes = np.array(draw(st.lists(st.sampled_from(candidates), min_size=1)), dtype)
    values = classes[rng.integers(len(classes), size=shape)]
    if draw(st.booleans()):
        is_masked = rng.random(shape) < draw(st.sampled_from([0, 0.3, 1]))
        return np.ma.array(values, mask=is_masked), is_masked
    return values, values == -1 if values.dtype.kind in "if" else np.zeros(shape, bool)


def assert_same_classes(actual, values, is_nodata):
    assert np.array_equal(np.ma.getmaskarray(actual), is_nodata)
    assert np.asarray(actual)[~is_nodata].tolist() == np.asarray(values)[~is_nodata].tolist()


def create_data_array(values, crs, transform, dims):
    """Return `values` as rioxarray would open them, with the axes in the order `dims`."""
    height, width = values.shape[-2:]
    x, y = transform @ np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    coordinates = (
        {"xc": (("y", "x"), x), "yc": (("y", "x"), y)} if transform.b else {"x": x[0], "y": y[:, 0]}
    )
    coordinates["spatial_ref"] = ((), 0, {"crs_wkt": rasterio.CRS.from_user_input(crs).to_wkt()})
    return xr.DataArray(values, coordinates, ("z", "y", "x")[-values.ndim :]).transpose(..., *dims)


@property_test
@given(draw_class_map(), st.sampled_from([".tif", ".npy"]), st.booleans())
def test_classes_and_nodata_round_trip(class_map, suffix, is_lazy):
    values, is_nodata = class_map
    has_names = values.dtype.kind == "U"
    has_minus_one = not has_names and (np.asarray(values)[~is_nodata] == -1).any()
    labels = da.from_array(values, 7, asarray=False) if is_lazy else values
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"labels{suffix}")
        if (has_names and is_lazy) or (suffix == ".npy" and (has_names or has_minus_one)):
            with pytest.raises((TypeError, ValueError), match=r"\.tif"):
                superpix.write_labels(path, labels)
            assert not list(Path(directory).iterdir())
            return
        superpix.write_labels(path, labels)
        restored = superpix.read_mask(path)
        assert_same_classes(restored, values, is_nodata)
        superpix.write_labels(path, restored)
        assert_same_classes(superpix.read_mask(path), values, is_nodata)


@property_test
@given(shapes, coordinate_systems, transforms, st.permutations("yx"), st.integers(0, 3))
def test_georeference_of_a_data_array_round_trips(shape, crs, transform, dims, offset):
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    labels = create_data_array(values, crs, transform, dims).isel(x=slice(offset, None))
    with tempfile.TemporaryDirectory() as directory:
        superpix.write_labels(path := Path(directory, "labels.tif"), labels)
        restored = superpix.read_mask(path)
        with open_file(path) as file:
            georeference = file.metadata.georeference
    assert georeference.crs == rasterio.CRS.from_user_input(crs)
    for index in ((0, 0), (1, 0), (restored.shape[-2] - 1, restored.shape[-1] - 1)):
        row, column = np.unravel_index(restored[(..., *index)].flat[0], shape)[-2:]
        actual = georeference.transform @ (index[1] + 0.5, index[0] + 0.5)
        assert actual == pytest.approx(transform @ (column + 0.5, row + 0.5))


@property_test
@given(draw_class_map((9, 12)), coordinate_systems, transforms)
def test_georeference_of_a_file_round_trips(class_map, crs, transform):
    values, is_nodata = class_map
    with tempfile.TemporaryDirectory() as directory:
        source = write_raster(
            Path(directory, "a.tif"), np.ones((9, 12), "u1"), crs=crs, transform=transform
        )
        superpix.write_labels(path := Path(directory, "labels.tif"), values, like=source)
        assert_same_classes(superpix.read_mask(path, like=source), values, is_nodata)
        with rasterio.open(source) as expected, rasterio.open(path) as actual:
            assert (actual.crs, actual.transform) == (expected.crs, expected.transform)
            assert np.array_equal(actual.read_masks(1) == 0, is_nodata)


@property_test
@given(
    st.data(),
    st.sampled_from(["YX", "CYX", "ZYX", "ZCYX", "CZYX"]),
    st.sampled_from(["u1", "u2", "f4"]),
)
def test_ome_tiff_axes_units_and_channel_names_round_trip(data, axes, dtype):
    sizes = {axis: data.draw(st.integers(2, 9)) for axis in axes}
    spatial_axes = axes.replace("C", "")
    units = [data.draw(st.sampled_from(list(MICROMETERS))) for _ in spatial_axes]
    lengths = [data.draw(st.sampled_from([0.25, 1, 3])) for _ in spatial_axes]
    names = [f"<{index}>" for index in range(sizes.get("C", 1))]
    metadata = {"axes": axes, "Channel": {"Name": names}}
    for axis, length, unit in zip(spatial_axes, lengths, units, strict=True):
        metadata[f"PhysicalSize{axis}"] = length / MICROMETERS[unit]
        metadata[f"PhysicalSize{axis}Unit"] = unit
    stored = (
        np.random.default_rng(data.draw(seeds))
        .integers(0, 200, tuple(sizes.values()))
        .astype(dtype)
    )
    expected = np.moveaxis(stored, axes.index("C"), -1) if "C" in axes else stored[..., None]
    with tempfile.TemporaryDirectory() as directory:
        source, path = Path(directory, "a.ome.tif"), Path(directory, "labels.tif")
        tifffile.imwrite(source, stored, photometric="minisblack", metadata=metadata)
        superpix.write_labels(path, np.zeros(expected.shape[:-1], int), like=source)
        with open_file(source) as image, open_file(path) as labels:
            assert np.array_equal(image.read(), expected)
            assert image.metadata.channel_names == tuple(names)
            for size in (image.metadata.pixel_size, labels.metadata.pixel_size):
                assert (size.lengths, size.unit) == (pytest.approx(lengths), "µm")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.npy", {"spacing": 2}, "cannot hold spacing"),
        ("a.tif", {"labels": np.array([[2**31]])}, "do not fit int32"),
        ("a.tif", {"labels": np.array([[0.5]])}, "do not fit int32"),
        ("a.tif", {"labels": np.ma.array([[-1, -(2**31)]])}, "both a class"),
    ],
)
def test_labels_that_the_format_cannot_store_are_rejected(tmp_path, name, options, message):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(ValueError, match=message):
        superpix.write_labels(tmp_path / name, **{"labels": np.zeros((2, 2), int)} | options)
    assert (tmp_path / name).read_text() == "earlier"


def test_irregular_coordinates_are_rejected(tmp_path):
    labels = create_data_array(
        np.zeros((8, 8), int), "EPSG:32633", rasterio.Affine.scale(2, -2), "yx"
    )
    with pytest.raises(ValueError, match="not evenly spaced"):
        superpix.write_labels(tmp_path / "a.tif", labels.assign_coords(y=np.arange(8.0) ** 2))
