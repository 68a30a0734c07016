"""Augmented training crops for train_boundaries.py, from the datasets' training splits."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import scipy.io
from PIL import Image

CROP_SIZE = 144
ANNOTATIONS_PER_CROP = 5  # BSDS500's annotators segment the same photo differently.
IGNORE_LABEL = 255
LAB_OFFSET, LAB_SCALE = (50, 0, 0), 16  # These must match cpp/boundaries/layers.kernel.cpp.


@dataclass(frozen=True)
class AnnotatedPhoto:
    lab: np.ndarray
    annotations: list[np.ndarray]  # uint8 label maps.


def read_lab(path: Path) -> np.ndarray:
    rgb = np.array(Image.open(path).convert("RGB"), np.float32) / 255
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)


def read_bsds_photos(directory: Path) -> list[AnnotatedPhoto]:
    photos = []
    for path in sorted((directory / "images/train").glob("*.jpg")):
        records = scipy.io.loadmat(directory / "groundTruth/train" / f"{path.stem}.mat")
        annotations = [
            (record[0, 0]["Segmentation"] % IGNORE_LABEL).astype(np.uint8)
            for record in records["groundTruth"][0]
        ]
        photos.append(AnnotatedPhoto(read_lab(path), annotations))
    return photos


def read_photos_with_masks(directory: Path) -> list[AnnotatedPhoto]:
    photos = []
    for path in sorted((directory / "train/images").glob("*.jpg")):
        mask = np.array(Image.open(directory / "train/masks" / f"{path.stem}.png"))
        photos.append(AnnotatedPhoto(read_lab(path), [mask.astype(np.uint8)]))
    return photos


def create_network_input(lab: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return normalized L, a, b and a constant 1. All four channels are 0 where not `valid`."""
    normalized = (lab - np.float32(LAB_OFFSET)) / LAB_SCALE
    return np.dstack([normalized, np.ones_like(valid, np.float32)]) * valid[..., None]


def sample_transform(photo: AnnotatedPhoto, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return an affine map from crop to photo coordinates, and its photo pixels per crop pixel."""
    scale = 2 ** rng.triangular(-0.8, 0, 1)
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else rng.normal(0, 0.15)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation * scale * (rng.choice([-1, 1]), 1) * 2 ** rng.normal(0, 0.08, 2)
    extent = np.array(photo.lab.shape[1::-1])
    margin = np.minimum(0.35 * CROP_SIZE * scale, extent / 2)
    center = rng.uniform(margin, extent - margin)
    return np.column_stack([linear, center - linear @ (CROP_SIZE / 2, CROP_SIZE / 2)]), scale


def jitter_colors(lab: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomize hue, saturation, contrast and color cast, and sometimes add blur or noise."""
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.2)
    saturation = 0 if rng.random() < 0.08 else 2 ** rng.normal(0, 0.35)
    cos, sin = saturation * np.cos(hue), saturation * np.sin(hue)
    contrast, color_cast = 2 ** rng.normal(-0.05, 0.25), rng.normal(0, 3, 2) * (saturation > 0)
    color_matrix = [
        [contrast, 0, 0, 50 * (1 - contrast) + rng.normal(0, 6)],
        [0, cos, -sin, color_cast[0]],
        [0, sin, cos, color_cast[1]],
    ]
    lab = cv2.transform(lab, np.array(color_matrix))
    if rng.random() < 0.1:
        lab = cv2.GaussianBlur(lab, None, rng.uniform(0.5, 1.5))
    if rng.random() < 0.15:
        noise_std = rng.uniform(0, 5) * np.float32([1, saturation, saturation])
        lab += rng.standard_normal(lab.shape, np.float32) * noise_std
    lab[..., 0].clip(0, 100, out=lab[..., 0])
    return lab


def sample_nodata_mask(rng: np.random.Generator) -> np.ndarray:
    """Return thresholded noise, whose components range from single pixels to large regions."""
    grid_size = rng.choice([4, 12, CROP_SIZE])
    noise = cv2.resize(rng.random((grid_size, grid_size), np.float32), (CROP_SIZE, CROP_SIZE))
    return noise < rng.uniform(0.02, 0.3)


def sample_crop(photo: AnnotatedPhoto, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's input and ANNOTATIONS_PER_CROP label maps."""
    transform, scale = sample_transform(photo, rng)

    def warp_to_crop(
        source: np.ndarray, interpolation: int, supersampling: int = 1, **border: int
    ) -> np.ndarray:
        step, offset = 1 / supersampling, 0.5 / supersampling - 0.5
        matrix = transform @ [[step, 0, offset], [0, step, offset], [0, 0, 1]]
        flags = interpolation | cv2.WARP_INVERSE_MAP
        size = CROP_SIZE * supersampling
        return cv2.warpAffine(source, matrix, (size, size), flags=flags, **border)

    # Cubic interpolation preserves sharpness. When downscaling, supersampling prevents aliasing.
    interpolation, supersampling = (cv2.INTER_LINEAR, 2) if scale > 1.3 else (cv2.INTER_CUBIC, 1)
    lab = warp_to_crop(photo.lab, interpolation, supersampling, borderMode=cv2.BORDER_REPLICATE)
    lab = cv2.resize(lab, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_AREA)
    valid = warp_to_crop(np.ones(photo.lab.shape[:2], np.uint8), cv2.INTER_NEAREST) > 0
    if rng.random() < 0.06:
        valid &= ~sample_nodata_mask(rng)
    indices = np.resize(rng.permutation(len(photo.annotations)), ANNOTATIONS_PER_CROP)
    annotations = np.stack(
        [warp_to_crop(photo.annotations[index], cv2.INTER_NEAREST) for index in indices]
    )
    inputs = create_network_input(jitter_colors(lab, rng), valid)
    return inputs, np.where(valid, annotations, IGNORE_LABEL)
