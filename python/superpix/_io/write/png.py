"""Overlays and saliency maps as PNG files."""

from pathlib import Path

lazy import cv2

from superpix._io.atomic import replace_atomically
from superpix._typing import Array


def write_png(path: Path, image: Array) -> None:
    """Write a gray or RGB uint8 `image`."""
    encoded = cv2.imencode(".png", image if image.ndim == 2 else image[:, :, ::-1])[1].tobytes()
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(encoded)
        if not encoded or temporary_path.read_bytes() != encoded:
            raise OSError(f"cannot write {path}: the written file is incomplete")
