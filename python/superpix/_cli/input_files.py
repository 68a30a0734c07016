"""Finding a command's input files, and the mask or edge map of each."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from superpix._cli.file_names import MAP_STEM_SUFFIX, escape_path, is_image_name, is_result_name
from superpix._io.paths import is_zarr
from superpix._io.read.formats import open_file
from superpix._io.read.video import is_video
from superpix._io.vector_formats import is_vector_file
from superpix._typing import Source


class InputFiles:
    """The paths are strings, because there may be millions."""

    def __init__(
        self,
        arguments: Sequence[Path],
        is_stack: bool = False,
        excluded: Path | None = None,
        allows_videos: bool = False,
    ) -> None:
        """`excluded` is a file or a directory of maps, which may lie among the images.

        With `allows_videos`, directories that hold no images are searched for videos.
        """
        self._uses_samples, self._is_stack = not arguments, is_stack
        arguments = arguments or _list_sample_photos()
        excluded_path = excluded and os.path.realpath(excluded)
        visited = (
            {excluded_path} - set(map(os.path.realpath, arguments)) if excluded_path else set()
        )
        files = {
            os.path.abspath(path): path
            for argument in arguments
            for path in _find_files(argument, visited, _is_input_image)
            if not (excluded_path and _is_map_file(path, excluded_path))
        }
        if allows_videos and all(map(is_video, files)):
            videos = (
                path
                for argument in arguments
                for path in _find_files(argument, set(), _is_input_video)
            )
            files = {os.path.abspath(path): path for path in videos}
        self.files = list(files.values() if is_stack else _skip_ome_companions(files.values()))
        # One path identifies each image. For a stack, it is that of the first file.
        self.paths = self.files[:1] if is_stack else self.files
        if not self.paths:
            raise ValueError(f"no images in {', '.join(map(str, arguments))}")
        directories = [path if _is_directory(path) else path.parent for path in arguments]
        self._root = os.path.commonpath([os.path.abspath(path) for path in directories])

    def get_table_name(self, path: str) -> str:
        """Return the value of the column `image`. A sample photo's directory is left out."""
        return escape_path(Path(path).name if self._uses_samples else path)

    def get_source(self, path: str) -> Source:
        return self.files if self._is_stack else path

    def get_relative_path(self, path: str) -> str:
        """Return `path` relative to the directory that holds all the arguments."""
        return os.path.relpath(path, self._root)


class MapFiles:
    """The mask or edge map of each image: one file, or the files of a directory.

    In a directory, a map has its image's stem with any suffix, perhaps followed by text such as
    "_mask". If several files match, it must also lie in the same subdirectory.
    """

    def __init__(self, kind: str, location: Path, inputs: InputFiles) -> None:
        self._kind, self._location, self._inputs = kind, location, inputs
        if not os.path.exists(location):
            raise FileNotFoundError(f"{location} does not exist")
        self._is_directory = _is_directory(location)
        if not (self._is_directory or is_vector_file(location)) and len(inputs.paths) > 1:
            raise ValueError(
                f"{location} is one {kind} for {len(inputs.paths)} images; pass a directory"
            )
        images = set(map(os.path.realpath, inputs.files)) if self._is_directory else ()
        candidates = _find_files(location, set(), _is_map_name)
        self.files = [path for path in candidates if os.path.realpath(path) not in images]
        self._by_stem = defaultdict(list)
        for path in self.files:
            stem = Path(path).stem
            for name in {stem, MAP_STEM_SUFFIX.sub("", stem)}:
                self._by_stem[name].append(path)

    def find_map(self, image_path: str) -> str:
        if not self._is_directory:
            return self.files[0]
        matches = self._by_stem[Path(image_path).stem] or self._by_stem[Path(image_path).name]
        if len(matches) > 1:
            directory = (self._location / self._inputs.get_relative_path(image_path)).parent
            matches = [path for path in matches if Path(path).parent == directory] or matches
        if len(matches) != 1:
            problem = (
                f"{' and '.join(matches)} could be the" if matches else f"{self._location} has no"
            )
            raise ValueError(
                f"{problem} {self._kind} of {image_path}; give exactly one file the image's stem"
            )
        return matches[0]


def _find_files(
    location: Path, visited: set[str], is_match: Callable[[str], bool]
) -> Iterator[str]:
    """Yield `location` if it is a file, or else the matching files below it that are not hidden.

    Each directory is read once, under its own path if a link also leads to it.
    """
    if not _is_directory(location):
        yield str(location)
        return
    stack, links = [str(location)], deque[str]()
    while stack or links:
        directory = stack.pop() if stack else links.popleft()
        if (real_path := os.path.realpath(directory)) in visited:
            continue
        visited.add(real_path)
        try:
            names = sorted(name for name in os.listdir(directory) if not name.startswith("."))
        except OSError:
            yield directory  # opening it reports the cause
            continue
        subdirectories: list[str] = []
        for name in names:
            path = str(Path(directory, name))
            if _is_directory(path):
                (links if os.path.islink(path) else subdirectories).append(path)
            elif os.path.isdir(path) or is_match(name):
                yield path
        stack += reversed(subdirectories)


def _skip_ome_companions(paths: Iterable[str]) -> Iterator[str]:
    """Yield only the first file of an OME-TIFF set, since each of them opens the whole image."""
    companions: set[str] = set()
    for path in paths:
        is_ome = Path(path).stem.lower().endswith(".ome")
        if is_ome and os.path.realpath(path) in companions:
            continue
        yield path
        if is_ome:
            with suppress(OSError, ValueError), open_file(path) as file:  # it is reported later
                companions.update(map(os.path.realpath, file.paths))


def _list_sample_photos() -> list[Path]:
    package = find_spec("sklearn")  # importing it would take longer than the command
    assert package and package.origin
    return sorted(Path(package.origin).parent.glob("datasets/images/*.jpg"))


def _is_directory(path: str | Path) -> bool:
    """A Zarr store counts as a file."""
    return os.path.isdir(path) and not is_zarr(path)


def _is_map_file(path: str, location: str) -> bool:
    """Return whether `path` is `location`, or lies in it and has a stem such as "a_mask"."""
    real_path = Path(os.path.realpath(path))
    has_map_stem = real_path.is_relative_to(location) and MAP_STEM_SUFFIX.search(real_path.stem)
    return str(real_path) == location or bool(has_map_stem)


def _is_map_name(name: str) -> bool:
    # In a directory, a .json file usually holds other data than shapes.
    return is_image_name(name) or (is_vector_file(name) and not name.lower().endswith(".json"))


def _is_input_image(name: str) -> bool:
    return is_image_name(name) and not is_result_name(name)


def _is_input_video(name: str) -> bool:
    return is_video(name) and not is_result_name(name)
