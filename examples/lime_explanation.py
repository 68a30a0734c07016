"""Use superpix as LIME's `segmentation_fn`. Without LIME, occlude one superpixel at a time."""

from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

import superpix

image = load_sample_image("flower.jpg")[::3, ::3]
segmentation_fn = partial(superpix.segment, n_segments=40)


def predict_probabilities(images):
    """Return the probabilities of "other" and "orange", as a placeholder for a real model."""
    red, _, blue = np.moveaxis(np.asarray(images, float), -1, 0)
    orange = (red > blue + 80).mean(axis=(1, 2))
    return np.column_stack([1 - orange, orange])


if find_spec("lime"):
    from lime.lime_image import LimeImageExplainer

    explanation = LimeImageExplainer(random_state=0).explain_instance(
        image, predict_probabilities, hide_color=0, num_samples=200, segmentation_fn=segmentation_fn
    )
    labels = explanation.segments
    weights = np.array([weight for _, weight in sorted(explanation.local_exp[1])])
else:
    labels = segmentation_fn(image)
    occluded_images = [image * (labels != label)[:, :, None] for label in range(labels.max() + 1)]
    weights = predict_probabilities([image])[0, 1] - predict_probabilities(occluded_images)[:, 1]

brightness = superpix.paint(0.2 + 0.8 * (weights / weights.max()).clip(0), labels)
figure = superpix.draw_boundaries((image * brightness[:, :, None]).astype(np.uint8), labels)
cv2.imwrite("lime_explanation.png", figure[:, :, ::-1])
