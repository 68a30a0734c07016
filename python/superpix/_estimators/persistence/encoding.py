"""Conversion between a model and the JSON description in its file.

A JSON object has one key, which names the type of the encoded value.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

import superpix
from superpix._estimators.base import (
    SuperpixelEstimator,
    create_settings,
    get_pipeline,
    set_pipeline,
)
from superpix._estimators.output_config import get_transform_output
from superpix._estimators.persistence.archive import Members, add_arrays, read_array
from superpix._models.builtin import (
    BUILTIN_NAMES,
    create_builtin,
    export_builtin,
    get_builtin_name,
    get_changed_parameters,
    restore_builtin,
)
from superpix._models.stored_fields import DamagedModelError, get_field
from superpix._pipeline.fitted_pipeline import FittedPipeline

_ESTIMATORS = ("SuperpixelClassifier", "SuperpixelFeatures", "SuperpixelVectorizer")
_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")  # set only for flattened images
_LEARNED_KEYS = (
    *("features", "bands", "dtype", "band_names", "band_ranges", "value_range", "channel_keys"),
    *("is_volume", "pixel_sizes", "pixel_unit", "uses_stored_units", "units", "sides"),
    *("grain_side", "map_channels"),
)
_CLASSIFIER_KEYS = ("classes", "agreement", "estimator")


def is_model(value: Any) -> bool:
    if type(value) is Pipeline:
        return any(is_model(step) for _, step in value.steps)
    return isinstance(value, SuperpixelEstimator)


@dataclass
class Encoder:
    """Collects the arrays of built-in estimators in `members`, and other objects in `objects`."""

    members: Members = field(default_factory=dict)
    objects: list[Any] = field(default_factory=list)

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict | frozendict):
            if all(isinstance(key, str) for key in value):
                return {"dict": self._encode_values(value)}
            return {"items": [self.encode(list(item)) for item in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype.kind != "T":
            return {"array": {"dtype": value.dtype.str, "values": self.encode(value.tolist())}}
        if value is superpix.boundaries:
            return {"function": "boundaries"}
        if isinstance(value, SuperpixelEstimator):
            return {"estimator": self._encode_estimator(value)}
        if is_model(value):
            return {"pipeline": self.encode(value.steps)}
        if not (callable(value) or hasattr(value, "fit") or isinstance(value, bytes)):
            if hasattr(value, "__array__"):
                return self.encode(np.asarray(value).tolist())
            if isinstance(value, Collection):
                return [self.encode(item) for item in value]
        if not any(other is value for other in self.objects):
            self.objects.append(value)
        return {"object": [other is value for other in self.objects].index(True)}

    def _encode_values(self, values: Any) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _encode_estimator(self, model: SuperpixelEstimator) -> dict[str, Any]:
        class_name = type(model).__name__
        if class_name not in _ESTIMATORS:
            raise TypeError(f"{class_name} is a subclass, which save does not support; pickle it")
        pipeline = get_pipeline(model)
        parameters = model.get_params(deep=False)
        parameters.pop("memory", None)  # a file must not choose where to write
        learned = pipeline.export_state()
        verification_rows = learned.pop("verification_rows", None)
        learned |= {key: getattr(model, key) for key in _INPUT_ATTRIBUTES if hasattr(model, key)}
        builtin_parameters, builtin_learned = {}, {}
        if name := get_builtin_name(learned.get("estimator")):
            fitted = learned.pop("estimator")
            arrays = add_arrays(self.members, export_builtin(fitted, verification_rows))
            stored = self._encode_builtin(name, fitted) | {"arrays": arrays}
            builtin_learned["estimator"] = {"builtin": stored}
            if get_builtin_name(parameters["estimator"]) == name:
                unfitted = self._encode_builtin(name, parameters.pop("estimator"))
                builtin_parameters["estimator"] = {"builtin": unfitted}
        return {
            "class": class_name,
            "parameters": self._encode_values(parameters) | builtin_parameters,
            "learned": self._encode_values(learned) | builtin_learned,
            "columns": pipeline.table_schema.columns,
            "transform_output": get_transform_output(model),
        }

    def _encode_builtin(self, name: str, estimator: BaseEstimator) -> dict[str, Any]:
        parameters = get_changed_parameters(name, clone(estimator))
        return {"name": name, "parameters": self._encode_values(parameters)}


@dataclass(frozen=True)
class Decoder:
    members: Members
    objects: list[Any]

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": dict(items)}:
                return self._decode_values(items)
            case {"items": list(items)}:
                return _create_dict(self.decode(items))
            case {"array": {"dtype": str(dtype), "values": values}}:
                return _create_array(self.decode(values), dtype)
            case {"function": "boundaries"}:
                return superpix.boundaries
            case {"pipeline": steps}:
                return _create_pipeline(self.decode(steps))
            case {"object": int(index)} if 0 <= index < len(self.objects):
                return self.objects[index]
            case {"builtin": {"name": name, "parameters": dict(items)}} if name in BUILTIN_NAMES:
                return create_builtin(name, self._decode_values(items))
            case {"estimator": {"class": name} as parts} if name in _ESTIMATORS:
                return self._decode_estimator(getattr(superpix, name)(), parts)
            case dict():
                raise DamagedModelError(f"an entry {list(value)[:1]} is unknown or invalid")
        return value

    def _decode_values(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in values.items()}

    def _decode_estimator(self, model: SuperpixelEstimator, parts: dict[str, Any]) -> Any:
        parameters = self._decode_values(get_field(parts, "parameters", dict))
        parameters.pop("memory", None)
        if unknown := parameters.keys() - model.get_params(deep=False).keys():
            raise DamagedModelError(f"{min(unknown)} is not a parameter of {parts['class']}")
        model.__dict__.update(parameters)
        learned = self._decode_values(get_field(parts, "learned", dict))
        is_classifier = "estimator" in model.get_params(deep=False)
        for key in _LEARNED_KEYS + _CLASSIFIER_KEYS * is_classifier:
            if not _is_valid_learned_value(key, get_field(learned, key)):
                raise DamagedModelError(f"the learned value {key} is invalid")
        model.__dict__.update({key: learned[key] for key in _INPUT_ATTRIBUTES if key in learned})
        columns = get_field(parts, "columns", list)
        if is_classifier:
            learned["estimator"] = self._restore_estimator(
                learned, parts["learned"]["estimator"], columns
            )
        if (output := parts.get("transform_output")) is not None:
            if not isinstance(output, str) or not hasattr(model, "set_output"):
                raise DamagedModelError(f"transform_output is {output!r}")
            model.set_output(transform=output)
        set_pipeline(model, _restore_pipeline(model, learned, columns))
        return model

    def _restore_estimator(
        self, learned: dict[str, Any], encoded: dict[str, Any], columns: list[str]
    ) -> BaseEstimator:
        estimator = learned["estimator"]
        if "builtin" in encoded:
            names = get_field(encoded["builtin"], "arrays", dict)
            arrays = {key: read_array(self.members, get_field(names, key, str)) for key in names}
            estimator = restore_builtin(estimator, arrays, learned["classes"], columns)
        column_count = getattr(estimator, "n_features_in_", len(columns))
        if column_count != len(columns):
            raise DamagedModelError(
                f"the estimator takes {column_count} columns, but the table has {len(columns)}"
            )
        return estimator


def _create_dict(items: list[Any]) -> dict[Any, Any]:
    try:
        return dict(items)
    except (TypeError, ValueError) as error:
        raise DamagedModelError(f"invalid dictionary: {error}") from error


def _create_array(values: Any, dtype: str) -> Any:
    try:
        return np.array(values, dtype)
    except (TypeError, ValueError, OverflowError, SyntaxError) as error:
        raise DamagedModelError(f"invalid array: {error}") from error


def _create_pipeline(steps: Any) -> Pipeline:
    if not _is_sequence(steps, list | tuple) or any(len(step) != 2 for step in steps):
        raise DamagedModelError("a pipeline's steps are not (name, estimator) pairs")
    return Pipeline(steps)


def _restore_pipeline(
    model: SuperpixelEstimator, learned: dict[str, Any], columns: list[str]
) -> FittedPipeline:
    try:
        pipeline = FittedPipeline.from_state(create_settings(model), learned)
        expected = pipeline.table_schema.columns
    except (TypeError, ValueError) as error:  # raised by the validation of the stored parameters
        raise DamagedModelError(error) from error
    if columns != expected:
        raise DamagedModelError("the columns do not match the features")
    return pipeline


def _is_sequence(value: Any, item_type: Any, length: int | None = None) -> bool:
    return (
        isinstance(value, list | tuple)
        and length in (None, len(value))
        and all(isinstance(item, item_type) for item in value)
    )


def _is_matrix(value: Any, row_count: int | None, column_count: int | None) -> bool:
    if not _is_sequence(value, list | tuple, row_count) or not value or not value[0]:
        return False
    return all(_is_sequence(row, Real, column_count or len(value[0])) for row in value)


def _is_valid_learned_value(key: str, value: Any) -> bool:
    """Check the type and shape of an entry of `FittedPipeline.export_state`."""
    match key:
        case "features":
            return isinstance(value, tuple) and all(
                isinstance(item, str) or callable(item) for item in value
            )
        case "bands":
            return isinstance(value, int) and value > 0
        case "dtype":
            return value in [np.dtype(code).name for code in "?bBhHiIqQefdg"]
        case "map_channels":
            return _is_sequence(value, int)
        case "classes":
            return isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 0
        case "agreement":
            return _is_matrix(value, 2, None)
        case "estimator":
            return hasattr(value, "predict") and hasattr(value, "get_params")
        case "is_volume" | "uses_stored_units":
            return isinstance(value, bool)
        case _ if value is None:
            return True
        case "band_names" | "channel_keys":
            return _is_sequence(value, str)
        case "band_ranges":
            return _is_matrix(value, None, 2)
        case "units":
            return _is_matrix(value, 2, None)
        case "value_range" | "sides":
            return _is_sequence(value, Real, 2)
        case "pixel_sizes":
            return _is_matrix(value, 3, None) and len(value[0]) in (2, 3) and np.min(value) > 0
        case "pixel_unit":
            return isinstance(value, str)
        case "grain_side":
            return isinstance(value, Real)
    return True
