"""The segmentation algorithms and tracking, on top of the compiled core."""
