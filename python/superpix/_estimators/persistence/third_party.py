"""A caller's own estimators and functions in a saved model, through skops."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import sklearn
import skops.io
from sklearn.base import BaseEstimator
from sklearn.ensemble import BaseEnsemble
from sklearn.pipeline import Pipeline

from superpix._estimators.persistence.encoding import is_model
from superpix._models.stored_fields import DamagedModelError, ModelFileError

# Parts of scikit-learn's common classifiers that skops does not trust by default. The first two
# hold indices that are followed unchecked, so `_validate_tree` checks them.
_TRUSTED = (
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "numpy.dtype",
)


def dump_objects(objects: list[Any]) -> tuple[bytes, list[str]]:
    """Return the skops archive of `objects`, and the names that loading it must trust."""
    try:
        data = skops.io.dumps(objects)
        untrusted_types = skops.io.get_untrusted_types(data=data)
    except Exception as error:  # skops calls the objects' own methods, which may raise anything
        raise TypeError(
            f"the model cannot be saved ({error}); use named functions at the top of a module, "
            "not lambdas or network objects"
        ) from error
    if own_types := [name for name in untrusted_types if name.startswith("superpix.")]:
        raise TypeError(
            f"the model cannot be saved: {own_types[0]} is in an object other than a Pipeline"
        )
    return data, untrusted_types


def load_objects(data: bytes, trusted: list[Any], sklearn_version: str | None) -> list[Any]:
    """`sklearn_version` is the version that saved `data`."""
    names = [
        item if isinstance(item, str) else f"{item.__module__}.{item.__name__}" for item in trusted
    ]
    try:
        untrusted_types = skops.io.get_untrusted_types(data=data)
        unknown = sorted(set(untrusted_types).difference(_TRUSTED, names))
        objects = None if unknown else skops.io.loads(data, untrusted_types)
    except Exception as error:  # as in `dump_objects`
        raise _create_load_error(error, sklearn_version) from error
    if unknown:
        has_changed = sklearn_version not in (None, sklearn.__version__)
        raise ModelFileError(
            f"the model uses {', '.join(unknown)}, which is not trusted; if you trust it, pass "
            f"trusted={unknown}, or --trust to the command"
            + f" ({_describe_versions(sklearn_version)})"
            * has_changed
        )
    if not isinstance(objects, list):
        raise DamagedModelError("objects.skops holds no list")
    parts = list(_iterate_objects(objects, 0, False, set()))
    for part, column_count in parts:
        _validate_tree(part, column_count)
    for part, _ in parts:
        if isinstance(part, Pipeline):
            _validate_step_widths(part)
    return objects


def verify_prediction(model: Any, sklearn_version: str | None) -> None:
    """Predict one row, since another version's estimator may load and then lack an attribute."""
    if sklearn_version in (None, sklearn.__version__):
        return
    if type(model) is Pipeline:
        model = model[-1]
    estimator: Any = getattr(model, "estimator_", None) if is_model(model) else model
    names = getattr(estimator, "feature_names_in_", None)
    if not hasattr(estimator, "predict") or not hasattr(estimator, "n_features_in_"):
        return
    row = np.ones((1, estimator.n_features_in_))
    try:
        with suppress(ValueError):  # the estimator may reject these particular values
            estimator.predict(row if names is None else pd.DataFrame(row, columns=names))
    except (AttributeError, KeyError, TypeError) as error:
        raise _create_load_error(error, sklearn_version) from error


def _describe_versions(sklearn_version: str | None) -> str:
    return (
        f"saved with scikit-learn {sklearn_version or 'of an unknown version'}, and "
        f"{sklearn.__version__} is installed"
    )


def _create_load_error(error: Exception, sklearn_version: str | None) -> ModelFileError:
    advice = (
        "every function and class that the model uses must be importable by name, so no lambdas"
        if sklearn_version in (None, sklearn.__version__)
        else "install the saved version, or fit the model again"
    )
    return ModelFileError(
        f"skops cannot restore its estimator or functions ({error!r}). It was "
        f"{_describe_versions(sklearn_version)}; {advice}"
    )


def _iterate_objects(
    value: Any, column_count: int, in_ensemble: bool, seen: set[tuple[int, int, bool]]
) -> Iterator[tuple[Any, int]]:
    """Yield every nested object, with the number of columns that it can receive.

    An estimator validates its input against its `n_features_in_`. An ensemble may bypass that
    validation in its members, so they cannot claim more columns than the ensemble has.
    """
    if (id(value), column_count, in_ensemble) in seen:
        return
    seen.add((id(value), column_count, in_ensemble))
    yield value, column_count
    children: Any = ()
    if isinstance(value, list | tuple | dict):
        children = value.values() if isinstance(value, dict) else value
    elif isinstance(value, np.ndarray):
        children = value.flat if value.dtype.hasobject else ()
    elif isinstance(value, BaseEstimator) or (not callable(value) and hasattr(value, "__dict__")):
        children, declared = vars(value).values(), vars(value).get("n_features_in_")
        if not isinstance(declared, int | np.integer):
            declared = 0 if isinstance(value, BaseEstimator) else column_count
        column_count = min(int(declared), column_count) if in_ensemble else int(declared)
        in_ensemble = isinstance(value, BaseEnsemble)
    for child in children:
        yield from _iterate_objects(child, column_count, in_ensemble, seen)


def _validate_step_widths(pipeline: Pipeline) -> None:
    """Reject a step that expects more columns than the step before it produces."""
    for (_, previous), (name, step) in pairwise(pipeline.steps):
        try:
            actual_count, expected_count = (
                len(previous.get_feature_names_out()),
                step.n_features_in_,
            )
        except AttributeError, TypeError, ValueError:  # an unfitted step, or one without names
            continue
        if expected_count > actual_count:
            raise DamagedModelError(
                f"step {name} takes {expected_count} columns, but gets {actual_count}"
            )


def _validate_tree(tree: Any, column_count: int) -> None:
    """Check that each branch tests an existing column, and that its children are later nodes."""
    if type(tree).__name__ == "Tree" and 0 < tree.node_count <= tree.capacity:
        left, right, tested_columns = tree.children_left, tree.children_right, tree.feature
        is_leaf = left == -1
    elif type(tree).__name__ == "TreePredictor" and len(nodes := tree.nodes):
        left, right, tested_columns = nodes["left"], nodes["right"], nodes["feature_idx"]
        is_leaf = nodes["is_leaf"] > 0
        bitsets = min(len(tree.raw_left_cat_bitsets), len(tree.binned_left_cat_bitsets))
        tested_columns = np.where(
            nodes["is_categorical"] & (nodes["bitset_idx"] >= bitsets), -1, tested_columns
        )
    elif type(tree).__name__ in ("Tree", "TreePredictor"):
        raise DamagedModelError("a tree has no nodes")
    else:
        return
    has_later_children = (np.minimum(left, right) > np.arange(len(left))) & (
        np.maximum(left, right) < len(left)
    )
    if not (
        is_leaf | (has_later_children & (tested_columns >= 0) & (tested_columns < column_count))
    ).all():
        raise DamagedModelError(
            f"a tree has an invalid child index, or tests a column beyond the {column_count} given"
        )
