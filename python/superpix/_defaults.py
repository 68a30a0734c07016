"""Default values that the functions, the estimators and the command share.

This module has no imports, so that the command can print its help without loading NumPy.
"""

DEFAULT_ALGORITHM = "cascade"
DEFAULT_COUNT = 200  # superpixels per image
DEFAULT_SUPERVOXEL_SIZE = 6  # the classifier's supervoxel width, in voxels
