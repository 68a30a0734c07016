"""Segment a photo, compute its feature table, and draw the boundaries and mean colors."""

import cv2
from sklearn.datasets import load_sample_image

import superpix

image = load_sample_image("china.jpg")
labels = superpix.segment(image, 300)
table = superpix.describe(image, labels, channel_names=["red", "green", "blue"])
print(table.head())

means = superpix.paint(table[["mean_red", "mean_green", "mean_blue"]], labels).astype("uint8")
figure = cv2.hconcat([superpix.draw_boundaries(image, labels), means])
cv2.imwrite("first_table.png", cv2.cvtColor(figure, cv2.COLOR_RGB2BGR))
