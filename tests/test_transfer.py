"""A fitted model transfers to other resolutions and extents, or raises."""

import pickle

import cv2
import numpy as np
import pytest
from scipy import ndimage
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from superpix import SuperpixelClassifier, SuperpixelFeatures, SuperpixelVectorizer


def create_texture_image(rng, size=128):
    """Return an image and its mask. The two classes differ only in the scale of their texture."""
    mask = ndimage.gaussian_filter(rng.normal(size=(size, size)), 25, mode="wrap") > 0
    fine, coarse = (ndimage.gaussian_filter(rng.normal(size=mask.shape), sigma) for sigma in (1, 3))
    gray = 128 + 25 * np.where(mask, fine / fine.std(), coarse / coarse.std())
    return gray.clip(0, 255).astype(np.uint8), mask.astype(np.uint8)


def create_multispectral_scene(rng, size):
    """Return a scene whose six channels have different units, and its mask."""
    mask = ndimage.gaussian_filter(rng.normal(size=(size, size)), 5) > 0
    return (3 + mask[:, :, None] + rng.normal(0, 0.3, (size, size, 6))) * 7.0 ** np.arange(6), mask


@pytest.mark.parametrize("image_count", [5, 16])  # 16 images enable the whole-image features.
def test_n_segments_model_transfers_to_other_resolutions(rng, image_count):
    images, masks = zip(*(create_texture_image(rng) for _ in range(image_count + 4)), strict=True)
    model = SuperpixelClassifier(n_segments=80).fit(images[4:], masks[4:])
    assert (
        ("composition" in model.features_) == ("position" in model.features_) == (image_count == 16)
    )
    baseline_score = model.score(images[:4], masks[:4])
    assert baseline_score > 0.85
    for zoom, interpolation in (
        (0.5, cv2.INTER_AREA),
        (1.5, cv2.INTER_CUBIC),
        (4, cv2.INTER_CUBIC),
    ):
        zoomed = [
            [
                cv2.resize(array, None, fx=zoom, fy=zoom, interpolation=method)
                for array in arrays[:4]
            ]
            for arrays, method in ((images, interpolation), (masks, cv2.INTER_NEAREST_EXACT))
        ]
        assert model.score(*zoomed) > baseline_score - 0.05


def test_image_vectors_are_stable_across_resolutions(rng):
    images = [create_texture_image(rng)[0] for _ in range(6)]
    model = SuperpixelVectorizer(80, levels=1).set_output(transform="pandas").fit(images)
    larger = [
        cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) for image in images
    ]
    expected, actual = (
        model.transform(batch).filter(regex="^mean__") for batch in (images, larger)
    )
    assert (abs(expected - actual).mean() < 0.08 * np.maximum(abs(expected).mean(), 1)).all()


def test_position_is_excluded_when_labels_cover_only_a_corner(rng):
    images, masks = zip(*(create_texture_image(rng, 32) for _ in range(16)), strict=True)
    corners = [np.pad(mask[:16, :16], (0, 16), constant_values=9) for mask in masks]
    assert (
        "position"
        not in SuperpixelClassifier(None, 9, ignore_label=9).fit(images, corners).features_
    )


def test_chips_transfer_to_their_scene_with_region_size_but_not_n_segments(rng):
    scene, mask = create_multispectral_scene(rng, 160)
    chips = [[array[top : top + 32, :32] for top in (0, 32, 64)] for array in (scene, mask)]
    assert SuperpixelClassifier(region_size=4).fit(*chips).score([scene], [mask]) > 0.93
    count_model = SuperpixelClassifier(n_segments=64).fit(*chips)
    with pytest.raises(ValueError, match="region_size=4,"):
        count_model.predict([scene])
    assert count_model.set_params(n_segments=1600).score([scene], [mask]) > 0.93
    with pytest.raises(ValueError, match="region_size=4,"):
        SuperpixelVectorizer(64).fit(chips[0]).transform([scene])


def test_region_size_features_do_not_depend_on_the_image_extent(rng):
    scene, mask = create_multispectral_scene(rng, 160)

    def segment_into_squares(image):
        rows, columns = np.indices(image.shape[:2]) // 8
        return rows * 100 + columns

    groups = SuperpixelClassifier(region_size=8).fit([scene], [mask]).features_
    model = SuperpixelFeatures(algorithm=segment_into_squares, features=groups).fit([scene])
    scene_table, tile_table = (model.table([image]) for image in (scene, scene[:96, :80]))
    np.testing.assert_allclose(scene_table[:2], tile_table[:2])


@pytest.mark.parametrize("estimator_class", [SuperpixelClassifier, SuperpixelVectorizer])
def test_other_units_are_rejected(photo, estimator_class):
    uint16_photo, mask = photo * np.uint16(257), photo[:, :, 0] > 128
    model = estimator_class(n_segments=20).fit([uint16_photo], [mask])
    apply_model = getattr(model, "predict", None) or model.transform
    apply_model([uint16_photo.astype(np.float32), uint16_photo // 3, uint16_photo * 0])
    for rescaled in (photo / 255, photo * 1.0, uint16_photo // 16, uint16_photo * 100.0):
        with pytest.raises(ValueError, match=r"image 1.*other units"):
            apply_model([uint16_photo, rescaled])
    with pytest.raises(ValueError, match=r"image 2.*other units"):
        SuperpixelClassifier().fit([uint16_photo, uint16_photo, photo / 255], [mask] * 3)


@pytest.mark.parametrize("channel_count", [5, 7, 13])
def test_value_range_is_learned_per_channel(channel_count):
    maxima = np.geomspace(100, 9000, channel_count)
    image = np.broadcast_to(np.linspace(0, 1, 128)[:, None], (128, 128, channel_count)) * maxima
    image[50:70, 50:70] = 65535
    model = SuperpixelFeatures(features="texture").fit([image])
    np.testing.assert_allclose(
        np.transpose(model.band_ranges_) / maxima,
        [[0] * channel_count, [1] * channel_count],
        atol=0.01,
    )
    assert model.value_range_ == pytest.approx((0, 9000), rel=0.01)


def test_parameter_set_after_fit_takes_effect_or_raises(photo):
    fitted = SuperpixelClassifier(LogisticRegression(max_iter=999), 30, features="lab")
    fitted.fit([photo], [photo[:, :, 0] > photo[:, :, 2]])

    def copy_with_parameters(**parameters):
        return pickle.loads(pickle.dumps(fitted)).set_params(**parameters)

    assert np.array_equal(
        copy_with_parameters(channel_order="bgr").predict([photo[:, :, ::-1]]),
        fitted.predict([photo]),
    )
    assert np.ptp(copy_with_parameters(n_segments=1).predict_proba([photo])[0][:, :, 0]) == 0
    for name, value in {
        "features": "color",
        "estimator__alpha": 9,
        "region_size": 5,
        "spacing": 2,
    }.items():
        with pytest.raises(NotFittedError, match=f"{name}.* was changed after fit"):
            copy_with_parameters(**{name: value}).predict([photo])


def test_failed_fit_leaves_the_estimator_unfitted(photo):
    model = SuperpixelClassifier(n_segments=9).fit([photo], [photo[:, :, 0] > 99])
    with pytest.raises(ValueError, match="shape"):
        model.fit([photo], [photo[1:, :, 0]])
    with pytest.raises(NotFittedError):
        model.predict([photo])


def test_smoothing_keeps_small_objects(rng):
    mask = np.zeros((128, 128), bool)
    mask[np.ix_(*[np.arange(128) % 40 < 7] * 2)] = True
    images = [
        (rng.normal(40, 4, (128, 128, 3)) + mask[:, :, None] * (150, 20, 20)).astype(np.uint8)
        for _ in range(3)
    ]
    predicted = SuperpixelClassifier().fit(images[1:], [mask] * 2).predict(images[:1])[0]
    assert (predicted & mask).sum() / (predicted | mask).sum() > 0.95
