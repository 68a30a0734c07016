"""Class probabilities of table rows, from any scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator

from superpix._models.linear import LinearModel, is_linear
from superpix._typing import Array, Floats
lazy from superpix._models.decisions import align_scores, apply_threshold
lazy from superpix._models.tree_estimators import predicts_argmax


class RowPredictions(NamedTuple):
    probabilities: Floats
    scores: Floats  # like `probabilities`, but their argmax is the estimator's own prediction


@dataclass(frozen=True)
class RowClassifier:
    estimator: BaseEstimator
    columns: Sequence[str]
    classes: Array

    def classify_rows(self, table: Array) -> RowPredictions:
        if not len(table) or len(self.classes) == 1:
            return RowPredictions(*[np.ones((len(table), len(self.classes)))] * 2)
        if is_linear(self.estimator):
            linear_model = LinearModel.from_pipeline(self.estimator)  # which a user may have refit
            return RowPredictions(*[linear_model.predict_proba(table)] * 2)
        rows = pd.DataFrame(table, columns=self.columns, copy=False)
        probabilities = self._compute_probabilities(rows)
        if probabilities is not None and predicts_argmax(self.estimator):
            return RowPredictions(probabilities, probabilities)
        is_predicted = np.reshape(self.estimator.predict(rows), (-1, 1)) == self.classes
        if probabilities is None:
            return RowPredictions(*[is_predicted.astype(float)] * 2)
        scores = apply_threshold(self.estimator, rows, probabilities, is_predicted)
        return RowPredictions(probabilities, align_scores(scores, is_predicted))

    def _compute_probabilities(self, rows: pd.DataFrame) -> Floats | None:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(rows))
        # A one-versus-one decision function scores pairs of classes, and not classes.
        parameters = self.estimator.get_params().values()
        is_pairwise = any(isinstance(value, str) and value == "ovo" for value in parameters)
        if is_pairwise or not hasattr(self.estimator, "decision_function"):
            return None
        scores = self.estimator.decision_function(rows)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)
