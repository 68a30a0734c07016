"""Comparing an estimator's parameters, and routing those of its wrapped estimator."""

import re
from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

type Parameters = dict[str, object]


def take_snapshot(parameters: Parameters) -> Parameters:
    """Return comparable copies of `parameters`, which later changes in place do not affect."""
    return {name: _freeze_value(value) for name, value in parameters.items()}


def list_changed_names(before: Parameters, after: Parameters) -> list[str]:
    """Compare two snapshots."""
    return [
        name
        for name, value in after.items()
        if not (value is before.get(name) or value == before.get(name))
    ]


def are_equivalent(before: object, after: object) -> bool:
    """Compare snapshot values by `repr`, since copies of a splitter or partial are unequal."""
    return re.sub(r" at 0x\w+", "", repr(before)) == re.sub(r" at 0x\w+", "", repr(after))


def _freeze_value(value: object) -> object:
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float | np.floating):
        return repr(float(value))  # NaN must equal NaN, and a fraction 1.0 differs from a count 1
    if hasattr(value, "get_params"):  # a nested estimator's parameters have their own entries
        return type(value)
    if isinstance(value, Mapping):
        return tuple((key, _freeze_value(item)) for key, item in value.items())
    if isinstance(value, Collection) and np.iterable(value) and not callable(value):
        return tuple(map(_freeze_value, value))
    return value


def route_to_last_step(estimator: BaseEstimator, parameters: Parameters) -> Parameters:
    """Prefix the names that a Pipeline does not know with the name of its last step."""
    if not isinstance(estimator, Pipeline):
        return parameters
    known, (last_name, _) = estimator.get_params(), estimator.steps[-1]
    return {
        name if name.partition("__")[0] in known else f"{last_name}__{name}": value
        for name, value in parameters.items()
    }


def convert_c_to_alpha(estimator: BaseEstimator, parameters: Parameters) -> Parameters:
    """Replace each LogisticRegression's `C`, which scikit-learn deprecates, by `alpha = 1 / C`."""
    owners = {"": estimator} | estimator.get_params() | parameters
    converted = {}
    for name, value in parameters.items():
        path, separator, key = name.rpartition("__")
        owner = owners.get(path)
        # A regression that was constructed with `C` keeps using it.
        uses_alpha = isinstance(owner, LogisticRegression) and not isinstance(
            getattr(owner, "C", None), Real
        )
        if key == "C" and uses_alpha:
            if not isinstance(value, Real) or not float(value) > 0:
                raise ValueError(f"estimator__{name} is {value!r}; pass a positive number")
            name, value = f"{path}{separator}alpha", 1 / float(value)
        converted[name] = value
    return converted
