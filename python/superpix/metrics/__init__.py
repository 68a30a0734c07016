"""Quality metrics for superpixels, predicted class masks and saliency maps."""

from superpix.metrics.classification import iou, iou_scorer
from superpix.metrics.saliency import max_f_measure
from superpix.metrics.segmentation import (
    achievable_accuracy,
    boundary_recall,
    compactness,
    explained_variation,
    undersegmentation_error,
)

__all__ = [
    "achievable_accuracy",
    "boundary_recall",
    "compactness",
    "explained_variation",
    "iou",
    "iou_scorer",
    "max_f_measure",
    "undersegmentation_error",
]
