"""The file name conventions of the command's inputs and results."""

import os
import re
from pathlib import Path

from superpix._io.read.video import is_video

IMAGE_SUFFIXES = frozenset(
    (
        *(
            ".avif",
            ".bmp",
            ".gif",
            ".jfif",
            ".jp2",
            ".jpe",
            ".jpeg",
            ".jpg",
            ".pbm",
            ".pgm",
            ".png",
        ),
        *(".pnm", ".ppm", ".tif", ".tiff", ".webp"),
        *(".btf", ".j2k", ".jpx", ".lsm", ".ndpi", ".qptiff", ".scn", ".svs", ".tf8", ".vrt"),
        *(".heic", ".heif"),  # unreadable, but such a photo should be reported and not skipped
    )
)
# A result's name is its input's name followed by one of these.
OVERLAY, SALIENCY, LABELS = ".overlay.png", ".saliency.png", ".labels"
CLASSES, PROBABILITIES = ".classes.tif", ".probabilities.tif"
TRACKS, VIDEO_OVERLAY = ".tracks.tif", ".overlay.mp4"
_RESULT_SUFFIXES = (
    OVERLAY,
    SALIENCY,
    f"{LABELS}.tif",
    CLASSES,
    PROBABILITIES,
    TRACKS,
    VIDEO_OVERLAY,
)
# What people append to an image's stem to name its mask or its edge map.
MAP_STEM_SUFFIX = re.compile(r"[._-](masks?|labels?|classes|gt|edges)$", re.IGNORECASE)


def is_image_name(name: str) -> bool:
    return Path(name).suffix.lower() in IMAGE_SUFFIXES


def is_result_name(name: str) -> bool:
    stems = (name.removesuffix(suffix) for suffix in _RESULT_SUFFIXES if name.endswith(suffix))
    return any(is_image_name(stem) or is_video(stem) or stem.endswith(".zarr") for stem in stems)


def escape_path(text: str | Path) -> str:
    """Return `text` as valid Unicode, whatever bytes a file name in it has."""
    return os.fsencode(text).decode(errors="backslashreplace")
