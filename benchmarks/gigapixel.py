"""A gigapixel RGB raster from disk to labels and a table on disk, on threads and on a cluster."""

import hashlib
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tifffile
from distributed import Client

import superpix
from common import create_bsds_parser, create_mosaic, measure_min_times, print_table, read_bsds
from superpix._chunked.execution import Executor
from superpix._chunked.file_segmentation import ChunkedSegmentation
from superpix._chunked.segmentation_graph import get_halo_window, plan_tiles
from superpix._chunked.sources import FileRaster
from superpix._cli import main
from superpix._features.table_schema import TableSchema
from superpix._io.read.formats import open_file
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Window

SUPERPIXEL_AREA, TIFF_TILE_SIZE, WORKER_COUNT = 772, 512, 2
WARMUP_SIZE = 8192
CLUSTER_OPTIONS = {
    "threads_per_worker": 1,
    "memory_limit": "2GB",
    "host": "127.0.0.1",
    "dashboard_address": None,
}
STAGE_NAMES = "Reading, s", "Labels and table, excluding reading, s", "Writing the labels, s"

type ParallelMap = Callable[[Callable[[Window], int], Sequence[Window]], list[int]]


def write_raster(path: str, pattern: np.ndarray, size: int) -> None:
    """Write a tiled TIFF of `size` x `size` pixels that repeats the square `pattern`."""
    offsets = [offset % len(pattern) for offset in range(0, size, TIFF_TILE_SIZE)]
    tiles = (
        pattern[y : y + TIFF_TILE_SIZE, x : x + TIFF_TILE_SIZE] for y in offsets for x in offsets
    )
    tile_shape = TIFF_TILE_SIZE, TIFF_TILE_SIZE
    tifffile.imwrite(
        path, tiles, shape=(size, size, 3), dtype=np.uint8, tile=tile_shape, bigtiff=True
    )


def read_peak_gigabytes() -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def time_call[T](function: Callable[..., T], *arguments: object) -> tuple[T, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def time_stages(parallel_map: ParallelMap, path: str, segment_count: int) -> tuple[float, ...]:
    """Return the seconds for each of `STAGE_NAMES`."""
    segmenter, spacing = Segmenter.from_parameters("cascade", segment_count), (1.0, 1.0)
    with open_file(path) as file:
        segmentation, segment_seconds = time_call(
            ChunkedSegmentation, file, segmenter, spacing, Executor(WORKER_COUNT, quiet=True)
        )
    table_schema = TableSchema.from_parameters(("color", "shape"), 3, np.dtype(np.uint8))
    _, describe_seconds = time_call(segmentation.compute_rows, table_schema)
    _, write_seconds = time_call(superpix.write_labels, f"{path}.out.tif", segmentation.labels)

    # Read the windows of the segmentation and of the table again, to time the reading alone.
    read_window = file.read_detached
    grid, halo = plan_tiles(FileRaster(file).grid, segmenter, spacing)
    indices = list(grid.iterate_indices())
    windows = [get_halo_window(grid, index, halo) for index in indices]
    windows += [grid.expand_window(grid.get_window(index), (1, 1), (0, 0)) for index in indices]
    _, read_seconds = time_call(parallel_map, lambda window: read_window(window).size, windows)
    return read_seconds, segment_seconds + describe_seconds - read_seconds, write_seconds


def measure_seconds_per_pixel(image: np.ndarray) -> float:
    """Time `segment` and `describe` in memory, with each core processing a separate image."""
    pixel_count = image.shape[0] * image.shape[1]

    def process_image(_: int) -> None:
        superpix.describe(image, superpix.segment(image, pixel_count // SUPERPIXEL_AREA))

    with ThreadPoolExecutor(WORKER_COUNT) as pool:
        (seconds,) = measure_min_times([lambda: list(pool.map(process_image, range(WORKER_COUNT)))])
    return seconds / pixel_count / WORKER_COUNT


def run_table_command(
    client: Client, path: str, segment_count: int, output_directory: Path
) -> tuple[bytes, int]:
    """Run `superpix table` on the cluster, and return hashes of the labels and of the table."""
    table_path = output_directory / "table.parquet"
    options = [
        *("-n", str(segment_count), "-q"),
        *("--labels", str(output_directory)),
        *("--scheduler", client.scheduler.address),
    ]
    assert main(["table", path, "-o", str(table_path), *options]) == 0
    with next(output_directory.glob("*.tif")).open("rb") as file:
        labels_hash = hashlib.file_digest(file, "sha256").digest()
    return labels_hash, int(pd.util.hash_pandas_object(pd.read_parquet(table_path)).sum())


def run_benchmark(pattern: np.ndarray, size: int, directory: Path) -> None:
    pixel_count, segment_count = size**2, size**2 // SUPERPIXEL_AREA
    in_memory_seconds = measure_seconds_per_pixel(pattern) * pixel_count
    path, warmup_path = str(directory / "raster.tif"), str(directory / "warmup.tif")
    warmup_size = min(size, WARMUP_SIZE)
    write_raster(path, pattern, size)
    write_raster(warmup_path, pattern, warmup_size)

    def time_stages_after_warmup(parallel_map: ParallelMap) -> tuple[float, ...]:
        time_stages(parallel_map, warmup_path, warmup_size**2 // SUPERPIXEL_AREA)  # runs imports
        return time_stages(parallel_map, path, segment_count)

    with ThreadPoolExecutor(WORKER_COUNT) as pool:
        thread_times = time_stages_after_warmup(lambda *job: list(pool.map(*job)))
    with Client(n_workers=WORKER_COUNT, **CLUSTER_OPTIONS) as client:
        cluster_times = time_stages_after_warmup(lambda *job: client.gather(client.map(*job)))
        run_command = partial(run_table_command, client, path, segment_count)
        expected_hashes, command_seconds = time_call(run_command, directory / "uninterrupted")
        peak_gigabytes = max(client.run(read_peak_gigabytes).values())
        worker_pid = next(iter(client.run(os.getpid).values()))
        threading.Timer(cluster_times[1] / 2, os.kill, (worker_pid, signal.SIGKILL)).start()
        actual_hashes = run_command(directory / "interrupted")

    stage_times = thread_times, cluster_times
    title = f"{pixel_count / 1e9:.2f} gigapixels, {segment_count:,} superpixels"
    print_table(
        [title, "Two threads", "Two workers"],
        [
            *(
                [name, *(f"{times[stage]:.1f}" for times in stage_times)]
                for stage, name in enumerate(STAGE_NAMES)
            ),
            ["Labels and table at in-memory speed, s", *[f"{in_memory_seconds:.1f}"] * 2],
            [
                "Fraction of in-memory speed",
                *(f"{in_memory_seconds / times[1]:.2f}" for times in stage_times),
            ],
            ["`superpix table`, disk to disk, s", "", f"{command_seconds:.1f}"],
            ["Peak memory per worker, GB", "", f"{peak_gigabytes:.2f}"],
            ["Identical result after killing a worker", "", actual_hashes == expected_hashes],
        ],
    )


if __name__ == "__main__":
    parser = create_bsds_parser(__doc__)
    parser.add_argument("--side", type=int, default=31744, help=f"a multiple of {TIFF_TILE_SIZE}")
    arguments = parser.parse_args()
    photos = [photo for photo, _ in read_bsds(arguments.bsds, count=60)]
    with TemporaryDirectory() as temporary_directory:
        run_benchmark(create_mosaic(photos, 4096, 4096), arguments.side, Path(temporary_directory))
