"""Time and accuracy against fast-slic, OpenCV and scikit-image, at equal superpixel counts."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
lazy import matplotlib.pyplot as plt

import superpix
from common import (
    Sample,
    create_bsds_parser,
    measure_min_times,
    print_table,
    read_bsds,
    run_fast_slic,
    run_opencv_scan_segment,
    run_opencv_slic,
    run_regionprops,
    run_skimage_slic,
)
from superpix import metrics
from superpix._regions.regions import find_boundary_pixels
from superpix._segmentation.algorithms import ALGORITHMS

type SegmentFunction = Callable[[np.ndarray, int], np.ndarray]

BASELINES = {
    "fast-slic (AVX2)": run_fast_slic,
    "OpenCV ScanSegment": run_opencv_scan_segment,
    "OpenCV SLIC": run_opencv_slic,
    "scikit-image slic": run_skimage_slic,
}
METHODS = {
    f"superpix {name}": partial(superpix.segment, algorithm=name) for name in ALGORITHMS
} | BASELINES
TIMED_IMAGE_COUNT = 20
DESCRIBE_SEGMENT_COUNT = 200


@dataclass(frozen=True)
class Accuracy:
    """The count that was requested for each image, and the metrics' means over the images."""

    requested_counts: list[int]
    delivered_count: float
    achievable_accuracy: float
    undersegmentation_error: float
    boundary_recall: float
    boundary_density: float


def count_labels(labels: np.ndarray) -> int:
    return np.count_nonzero(np.bincount(labels.ravel() + 1))  # fast-slic can return -1.


def match_delivered_count(
    segment: SegmentFunction, images: list[np.ndarray], target_count: int
) -> tuple[list[int], list[np.ndarray]]:
    """Return a requested count and labels for each image, with `target_count` labels on average.

    OpenCV and scikit-image seed a grid with an integer step, so no single request gives the target.
    The search therefore moves one image at a time to the next grid step, until the mean delivered
    count crosses the target. The result mixes at most two adjacent steps.
    """
    pixel_count = images[0].shape[0] * images[0].shape[1]

    estimate = target_count
    for _ in range(2):
        delivered = np.mean([count_labels(segment(image, estimate)) for image in images[::10]])
        estimate = round(estimate * target_count / delivered)
    grid_step = max(2, round(np.sqrt(pixel_count / estimate)))

    requested_counts = [round(pixel_count / grid_step**2)] * len(images)
    label_maps = list(map(segment, images, requested_counts, strict=True))
    excess = sum(map(count_labels, label_maps)) - target_count * len(images)
    direction = 1 if excess > 0 else -1
    order = np.random.default_rng(0).permutation(len(images))
    while 2 <= (grid_step := grid_step + direction) <= np.sqrt(pixel_count):
        for index in order:
            if excess * direction <= 0:
                return requested_counts, label_maps
            excess -= count_labels(label_maps[index])
            requested_counts[index] = round(pixel_count / grid_step**2)
            label_maps[index] = segment(images[index], requested_counts[index])
            excess += count_labels(label_maps[index])
    raise SystemExit(f"{segment.__name__} cannot deliver {target_count} superpixels per image")


def measure_accuracy(name: str, samples: list[Sample], count: int) -> Accuracy:
    print(f"Scoring {name} at {count} superpixels", file=sys.stderr, flush=True)
    images = [image for image, _ in samples]
    if name in BASELINES:
        requested_counts, label_maps = match_delivered_count(METHODS[name], images, count)
    else:
        requested_counts = [count] * len(images)
        label_maps = map(METHODS[name], images, requested_counts, strict=True)
    scores = [
        (
            count_labels(labels),
            metrics.achievable_accuracy(labels, ground_truths),
            metrics.undersegmentation_error(labels, ground_truths),
            metrics.boundary_recall(labels, ground_truths),
            find_boundary_pixels(labels).mean(),
        )
        for labels, (_, ground_truths) in zip(label_maps, samples, strict=True)
    ]
    return Accuracy(requested_counts, *np.mean(scores, axis=0).tolist())


def load_or_measure_accuracy(
    name: str, samples: list[Sample], count: int, cache_directory: Path | None
) -> Accuracy:
    if cache_directory is None:
        return measure_accuracy(name, samples, count)
    path = cache_directory / f"{name}, {count} superpixels, {len(samples)} images.json"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(measure_accuracy(name, samples, count))))
    return Accuracy(**json.loads(path.read_text()))


def time_methods(images: list[np.ndarray], accuracies: dict[str, Accuracy]) -> dict[str, float]:
    """Return each method's median time in milliseconds, at the requests that were scored."""
    times = [
        measure_min_times(
            [
                partial(METHODS[name], image, accuracy.requested_counts[index])
                for name, accuracy in accuracies.items()
            ]
        )
        for index, image in enumerate(images)
    ]
    return dict(zip(accuracies, 1000 * np.median(times, axis=0), strict=True))


def print_comparison(count: int, accuracies: dict[str, Accuracy], times: dict[str, float]) -> None:
    print_table(
        [f"{count} superpixels", "Requested", "Delivered", "ms", "ASA", "UE", "Recall", "Density"],
        (
            [
                name,
                " or ".join(map(str, sorted(set(accuracy.requested_counts)))),
                f"{accuracy.delivered_count:.0f}",
                f"{times[name]:.2f}",
                f"{accuracy.achievable_accuracy:.4f}",
                f"{accuracy.undersegmentation_error:.4f}",
                f"{accuracy.boundary_recall:.4f}",
                f"{accuracy.boundary_density:.4f}",
            ]
            for name, accuracy in accuracies.items()
        ),
    )


def time_vigra(python: Path, images: list[np.ndarray], label_maps: list[np.ndarray]) -> float:
    """Return the median time of extractRegionFeatures in seconds, under interpreter `python`."""
    with TemporaryDirectory() as directory:
        for index, (image, labels) in enumerate(zip(images, label_maps, strict=True)):
            np.savez(Path(directory, f"{index}.npz"), image=image, labels=labels)
        script = Path(__file__).with_name("vigra_features.py")
        return float(subprocess.check_output([python, "-I", script, directory]))


def print_describe_comparison(images: list[np.ndarray], vigra_python: Path | None) -> None:
    label_maps = [superpix.segment(image, DESCRIBE_SEGMENT_COUNT) for image in images]
    functions = {
        "superpix `describe`": superpix.describe,
        "scikit-image `regionprops_table`": run_regionprops,
    }
    times = [
        measure_min_times([partial(function, image, labels) for function in functions.values()])
        for image, labels in zip(images, label_maps, strict=True)
    ]
    median_times = dict(zip(functions, np.median(times, axis=0), strict=True))
    describe_time = median_times["superpix `describe`"]
    if vigra_python:
        median_times["vigra `extractRegionFeatures`"] = time_vigra(vigra_python, images, label_maps)
    print_table(
        ["Function", "ms", "Time relative to `describe`"],
        (
            [name, f"{1000 * median_times[name]:.2f}", f"{median_times[name] / describe_time:.1f}"]
            for name in sorted(median_times, key=median_times.get)
        ),
    )


def plot_accuracy_against_time(
    accuracies: dict[int, dict[str, Accuracy]], times: dict[int, dict[str, float]], path: Path
) -> None:
    """Draw one curve per method. Both dictionaries are keyed by count, then by method."""
    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    for name in METHODS:
        axes.plot(
            [times[count][name] for count in accuracies],
            [accuracies[count][name].achievable_accuracy for count in accuracies],
            "s--" if name in BASELINES else "o-",
            label=name,
            linewidth=3 if name.endswith(("cascade", "learned")) else 1,
        )
    counts = ", ".join(map(str, accuracies))
    axes.set(
        title=f"BSDS500 test set at {counts} superpixels (bottom to top)",
        xscale="log",
        xlabel="milliseconds per image, one thread",
        ylabel="achievable segmentation accuracy",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside right center", fontsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = create_bsds_parser(__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[200, 500, 1000])
    parser.add_argument("--plot", type=Path, help="PNG file for the plot of accuracy against time")
    parser.add_argument("--vigra-python", type=Path, help="Python interpreter that has vigra")
    parser.add_argument(
        "--accuracy-cache",
        type=Path,
        metavar="DIRECTORY",
        help="store the accuracies here and reuse them; delete it after changing an algorithm",
    )
    arguments = parser.parse_args()
    samples = read_bsds(arguments.bsds, count=arguments.images)
    timed_images = [image for image, _ in samples[:TIMED_IMAGE_COUNT]]

    accuracies, times = {}, {}
    for count in arguments.counts:
        accuracies[count] = {
            name: load_or_measure_accuracy(name, samples, count, arguments.accuracy_cache)
            for name in METHODS
        }
        times[count] = time_methods(timed_images, accuracies[count])
        print_comparison(count, accuracies[count], times[count])
    print_describe_comparison(timed_images, arguments.vigra_python)
    if arguments.plot:
        plot_accuracy_against_time(accuracies, times, arguments.plot)


if __name__ == "__main__":
    main()
