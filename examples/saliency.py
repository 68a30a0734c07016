"""Weight a photo by the saliency map of each method."""

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

import superpix

image = load_sample_image("flower.jpg")
labels = superpix.segment(image)
methods = ("fusion", "manifold_ranking", "robust_background")
weighted_images = [
    image * superpix.saliency(image, labels, method=method)[:, :, None] for method in methods
]
cv2.imwrite("saliency.png", np.hstack([image, *weighted_images]).astype(np.uint8)[::2, ::2, ::-1])
