"""usage: generate_datasets.py DIRECTORY

Write tiny synthetic datasets in the layouts that the scripts in benchmarks/ and tools/ read.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image
from scipy.spatial import KDTree

CLASS_COUNT = 3
CLASS_COLORS = np.array([[200, 60, 40], [50, 160, 70], [60, 80, 210]])
PHOTO_SHAPE = (96, 128)

rng = np.random.default_rng(0)


def generate_classes(shape: tuple[int, ...]) -> np.ndarray:
    """Return a random Voronoi partition, with classes from 0 to CLASS_COUNT - 1."""
    sites = rng.random((4 * CLASS_COUNT, len(shape))) * shape
    _, site_indices = KDTree(sites).query(np.stack(np.indices(shape), axis=-1))
    return (site_indices % CLASS_COUNT).astype(np.uint8)


def render_classes(classes: np.ndarray, colors: np.ndarray = CLASS_COLORS) -> np.ndarray:
    values = colors[classes]
    return rng.normal(values, 6).clip(0, 255).astype(np.uint8)


def create_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_image(path: Path, array: np.ndarray) -> None:
    Image.fromarray(array).save(create_parent(path))


def write_bsds(directory: Path) -> None:
    # tune_cascade.py needs one training image for each of its four superpixel counts, and
    # fit_merge_network.py needs enough pixels to oversegment at 2500 superpixels.
    for split, image_count, shape in ("train", 4, (160, 200)), ("test", 2, PHOTO_SHAPE):
        for index in range(image_count):
            classes = generate_classes(shape)
            write_image(directory / "images" / split / f"{index}.jpg", render_classes(classes))
            # The offsets imitate annotators who disagree, so that no method has an error of 0.
            records = [{"Segmentation": np.roll(classes, shift, axis=1) + 1} for shift in (0, 2)]
            path = create_parent(directory / "groundTruth" / split / f"{index}.mat")
            scipy.io.savemat(path, {"groundTruth": np.array([records], dtype=object)})


def write_images_and_masks(directory: Path, is_binary: bool) -> None:
    for split, image_count in ("train", 3), ("test", 1):
        for index in range(image_count):
            classes = generate_classes(PHOTO_SHAPE)
            write_image(directory / split / "images" / f"{index}.jpg", render_classes(classes))
            mask = classes == 0 if is_binary else classes
            write_image(directory / split / "masks" / f"{index}.png", mask)


def write_salinas(directory: Path) -> None:
    classes = generate_classes((48, 48))
    cube = render_classes(classes, rng.integers(0, 256, (CLASS_COUNT, 12))).astype(np.int16)
    cube_path = create_parent(directory / "SalinasA_corrected.mat")
    scipy.io.savemat(cube_path, {"salinasA_corrected": cube})
    scipy.io.savemat(directory / "SalinasA_gt.mat", {"salinasA_gt": classes + 1})


def write_clip(directory: Path) -> None:
    first_frame_classes = generate_classes(PHOTO_SHAPE)
    for index in range(3):
        classes = np.roll(first_frame_classes, index, axis=1)
        write_image(directory / "frames" / f"{index}.jpg", render_classes(classes))
        write_image(directory / "masks" / f"{index}.png", classes == 0)


def write_volume(path: Path) -> None:
    classes = generate_classes((20, 32, 32))
    image = render_classes(classes, np.array([40, 120, 200]))
    np.savez(create_parent(path), image=image, truth=classes, spacing=[2.0, 1.0, 1.0])


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write_bsds(root / "bsds500")
    write_images_and_masks(root / "msrc21", is_binary=False)
    write_images_and_masks(root / "ecssd", is_binary=True)
    write_salinas(root / "hyperspectral")
    write_clip(root / "video/clip")
    write_volume(root / "volumes/volume.npz")
