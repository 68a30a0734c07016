"""superpix.ximgproc against cv2.ximgproc, through the same calls."""

from functools import partial
from types import ModuleType

import cv2
import numpy as np

from common import Sample, create_bsds_parser, measure_min_times, print_table, read_bsds
from superpix import metrics, ximgproc


def run_slic(
    module: ModuleType, algorithm: str, lab: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    model = module.createSuperpixelSLIC(lab, getattr(module, algorithm), 20, 10.0)
    model.iterate(10)
    model.enforceLabelConnectivity(25)
    return model.getLabels(), model.getLabelContourMask(), model.getNumberOfSuperpixels()


def benchmark_module(module: ModuleType, algorithm: str, samples: list[Sample]) -> list[str]:
    measurements = []
    for image, ground_truths in samples:
        run = partial(run_slic, module, algorithm, cv2.cvtColor(image, cv2.COLOR_RGB2Lab))
        labels, contour_mask, count = run()
        assert labels.shape == contour_mask.shape == image.shape[:2]
        (seconds,) = measure_min_times([run], 1)
        accuracy = metrics.achievable_accuracy(labels, ground_truths)
        recall = metrics.boundary_recall(labels, ground_truths)
        measurements.append([count, seconds, accuracy, recall])
    count, seconds, accuracy, recall = np.mean(measurements, axis=0)
    return [
        module.__name__,
        algorithm,
        f"{labels.dtype}, {contour_mask.dtype}",
        f"{count:.0f}",
        f"{1000 * seconds:.1f}",
        f"{accuracy:.4f}",
        f"{recall:.4f}",
    ]


if __name__ == "__main__":
    arguments = create_bsds_parser(__doc__).parse_args()
    samples = read_bsds(arguments.bsds, count=arguments.images)
    print_table(
        ["Module", "Algorithm", "Label and mask dtypes", "Delivered", "ms", "ASA", "Recall"],
        (
            benchmark_module(module, algorithm, samples)
            for algorithm in ("SLIC", "SLICO")
            for module in (cv2.ximgproc, ximgproc)
        ),
    )
