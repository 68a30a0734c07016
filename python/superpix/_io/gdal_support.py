"""Paths and warning filters for GDAL's two bindings, rasterio and pyogrio."""

import re
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

lazy import rasterio.errors

from superpix._typing import FilePath

# GDAL takes only UTF-8, and reserves the prefix /vsi. pyogrio also parses every path as a URL.
_UNSAFE_FOR_RASTERIO = re.compile(r"[\ud800-\udfff]|^/vsi")
_UNSAFE_FOR_PYOGRIO = re.compile(r"[\ud800-\udfff!;?\t\n\r]|^/vsi|^//")
_warning_filter_lock = threading.RLock()  # the filters are global to the process


def format_gdal_path(path: FilePath, exit_stack: ExitStack) -> str:
    """Return a name by which rasterio opens `path` and its sidecars, until `exit_stack` exits."""
    return _create_alias(Path(path).absolute(), _UNSAFE_FOR_RASTERIO, exit_stack)


def format_ogr_path(path: FilePath, exit_stack: ExitStack) -> str:
    """Return a name by which pyogrio opens `path` and its sidecars, until `exit_stack` exits."""
    return _create_alias(Path(path).absolute(), _UNSAFE_FOR_PYOGRIO, exit_stack)


def _create_alias(path: Path, unsafe_pattern: re.Pattern[str], exit_stack: ExitStack) -> str:
    if not unsafe_pattern.search(str(path)):
        return str(path)
    directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory()))
    if not unsafe_pattern.search(path.name):
        (directory / "parent").symlink_to(path.parent)
        return str(directory / "parent" / path.name)
    # GDAL creates a new raster and its metadata sidecar through dangling links.
    names = {path.name} if path.exists() else {path.name, f"{path.name}.aux.xml"}
    names.update(file.name for file in path.parent.iterdir() if file.name.startswith(path.stem))

    def escape_name(name: str) -> str:
        return unsafe_pattern.sub(lambda match: f"%{ord(match[0]):x}", name)

    for name in names:
        (directory / escape_name(name)).symlink_to(path.with_name(name))
    return str(directory / escape_name(path.name))


@contextmanager
def ignore_warnings(category: type[Warning], message: str = "") -> Iterator[None]:
    with _warning_filter_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield


def call_without_georeference_warning[**P, T](
    function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Call `function` without rasterio's warning that a dataset is not georeferenced."""
    with ignore_warnings(rasterio.errors.NotGeoreferencedWarning):
        return function(*args, **kwargs)
