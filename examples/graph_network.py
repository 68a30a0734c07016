"""Build region graphs for PyTorch Geometric's `Data(x, edge_index, edge_attr)`."""

import cv2
import numpy as np
from sklearn.datasets import load_sample_images

import superpix

images = load_sample_images().images
transformer = superpix.SuperpixelFeatures(150, compactness=25, features=("lab", "shape", "texture"))
graphs = transformer.fit(images).graphs(images)
x, edge_index, edge_attr = graphs[1]
print(x.shape, edge_index.shape, edge_attr.shape)

columns = transformer.get_feature_names_out().tolist()
centroids = x[:, [columns.index("centroid_col"), columns.index("centroid_row")]].astype(np.int32)
figure = superpix.draw_boundaries(images[1], transformer.segment(images)[1], color="black")
cv2.polylines(figure, centroids[edge_index.T], False, (255, 255, 255), 1, cv2.LINE_AA)
cv2.imwrite("graph_network.png", figure[:, :, ::-1])
