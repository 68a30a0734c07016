"""The paths of a command's results."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from superpix._cli.file_names import IMAGE_SUFFIXES
from superpix._cli.input_files import InputFiles
from superpix._image.metadata import Metadata
from superpix._image.pixel_size import PixelSize
from superpix._io.atomic import reject_overwrite
from superpix._io.read.image_file import ImageFile
from superpix._io.vector_formats import VECTOR_SUFFIXES
from superpix._typing import FilePath
from superpix._validation import validate_spacing

_FILE_SUFFIXES = IMAGE_SUFFIXES | {*VECTOR_SUFFIXES, ".csv", ".mp4", ".npy", ".parquet", ".zarr"}


class OutputFiles:
    """`directories` maps the suffix of each kind of result to its directory, or None to omit it."""

    def __init__(
        self,
        inputs: InputFiles,
        directories: Mapping[str, Path | None],
        other_inputs: Iterable[FilePath] = (),
        other_outputs: Iterable[Path] = (),
    ) -> None:
        self._inputs = inputs
        self._directories = {suffix: path for suffix, path in directories.items() if path}
        for suffix, directory in self._directories.items():
            has_file_suffix = directory.suffix.lower() in _FILE_SUFFIXES
            if not os.path.isdir(directory) and (has_file_suffix or os.path.exists(directory)):
                raise ValueError(
                    f"{directory} names a file, but this output is a directory with a "
                    f"NAME{suffix} for each image; pass a directory"
                )
        input_paths = set(map(os.path.realpath, chain(inputs.files, other_inputs)))
        results = (result for path in inputs.paths for result in self.get_paths(path).values())
        for result in chain(results, other_outputs):
            if os.path.realpath(result) in input_paths:
                raise ValueError(
                    f"{result} is an input and would be overwritten; choose another -o"
                )

    def get_paths(self, input_path: str) -> dict[str, Path]:
        """Return the result for each suffix. It keeps the input's subdirectory and whole name."""
        name = self._inputs.get_relative_path(input_path)
        return {
            suffix: directory / (name + suffix) for suffix, directory in self._directories.items()
        }


def validate_raster_outputs(paths: Iterable[Path], file: ImageFile) -> None:
    """Reject, before any work, an image whose maps could not be written to `paths`."""
    for path in paths:
        reject_overwrite(path, file.paths)  # a VRT may read a file that is not an input itself
        if file.metadata.georeference:
            file.metadata.georeference.reject_irregular_grid()


def get_output_metadata(metadata: Metadata, spacing: object) -> Metadata:
    """Return the record for an image's maps. The caller's `spacing` overrides a volume's own."""
    if spacing is None or not metadata.is_volume:
        return metadata
    return replace(metadata, pixel_size=PixelSize(validate_spacing(spacing, 3)))
