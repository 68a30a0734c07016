"""The accuracy of pixel classifiers and saliency maps, and the time of each feature group."""

import warnings
from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import scipy.io
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import superpix
from common import (
    add_scale_option,
    create_mosaic,
    list_images_and_masks,
    measure_min_times,
    print_table,
    read_bsds_images,
)
from superpix import SuperpixelClassifier, metrics
from superpix._features.table_schema import GROUPS
from superpix._saliency.maps import METHODS

SALINAS_BLOCK_SIZE = 16  # Pixels per side.
SALINAS_SAMPLING_RATE = 0.1  # Of the training blocks' pixels, which is 5% of the scene.


def score_msrc_settings(directory: Path) -> Iterator[list[str]]:
    network = make_pipeline(StandardScaler(), MLPClassifier((128,), max_iter=25, random_state=0))
    settings = {
        "Defaults": {},
        '`algorithm="learned"`': {"algorithm": "learned"},
        "`context_jitter=0`": {"context_jitter": 0},
        '`features=("color", "shape")`': {"features": ("color", "shape")},
    }
    test_set = list_images_and_masks(directory / "test")
    for name, parameters in settings.items():
        model = SuperpixelClassifier(network, ignore_label=255, **parameters)
        model.fit(*list_images_and_masks(directory / "train"))
        scores = [model.set_params(smoothing=smoothing).score(*test_set) for smoothing in (1, 0)]
        yield [name, *(f"{score:.3f}" for score in scores)]


def resize_all(arrays: list[np.ndarray], factor: float, interpolation: int) -> list[np.ndarray]:
    return [
        cv2.resize(array, None, fx=factor, fy=factor, interpolation=interpolation)
        for array in arrays
    ]


def score_resized_and_cropped(directory: Path) -> Iterator[list[str]]:
    """Fit the default classifier once, and score it on resized and cropped test photos."""
    model = SuperpixelClassifier(ignore_label=255).fit(*list_images_and_masks(directory / "train"))
    image_paths, mask_paths = list_images_and_masks(directory / "test")
    images = list(map(superpix.read_image, image_paths))
    masks = list(map(superpix.read_mask, mask_paths))

    yield ["Unchanged", f"{model.score(images, masks):.3f}"]
    for factor, interpolation in (
        (0.5, cv2.INTER_AREA),
        (1.5, cv2.INTER_CUBIC),
        (4, cv2.INTER_CUBIC),
    ):
        resized_images = resize_all(images, factor, interpolation)
        resized_masks = resize_all(masks, factor, cv2.INTER_NEAREST_EXACT)
        yield [f"Resized by {factor}", f"{model.score(resized_images, resized_masks):.3f}"]
    crop = np.s_[25:185, 10:210]
    score = model.score([image[crop] for image in images], [mask[crop] for mask in masks])
    yield ["Cropped to 160 x 200", f"{score:.3f}"]


def score_saliency_methods(directory: Path) -> Iterator[list[str]]:
    image_paths, mask_paths = list_images_and_masks(directory / "test")
    masks = [superpix.read_mask(path) > 0 for path in mask_paths]
    maps_by_method = {
        f"`{method}`": [superpix.saliency(path, method=method) for path in image_paths]
        for method in METHODS
    }
    maps_by_method["`fusion`, `learned` superpixels"] = [
        superpix.saliency(path, algorithm="learned") for path in image_paths
    ]
    trees = HistGradientBoostingClassifier(max_iter=120, random_state=0)
    model = SuperpixelClassifier(trees, features=("color", "shape", "lab", "texture", "saliency"))
    for algorithm in ("cascade", "learned"):
        model.set_params(algorithm=algorithm).fit(*list_images_and_masks(directory / "train"))
        maps_by_method[f"Boosted trees, `{algorithm}` superpixels"] = [
            probabilities[:, :, 1] for probabilities in model.predict_proba(image_paths)
        ]
    for name, maps in maps_by_method.items():
        errors = [
            abs((saliency - saliency.min()) / np.ptp(saliency) - mask).mean()
            for saliency, mask in zip(maps, masks, strict=True)
        ]
        yield [name, f"{metrics.max_f_measure(maps, masks):.3f}", f"{np.mean(errors):.3f}"]


def select_training_blocks(shape: tuple[int, int], seed: int) -> np.ndarray:
    """Return a mask of alternate blocks of a checkerboard, at a random offset."""
    row_offset, column_offset = np.random.default_rng(seed).integers(2 * SALINAS_BLOCK_SIZE, size=2)
    rows, columns = np.indices(shape)
    block_rows = (rows + row_offset) // SALINAS_BLOCK_SIZE
    block_columns = (columns + column_offset) // SALINAS_BLOCK_SIZE
    return (block_rows + block_columns) % 2 == 0


def score_salinas(directory: Path, split_count: int) -> Iterator[list[str]]:
    """Compare a forest on superpixels with one on pixels, on spatially disjoint splits."""
    cube = scipy.io.loadmat(directory / "SalinasA_corrected.mat")["salinasA_corrected"]
    classes = scipy.io.loadmat(directory / "SalinasA_gt.mat")["salinasA_gt"]
    forest, scores = RandomForestClassifier(random_state=0), []
    for seed in range(split_count):
        training_blocks = select_training_blocks(classes.shape, seed)
        is_sampled = np.random.default_rng(seed).random(classes.shape) < SALINAS_SAMPLING_RATE
        is_training = training_blocks & is_sampled & (classes > 0)
        model = SuperpixelClassifier(forest, ignore_label=0).fit([cube], [classes * is_training])
        pixel_model = clone(forest).fit(cube[is_training], classes[is_training])

        # A superpixel that crosses a block border would leak its training labels to test pixels.
        (labels,) = model.segment([cube])
        is_test = ~training_blocks & (classes > 0) & ~np.isin(labels, labels[is_training])
        superpixel_score = model.score([cube], [classes * is_test])
        scores.append([superpixel_score, pixel_model.score(cube[is_test], classes[is_test])])
    for name, values in zip(("Superpixels", "Pixels"), np.transpose(scores), strict=True):
        yield [name, f"{values.mean():.3f}", f"{values.std():.3f}"]


def time_default_features_and_saliency(photos: list[np.ndarray]) -> Iterator[list[str]]:
    masks = [photo[:, :, 0] > 128 for photo in photos]
    default_features = SuperpixelClassifier().fit(photos, masks).features_
    fine_grained = cv2.saliency.StaticSaliencyFineGrained_create()
    times = []
    for image in photos:
        labels = superpix.segment(image)
        calls = {
            "`describe` with the classifier's default features": partial(
                superpix.describe, image, labels, features=default_features
            ),
            "`saliency`": partial(superpix.saliency, image),
            "OpenCV `StaticSaliencyFineGrained`": partial(fine_grained.computeSaliency, image),
        }
        times.append(measure_min_times(list(calls.values())))
    for name, seconds in zip(calls, np.median(times, axis=0), strict=True):
        yield [name, f"{1000 * seconds:.1f}"]


def time_feature_groups(photos: list[np.ndarray], scale: float) -> Iterator[list[str]]:
    """Time two images at 100 pixels per superpixel. A linear cost gives a time ratio of 10."""
    images = [create_mosaic(photos, 400, 500, scale), create_mosaic(photos, 1250, 1600, scale)]
    inputs = [(image, superpix.segment(image, image[:, :, 0].size // 100)) for image in images]
    for features in [*([name] for name in GROUPS), ["color", "context"]]:
        times = measure_min_times(
            [partial(superpix.describe, *pair, features=features) for pair in inputs]
        )
        name = ", ".join(f"`{group}`" for group in features)
        yield [name, *(f"{1000 * seconds:.1f}" for seconds in times)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="directory with bsds500, msrc21, ecssd and hyperspectral"
    )
    parser.add_argument("--splits", type=int, default=10, help="number of Salinas-A splits")
    add_scale_option(parser)
    arguments = parser.parse_args()
    data = arguments.data
    warnings.simplefilter("ignore", ConvergenceWarning)
    photos = read_bsds_images(data / "bsds500", 20)
    print_table(["481 x 321, K=200", "ms"], time_default_features_and_saliency(photos))
    print_table(
        ["Feature group", "ms at K=2,000", "ms at K=20,000"],
        time_feature_groups(photos, arguments.scale),
    )
    print_table(
        ["MSRC-21 pixel accuracy", "`smoothing=1`", "`smoothing=0`"],
        score_msrc_settings(data / "msrc21"),
    )
    print_table(
        ["MSRC-21 test photos", "Pixel accuracy"], score_resized_and_cropped(data / "msrc21")
    )
    print_table(["ECSSD", "Max F", "MAE"], score_saliency_methods(data / "ecssd"))
    print_table(
        ["Salinas-A", "Mean accuracy", "Standard deviation"],
        score_salinas(data / "hyperspectral", arguments.splits),
    )


if __name__ == "__main__":
    main()
