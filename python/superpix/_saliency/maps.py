"""The saliency map of an image, by any of the `METHODS`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from superpix._image.image import Image
from superpix._regions.regions import to_regions
from superpix._regions.segmented_image import SegmentedImage
from superpix._saliency.background import compute_robust_background
from superpix._saliency.fusion import compute_fusion
from superpix._saliency.graph import score_regions
from superpix._saliency.margins import mask_margins
from superpix._saliency.ranking import compute_manifold_ranking
from superpix._segmentation.segmenter import Segmenter
from superpix._validation import reject_volume

METHODS = frozendict(
    fusion=compute_fusion,
    manifold_ranking=compute_manifold_ranking,
    robust_background=compute_robust_background,
)


def compute_saliency_map(
    image: Image, segmenter: Segmenter, method: str, labels: ArrayLike | None = None
) -> NDArray[np.float32]:
    reject_volume("saliency", image.shape)
    image = mask_margins(image)  # before segmentation, so that the margins get no superpixels
    ranges = segmenter.normalization.get_declared_ranges(image.channel_count, image.dtype)
    if labels is None:
        segmented = SegmentedImage.from_segmentation(image, segmenter.segment(image), ranges)
    else:
        regions = to_regions(labels, image.metadata).restrict(image.valid)
        boundary_map = (
            segmenter.prepare_input(image).boundary_map if segmenter.uses_boundary_map else None
        )
        segmented = SegmentedImage(image, regions, ranges, boundary_map=boundary_map)
    scores = score_regions(segmented, METHODS[method])
    return segmented.regions.paint(scores.astype(np.float32))
