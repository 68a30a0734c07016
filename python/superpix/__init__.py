"""Superpixels and their feature tables.

`segment` splits an image into superpixels, and `describe` measures a row of features for each.
`SuperpixelFeatures`, `SuperpixelVectorizer` and `SuperpixelClassifier` are scikit-learn estimators
that do both for many images. `save` and `load` store fitted estimators, and `metrics` scores their
results.

Examples
--------
>>> import superpix
>>> from sklearn.datasets import load_sample_image
>>> image = load_sample_image("china.jpg")
>>> superpix.describe(image, superpix.segment(image, 200)).shape
(200, 25)
"""

lazy from superpix import metrics, ximgproc
lazy from superpix._estimators.classifier import SuperpixelClassifier
lazy from superpix._estimators.features import SuperpixelFeatures
lazy from superpix._estimators.persistence.model_file import load, save
lazy from superpix._estimators.vectorizer import SuperpixelVectorizer
lazy from superpix._functions.describe import describe
lazy from superpix._functions.draw import draw_boundaries
lazy from superpix._functions.objects import boundaries, merge
lazy from superpix._functions.read import read_image, read_mask, read_volume
lazy from superpix._functions.regions import adjacency, paint, pool
lazy from superpix._functions.saliency import saliency
lazy from superpix._functions.segment import segment, segment_scales
lazy from superpix._functions.tracker import Tracker
lazy from superpix._functions.write import write_labels, write_polygons

__version__ = "0.3.0"
__all__ = [
    "SuperpixelClassifier",
    "SuperpixelFeatures",
    "SuperpixelVectorizer",
    "Tracker",
    "adjacency",
    "boundaries",
    "describe",
    "draw_boundaries",
    "load",
    "merge",
    "metrics",
    "paint",
    "pool",
    "read_image",
    "read_mask",
    "read_volume",
    "saliency",
    "save",
    "segment",
    "segment_scales",
    "write_labels",
    "write_polygons",
    "ximgproc",
]
