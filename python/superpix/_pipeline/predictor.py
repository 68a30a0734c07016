"""A classifier's part of a fitted pipeline: from table rows to each region's prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from superpix._models.row_classifier import RowClassifier, RowPredictions
from superpix._pipeline.smoothing import NeighborGraph, SameClassCurve, smooth_probabilities
from superpix._typing import Array, Floats


@dataclass(frozen=True)
class Predictor:
    classifier: RowClassifier
    same_class_curve: SameClassCurve
    verification_rows: Floats | None = None  # on which `save` checks its export of built-in trees

    @classmethod
    def from_state(cls, state: Mapping[str, Any], columns: Sequence[str]) -> Self:
        """Invert `export_state`."""
        classifier = RowClassifier(state["estimator"], columns, state["classes"])
        curve = SameClassCurve(*map(np.array, state["agreement"]))
        return cls(classifier, curve, state.get("verification_rows"))

    def export_state(self) -> dict[str, Any]:
        curve = self.same_class_curve
        return {
            "classes": self.classes,
            "agreement": [curve.differences.tolist(), curve.probabilities.tolist()],
            "estimator": self.classifier.estimator,
            "verification_rows": self.verification_rows,
        }

    @property
    def classes(self) -> Array:
        return self.classifier.classes

    def smooth_predictions(
        self, predictions: RowPredictions, graph: NeighborGraph, strength: float
    ) -> Floats:
        """Return each region's smoothed probabilities, with its class index as a last column."""
        curve = self.same_class_curve
        scores = probabilities = smooth_probabilities(
            predictions.probabilities, graph, curve, strength
        )
        if not np.array_equal(predictions.scores, predictions.probabilities):
            scores = smooth_probabilities(predictions.scores, graph, curve, strength)
        return np.column_stack([probabilities, scores.argmax(axis=1)])
