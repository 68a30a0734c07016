"""An image that is stored as a file for each channel."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from superpix._errors import InputError
from superpix._image.metadata import Packing, parse_channel_names
from superpix._io.read.image_file import ImageFile
from superpix._typing import Array, Window


class ChannelFiles(ImageFile):
    def __init__(self, files: Sequence[ImageFile]) -> None:
        self._files = files
        self.paths = [path for file in files for path in file.paths]
        self.level_count = min(file.level_count for file in files)
        self.is_tiled = all(file.is_tiled for file in files)
        self.supports_windows = all(file.supports_windows for file in files)
        self.has_mask = any(file.has_mask for file in files)
        # The file that declares the most about its grid is the reference.
        reference = max(
            files,
            key=lambda file: (bool(file.metadata.georeference), bool(file.metadata.pixel_size)),
        )
        for file in files:
            _validate_grid(file, reference)
        records = [file.metadata for file in files]
        channel_count = sum(record.channel_count for record in records)
        names = [name for record in records for name in record.channel_names or ()]
        nodata = [
            values for record in records for values in record.nodata or [()] * record.channel_count
        ]
        packings = [
            record.packing or Packing((1,) * record.channel_count, (0,) * record.channel_count)
            for record in records
        ]
        self.metadata = replace(
            reference.metadata,
            channel_count=channel_count,
            stored_dtype=np.result_type(*(record.stored_dtype for record in records)),
            channel_names=parse_channel_names(names, channel_count),
            channel_file_keys=_find_distinct_parts([file.paths[0] for file in files]),
            nodata=tuple(nodata) if any(nodata) else None,
            packing=Packing.from_declaration(
                (scale for packing in packings for scale in packing.scales),
                (offset for packing in packings for offset in packing.offsets),
            ),
        )

    def _read_stored(self, window: Window) -> Array:
        parts = [file.read(window) for file in self._files]
        if any(map(np.ma.isMaskedArray, parts)):
            return np.ma.concatenate(parts, axis=-1)
        return np.concatenate(parts, axis=-1)


def _validate_grid(file: ImageFile, reference: ImageFile) -> None:
    actual = file.metadata
    expected, name = reference.metadata, reference.paths[0]
    if actual.shape != expected.shape:
        reason = f"the shape is {actual.shape}, but that of {name} is {expected.shape}"
    elif not expected.has_same_georeference(actual):
        reason = f"the georeference differs from that of {name}"
    else:
        return
    raise InputError(file.paths[0], f"{reason}; resample the channels to one grid")


def _find_distinct_parts(paths: Sequence[str]) -> tuple[str, ...]:
    """Return each path without the words and numbers with which all of them begin and end."""
    tokens = [re.findall(r"[^\W\d_]+|[1-9]\d*", os.path.abspath(path).casefold()) for path in paths]

    def count_common_prefix(sequences: list[list[str]]) -> int:
        return len(
            list(takewhile(lambda words: len(set(words)) == 1, zip(*sequences, strict=False)))
        )

    start = count_common_prefix(tokens)
    end = count_common_prefix([words[start:][::-1] for words in tokens])
    return tuple("_".join(words[start : len(words) - end]) for words in tokens)
