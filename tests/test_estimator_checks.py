"""scikit-learn's estimator checks. They pass 2-D arrays, so the estimators need `image_shape`."""

import functools

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import estimator_checks as checks
from sklearn.utils.validation import check_is_fitted, validate_data

from superpix import SuperpixelClassifier, SuperpixelFeatures, SuperpixelVectorizer


class SinglePixelClassifier(ClassifierMixin, BaseEstimator):
    """Treats each row as a one-pixel image, and its class as the mask.

    `SuperpixelClassifier` predicts masks, so it has no classifier tag and scikit-learn generates
    no `check_classifiers_*` for it. This adapter gets those checks.
    """

    def fit(self, X, y):
        X, y = validate_data(self, X, y)
        self.model_ = SuperpixelClassifier(features="color").fit(X[:, None, None], y[:, None, None])
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self._call_method("predict", X)

    def predict_proba(self, X):
        return self._call_method("predict_proba", X)

    def _call_method(self, method, X):
        check_is_fitted(self)
        images = list(validate_data(self, X, reset=False)[:, None, None])
        return np.array(getattr(self.model_, method)(images))[:, 0, 0]


ROWS_AS_IMAGES = {"image_shape": (1, -1)}
MULTI_ROW_TRANSFORMER = SuperpixelFeatures(2, **ROWS_AS_IMAGES)
ROW_COUNT_CHECKS = dict.fromkeys(
    (
        "check_transformer_general",
        "check_transformer_data_not_an_array",
        "check_methods_sample_order_invariance",
    ),
    "the output has one row for each superpixel, not for each sample",
)
# With one superpixel for each image the row count is unchanged, so every check applies.
TRANSFORMERS = [SuperpixelFeatures(1, **ROWS_AS_IMAGES), SuperpixelVectorizer(**ROWS_AS_IMAGES)]
CLASSIFIER = SuperpixelClassifier(features="color", **ROWS_AS_IMAGES)
ESTIMATORS = [MULTI_ROW_TRANSFORMER, *TRANSFORMERS, CLASSIFIER, SinglePixelClassifier()]
# These fail as they are, and `test_classifier_passes_check_with_masks` runs them with masks.
CLASS_VECTOR_CHECKS = dict.fromkeys(
    (
        "check_array_api_input",
        "check_dict_unchanged",
        "check_dont_overwrite_parameters",
        "check_dtype_object",
        "check_estimators_dtypes",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_f_contiguous_array_estimator",
        "check_fit2d_1feature",
        "check_fit2d_1sample",
        "check_fit2d_predict1d",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_fit_score_takes_y",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_n_features_in",
        "check_n_features_in_after_fitting",
        "check_pipeline_consistency",
        "check_positive_only_tag_during_fit",
        "check_readonly_memmap_input",
    ),
    "the check passes one class for each sample, but y must hold one mask for each image",
)


def get_expected_failures(estimator):
    if estimator is CLASSIFIER:
        return CLASS_VECTOR_CHECKS
    return ROW_COUNT_CHECKS if estimator is MULTI_ROW_TRANSFORMER else {}


def expand_classes_to_masks(method):
    """Wrap `method(self, X, y)`, so that each class in a 1-D `y` fills the mask of its row."""

    @functools.wraps(method)
    def call_with_masks(self, X, y, **options):
        if y is not None and (classes := np.asarray(y)).ndim == 1 and np.asarray(X).ndim == 2:
            classes = classes.astype(int) if classes.dtype == object else classes
            y = np.tile(classes[:, None, None], np.asarray(X).shape[1])
        return method(self, X, y, **options)

    return call_with_masks


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_estimator_passes_check(estimator, check):
    check(estimator)


@checks.parametrize_with_checks([CLASSIFIER])
def test_classifier_passes_check_with_masks(estimator, check, monkeypatch):
    for name in ("fit", "score"):
        method = getattr(SuperpixelClassifier, name)
        monkeypatch.setattr(SuperpixelClassifier, name, expand_classes_to_masks(method))
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_tags_do_not_disable_the_checks(estimator):
    assert len(list(checks.estimator_checks_generator(estimator))) >= 40


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_dataframe_column_names_consistency,
    ],
)
def test_transformer_passes_optional_check(estimator, check):
    check(type(estimator).__name__, clone(estimator))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check", [checks.check_set_output_transform_pandas, checks.check_global_output_transform_pandas]
)
def test_pandas_output_keeps_the_index(check):
    check("SuperpixelVectorizer", SuperpixelVectorizer(**ROWS_AS_IMAGES))
