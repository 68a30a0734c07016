"""The default algorithm on many types of input, and the command line, on one thread.

A speedup is the time of the fastest baseline that accepts the input, divided by superpix's time.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import superpix
from common import (
    add_scale_option,
    create_bsds_parser,
    create_mosaic,
    measure_min_times,
    print_table,
    read_bsds_images,
    run_fast_slic,
    run_opencv_scan_segment,
    run_opencv_slic,
    run_skimage_slic,
)

COMMAND_OUTPUTS = {"table": "table.csv", "segment": "labels", "saliency": "maps"}
BASELINE_CLI = Path(__file__).with_name("baseline_cli.py")
SLOW_CALL_SECONDS = 0.3


@dataclass(frozen=True)
class Case:
    name: str
    image: np.ndarray
    segment_count: int
    mask: np.ndarray | None = None


def generate_cases(photos: list[np.ndarray], scale: float) -> Iterator[Case]:
    photo = create_mosaic(photos[len(photos) // 2 :], 600, 800, scale)
    rng = np.random.default_rng(0)
    y, x = np.ogrid[-1 : 1 : photo.shape[0] * 1j, -1 : 1 : photo.shape[1] * 1j]

    def mix_channels(image: np.ndarray, channel_count: int) -> np.ndarray:
        return (image @ rng.random((3, channel_count), np.float32) * 20).astype(np.uint16)

    def scale_count(count: int) -> int:
        return max(2, round(count * scale**2))

    default_count = scale_count(300)
    yield Case("28 x 28 grayscale, K=20", photo[:28, :28, 0].copy(), 20)
    yield Case("32 x 32, K=30", photo[:32, :32].copy(), 30)
    yield Case("128 x 128, K=100", photo[:128, :128].copy(), 100)
    for count in (2, 300, 3000, 30000):
        yield Case(f"800 x 600, K={count:,}", photo, scale_count(count))
    yield Case("Grayscale", photo[:, :, 1].copy(), default_count)
    yield Case("float32", photo / np.float32(255), default_count)
    yield Case("uint16", photo.astype(np.uint16) * 257, default_count)
    yield Case("8 channels", mix_channels(photo, 8), default_count)
    yield Case("200 channels, 180 x 180, K=100", mix_channels(photo[:180, :180], 200), 100)
    yield Case("Elliptical mask", photo, default_count, np.hypot(y, x) < 1)
    yield Case("Constant color", np.full_like(photo, 99), default_count)
    yield Case("Uniform noise", rng.integers(0, 256, photo.shape, np.uint8), default_count)
    yield Case("Strided view", create_mosaic(photos, 1200, 1600, scale)[::2, ::-2], default_count)
    yield Case("8 MP, K=100,000", create_mosaic(photos, 2448, 3264, scale), scale_count(100_000))
    yield Case("80 MP, K=30,000", create_mosaic(photos, 7750, 10330, scale), scale_count(30_000))


def select_baselines(case: Case) -> dict[str, Callable[[], np.ndarray]]:
    """Return the baselines that accept the input unchanged or as a contiguous copy."""
    image, count = case.image, case.segment_count
    baselines = {}
    if case.mask is None and image.dtype == np.uint8 and image.shape[2:] == (3,):
        if count > 2:
            baselines["OpenCV ScanSegment"] = lambda: run_opencv_scan_segment(
                np.ascontiguousarray(image), count
            )
        if count < 2**15:  # fast-slic's labels are int16.
            baselines["fast-slic"] = lambda: run_fast_slic(np.ascontiguousarray(image), count)
        return baselines
    baselines["scikit-image"] = partial(run_skimage_slic, image, count, case.mask)
    if case.mask is None and image.shape[2:] < (128,):
        baselines["OpenCV SLIC"] = partial(run_opencv_slic, image, count)
    return baselines


def measure_times_adaptively(functions: list[Callable[[], object]]) -> np.ndarray:
    """Return the seconds of each function. Only calls under SLOW_CALL_SECONDS are repeated."""
    times = measure_min_times(functions, 1)
    fast_indices = np.flatnonzero(times < SLOW_CALL_SECONDS)
    repeats = 20 if times.max() < 0.01 else 3
    times[fast_indices] = measure_min_times([functions[index] for index in fast_indices], repeats)
    return times


def benchmark_segmentation(case: Case) -> list[str]:
    baselines = select_baselines(case)
    segment = partial(superpix.segment, case.image, case.segment_count, mask=case.mask)
    superpix_time, *baseline_times = measure_times_adaptively([segment, *baselines.values()])
    return [
        case.name,
        f"{1000 * superpix_time:.4g}",
        list(baselines)[np.argmin(baseline_times)],
        f"{min(baseline_times) / superpix_time:.1f}",
    ]


def time_python_process(arguments: list[object], repeats: int) -> float:
    command = [sys.executable, *map(str, arguments)]
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    return measure_min_times([run], repeats)[0]


def benchmark_commands(images: list[np.ndarray], count: int) -> Iterator[str]:
    """Yield the wall time and the speedup of each command in COMMAND_OUTPUTS."""
    with TemporaryDirectory() as input_directory, TemporaryDirectory() as output_directory:
        for index, image in enumerate(images):
            cv2.imwrite(Path(input_directory, f"{index}.jpg"), image[:, :, ::-1])
        for command, output in COMMAND_OUTPUTS.items():
            options = [input_directory, "-qj1", "-n", count, "-o", Path(output_directory, output)]
            superpix_time = time_python_process(["-m", "superpix", command, *options], 2)
            baseline_time = time_python_process(
                [BASELINE_CLI, command, input_directory, count, output_directory], 1
            )
            yield f"{superpix_time:.2f} s ({baseline_time / superpix_time:.1f})"


def main() -> None:
    parser = create_bsds_parser(__doc__)
    add_scale_option(parser)
    parts = ["segment", "command"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="tables to print")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The baselines warn about several of these inputs.
    photos = read_bsds_images(arguments.bsds)
    if "segment" in arguments.parts:
        print_table(
            ["Input", "ms", "Fastest baseline", "Speedup"],
            map(benchmark_segmentation, generate_cases(photos, arguments.scale)),
        )
    if "command" in arguments.parts:
        workloads = {
            "1 photo": (photos[:1], 200),
            f"{len(photos)} photos": (photos, 200),
            "One 8 MP image": ([create_mosaic(photos, 2448, 3264, arguments.scale)], 5000),
        }
        print_table(
            ["Wall time (speedup)", *(f"`{command}`" for command in COMMAND_OUTPUTS)],
            ([name, *benchmark_commands(*workload)] for name, workload in workloads.items()),
        )


if __name__ == "__main__":
    main()
