"""Classify every pixel of a photo from a few labeled strokes."""

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

from superpix import SuperpixelClassifier

image = load_sample_image("china.jpg")
strokes = {  # class: lines from (x, y) to (x, y)
    1: [((20, 30), (140, 60)), ((300, 40), (620, 90))],  # sky
    2: [((200, 90), (190, 390)), ((120, 270), (310, 260))],  # pagoda
    3: [((400, 390), (620, 330)), ((10, 390), (100, 410)), ((620, 180), (630, 260))],  # trees
    4: [((350, 230), (540, 270)), ((10, 280), (50, 290))],  # lake
}
scribbles = np.zeros(image.shape[:2], np.uint8)
for label, lines in strokes.items():
    for start, end in lines:
        cv2.line(scribbles, start, end, label, 5)

model = SuperpixelClassifier(n_segments=600, ignore_label=0).fit([image], [scribbles])
(mask,) = model.predict([image])

palette = np.uint8([[0, 0, 0], [90, 170, 255], [230, 60, 40], [40, 190, 60], [20, 40, 200]])
annotated = np.where(scribbles[:, :, None], palette[scribbles], image)
cv2.imwrite("scribbles.png", np.hstack([annotated, image // 2 + palette[mask] // 2])[:, :, ::-1])
