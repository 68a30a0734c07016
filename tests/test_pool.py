"""`pool` against upsampling the feature map, and callables as feature groups."""

from functools import partial

import cv2
import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import superpix
from support import make_random_mask


def upsample_bilinearly(feature_map, shape):
    coordinates = [
        (np.arange(output_size) + 0.5) * input_size / output_size - 0.5
        for output_size, input_size in zip(shape, feature_map.shape, strict=False)
    ]
    grid = np.meshgrid(*coordinates, indexing="ij")
    return np.dstack(
        [
            ndimage.map_coordinates(channel, grid, order=1, mode="nearest")
            for channel in np.moveaxis(feature_map, 2, 0)
        ]
    )


def create_thumbnail(image, width=9):
    """Return a downsampled `image`. The function's name is the prefix of its columns."""
    return cv2.resize(np.asarray(image, np.float32), (width, 6), interpolation=cv2.INTER_AREA)


def average_finer_axes(feature_map, shape):
    for axis, size in enumerate(shape):
        if feature_map.shape[axis] > size:
            parts = np.split(feature_map.repeat(size, axis), size, axis)
            feature_map = np.concatenate([part.mean(axis, keepdims=True) for part in parts], axis)
    return feature_map


def test_pool_matches_the_reference_on_random_maps_and_labels(cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 40, 2)
        feature_map = rng.random(
            (*(shape if seed % 5 == 0 else rng.integers(1, 50, 2)), rng.integers(1, 6))
        )
        labels = np.where(make_random_mask(rng, shape), np.sort(rng.integers(0, 9, shape)) * 7, -1)
        upsampled = upsample_bilinearly(average_finer_axes(feature_map, shape), shape)
        expected = [upsampled[labels == label].mean(0) for label in np.unique(labels[labels >= 0])]
        actual = superpix.pool(feature_map, labels, channel_axis=2)
        np.testing.assert_allclose(
            actual, np.reshape(expected, (-1, feature_map.shape[2])), atol=1e-9
        )


def test_pool_accepts_any_layout_and_dtype(photo, rng):
    labels, feature_map = superpix.segment(photo, 30), rng.integers(0, 99, (7, 10, 96))
    expected = superpix.pool(feature_map, labels)
    channels_first = np.moveaxis(feature_map, 2, 0)
    for values, axis in (
        (channels_first, 0),
        (channels_first[None], 1),
        (channels_first[None], -3),
        (feature_map[None], -1),
        (feature_map.astype(">f2"), -1),
    ):
        np.testing.assert_allclose(
            superpix.pool(values, labels, channel_axis=axis), expected, rtol=1e-6
        )
    assert expected.dtype == np.float64
    assert superpix.pool(feature_map.astype("f2"), labels).dtype == np.float32
    assert np.array_equal(superpix.pool(feature_map[:, :, 0], labels), expected[:, 0])
    with pytest.raises(ValueError, match="channel_axis=0"):
        superpix.pool(channels_first, labels)
    with pytest.raises(ValueError, match="height, width, channels"):
        superpix.pool(np.stack([feature_map] * 2), labels)


def test_missing_values_are_ignored():
    labels = np.array([[0, 0, 1, 1, 2, 2]])
    for values in (
        [[1, 3, 5, np.nan, np.inf, np.nan]],
        np.ma.masked_equal([[1, 3, 5, 0, 0, 0]], 0),
    ):
        np.testing.assert_allclose(superpix.pool(values, labels), [2, 5, np.nan])


def test_callable_adds_columns_and_is_called_once(photo):
    calls = []

    def record_call(image):
        calls.append(image)
        return create_thumbnail(image)

    labels = superpix.segment(photo, 30)
    table = superpix.describe(
        photo[:, :, ::-1], labels, features=("surroundings", record_call), channel_order="bgr"
    )
    assert len(calls) == 1 and np.array_equal(calls[0], photo)
    assert table.columns[:4].tolist() == [
        "record_call_0",
        "record_call_1",
        "record_call_2",
        "near_record_call_0",
    ]
    np.testing.assert_allclose(
        table.iloc[:, :3], superpix.pool(create_thumbnail(photo), labels), rtol=1e-6
    )


def test_estimators_accept_a_callable_feature_group(photo):
    images = [photo, photo[:, :, 0]]
    options = {"n_segments": 20, "features": ("auto", partial(create_thumbnail, width=8))}
    table = superpix.SuperpixelFeatures(**options).fit(images).table(images)
    # The callable receives the grayscale image as RGB.
    np.testing.assert_allclose(table["create_thumbnail_0"][20:], table["create_thumbnail_2"][20:])
    vectorizer = superpix.SuperpixelVectorizer(**options).fit(images)
    vector = dict(
        zip(vectorizer.get_feature_names_out(), vectorizer.transform(images)[0], strict=True)
    )
    assert vector["mean__create_thumbnail_1"] == pytest.approx(photo[:, :, 1].mean(), abs=0.5)
    mask = photo[:, :, 2] > 150
    model = superpix.SuperpixelClassifier(features=lambda image: image[:, :, 2]).fit(
        [photo], [mask]
    )
    assert model.get_feature_names_out().tolist() == ["lambda_0"]
    assert model.score([photo], [mask]) > 0.9


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (
            (create_thumbnail, partial(create_thumbnail)),
            "would be called create_thumbnail_0",
        ),
        (lambda image: np.zeros((384, 7, 10)), "channels first"),
        (lambda image: np.zeros((2, 2, len(image) // 50)), "image 1: .* 2 channels before"),
        (lambda image: None, "returned None"),
    ],
)
def test_invalid_callable_is_reported(photo, features, message):
    with pytest.raises((ValueError, TypeError), match=message):
        superpix.SuperpixelFeatures(features=features).fit_transform([photo, photo[:60]])


def test_callable_is_rejected_for_chunked_images(photo):
    with pytest.raises(ValueError, match="'create_thumbnail' cannot be computed in chunks"):
        superpix.describe(da.from_array(photo), superpix.segment(photo), features=create_thumbnail)
