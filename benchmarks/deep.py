"""The classifier's accuracy with DINOv2 features, and the time of `pool` and `graphs`.

It requires torch and transformers in the benchmark environment.
"""

import runpy
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import superpix
from common import list_images_and_masks, measure_min_times, print_table
from superpix import SuperpixelClassifier, SuperpixelFeatures, metrics

EXAMPLE = Path(__file__).parents[1] / "examples/deep_features.py"
extract_dino_features = partial(
    runpy.run_path(str(EXAMPLE))["compute_dino_features"], patch_count=16
)


def score_feature_sets(directory: Path) -> Iterator[list[str]]:
    feature_sets = {'`"auto"`': "auto", '`"lab"` and DINOv2-small': ("lab", extract_dino_features)}
    images, masks = list_images_and_masks(directory / "test")
    for name, features in feature_sets.items():
        model = SuperpixelClassifier(features=features, ignore_label=255)
        predictions = model.fit(*list_images_and_masks(directory / "train")).predict(images)
        micro_iou, mean_iou = (
            metrics.iou(masks, predictions, ignore_label=255, average=average)
            for average in ("micro", "macro")
        )
        pixel_accuracy = 2 * micro_iou / (1 + micro_iou)
        yield [name, f"{pixel_accuracy:.3f}", f"{mean_iou:.3f}"]


def format_time_ratio(function: Callable[[], object], reference: Callable[[], object]) -> str:
    seconds, reference_seconds = measure_min_times([function, reference], 7)
    return f"{seconds / reference_seconds:.2f}"


def benchmark_pooling_and_graphs(photos: list[np.ndarray]) -> Iterator[list[str]]:
    segment = partial(superpix.segment, photos[0])
    pool = partial(superpix.pool, extract_dino_features(photos[0]), segment())
    yield ["`pool` of an 11 x 16 x 384 feature map", "`segment`", format_time_ratio(pool, segment)]
    thumbnails = list(np.random.default_rng(0).integers(0, 256, (500, 28, 28), np.uint8))
    for name, images, count in ("photos", photos, 200), ("28 x 28 images", thumbnails, 75):
        transformer = SuperpixelFeatures(count).fit(images)
        ratio = format_time_ratio(
            partial(transformer.graphs, images), partial(transformer.transform, images)
        )
        yield [f"`graphs` of {name}", "`transform`", ratio]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("msrc", type=Path, help="MSRC-21 directory, as {train,test}/{images,masks}")
    directory = parser.parse_args().msrc
    photo_paths, _ = list_images_and_masks(directory / "test")
    photos = [superpix.read_image(path) for path in photo_paths[:20]]
    print_table(["Call", "Reference call", "Time ratio"], benchmark_pooling_and_graphs(photos))
    print_table(["`features`", "Pixel accuracy", "Mean IoU"], score_feature_sets(directory))
