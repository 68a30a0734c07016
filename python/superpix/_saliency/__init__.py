"""Unsupervised saliency. Each method has a module, and all of them read a `RegionGraph`."""

# The columns of the feature group `saliency`, in the order in which columns.py computes them.
COLUMN_NAMES = [
    *("global_contrast", "local_contrast", "border_contrast", "center_distance"),
    *("boundary_connectivity", "manifold_ranking", "robust_background"),
    *("border_ranking", "border_distance", "diffusion_spread", "color_spread", "saliency"),
]
