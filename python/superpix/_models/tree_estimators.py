"""The built-in tree estimators, their export to arrays, and the classifier that replaces them."""

from typing import Self

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.validation import validate_data

from superpix._models.stored_fields import get_array
from superpix._models.trees import Tree, TreeEnsemble, concatenate_trees
from superpix._typing import Array, Floats


class BuiltinForest(RandomForestClassifier):
    """The type marks "forest" as built in, also after `set_params` and `clone`."""


class BuiltinBoosting(HistGradientBoostingClassifier):
    """The type marks "boosting" as built in, also after `set_params` and `clone`."""


class StoredTreeClassifier(ClassifierMixin, BaseEstimator):
    """The `estimator_` of a loaded "forest" or "boosting" model, which predicts from arrays."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def __sklearn_clone__(self) -> BaseEstimator:
        return clone(self.estimator)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows = validate_data(self, X, ensure_all_finite=False)
        fitted = clone(self.estimator).fit(rows, y, sample_weight=sample_weight)
        return self.set_arrays(export_trees(fitted, rows), fitted.classes_, rows.shape[1])

    def set_arrays(self, arrays: dict[str, Array], classes: Array, column_count: int) -> Self:
        is_boosting = isinstance(self.estimator, BuiltinBoosting)
        self.ensemble_ = TreeEnsemble.from_arrays(arrays, is_boosting, column_count, len(classes))
        self.classes_, self.n_features_in_ = classes, column_count
        if not is_boosting:
            self.feature_importances_ = get_array(arrays, "importances", "f", column_count)
        return self

    def get_arrays(self) -> dict[str, Array]:
        arrays = {key: getattr(self.ensemble_, key) for key in TreeEnsemble.__dataclass_fields__}
        arrays["importances"] = getattr(self, "feature_importances_", None)
        return {key: array for key, array in arrays.items() if array is not None}

    def predict_proba(self, X: ArrayLike) -> Floats:
        finite = False if isinstance(self.estimator, BuiltinBoosting) else "allow-nan"
        rows = validate_data(self, X, reset=False, ensure_all_finite=finite)
        return self.ensemble_.predict_proba(rows)

    def predict(self, X: ArrayLike) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def predicts_argmax(estimator: BaseEstimator) -> bool:
    """Return whether `estimator.predict` is known to give the class of highest probability."""
    classes = (RandomForestClassifier, HistGradientBoostingClassifier, StoredTreeClassifier)
    return type(estimator) in (*classes, BuiltinForest, BuiltinBoosting)


def export_trees(estimator: BaseEstimator, training_rows: Floats) -> dict[str, Array]:
    """Return the arrays of a fitted built-in, verified against its `predict_proba`."""
    if isinstance(estimator, StoredTreeClassifier):
        return estimator.get_arrays()
    is_boosting = isinstance(estimator, BuiltinBoosting)
    arrays = _export_boosting(estimator) if is_boosting else _export_forest(estimator)
    if arrays is not None and not np.any(estimator.is_categorical_):
        shape = training_rows.shape[1], len(estimator.classes_)
        actual = TreeEnsemble.from_arrays(arrays, is_boosting, *shape).predict_proba(training_rows)
        names = getattr(estimator, "feature_names_in_", None)
        expected = estimator.predict_proba(pd.DataFrame(training_rows, columns=names))
        if np.allclose(actual, expected, rtol=0, atol=1e-9):
            return arrays
    raise TypeError(
        f"the trees of {estimator!r} cannot be exported exactly from scikit-learn "
        f"{sklearn.__version__}; fit with estimator={type(estimator).__bases__[0].__name__}(...), "
        "which is saved through skops"
    )


def _export_forest(forest: BuiltinForest) -> dict[str, Array]:
    trees = [
        Tree(
            tree.children_left == -1,
            tree.children_left,
            tree.children_right,
            tree.feature,
            tree.threshold,
            tree.missing_go_to_left,
            tree.value[:, 0],
        )
        for tree in (member.tree_ for member in forest.estimators_)
    ]
    return concatenate_trees(trees) | {"importances": forest.feature_importances_}


def _export_boosting(boosting: BuiltinBoosting) -> dict[str, Array] | None:
    """Read private attributes, since no public API gives the trees. None if they have changed."""
    try:
        baseline = boosting._baseline_prediction.ravel()
        nodes = [predictor.nodes for iteration in boosting._predictors for predictor in iteration]
        trees = list(map(Tree.from_boosting_nodes, nodes))
    except AttributeError, ValueError:
        return None
    return concatenate_trees(trees) | {"baseline": baseline}
