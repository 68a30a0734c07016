"""What the estimators share: the link between their parameters and a `FittedPipeline`."""

from contextlib import suppress
from dataclasses import fields
from pickle import UnpicklingError
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from superpix import __version__
from superpix._estimators.parameters import (
    Parameters,
    are_equivalent,
    list_changed_names,
    take_snapshot,
)
from superpix._estimators.samples import to_samples
from superpix._pipeline.fitted_pipeline import FittedPipeline
from superpix._pipeline.image_reader import Sample
from superpix._pipeline.settings import OutputKind, PipelineSettings
from superpix._typing import Images, MapFunction, ValueRanges

_SETTING_NAMES = frozenset(field.name for field in fields(PipelineSettings))


class SuperpixelEstimator(BaseEstimator):
    _output_kind: ClassVar[OutputKind]
    # What `fit` learns depends on these. The other parameters take effect whenever they are set.
    _fit_parameter_names: ClassVar[tuple[str, ...]] = (
        "features",
        "color_space",
        "value_range",
        "spacing",
    )

    @property
    def features_(self) -> tuple[str | MapFunction, ...]:
        return self._get_fitted_pipeline().profile.features

    @property
    def n_bands_(self) -> int:
        return self._get_fitted_pipeline().profile.schema.channel_count

    @property
    def dtype_(self) -> str:
        return self._get_fitted_pipeline().profile.schema.dtype.name

    @property
    def band_names_(self) -> tuple[str, ...] | None:
        return self._get_fitted_pipeline().profile.schema.channel_names

    @property
    def band_ranges_(self) -> ValueRanges | None:
        return self._get_fitted_pipeline().profile.channel_ranges

    @property
    def value_range_(self) -> tuple[float, float] | None:
        return self._get_fitted_pipeline().profile.value_range

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = self.image_shape is not None
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_pipeline" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        # With plain values in place of private classes, any version can reach the check below.
        state: dict[str, Any] = self.__dict__ | {"_superpix_version": __version__}
        if pipeline := state.get("_pipeline"):
            # A parameter that was replaced after `fit` may not be picklable.
            with suppress(TypeError, ValueError):
                pipeline = get_pipeline(self)
                state["_parameter_snapshot"] = _snapshot_parameters(self)
            state["_pipeline"] = vars(pipeline.settings), pipeline.export_state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.get("_superpix_version", "0.1.0")) != __version__:
            raise UnpicklingError(
                f"this estimator was pickled by superpix {version}, and this is {__version__}; "
                "load it with that version, or fit it again"
            )
        self.__dict__.update(state)
        del self._superpix_version
        if "_pipeline" in state:
            settings, learned = state["_pipeline"]
            self._pipeline = FittedPipeline.from_state(PipelineSettings(**settings), learned)

    def _get_fitted_pipeline(self) -> FittedPipeline:
        """Return the pipeline with the settings of `fit`. `get_pipeline` applies later changes."""
        check_is_fitted(self)
        return self._pipeline

    def _validate_own_parameters(self) -> None:
        """Validate the parameters that are not settings of the pipeline, if there are any."""

    def _start_fit(self, X: Images) -> tuple[list[Sample], PipelineSettings]:
        """Discard the fitted state, so that a failed `fit` leaves the estimator unfitted."""
        self.__dict__.pop("_pipeline", None)
        settings = create_settings(self)
        return to_samples(self, X, reset=True), settings

    def _start_prediction(self, X: Images) -> tuple[FittedPipeline, list[Sample]]:
        return get_pipeline(self), to_samples(self, X, reset=False)


def create_settings(estimator: SuperpixelEstimator) -> PipelineSettings:
    """Validate the parameters of `estimator`, and return them as a pipeline's settings."""
    estimator._validate_own_parameters()
    settings = _get_setting_values(estimator)
    if estimator.image_shape is not None and estimator.channel_axis == "auto":
        settings["channel_axis"] = -1
    return PipelineSettings(output_kind=estimator._output_kind, **settings)


def _get_setting_values(estimator: SuperpixelEstimator) -> dict[str, Any]:
    """Read the attributes, since `get_params` omits those that a subclass's constructor sets."""
    return {name: value for name, value in vars(estimator).items() if name in _SETTING_NAMES}


def _snapshot_parameters(estimator: SuperpixelEstimator) -> Parameters:
    return take_snapshot(_get_setting_values(estimator) | estimator.get_params())


def set_pipeline(estimator: SuperpixelEstimator, pipeline: FittedPipeline) -> None:
    """Make `estimator` fitted. `pipeline` must have its current parameters as settings."""
    estimator._pipeline = pipeline
    estimator._parameter_snapshot = _snapshot_parameters(estimator)


def get_pipeline(estimator: SuperpixelEstimator) -> FittedPipeline:
    """Return the fitted pipeline of `estimator`, with its current parameters."""
    pipeline = estimator._get_fitted_pipeline()
    before, after = estimator._parameter_snapshot, _snapshot_parameters(estimator)
    changed = list_changed_names(before, after)
    if not changed:
        return pipeline
    stale = [
        name
        for name in changed
        if name.partition("__")[0] in estimator._fit_parameter_names
        and not are_equivalent(before.get(name), after[name])
    ]
    if (estimator.region_size is None) != (pipeline.settings.region_size is None):
        stale.append("region_size")
    if stale:
        raise NotFittedError(f"{min(stale)} was changed after fit; call fit again")
    return FittedPipeline.from_profile(
        create_settings(estimator), pipeline.profile, pipeline.predictor
    )


def validate_input_features(
    estimator: SuperpixelEstimator, input_features: ArrayLike | None
) -> None:
    """Check the argument of `get_feature_names_out` against the flattened rows seen in `fit`."""
    if input_features is None:
        return
    names = np.asarray(input_features, object)
    if not np.array_equal(getattr(estimator, "feature_names_in_", names), names):
        raise ValueError("input_features is not equal to feature_names_in_")
    if (count := getattr(estimator, "n_features_in_", len(names))) != len(names):
        raise ValueError(
            f"input_features should have length equal to number of features ({count}), "
            f"got {len(names)}"
        )
