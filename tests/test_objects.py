"""Images from Pillow, xarray, Dask, pandas and PyTorch."""

import sys
import types

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from PIL import Image

import superpix
from superpix import metrics
from support import TRANSFORM, UTM


@pytest.mark.parametrize(
    "shape", [(6, 300, 400), (13, 64, 64), (200, 145, 145), (3, 8, 8), (50, 20, 60)]
)
def test_ambiguous_channel_axis_is_rejected(shape):
    with pytest.raises(ValueError, match="channel_axis"):
        superpix.segment(np.zeros(shape))


@pytest.mark.parametrize("shape", [(83, 86, 204), (10, 300, 13), (2, 3, 3), (200, 100, 30)])
def test_trailing_channel_axis_is_inferred(shape):
    assert superpix.segment(np.zeros(shape), 2).shape == shape[:2]


@pytest.mark.parametrize(
    "mode", ["P", "PA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB", "1", "La", "I", "I;16", "F"]
)
def test_pillow_images_of_every_mode_are_converted(photo, mode):
    is_gray = mode in ("1", "La", "I", "I;16", "F")
    image = Image.fromarray(photo[:, :, 0] if is_gray else photo)
    image = image.convert({"RGBa": "RGBA", "La": "LA"}.get(mode, mode)).convert(mode)
    labels = np.zeros(photo.shape[:2], int)
    means = superpix.describe(image, labels, channel_order="bgr").filter(like="mean_")
    np.testing.assert_allclose(
        means.iloc[0], photo.mean(axis=(0, 1))[: 1 if is_gray else 3], atol=2
    )
    assert superpix.SuperpixelFeatures(3).fit([image]).n_bands_ == means.shape[1]


@pytest.fixture
def scene(photo):
    values = np.dstack([photo, photo]).astype("i2")
    values[:9, :, 2] = -9999
    height, width = photo.shape[:2]
    coords = {
        "y": TRANSFORM.f - 30 * (np.arange(height) + 0.5),
        "x": TRANSFORM.c + 30 * (np.arange(width) + 0.5),
        "band": list("abcdef"),
        "spatial_ref": ((), 0, {"crs_wkt": rasterio.CRS.from_string(UTM).to_wkt()}),
    }
    array = xr.DataArray(values, coords, ("y", "x", "band"), attrs={"_FillValue": -9999})
    return array.transpose("band", ...)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_data_array_input_gives_data_array_output(scene, is_lazy, tmp_path):
    masked_array = np.ma.masked_equal(np.moveaxis(scene.to_numpy(), 0, -1), -9999)
    image = scene.chunk({"band": 1}).expand_dims("time") if is_lazy else scene
    labels = superpix.segment(image, 50)
    assert isinstance(labels.data, da.Array) == is_lazy
    assert labels.dims == ("y", "x") and labels["x"].equals(scene["x"])
    assert np.array_equal(labels < 0, masked_array.mask.any(axis=2))
    table = superpix.describe(image, labels)
    table = table.compute() if is_lazy else table
    expected = superpix.describe(masked_array, labels.to_numpy(), channel_names="abcdef")
    pd.testing.assert_frame_equal(table, expected)
    assert superpix.paint(table["area"], labels)["y"].equals(scene["y"])
    superpix.write_labels(tmp_path / "a.tif", labels)
    with rasterio.open(tmp_path / "a.tif") as written:
        assert (written.crs, written.transform) == (UTM, TRANSFORM)


def test_predictions_keep_coordinates_and_nodata(scene):
    true_mask = (scene[0] > 128).astype("u1")
    model = superpix.SuperpixelClassifier(features="color").fit([scene], [true_mask])
    (actual,) = model.predict([scene])
    assert actual["x"].equals(scene["x"])
    assert (actual[:9] == actual.attrs["_FillValue"]).all()
    assert (actual[9:] == true_mask[9:]).mean() > 0.85
    with pytest.raises(ValueError, match="coordinates along 'x' differ"):
        model.score([scene], [true_mask.assign_coords(x=true_mask["x"] + 300)])


def test_masked_dask_arrays_equal_numpy_in_every_function(photo):
    image = np.ma.array(photo, mask=False)
    image[:30] = np.ma.masked
    labels = np.ma.masked_equal(superpix.segment(photo, 9), 4)
    for function in (
        lambda pixels, label_map: superpix.segment_scales(pixels, [5])[0],
        lambda pixels, label_map: superpix.segment(photo, mask=label_map),
        lambda pixels, label_map: superpix.paint(np.arange(8), label_map, fill=-7),
        lambda pixels, label_map: superpix.adjacency(label_map).toarray(),
        lambda pixels, label_map: superpix.SuperpixelFeatures(5).fit_transform([pixels]),
        lambda pixels, label_map: metrics.achievable_accuracy(label_map, label_map[::-1]),
        superpix.saliency,
        superpix.draw_boundaries,
        metrics.explained_variation,
    ):
        lazy_arguments = (da.from_array(array, 64, asarray=False) for array in (image, labels))
        assert np.array_equal(np.asarray(function(*lazy_arguments)), function(image, labels))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "float32", "float64"])
def test_torch_tensors_equal_numpy_arrays(photo, dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(photo).to(getattr(torch, dtype))  # bfloat16 holds 0 to 255 exactly.
    image = photo.astype("float32" if dtype.endswith("16") else dtype)
    tensor = tensor.permute(2, 0, 1).requires_grad_(tensor.is_floating_point())
    mask = photo[:, :, 0] > 50
    actual = superpix.segment(tensor, mask=torch.tensor(mask[None]), channel_axis=0)
    assert np.array_equal(actual, superpix.segment(image, mask=mask))
    pd.testing.assert_frame_equal(
        superpix.describe(tensor, torch.tensor(actual), channel_axis=0),
        superpix.describe(image, actual),
    )


def test_array_protocol_objects_equal_numpy_arrays(photo):
    class ArrayWrapper:
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return np.array(self.values, dtype, copy=copy)

    mask = photo[:, :, 0] > 50
    expected = superpix.segment(photo, mask=mask)
    for wrap in (ArrayWrapper, memoryview):
        assert np.array_equal(superpix.segment(wrap(photo), mask=wrap(mask)), expected)


def test_tensor_stub_is_converted_without_torch(photo, monkeypatch):
    """Cover the tensor branch where torch, which is not in the test extra, is missing."""

    class Tensor:
        """NumPy cannot convert this directly, as with a tensor that requires gradients."""

        def __init__(self, values):
            self.detach = self.cpu = lambda: self
            self.numpy, self.is_floating_point = lambda: values, lambda: False

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    mask = photo[:, :, 0] > 50
    actual = superpix.segment(
        Tensor(np.moveaxis(photo, -1, 0)), mask=Tensor(mask[None]), channel_axis=0
    )
    assert np.array_equal(actual, superpix.segment(photo, mask=mask))


def test_pandas_values_are_aligned_on_their_index():
    labels = np.array([[5, 2, 9]])
    values = pd.Series([90, 20, 50, 70], [9, 2, 5, 7])
    assert superpix.paint(values, labels).tolist() == [[50, 20, 90]]
    assert superpix.paint(pd.concat({3: values}), labels).tolist() == [[50, 20, 90]]
    assert superpix.paint(pd.Series([20, 50, 90]), labels).tolist() == [[50, 20, 90]]
    with pytest.raises(ValueError, match="no row for label 9"):
        superpix.paint(values[1:].rename_axis("label"), labels)
