"""Classify a photo's pixels from a few labeled points and a pretrained network's features.

It needs `pip install torch transformers`, and downloads DINOv2-small (88 MB) on its first run.
"""

from functools import cache

import cv2
import numpy as np
import torch
from sklearn.datasets import load_sample_image
from transformers import AutoModel

import superpix

PATCH_SIZE = 14  # in pixels
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet channel statistics


@cache
def load_network():
    return AutoModel.from_pretrained("facebook/dinov2-small")


def compute_dino_features(image, patch_count=32):
    """Return 384 features for each patch, with `patch_count` patches along the longer axis."""
    rows, columns = (
        max(1, round(patch_count * length / max(image.shape[:2]))) for length in image.shape[:2]
    )
    resized = cv2.resize(
        image, (columns * PATCH_SIZE, rows * PATCH_SIZE), interpolation=cv2.INTER_AREA
    )
    standardized = torch.tensor((resized / 255 - MEAN) / STD, dtype=torch.float32)
    batch = standardized.permute(2, 0, 1)[None]
    with torch.inference_mode():
        return load_network()(batch).last_hidden_state[0, 1:].reshape(rows, columns, -1)


if __name__ == "__main__":
    image = load_sample_image("china.jpg")
    points = {  # class: (x, y)
        1: [(60, 40), (340, 130)],  # sky
        2: [(200, 110), (190, 260)],  # pagoda
        3: [(560, 360), (600, 200)],  # trees
        4: [(450, 260), (40, 290)],  # lake
    }
    scribbles = np.zeros(image.shape[:2], np.uint8)
    for label, centers in points.items():
        for center in centers:
            cv2.circle(scribbles, center, 8, label, -1)

    model = superpix.SuperpixelClassifier(
        features=("lab", compute_dino_features), algorithm="learned", ignore_label=0
    )
    (mask,) = model.fit([image], [scribbles]).predict([image])

    palette = np.uint8([[0, 0, 0], [90, 170, 255], [230, 60, 40], [40, 190, 60], [20, 40, 200]])
    annotated = np.where(scribbles[:, :, None], palette[scribbles], image)
    cv2.imwrite(
        "deep_features.png", np.hstack([annotated, image // 2 + palette[mask] // 2])[:, :, ::-1]
    )
