"""usage: vigra_features.py DIRECTORY

Print the median time in seconds of vigra's extractRegionFeatures on the .npz files in DIRECTORY.
baselines.py runs this script under another interpreter, because conda-forge builds vigra only for
older Python versions. The script therefore cannot import superpix or common.py.
"""

import sys
import timeit
from pathlib import Path

import numpy as np
import vigra

# The features that correspond to the default columns of superpix.describe.
FEATURES = [
    *("Mean", "Variance", "Minimum", "Maximum"),
    *("Count", "RegionCenter", "Coord<Minimum>", "Coord<Maximum>", "RegionRadii", "RegionAxes"),
]


def time_region_features(path: Path) -> float:
    """Return the minimum of three times. The conversion to vigra's dtypes is not timed."""
    with np.load(path) as arrays:
        image = vigra.taggedView(arrays["image"].astype(np.float32), "yxc")
        labels = vigra.taggedView(arrays["labels"].astype(np.uint32), "yx")

    def extract_features() -> list[np.ndarray]:
        accumulator = vigra.analysis.extractRegionFeatures(image, labels, FEATURES)
        return [accumulator[name] for name in FEATURES]

    return min(timeit.repeat(extract_features, number=1, repeat=3))


if __name__ == "__main__":
    print(np.median([time_region_features(path) for path in Path(sys.argv[1]).glob("*.npz")]))
