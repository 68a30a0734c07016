"""Decoders for the members of a saved model. Each catches only its own library's errors."""

import io
import json
import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from typing import IO, Any

import numpy as np

from superpix._models.stored_fields import DamagedModelError, ModelFileError, get_field
from superpix._typing import Array

type Members = dict[str, bytes]

DESCRIPTION_MEMBER, OBJECTS_MEMBER = "model.json", "objects.skops"
_MAX_BYTES, _MAX_JSON_DEPTH = 2**33, 200
# zipfile raises RuntimeError for encrypted members and unknown compression methods.
_ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, ZstdError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


def read_zip(file: IO[bytes]) -> Members:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) <= _MAX_BYTES:
                return {name: archive.read(name) for name in archive.namelist()}
    except _ZIP_ERRORS as error:
        raise DamagedModelError(error) from error
    raise ModelFileError(f"the uncompressed content exceeds {_MAX_BYTES >> 30} GiB")


def write_zip(file: IO[bytes], members: Members, compression: int = zipfile.ZIP_DEFLATED) -> None:
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def parse_json(text: bytes | str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedModelError(f"invalid JSON: {error}") from error


def dump_json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode()


def iterate_dicts(root: Any) -> Iterator[dict[str, Any]]:
    """Yield every dictionary in a JSON value. Reject nesting that is too deep for recursion."""
    stack = [(root, 0)]
    while stack:
        value, depth = stack.pop()
        if depth > _MAX_JSON_DEPTH:
            raise DamagedModelError(f"the JSON is nested deeper than {_MAX_JSON_DEPTH} levels")
        if isinstance(value, dict):
            yield value
            value = value.values()
        stack += [(item, depth + 1) for item in value if isinstance(item, dict | list)]


def read_array(members: Members, name: str) -> Array:
    data = get_field(members, name)
    file, npy = io.BytesIO(data), np.lib.format
    try:
        is_version_1 = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        # NumPy allocates the declared shape before it reads any data.
        if math.prod(shape) * dtype.itemsize == len(data) - file.tell():
            return npy.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, EOFError, tokenize.TokenError) as error:
        raise DamagedModelError(f"{name}: {error}") from error
    raise DamagedModelError(f"the size of {name} does not match its shape {shape}")


def add_arrays(members: Members, arrays: dict[str, Array]) -> dict[str, str]:
    """Add `arrays` to `members` as .npy files, and return the member name for each key."""
    directory = f"arrays/{len(members)}"
    for key, array in arrays.items():
        file = io.BytesIO()
        np.save(file, array, allow_pickle=False)
        members[f"{directory}/{key}.npy"] = file.getvalue()
    return {key: f"{directory}/{key}.npy" for key in arrays}
