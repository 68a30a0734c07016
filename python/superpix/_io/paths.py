"""Which files and directories make up a stored image."""

import os
from pathlib import Path

from superpix._typing import FilePath


def is_zarr(path: FilePath) -> bool:
    return any(os.path.exists(Path(path, name)) for name in ("zarr.json", ".zarray", ".zgroup"))


def list_sidecar_paths(path: FilePath) -> list[str]:
    """Return where GDAL looks for a file's metadata, mask, overviews and world file."""
    stem, suffix = os.path.splitext(path)
    world_suffixes = [f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w", ".wld"]
    world_suffixes += [name.upper() for name in world_suffixes if suffix.isupper()]
    suffixes = [f"{suffix}.aux.xml", f"{suffix}.msk", f"{suffix}.ovr", *world_suffixes]
    return [stem + name for name in suffixes]
