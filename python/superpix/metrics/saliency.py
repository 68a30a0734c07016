"""Metrics of the quality of saliency maps."""

import numpy as np

from superpix._inputs.class_maps import to_class_map
from superpix._inputs.pixel_maps import open_map
from superpix._typing import Floats, MapLike, Maps
from superpix._validation import validate_non_negative
from superpix.metrics._map_lists import to_map_list


def max_f_measure(maps: Maps, masks: Maps, *, beta_squared: float = 0.3) -> float:
    """Compute the maximum F-measure of saliency maps over 256 thresholds.

    As in the saliency literature, each map is min-max normalized to the range 0 to 255, and
    precision and recall are averaged over the images before they are combined.

    Parameters
    ----------
    maps : array-like of shape (H, W) or path, or a list of them
        The saliency maps. Higher values mean more salient pixels.
    masks : array-like of shape (H, W) or path, or a list of them
        The ground-truth mask of each map, which is 0 or black outside the object.
    beta_squared : float, default=0.3
        The weight of recall relative to precision.

    Returns
    -------
    score : float
        The F-measure, from 0 to 1. Higher is better.

    Examples
    --------
    >>> from superpix import metrics
    >>> metrics.max_f_measure([[0.1, 0.9]], [[0, 1]])
    1.0
    """
    map_list, mask_list = to_map_list(maps), to_map_list(masks)
    if len(map_list) != len(mask_list):
        raise ValueError(
            f"there are {len(map_list)} maps and {len(mask_list)} masks; pass one mask per map"
        )
    curves = list(map(_compute_precision_recall, map_list, mask_list, strict=True))
    precision, recall = np.mean(curves, axis=0)
    weight = validate_non_negative("beta_squared", beta_squared)
    scores = (1 + weight) * precision * recall / np.maximum(weight * precision + recall, 1e-12)
    return float(np.max(scores))


def _compute_precision_recall(saliency_map: MapLike, mask: MapLike) -> tuple[Floats, Floats]:
    """Return the precision and the recall at 256 thresholds, in descending order of threshold."""
    with open_map("a map", saliency_map, spatial_ndim=2) as source:
        values = np.ma.filled(source.read_values()[..., 0].astype(float), 0)
    if not np.isfinite(values).all():
        raise ValueError("maps contains NaN or infinity; pass finite values")
    is_object = to_class_map(mask, source.metadata).find_foreground()
    quantized = np.rint((values - values.min()) / (np.ptp(values) or 1) * 255).astype(int)
    true_positives, positives = (
        np.bincount(levels, minlength=256)[::-1].cumsum()
        for levels in (quantized[is_object], quantized.ravel())
    )
    precision = true_positives / np.maximum(positives, 1)
    return precision, true_positives / np.maximum(true_positives[-1], 1)
