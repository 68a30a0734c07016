"""Data loading, baseline segmenters, timing and table output for the benchmarks."""

import re
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import scipy.io
from skimage.measure import regionprops_table
from skimage.segmentation import slic
lazy from fast_slic.avx2 import SlicAvx2

import superpix

cv2.setNumThreads(1)

type Sample = tuple[np.ndarray, list[np.ndarray]]  # An image and its ground-truth segmentations.

# The properties that correspond to the default columns of superpix.describe.
REGIONPROPS_PROPERTIES = (
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
    *("area", "centroid", "bbox", "eccentricity", "orientation"),
)


def create_bsds_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("bsds", type=Path, help="BSDS500 directory, with images/ and groundTruth/")
    parser.add_argument("--images", type=int, metavar="N", help="use only the first N images")
    return parser


def add_scale_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="multiply the side lengths of the large inputs by this factor, for a smoke test",
    )


def read_bsds(directory: Path, split: str = "test", count: int | None = None) -> list[Sample]:
    """Return the first `count` images of `split`, each with its ground-truth segmentations."""
    samples = []
    for path in sorted((directory / "images" / split).glob("*.jpg"))[:count]:
        records = scipy.io.loadmat(directory / "groundTruth" / split / f"{path.stem}.mat")
        ground_truths = [
            record[0, 0]["Segmentation"].astype(np.int32) for record in records["groundTruth"][0]
        ]
        samples.append((superpix.read_image(path), ground_truths))
    if not samples:
        raise SystemExit(f"{directory / 'images' / split} contains no .jpg files")
    return samples


def read_bsds_images(directory: Path, count: int = 60) -> list[np.ndarray]:
    return [image for image, _ in read_bsds(directory, count=count)]


def list_images_and_masks(directory: Path) -> tuple[list[Path], list[Path]]:
    image_paths = sorted(directory.glob("images/*.jpg"))
    return image_paths, [directory / "masks" / f"{path.stem}.png" for path in image_paths]


def create_mosaic(
    photos: Sequence[np.ndarray], height: int, width: int, scale: float = 1
) -> np.ndarray:
    """Tile `photos` into an RGB image of `scale` times (`height`, `width`)."""
    height, width = round(height * scale), round(width * scale)
    tiles = [photo if photo.shape[0] < photo.shape[1] else photo.swapaxes(0, 1) for photo in photos]
    tile_height, tile_width = tiles[0].shape[:2]
    mosaic = np.empty((height, width, 3), np.uint8)
    origins = [(y, x) for y in range(0, height, tile_height) for x in range(0, width, tile_width)]
    for index, (y, x) in enumerate(origins):
        tile = tiles[index % len(tiles)]
        mosaic[y : y + tile_height, x : x + tile_width] = tile[: height - y, : width - x]
    return mosaic


def measure_min_times(functions: Sequence[Callable[[], object]], repeats: int = 3) -> np.ndarray:
    """Return each function's minimum time in seconds.

    The calls are interleaved, so that background load affects all functions equally.
    """
    min_times = np.full(len(functions), np.inf)
    for _ in range(repeats):
        for index, function in enumerate(functions):
            start = time.perf_counter()
            function()
            min_times[index] = min(min_times[index], time.perf_counter() - start)
    return min_times


def read_process_memory(field: str) -> int:
    """Return `field` of /proc/self/status, such as VmRSS, in bytes."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def print_table(header: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table. Each row is printed as soon as `rows` yields it."""
    print(flush=True)
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(map(str, row)), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def run_regionprops(image: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    return regionprops_table(labels + 1, image, properties=REGIONPROPS_PROPERTIES)


def run_skimage_slic(image: np.ndarray, count: int, mask: np.ndarray | None = None) -> np.ndarray:
    return slic(image, count, channel_axis=-1 if image.ndim == 3 else None, mask=mask)


def run_fast_slic(image: np.ndarray, count: int) -> np.ndarray:
    return SlicAvx2(num_components=count, compactness=10, num_threads=1).iterate(image)


def run_opencv_slic(image: np.ndarray, count: int) -> np.ndarray:
    region_size = round(np.sqrt(image.shape[0] * image.shape[1] / count))
    if image.dtype != np.uint16 and image.shape[2:] == (3,):
        image = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    model = cv2.ximgproc.createSuperpixelSLIC(image, cv2.ximgproc.SLIC, region_size)
    model.iterate(10)
    model.enforceLabelConnectivity()
    return model.getLabels()


def run_opencv_scan_segment(image: np.ndarray, count: int) -> np.ndarray:
    model = cv2.ximgproc.createScanSegment(image.shape[1], image.shape[0], count, 1, True)
    model.iterate(cv2.cvtColor(image, cv2.COLOR_RGB2Lab))
    return model.getLabels()
