"""Class scores whose argmax is an estimator's own prediction, so that smoothing respects it."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from superpix._typing import Flags, Floats

_EPSILON = 1e-15
_PREDICTION_WEIGHT = 0.51  # over a half, so that the predicted class wins against any scores


def apply_threshold(
    estimator: BaseEstimator, rows: pd.DataFrame, probabilities: Floats, is_predicted: Flags
) -> Floats:
    """Shift the log-odds so that the estimator's decision threshold, if any, maps to 0.5."""
    final = _find_final_estimator(estimator)
    if isinstance(final, TunedThresholdClassifierCV):
        threshold = final.best_threshold_
    elif isinstance(final, FixedThresholdClassifier) and isinstance(final.threshold, Real):
        threshold = final.threshold
    else:
        return probabilities
    if final.response_method != "decision_function" and hasattr(estimator, "predict_proba"):
        margins, offset = _compute_log_odds(probabilities[:, 1]), _compute_log_odds(threshold)
    else:
        # The probabilities of a decision function d are softmax(-d, d), with log-odds of 2 d.
        margins, offset = 2 * np.ravel(estimator.decision_function(rows)), 2 * threshold
    # The threshold applies to the positive class. A tuned threshold does not expose which class
    # that is, so the predictions decide.
    if getattr(final, "pos_label", None) is not None:
        sign = 1 if final.pos_label == final.classes_[1] else -1
    else:
        sign = max(
            (1, -1), key=lambda sign: np.sum((margins >= sign * offset) == is_predicted[:, 1])
        )
    margins = margins - sign * offset
    return expit(np.column_stack([-margins, margins]))


def align_scores(scores: Floats, is_predicted: Flags) -> Floats:
    """Blend the one-hot prediction into each row of `scores` whose argmax disagrees with it."""
    agrees = is_predicted[np.arange(len(scores)), scores.argmax(axis=1)]
    disagrees = ~agrees & is_predicted.any(axis=1)
    if not disagrees.any():
        return scores
    blended = _PREDICTION_WEIGHT * is_predicted + (1 - _PREDICTION_WEIGHT) * np.nan_to_num(scores)
    return np.where(disagrees[:, None], blended, scores)


def _compute_log_odds(probabilities: Floats | float) -> Floats:
    return logit(np.clip(np.asarray(probabilities, float), _EPSILON, 1 - _EPSILON))


def _find_final_estimator(estimator: BaseEstimator) -> BaseEstimator:
    """Return the estimator to which pipelines, searches and frozen estimators pass `predict`."""
    if isinstance(estimator, Pipeline):
        return _find_final_estimator(estimator[-1])
    if isinstance(estimator, FrozenEstimator):
        return _find_final_estimator(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _find_final_estimator(estimator.best_estimator_)
    return estimator
