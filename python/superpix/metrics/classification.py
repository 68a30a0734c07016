"""Metrics of the quality of predicted class masks."""

import numpy as np
lazy import pandas as pd
lazy from sklearn.base import BaseEstimator
lazy from sklearn.pipeline import Pipeline

from superpix._docstrings import fill_docstring
from superpix._errors import ErrorSource
from superpix._image.class_map import parse_ignored_labels
from superpix._inputs.adapters import get_source_name
from superpix._inputs.class_maps import needs_color_names, to_class_map
from superpix._inputs.pixel_maps import open_map
from superpix._regions.confusion import ConfusionCounter
from superpix._typing import ClassLabels, ImageLike, Images, Maps
from superpix._validation import validate_choice
from superpix.metrics._map_lists import to_map_list


def iou(
    truths: Maps,
    predictions: Maps,
    *,
    ignore_label: ClassLabels | None = None,
    average: str | None = "macro",
) -> float | pd.Series:
    """Compute the intersection over union (Jaccard index) of predicted class masks.

    The pixels of all images are pooled before the score of each class is computed.

    Parameters
    ----------
    truths : array-like of shape (H, W) or path, or a list of them
        The ground-truth class masks, as arrays or as files that `read_mask` can read. Volumes are
        also accepted.
    predictions : array-like of shape (H, W) or path, or a list of them
        The predicted class masks, one per ground-truth mask.
    ignore_label : scalar or list, optional
        Pixels with this ground-truth class, or with any class in this list, are ignored. Pixels
        that are masked or NaN in either mask are always ignored.
    average : {"macro", "weighted", "micro"} or None, default="macro"
        How to combine the classes that occur in `truths` or `predictions`:

        - "macro": the unweighted mean of their scores.
        - "weighted": the mean of their scores, weighted by their ground-truth pixel counts.
        - "micro": the sum of their intersections divided by the sum of their unions.
        - None: return the score of each class.

    Returns
    -------
    score : float or pandas.Series
        The score, from 0 to 1. Higher is better. If `average` is None, a Series indexed by class.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.iou([[0, 0, 1, 1]], [[0, 1, 1, 1]], average=None).round(2).to_dict()
    {0: 0.5, 1: 0.67}
    """
    if average is not None:
        validate_choice("average", average, ("macro", "weighted", "micro"))
    truth_list, prediction_list = to_map_list(truths), to_map_list(predictions)
    if len(truth_list) != len(prediction_list):
        raise ValueError(
            f"there are {len(truth_list)} truths and {len(prediction_list)} predictions; pass one "
            "prediction per ground-truth mask"
        )
    confusion, ignored = ConfusionCounter(), parse_ignored_labels(ignore_label)
    by_color = needs_color_names(truth_list + prediction_list, ignored)
    for index, (truth, prediction) in enumerate(zip(truth_list, prediction_list, strict=True)):
        with ErrorSource(get_source_name(truth, index)):
            expected = to_class_map(truth, by_color=by_color)
            with open_map("the prediction", prediction, expected.metadata) as source:
                confusion.add_masks(
                    expected.ignore(ignored), to_class_map(source, by_color=by_color)
                )
    counts = confusion.get_class_counts(ignored)
    scores = counts.intersection / counts.union
    if average is None:
        return pd.Series(scores, counts.classes, name="iou")
    weights = {"macro": None, "weighted": counts.true, "micro": counts.union}[average]
    return float(np.average(scores, weights=weights))


@fill_docstring
def iou_scorer(estimator: BaseEstimator, X: Images, y: Images) -> float:
    """Score a classifier by its mean `iou`. Pass this function as scikit-learn's `scoring`.

    Parameters
    ----------
    estimator : estimator
        A fitted `SuperpixelClassifier`, or a Pipeline or parameter search whose last step is one.
        Pixels of the classifier's `ignore_label` are ignored.
    {X}
    y : list of array-like or paths
    {masks}

    Returns
    -------
    score : float
        The mean intersection over union, from 0 to 1. Higher is better.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> from sklearn.model_selection import cross_val_score
    >>> images = load_sample_images().images
    >>> masks = [image.mean(axis=2) > 110 for image in images]
    >>> model, scoring = superpix.SuperpixelClassifier(), superpix.metrics.iou_scorer
    >>> cross_val_score(model, images, masks, scoring=scoring, cv=2).shape
    (2,)
    """
    classifier = _get_final_estimator(getattr(estimator, "best_estimator_", estimator))
    ignored = getattr(classifier, "ignore_label", None)
    # `predict` assigns `ignore_label` only to no-data pixels, which `score` ignores too.
    predictions = [
        to_class_map(classes, spatial_ndim=classes.ndim)
        .ignore(parse_ignored_labels(ignored))
        .to_array()
        for classes in estimator.predict(X)
    ]
    truths: list[ImageLike] = list(y)
    return float(iou(truths, predictions, ignore_label=ignored))


def _get_final_estimator(estimator: BaseEstimator) -> BaseEstimator:
    """Return the last step of a Pipeline, which may be nested, or else `estimator` itself."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator
