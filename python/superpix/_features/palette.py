"""The group `palette`: a region's mean color, encoded for a linear model."""

import numpy as np

from superpix._features import colors
from superpix._features.group import FeatureGroup
from superpix._typing import Floats

# In CIELAB. Most have a low chroma, like the colors of photographs. The keys are in column names.
_REFERENCE_COLORS = frozendict(
    black=(12, 0, 0),
    dark_grey=(32, 0, 0),
    dark_green=(32, -14, 18),
    brown=(32, 12, 14),
    navy=(32, 4, -20),
    grey=(55, 0, 0),
    sage=(55, -12, 16),
    green=(55, -26, 38),
    olive=(55, -4, 36),
    tan=(55, 10, 20),
    red=(55, 42, 28),
    slate=(55, -4, -18),
    blue=(55, 4, -42),
    purple=(55, 35, -20),
    light_grey=(76, 0, 0),
    light_blue=(76, -5, -20),
    light_green=(76, -18, 36),
    beige=(76, 8, 18),
    yellow=(76, 0, 65),
    white=(95, 0, 0),
    pale_blue=(95, -5, -10),
)
_SIGMAS = np.array([15.0, 9.0, 9.0])  # of the Gaussian kernel around each color, along L, a and b
_CENTERS = np.array(list(_REFERENCE_COLORS.values())) / _SIGMAS
_CHROMA_NOISE_FLOOR = 4  # below about this chroma, the hue is mostly noise


def _finalize_palette(measurements: Floats) -> Floats:
    lab = colors.LAB.finalize(measurements)[:, ::2]
    # This is half the negative squared distance, without the term that all colors have in common.
    logits = lab / _SIGMAS @ _CENTERS.T - np.square(_CENTERS).sum(axis=1) / 2
    root_weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / 2)
    chroma = np.hypot(lab[:, 1:2], lab[:, 2:3])
    return np.hstack(
        [
            np.log(chroma + _CHROMA_NOISE_FLOOR / 2),
            lab[:, 1:] / (chroma + _CHROMA_NOISE_FLOOR),
            root_weights / np.linalg.norm(root_weights, axis=1, keepdims=True),
        ]
    )


PALETTE = FeatureGroup(
    lambda _: ["log_chroma", "hue_a", "hue_b", *(f"like_{name}" for name in _REFERENCE_COLORS)],
    colors.LAB.measure,
    _finalize_palette,
    needs_range=True,
    needs_gray_or_rgb=True,
    pool=colors.LAB.pool,
)
