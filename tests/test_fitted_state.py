"""How a fitted estimator responds to later changes, subclassing and the cache."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError

import superpix
from superpix import SuperpixelClassifier, SuperpixelFeatures, SuperpixelVectorizer


@pytest.fixture
def mask(photo):
    return photo[:, :, 0] > np.median(photo[:, :, 0])


def test_cache_separates_tables_from_predictions(photo, mask, tmp_path):
    expected = SuperpixelClassifier().fit([photo], [mask])
    cached = SuperpixelClassifier(memory=tmp_path).fit([photo], [mask])
    for _ in range(2):
        assert np.array_equal(cached.predict([photo]), expected.predict([photo]))
        assert cached.table([photo]).equals(expected.table([photo]))


def test_subclass_can_set_parameters_in_its_constructor(photo):
    class ColorFeatures(SuperpixelFeatures):
        def __init__(self, n_segments=10):
            super().__init__(n_segments, features="color")

    expected = SuperpixelFeatures(10, features="color").fit_transform([photo])
    assert np.array_equal(ColorFeatures().fit_transform([photo]), expected)


def test_prediction_uses_the_current_fitted_estimator(photo, mask):
    model = SuperpixelClassifier().fit([photo], [mask])
    expected = model.predict([photo])[0]
    model.estimator_[-1].coef_ *= -1
    model.estimator_[-1].intercept_ *= -1
    assert np.array_equal(model.predict([photo])[0], ~expected)
    model.estimator_ = SuperpixelClassifier().fit([photo], [mask]).estimator_
    assert np.array_equal(model.predict([photo])[0], expected)


def test_only_a_different_fit_parameter_invalidates_the_fit(photo, mask):
    forest = RandomForestClassifier(3, max_features=1, random_state=np.random.RandomState(0))
    model = SuperpixelClassifier(forest).fit([photo], [mask])
    expected = model.predict([photo])
    model.set_params(**clone(model).get_params(deep=False))
    assert np.array_equal(model.predict([photo]), expected)
    with pytest.raises(NotFittedError, match="max_features"):
        model.set_params(estimator__max_features=1.0).predict([photo])
    with pytest.raises(NotFittedError, match="max_features"):
        pickle.loads(pickle.dumps(model)).predict([photo])


def test_pickle_omits_a_replaced_function(photo):
    model = SuperpixelFeatures(algorithm=lambda image: superpix.segment(image), features="color")
    model.fit([photo]).set_params(algorithm="slic")
    expected = SuperpixelFeatures(algorithm="slic", features="color").fit_transform([photo])
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform([photo]), expected)


def test_levels_is_validated_after_fit(photo):
    model = SuperpixelVectorizer(features="color").fit([photo])
    with pytest.raises(ValueError, match="levels"):
        model.set_params(levels=0).transform([photo])


@pytest.mark.parametrize(
    ("estimator_type", "name"),
    [
        (estimator_type, name)
        for estimator_type in (SuperpixelClassifier, SuperpixelFeatures, SuperpixelVectorizer)
        for name in estimator_type().get_params()
        if name != "ignore_label"  # any value can be a class
    ],
)
def test_invalid_parameter_is_named_in_the_error(photo, mask, estimator_type, name):
    with pytest.raises((TypeError, ValueError), match=name):
        estimator_type(**{name: object()}).fit([photo], [mask])
