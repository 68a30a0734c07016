"""The classes that `predict` and `targets` choose, and their dtypes."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures
from superpix._cli import main

OPTIONS = {"region_size": 6, "features": "color"}
REGRESSION = LogisticRegression(alpha=300)


class CautiousRegression(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.8).astype(int)]


@pytest.fixture(scope="module")
def mask(photo):
    return (photo[:, :, 0] > 120).astype(np.uint8)


def fit_with_scaler(estimator, photo, mask, **options):
    pipeline = make_pipeline(StandardScaler(), estimator)
    return SuperpixelClassifier(pipeline, **OPTIONS, **options).fit([photo], [mask])


@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(REGRESSION, threshold=0.2),
        FixedThresholdClassifier(REGRESSION, threshold=0.2, pos_label=0),
        FixedThresholdClassifier(RidgeClassifier(), threshold=0.5),
        TunedThresholdClassifierCV(
            REGRESSION, scoring=make_scorer(fbeta_score, beta=9, pos_label=0), cv=2
        ),
        GridSearchCV(FixedThresholdClassifier(REGRESSION), {"threshold": [0.8]}, cv=2),
        CautiousRegression(alpha=300),
    ],
)
def test_classes_come_from_the_estimators_predict(photo, mask, estimator):
    model = fit_with_scaler(estimator, photo, mask, smoothing=0)
    rows, (labels,) = model.table([photo])[model.get_feature_names_out()], model.segment([photo])
    expected = model.estimator_.predict(rows)[labels]
    (probabilities,) = model.predict_proba([photo])
    assert np.array_equal(model.predict([photo])[0], expected)
    assert np.array_equal(model.predict([da.from_array(photo)])[0].compute(), expected)
    assert model.score([photo], [expected]) == 1
    if hasattr(model.estimator_, "predict_proba"):
        np.testing.assert_allclose(
            probabilities, model.estimator_.predict_proba(rows)[labels], 1e-6
        )

    overridden = probabilities.argmax(axis=2) != expected
    assert overridden.any()
    (smoothed,) = model.set_params(smoothing=1).predict([photo])
    assert np.mean(smoothed[overridden] == expected[overridden]) > 0.5


def test_threshold_changes_smoothed_classes_but_not_probabilities(photo, mask):
    models = [
        fit_with_scaler(FixedThresholdClassifier(REGRESSION, threshold=threshold), photo, mask)
        for threshold in (0, 0.1, 0.5, 0.9, 1)
    ]
    rates = [model.predict([photo])[0].mean() for model in models]
    assert rates[0] == 1 and rates[-1] == 0 and (np.diff(rates) < 0).all()
    assert np.array_equal(*(model.predict_proba([photo])[0] for model in models[1:3]))


def test_command_uses_the_threshold(photo, mask, working_directory):
    model = fit_with_scaler(FixedThresholdClassifier(REGRESSION, threshold=0.2), photo, mask)
    superpix.save(model, "model.superpix")
    tifffile.imwrite("image.tif", photo)
    assert main(["predict", "model.superpix", "image.tif", "-o", "out", "-q"]) == 0
    actual = superpix.read_mask("out/image.tif.classes.tif")
    assert np.array_equal(actual, model.predict([photo])[0])


@pytest.mark.parametrize("ignore_label", [None, 255, -1, 1000, np.nan, "unlabeled"])
@pytest.mark.parametrize(
    "classes", [np.uint8([3, 7]), np.array([False, True]), np.array(["a", "b"])]
)
def test_lazy_and_eager_maps_have_one_dtype(photo, mask, classes, ignore_label):
    image = photo[:48, :48].astype(np.float32)
    model = SuperpixelClassifier(**OPTIONS).fit([photo.astype(np.float32)], [classes[mask]])
    model.set_params(ignore_label=ignore_label)
    with_nodata = np.where(np.arange(48)[:, None] < 9, np.float32("nan"), image)
    maps = model.predict([image, with_nodata, da.from_array(image), da.from_array(with_nodata)])
    assert len({class_map.dtype for class_map in (*maps, maps[3].compute())}) == 1
    np.testing.assert_array_equal(maps[1], maps[3].compute())
    array = xarray.DataArray(image, dims=("y", "x", "band"))
    eager, lazy = model.predict([array, array.chunk()])
    # xarray itself converts masked booleans and strings, to represent no-data as NaN.
    assert eager.dtype == lazy.dtype or classes.dtype.kind in "bU"


@pytest.mark.parametrize("ignore_label", [9, 255, -1, 256, 2**40, -9999.0, 0.1, np.int64(-1)])
def test_targets_equal_dense_majorities(rng, ignore_label):
    labels = np.arange(60).repeat(5).reshape(20, 15)
    mask = np.ma.array(rng.integers(250, 255, labels.shape, np.uint8), mask=labels % 7 == 0)
    model = SuperpixelFeatures(algorithm=lambda image: labels).fit([labels])
    expected = [
        np.bincount(mask.data[labels == label]).argmax().item() if label % 7 else ignore_label
        for label in range(60)
    ]
    assert model.targets([labels], [mask], ignore_label=ignore_label)[0].tolist() == expected


def test_vote_memory_is_independent_of_the_class_count():
    labels = np.arange(3000).repeat(4).reshape(100, 120)
    model = SuperpixelFeatures(algorithm=lambda image: labels).fit([labels])
    tracemalloc.start()
    try:
        actual, _ = model.targets([labels], [labels])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert actual.tolist() == list(range(3000)) and peak_bytes < 3000**2
