"""The estimators that `SuperpixelClassifier` and the command select by name."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from superpix._models.linear import create_linear, export_linear, is_linear, restore_linear
from superpix._typing import Array, Floats
lazy from superpix._models.tree_estimators import (
    BuiltinBoosting,
    BuiltinForest,
    StoredTreeClassifier,
    export_trees,
)

BUILTIN_NAMES = ("linear", "forest", "boosting")


def create_estimator(estimator: BaseEstimator | str | None) -> BaseEstimator:
    """Return a new unfitted estimator for a value of the parameter `estimator`."""
    match estimator:
        case None | "linear":
            return create_linear()
        case "forest":
            return BuiltinForest(min_samples_leaf=3, random_state=0)
        case "boosting":
            return BuiltinBoosting(early_stopping=False, l2_regularization=1, random_state=0)
        case str():
            raise ValueError(f"estimator is {estimator!r}; pass one of {BUILTIN_NAMES}")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise TypeError(f"estimator is {estimator!r}; pass a classifier, or one of {BUILTIN_NAMES}")
    return clone(estimator)


def get_builtin_name(estimator: object) -> str | None:
    """Return the name of a built-in estimator object, whatever its parameters, or else None."""
    if is_linear(estimator):
        return "linear"
    if type(estimator) is StoredTreeClassifier:
        return get_builtin_name(estimator.estimator)
    return {BuiltinForest: "forest", BuiltinBoosting: "boosting"}.get(type(estimator))


def get_default_parameters(name: str) -> dict[str, Any]:
    """Return the parameters that `set_params` can change. A Pipeline's are those of its steps."""
    parameters = create_estimator(name).get_params()
    return {key: value for key, value in parameters.items() if name != "linear" or "__" in key}


def get_changed_parameters(name: str, estimator: BaseEstimator) -> dict[str, Any]:
    """Return the parameters of `estimator` that differ from those of the built-in `name`."""
    parameters = estimator.get_params()
    return {
        key: parameters[key]
        for key, default in get_default_parameters(name).items()
        if repr(parameters[key]) != repr(default)
    }


def create_builtin(name: str, parameters: dict[str, Any]) -> BaseEstimator:
    """Skip `parameters` that this scikit-learn lacks, since they affect only a later `fit`."""
    known = get_default_parameters(name)
    return create_estimator(name).set_params(
        **{key: value for key, value in parameters.items() if key in known}
    )


def export_builtin(estimator: BaseEstimator, training_rows: Floats) -> dict[str, Array]:
    if is_linear(estimator):
        return export_linear(estimator)
    return export_trees(estimator, training_rows)


def restore_builtin(
    estimator: BaseEstimator, arrays: dict[str, Array], classes: Array, columns: list[str]
) -> BaseEstimator:
    """Return the fitted form of the unfitted built-in `estimator`, validating `arrays`."""
    names = np.array(columns, object)
    if is_linear(estimator):
        return restore_linear(estimator, arrays, classes, names)
    classifier = StoredTreeClassifier(estimator).set_arrays(arrays, classes, len(columns))
    classifier.feature_names_in_ = names
    return classifier
