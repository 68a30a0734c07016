"""Assertions and random inputs that several test files share."""

import numpy as np
import rasterio
from scipy import ndimage
from skimage.measure import label as label_components

from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image
from superpix._segmentation.algorithms import ALGORITHMS

ALGORITHM_NAMES = sorted(ALGORITHMS)

DISC = np.hypot(*(np.indices((64, 64)) - 30.0)) < 21
UTM, TRANSFORM = "EPSG:32633", rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
SHIFTED_TRANSFORM = rasterio.Affine(30, 0, 500_030, 0, -30, 4_000_000)  # one pixel to the east
DTYPES = ["u1", "i1", "<u2", ">u2", "i2", "i4", "u8", "f2", "f4", ">f4", "f8", "?"]


def write_raster(path, pixels, colors=None, names=None, **options):
    """Write (H, W) or (H, W, C) `pixels` as a georeferenced raster through GDAL."""
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    dimensions = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    options = {"crs": UTM, "transform": TRANSFORM} | options
    if str(path).endswith(".jp2"):
        options |= {"reversible": "yes", "quality": 100}
    with rasterio.open(path, "w", dtype=bands.dtype, **dimensions, **options) as raster:
        if colors:
            raster.write_colormap(1, colors)
        if names:
            raster.descriptions = names
        raster.write(bands)
    return path


def convert_colors(image, **overrides):
    """Return `image` in the core's quantized color representation."""
    return Normalization.from_parameters(**overrides).convert_image(to_image(image))


def compute_working_colors(image, **overrides):
    """Return the (H, W, C) values that the algorithms use, in units of color distance."""
    colors = convert_colors(image, **overrides)
    channel_groups = [colors.get_fields(index) for index in range(colors.group_count)]
    return np.dstack(channel_groups) * np.float32(colors.unit)


def assert_contract(labels, valid=None, count=None):
    """Assert that `labels` are consecutive, connected, and -1 exactly outside `valid`."""
    valid = np.ones(labels.shape, bool) if valid is None else valid
    assert labels.dtype == np.int32
    assert np.array_equal(labels >= 0, valid)
    assert (labels[~valid] == -1).all()
    actual_count = len(np.unique(labels[valid]))
    assert labels.max() + 1 == actual_count, "the labels are not consecutive"
    component_count = label_components(labels, background=-1, connectivity=1).max()
    assert component_count == actual_count, "a label is not connected"
    if count is not None:
        expected_count, mask_component_count = min(count, valid.sum()), ndimage.label(valid)[1]
        if mask_component_count > expected_count:
            assert mask_component_count <= actual_count <= mask_component_count + expected_count
        else:
            assert actual_count == expected_count


def make_random_image(rng, max_size=70):
    """Return a channels-last image of random shape, dtype, smoothness and strides."""
    height, width = np.exp(rng.uniform(0, np.log(max_size), 2)).astype(int)
    values = rng.random((height, width, rng.choice([1, 1, 2, 3, 3, 3, 4, 7])))
    values = ndimage.gaussian_filter(values, (*[rng.choice([0, 1, 4])] * 2, 0))
    values = np.round(values, rng.choice([0, 1, 6]))
    dtype = np.dtype(rng.choice(DTYPES))
    image = (values > 0.5 if dtype.kind == "b" else values * 120).astype(dtype)
    return [image, np.asfortranarray(image), image[::-1, ::-1, ::-1]][rng.integers(3)]


def make_random_mask(rng, shape):
    """Return a mask that is all true, or consists of noise, blobs, thin lines or stripes."""
    smooth_noise = ndimage.gaussian_filter(rng.standard_normal(shape), 3)
    return [
        np.ones(shape, bool),
        rng.random(shape) < rng.choice([0.1, 0.6, 0.97]),
        smooth_noise > 0,
        abs(smooth_noise) < 0.3 * smooth_noise.std(),
        np.indices(shape)[rng.integers(2)] % rng.integers(2, 9) > 0,
    ][rng.integers(5)]
