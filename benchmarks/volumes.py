"""Supervoxels against SimpleITK and scikit-image, and their time and memory by volume size."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.segmentation import slic

import superpix
from common import add_scale_option, measure_min_times, print_table
from memory import measure_bytes_per_pixel
from superpix.metrics import achievable_accuracy, iou

VOXELS_PER_SUPERVOXEL = 1000
# The grid that --tune searches for SimpleITK.
BLUR_SIGMAS = (0, 0.5, 1, 2)
SPATIAL_WEIGHTS = (3, 10, 30, 100)


@dataclass(frozen=True)
class Volume:
    image: np.ndarray
    ground_truth: np.ndarray
    spacing: np.ndarray

    @property
    def segment_count(self) -> int:
        return self.image.size // VOXELS_PER_SUPERVOXEL

    @property
    def relative_spacing(self) -> np.ndarray:
        return self.spacing / self.spacing.min()


def read_volume(path: Path) -> Volume:
    with np.load(path) as arrays:
        return Volume(arrays["image"], arrays["truth"], arrays["spacing"])


def run_superpix(volume: Volume, **options: object) -> np.ndarray:
    return superpix.segment(volume.image, volume.segment_count, spacing=volume.spacing, **options)


def run_simpleitk(volume: Volume, sigma: float = 0, spatial_weight: float = 30) -> np.ndarray:
    spacing, values = volume.relative_spacing, volume.image.astype(np.float32)
    if sigma:
        values = ndimage.gaussian_filter(values, sigma / spacing)
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing[::-1].tolist())
    grid_size = np.rint((VOXELS_PER_SUPERVOXEL * spacing.prod()) ** (1 / 3) / spacing).astype(int)
    return sitk.GetArrayFromImage(sitk.SLIC(image, grid_size[::-1].tolist(), spatial_weight))


def run_skimage(volume: Volume) -> np.ndarray:
    spacing = volume.relative_spacing
    return slic(volume.image, volume.segment_count, spacing=spacing, channel_axis=None)


BASELINES = {"SimpleITK": run_simpleitk, "scikit-image": run_skimage}


def benchmark_method(method: Callable[[Volume], np.ndarray], volume: Volume, repeats: int) -> str:
    (seconds,) = measure_min_times([partial(method, volume)], repeats)
    accuracy = achievable_accuracy(method(volume), volume.ground_truth)
    return f"{accuracy:.3f}, {seconds / volume.image.size * 1e9:.0f} ns"


def compare_methods(volumes: Iterable[Volume]) -> Iterator[list[str]]:
    for name in ("cascade", "nice", "slic"):
        method = partial(run_superpix, algorithm=name)
        yield [f"superpix {name}", *(benchmark_method(method, volume, 3) for volume in volumes)]
    for name, method in BASELINES.items():
        yield [name, *(benchmark_method(method, volume, 1) for volume in volumes)]


def score_at_delivered_count(method: Callable[[Volume], np.ndarray], volume: Volume) -> str:
    """Return the count that `method` delivers, and cascade's accuracy at the same count."""
    count = len(np.unique(method(volume)))
    labels = superpix.segment(volume.image, count, spacing=volume.spacing)
    return f"{achievable_accuracy(labels, volume.ground_truth):.3f} at {count}"


def tune_simpleitk(volume: Volume) -> float:
    """Return SimpleITK's best accuracy over BLUR_SIGMAS and SPATIAL_WEIGHTS."""
    return max(
        achievable_accuracy(run_simpleitk(volume, sigma, weight), volume.ground_truth)
        for sigma, weight in product(BLUR_SIGMAS, SPATIAL_WEIGHTS)
    )


def score_three_plane_training(volume: Volume, features: str) -> float:
    """Train on three labeled planes, and return the mean IoU over the entire volume.

    A ground truth with ten or more classes is reduced to foreground and background.
    """
    image, classes = volume.image, volume.ground_truth.astype(int)
    classes = classes if len(np.unique(classes)) < 10 else np.sign(classes)
    plane_indices = np.linspace(0, len(image), 5).astype(int)[1:-1]
    annotations = np.full(image.shape, -1)
    annotations[plane_indices] = classes[plane_indices]
    model = superpix.SuperpixelClassifier(
        spacing=volume.spacing, ignore_label=-1, features=features
    )
    return iou([classes], model.fit([image], [annotations]).predict([image]))


def benchmark_volume_sizes(volume: Volume, scale: float) -> Iterator[list[object]]:
    """Crop or mirror-pad `volume` to cubes of 1, 10 and 100 megavoxels."""
    for full_size in (100, 215, 464):
        size = round(full_size * scale)
        image = volume.image[:size, :size, :size]
        image = np.pad(image, [(0, size - length) for length in image.shape], "symmetric")
        cube = replace(volume, image=image)
        times = measure_min_times(
            [partial(run_superpix, cube, n_jobs=n_jobs) for n_jobs in (1, -1)], 2
        )
        bytes_per_voxel = measure_bytes_per_pixel(image, cube.segment_count, spacing=cube.spacing)
        nanoseconds = np.rint(times / image.size * 1e9).astype(int)
        yield [f"{image.size / 1e6:.0f}", *nanoseconds, f"{bytes_per_voxel:.1f}"]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "volumes", type=Path, help="directory of .npz files with image, truth and spacing"
    )
    parser.add_argument("--tune", action="store_true", help="also tune SimpleITK on each volume")
    add_scale_option(parser)
    arguments = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    paths = sorted(arguments.volumes.glob("*.npz"))
    names, volumes = [path.stem for path in paths], list(map(read_volume, paths))

    rows = list(compare_methods(volumes))
    if arguments.tune:
        rows.append(["SimpleITK, tuned", *(f"{tune_simpleitk(volume):.3f}" for volume in volumes)])
    print_table(["ASA, time per voxel", *names], rows)
    print_table(
        ["ASA of cascade at the count of", *names],
        (
            [name, *(score_at_delivered_count(method, volume) for volume in volumes)]
            for name, method in BASELINES.items()
        ),
    )
    print_table(
        ["Mean IoU by `features`", *names],
        (
            [
                f'`"{features}"`',
                *(f"{score_three_plane_training(volume, features):.3f}" for volume in volumes),
            ]
            for features in ("auto", "color")
        ),
    )
    print_table(
        ["Volume", "Megavoxels", "ns per voxel", "ns per voxel, all cores", "Bytes per voxel"],
        (
            [name, *row]
            for name, volume in zip(names[-2:], volumes[-2:], strict=True)
            for row in benchmark_volume_sizes(volume, arguments.scale)
        ),
    )


if __name__ == "__main__":
    main()
