"""The built-in "linear" estimator: a logistic regression on standardized columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from superpix._models.stored_fields import DamagedModelError, get_array
from superpix._typing import Array, Floats

STEP_TYPES = frozendict(standardscaler=StandardScaler, logisticregression=LogisticRegression)


def create_linear() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(alpha=10.0, max_iter=1000))


def is_linear(estimator: Any) -> bool:
    """Return whether `estimator` is "linear", with any parameters of its regression."""
    return (
        type(estimator) is Pipeline
        and [(name, type(step)) for name, step in estimator.steps] == list(STEP_TYPES.items())
        and estimator[0].with_mean
        and estimator[0].with_std
    )


def export_linear(estimator: Pipeline) -> dict[str, Array]:
    scaler, regression = estimator[0], estimator[1]
    return {
        "means": scaler.mean_,
        "variances": scaler.var_,
        "scales": scaler.scale_,
        "sample_count": np.max(scaler.n_samples_seen_).astype(float),
        "coefficients": regression.coef_,
        "intercepts": regression.intercept_,
        "iteration_counts": regression.n_iter_,
    }


def restore_linear(
    estimator: Pipeline, arrays: dict[str, Array], classes: Array, columns: Array
) -> Pipeline:
    """Set the public fitted attributes of `estimator` from the result of `export_linear`."""
    scaler, regression = estimator[0], estimator[1]
    score_count = len(classes) if len(classes) > 2 else 1
    scaler.mean_ = get_array(arrays, "means", "f", len(columns))
    scaler.var_ = get_array(arrays, "variances", "f", len(columns))
    scaler.scale_ = get_array(arrays, "scales", "f", len(columns))
    scaler.n_samples_seen_ = get_array(arrays, "sample_count", "f")[()]
    scaler.feature_names_in_ = columns
    regression.coef_ = get_array(arrays, "coefficients", "f", score_count, len(columns))
    regression.intercept_ = get_array(arrays, "intercepts", "f", score_count)
    regression.n_iter_ = get_array(arrays, "iteration_counts", "iu", None)
    regression.classes_ = classes
    scaler.n_features_in_ = regression.n_features_in_ = len(columns)
    used = (scaler.mean_, scaler.scale_, regression.coef_, regression.intercept_)
    if not all(np.isfinite(array).all() for array in used) or (scaler.scale_ <= 0).any():
        raise DamagedModelError("the linear model has non-finite values or non-positive scales")
    return estimator


@dataclass(frozen=True, slots=True)
class LinearModel:
    """The fitted Pipeline as one matrix product. Its own validation takes ten times as long."""

    weights: Floats  # a column for each class
    intercepts: Floats

    @classmethod
    def from_pipeline(cls, estimator: Pipeline) -> Self:
        scaler, regression = estimator[0], estimator[1]
        weights = regression.coef_.T / scaler.scale_[:, None]
        intercepts = regression.intercept_ - scaler.mean_ @ weights
        if len(intercepts) > 1:
            return cls(weights, intercepts)
        # With two classes, the regression scores only the second.
        return cls(np.hstack([0 * weights, weights]), np.array([0, *intercepts]))

    def predict_proba(self, table: Floats) -> Floats:
        # The classes come first, since NumPy reduces a short last axis slowly.
        scores = self.weights.T @ table.T + self.intercepts[:, None]
        if not np.isfinite(scores).all():
            raise ValueError(
                "the image's values are so large that its columns overflow; rescale it"
            )
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T
