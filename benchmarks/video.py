"""`Tracker` against warm-started fast-slic and per-frame `segment`, and its memory growth."""

from argparse import ArgumentParser
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from fast_slic.avx2 import SlicAvx2

import superpix
from common import add_scale_option, measure_min_times, print_table, read_process_memory
from superpix.metrics import achievable_accuracy

type Frames = Iterable[np.ndarray]
type TrackedFrames = Iterator[tuple[np.ndarray, np.ndarray]]  # Labels, and each label's track ID.
type Method = Callable[[Frames], TrackedFrames]

SEGMENT_COUNT = 300
FIRST_FRAME_ITERATIONS = 10  # Of fast-slic.


@dataclass(frozen=True)
class Clip:
    frames: list[np.ndarray]
    masks: list[np.ndarray]


def read_clip(directory: Path) -> Clip:
    return Clip(
        [superpix.read_image(path) for path in sorted(directory.glob("frames/*"))],
        [superpix.read_mask(path) for path in sorted(directory.glob("masks/*"))],
    )


def run_tracker(frames: Frames, algorithm: str = "cascade") -> TrackedFrames:
    tracker = superpix.Tracker(SEGMENT_COUNT, algorithm=algorithm)
    return ((tracker.update(frame), tracker.ids) for frame in frames)


def segment_each_frame(frames: Frames) -> TrackedFrames:
    return ((superpix.segment(frame, SEGMENT_COUNT), np.arange(SEGMENT_COUNT)) for frame in frames)


def match_cluster_centers(model: SlicAvx2, frame: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the index of each label's cluster, since fast-slic renumbers the labels per frame.

    A label gets the cluster whose center it contains, or else the one nearest to its centroid.
    """
    centers = np.array([cluster["yx"] for cluster in model.slic_model.clusters])
    centroids = superpix.describe(frame, labels)[["centroid_row", "centroid_col"]].to_numpy()
    track_ids = np.square(centroids[:, None] - centers).sum(axis=2).argmin(axis=1)
    track_ids[labels[tuple(centers.astype(int).T)]] = np.arange(len(centers))
    return track_ids


def run_warm_started_fast_slic(
    frames: Frames, iterations: int, compute_track_ids: bool = True
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    model = SlicAvx2(num_components=SEGMENT_COUNT, compactness=20, num_threads=1)
    for index, frame in enumerate(frames):
        labels = model.iterate(frame, iterations if index else FIRST_FRAME_ITERATIONS)
        yield labels, match_cluster_centers(model, frame, labels) if compute_track_ids else None


METHODS = {
    "`Tracker`": run_tracker,
    '`Tracker`, `"learned"`': partial(run_tracker, algorithm="learned"),
    "`segment` on each frame": segment_each_frame,
    "fast-slic, 10 iterations": partial(run_warm_started_fast_slic, iterations=10),
    "fast-slic, 2 iterations": partial(run_warm_started_fast_slic, iterations=2),
}


def score_clip(method: Method, clip: Clip) -> tuple[float, float, int]:
    """Return the frame error and the track error in percent, and the number of tracks."""
    results = list(method(clip.frames))
    frame_accuracies = [
        achievable_accuracy(labels, mask)
        for (labels, _), mask in zip(results, clip.masks, strict=True)
    ]
    tracks = np.stack([track_ids[labels] for labels, track_ids in results])
    track_accuracy = achievable_accuracy(tracks, np.stack(clip.masks))
    return 100 * (1 - np.mean(frame_accuracies)), 100 * (1 - track_accuracy), len(np.unique(tracks))


def measure_stability(method: Method, frame: np.ndarray) -> float:
    """Return the percentage of pixels that keep their track between noisy copies of `frame`."""
    noise = np.random.default_rng(0).normal(0, 2, (10, *frame.shape))
    noisy_frames = (frame + noise).clip(0, 255).astype(np.uint8)
    *_, (previous_labels, previous_ids), (labels, track_ids) = method(noisy_frames)
    return 100 * np.mean(previous_ids[previous_labels] == track_ids[labels])


def measure_milliseconds_per_frame(frames: list[np.ndarray]) -> np.ndarray:
    """Time each of METHODS. Matching fast-slic's labels to tracks is not timed."""

    def process_frames(name: str) -> None:
        options = {"compute_track_ids": False} if name.startswith("fast-slic") else {}
        deque(METHODS[name](frames, **options), maxlen=0)

    times = measure_min_times([partial(process_frames, name) for name in METHODS])
    return 1000 * times / len(frames)


def measure_memory_growth(frames: list[np.ndarray], frame_count: int) -> float:
    """Return the growth of resident memory in MB over the last 90% of `frame_count` frames."""
    results = run_tracker(cycle(frames + frames[::-1]))
    sizes = [read_process_memory("VmRSS") for _ in islice(results, frame_count)]
    return (sizes[-1] - sizes[frame_count // 10]) / 1e6


def benchmark_methods(clips: list[Clip], scale: float) -> Iterator[list[str]]:
    size = round(1920 * scale), round(1080 * scale)
    resized_clips = ([cv2.resize(frame, size) for frame in clip.frames] for clip in clips[::2])
    times = np.median([measure_milliseconds_per_frame(clip.frames) for clip in clips], axis=0)
    times_1080p = np.median(list(map(measure_milliseconds_per_frame, resized_clips)), axis=0)
    for index, (name, method) in enumerate(METHODS.items()):
        scores = [score_clip(method, clip) for clip in clips]
        frame_error, track_error, track_count = np.mean(scores, axis=0)
        stability = np.mean([measure_stability(method, clip.frames[0]) for clip in clips])
        yield [
            name,
            f"{frame_error:.2f}",
            f"{track_error:.2f}",
            f"{track_count:.0f}",
            f"{stability:.1f}",
            f"{times[index]:.1f}",
            f"{times_1080p[index]:.1f}",
        ]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="directory of clips, each with frames/ and masks/")
    parser.add_argument("--frames", type=int, default=3000, help="length of the memory test")
    add_scale_option(parser)
    arguments = parser.parse_args()
    clips = [read_clip(directory) for directory in sorted(arguments.clips.iterdir())]
    score_columns = ["Frame error, %", "Track error, %", "Tracks", "Stability, %"]
    print_table(
        ["Method", *score_columns, "ms", "ms at 1080p"], benchmark_methods(clips, arguments.scale)
    )
    frame_count = arguments.frames
    growth = measure_memory_growth(clips[0].frames, frame_count)
    print(f"\nMemory grows by {growth:.1f} MB from frame {frame_count // 10} to {frame_count}")


if __name__ == "__main__":
    main()
