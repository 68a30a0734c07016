"""`SuperpixelClassifier`."""

import json
import pickle
import weakref
import zipfile

import joblib
import numpy as np
import pytest
import sklearn
from PIL import Image
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures


def create_disc_image(rng, size=48, noise=10):
    y, x = np.indices((size, size + 8)) - rng.uniform(15, size - 15, (2, 1, 1))
    mask = np.where(np.hypot(y, x) < 13, 7, 2).astype(np.uint8)
    colors = np.where(mask[:, :, None] == 7, (170, 110, 90), (90, 120, 150))
    return (colors + rng.normal(0, noise, colors.shape)).clip(0, 255).astype(np.uint8), mask


@pytest.fixture
def dataset(rng):
    return tuple(
        map(list, zip(*(create_disc_image(rng, 40 + 3 * i) for i in range(6)), strict=True))
    )


@pytest.mark.parametrize("estimator", [None, make_pipeline(StandardScaler(), LinearSVC())])
def test_predictions_probabilities_and_score_agree_after_pickling(dataset, estimator):
    images, masks = dataset
    model = pickle.loads(
        pickle.dumps(SuperpixelClassifier(estimator, 40).fit(images[:4], masks[:4]))
    )
    predictions, probabilities = model.predict(images[4:]), model.predict_proba(images[4:])
    accuracy = np.concatenate(
        [
            (actual == expected).ravel()
            for actual, expected in zip(predictions, masks[4:], strict=True)
        ]
    ).mean()
    assert model.score(images[4:], masks[4:]) == pytest.approx(accuracy)
    assert accuracy > 0.98
    assert predictions[0].dtype == np.uint8
    assert np.array_equal(model.classes_[probabilities[0].argmax(2)], predictions[0])
    np.testing.assert_allclose(probabilities[0].sum(2), 1, atol=1e-5)
    assert model.predict(np.stack([images[0]] * 2)).shape == (2, *masks[0].shape)


@pytest.mark.parametrize("channel_count", [1, 3, 5, 30])
def test_scribbles_train_on_any_channel_count(rng, channel_count):
    image, mask = create_disc_image(rng)
    image = image[:, :, np.arange(channel_count) % 3].astype(np.uint16) * 9
    scribbles = np.where(rng.random(mask.shape) < 0.02, mask, 0)
    model = SuperpixelClassifier(n_segments=60, ignore_label=0).fit([image], [scribbles])
    assert model.score([image], [mask]) > 0.95


def test_thin_scribble_keeps_its_class(rng):
    image, mask = create_disc_image(rng)
    mask[0, :2] = 9
    assert SuperpixelClassifier(n_segments=20).fit([image], [mask]).classes_.tolist() == [2, 7, 9]


def test_smoothing_improves_a_weak_estimator(rng):
    images, masks = zip(*(create_disc_image(rng, noise=70) for _ in range(8)), strict=True)
    model = SuperpixelClassifier(DecisionTreeClassifier(random_state=0), 400, features="color").fit(
        images[:2], masks[:2]
    )
    assert (
        model.score(images[2:], masks[2:])
        > model.set_params(smoothing=0).score(images[2:], masks[2:]) + 0.01
    )


def test_nodata_pixels_are_masked_nan_or_ignore_label(dataset):
    images, masks = dataset
    masked_image = np.ma.array(images[0], mask=False)
    masked_image[:3] = np.ma.masked
    model = SuperpixelClassifier(n_segments=20).fit(images, masks)
    assert model.predict([masked_image])[0].count() == masks[0][3:].size
    assert np.isnan(model.predict_proba([masked_image])[0][:3]).all()
    assert (model.set_params(ignore_label=255).predict([masked_image])[0][:3] == 255).all()


def test_grid_search_accepts_paths_of_mixed_sizes(dataset, tmp_path):
    paths = [[tmp_path / f"{kind}{i}.png" for i in range(6)] for kind in ("image", "mask")]
    for image, mask, image_path, mask_path in zip(*dataset, *paths, strict=True):
        Image.fromarray(image).save(image_path)
        palette_mask = Image.fromarray(mask)
        palette_mask.putpalette(list(range(255, 225, -1)))
        palette_mask.save(mask_path)
    search = GridSearchCV(
        SuperpixelClassifier(features="color"), {"n_segments": [1, 30]}, cv=3
    ).fit(*paths)
    assert search.best_params_ == {"n_segments": 30}
    assert search.classes_.tolist() == [2, 7]


def test_cross_val_predict_returns_masks(rng):
    images, masks = map(np.stack, zip(*(create_disc_image(rng) for _ in range(4)), strict=True))
    assert (
        cross_val_predict(SuperpixelClassifier(n_segments=30), images, masks, cv=2) == masks
    ).mean() > 0.95


def test_invalid_masks_raise_with_the_image_index(dataset):
    images, masks = dataset
    with pytest.raises(ValueError, match=r"image 5: the mask.*rotated"):
        SuperpixelClassifier().fit(images, [*masks[:5], masks[5].T])
    with pytest.raises(ValueError, match="6 images and 5 masks"):
        SuperpixelClassifier().fit(images, masks[:5])
    with pytest.raises(ValueError, match="no labeled pixel"):
        SuperpixelClassifier(ignore_label=0).fit(images, [0 * mask for mask in masks])


def test_targets_match_the_rows():
    labels = np.arange(3).repeat(4)[None]
    mask = np.array([[1, 1, 1, 2, 9, 9, 9, 2, 9, 9, 9, 9]])
    model = SuperpixelFeatures(algorithm=lambda image: labels).fit([labels])
    y, groups = model.targets([labels] * 2, [mask] * 2, ignore_label=9)
    assert (y.tolist(), groups.tolist()) == ([1, 2, 9] * 2, [0, 0, 0, 1, 1, 1])


def test_one_vs_one_svm_predictions_are_used_unchanged(photo):
    mask, svm = photo[:, :, 0] // 90, SVC(decision_function_shape="ovo")
    model = SuperpixelClassifier(svm, features="color", smoothing=0).fit([photo], [mask])
    rows = model.table([photo])[model.get_feature_names_out()]
    assert np.array_equal(
        model.predict([photo])[0], model.estimator_.predict(rows)[superpix.segment(photo)]
    )


def test_metadata_routing_and_joblib_backend_do_not_change_the_score(dataset):
    expected = SuperpixelClassifier(n_segments=20).fit(*dataset).score(*dataset)
    with sklearn.config_context(enable_metadata_routing=True):
        assert (
            make_pipeline(SuperpixelClassifier(n_segments=20)).fit(*dataset).score(*dataset)
            == expected
        )
    with joblib.parallel_config("multiprocessing"):
        assert (
            SuperpixelClassifier(n_segments=20, n_jobs=2).fit(*dataset).score(*dataset) == expected
        )


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_score_keeps_a_bounded_number_of_label_maps_in_memory(n_jobs):
    live_label_maps, live_counts = weakref.WeakValueDictionary(), []

    def split_in_two(image):
        labels = (np.arange(image.size, dtype=np.int32) // (image.size // 2)).reshape(image.shape)
        live_label_maps[id(labels)] = labels
        live_counts.append(len(live_label_maps))
        return labels

    image = split_in_two(np.empty((1500, 1500))).astype(np.uint8)
    model = SuperpixelClassifier(algorithm=split_in_two, features="color", n_jobs=n_jobs).fit(
        [image], [image]
    )
    assert model.score([image] * 150, [image] * 150) == 1
    assert 1 < max(live_counts) < 80


def test_context_jitter_changes_only_the_context_columns(dataset):
    class Recorder(DummyClassifier):
        def fit(self, X, y):
            self.table_ = X
            return super().fit(X, y)

    features = ("color", "surroundings")
    original, jittered = (
        SuperpixelClassifier(Recorder(), 30, features=features, context_jitter=amount)
        .fit(*dataset)
        .estimator_.table_
        for amount in (0, 1)
    )
    assert np.array_equal(
        original, SuperpixelFeatures(30, features=features).fit_transform(dataset[0])
    )
    assert (original != jittered).any(axis=0).tolist() == [False] * 12 + [True] * 24


@pytest.mark.parametrize("class_width", [128, 64])
def test_default_estimator_equals_its_pipeline_in_probabilities(photo, class_width):
    masks = [photo[:, :, 0] // class_width]
    default = superpix.SuperpixelClassifier().fit([photo], masks)
    wrapped = superpix.SuperpixelClassifier(make_pipeline(default.estimator_)).fit([photo], masks)
    np.testing.assert_allclose(
        *(model.predict_proba([photo])[0] for model in (default, wrapped)), atol=1e-6
    )


def test_smoothing_weights_each_class_equally_whatever_its_area(tmp_path):
    # Each pixel is a region, and all 100 adjacent pairs have the same color difference.
    labels = np.arange(101)[None]
    image, mask = (labels % 2 * 50).astype(np.uint8), labels // 100
    model = SuperpixelClassifier(n_segments=labels.size, features="color").fit([image], [mask])
    superpix.save(model, tmp_path / "model.superpix")
    with zipfile.ZipFile(tmp_path / "model.superpix") as file:
        description = json.loads(file.read("model.json"))
    _, same_class_probabilities = description["model"]["estimator"]["learned"]["agreement"]
    # The class agrees in 99 of the background's 100 pairs, and not in the object's only pair.
    assert same_class_probabilities == pytest.approx([(0.99 + 0) / 2])


def test_interior_labels_generalize_to_object_boundaries(rng):
    class_map = (np.indices((3, 4)).sum(0) % 3).repeat(110, 0).repeat(110, 1)
    class_spectra = np.array([[9, 20, 30, 5], [20, 9, 30, 40], [30, 30, 9, 9]])
    scene = class_spectra[class_map] * 100.0 + rng.integers(0, 300, (*class_map.shape, 4))
    is_interior = (abs(np.indices(class_map.shape) % 110 - 55) < 12).all(axis=0)
    model = SuperpixelClassifier(region_size=8).fit(
        [scene], [np.ma.array(class_map, mask=~is_interior)]
    )
    assert model.score([scene], [class_map]) > 0.99
