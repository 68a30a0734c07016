"""The group `saliency`."""

from superpix._features.group import FeatureGroup
from superpix._regions.segmented_image import SegmentedImage
from superpix._saliency import COLUMN_NAMES
from superpix._typing import Floats
lazy from superpix._saliency.columns import compute_saliency_columns


def _measure_saliency(segmented: SegmentedImage) -> Floats:
    # This wrapper defers the import of SciPy, which takes longer than computing most tables.
    return compute_saliency_columns(segmented)


SALIENCY = FeatureGroup(lambda _: COLUMN_NAMES, _measure_saliency, needs_range=True, is_local=False)
