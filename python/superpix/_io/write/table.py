"""Streaming output of feature tables as CSV or Parquet."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from superpix._io.atomic import replace_atomically
from superpix._typing import Array, FilePath, Floats

type AddRows = Callable[[str, Array, Floats], None]  # image name, integer keys, feature values

_ROW_GROUP_BYTES = 2**23  # a row group for each image would make the footer outgrow the data


@contextmanager
def open_table_writer(
    path: FilePath, key_names: Sequence[str], column_names: Sequence[str]
) -> Iterator[AddRows]:
    """Yield `add_rows(image_name, keys, values)`. Any suffix but .parquet selects CSV."""
    is_parquet = Path(path).suffix.lower() == ".parquet"
    open_writer = _open_parquet_writer if is_parquet else _open_csv_writer
    row_count = 0

    def add_rows(image_name: str, keys: Array, values: Floats) -> None:
        nonlocal row_count
        write_rows(image_name.encode(errors="backslashreplace").decode(), keys, values)
        row_count += len(keys)

    with replace_atomically(path) as temporary_path:
        with open_writer(temporary_path, key_names, column_names) as write_rows:
            yield add_rows
        if (_count_parquet_rows if is_parquet else _count_csv_rows)(temporary_path) != row_count:
            raise OSError(f"cannot write {path}: the file does not hold all {row_count} rows")


def _escape_formula(text: str, prefix: str) -> str:
    """Put `prefix` before a `text` that a spreadsheet would evaluate."""
    return prefix + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def _open_csv_writer(
    path: Path, key_names: Sequence[str], column_names: Sequence[str]
) -> Iterator[AddRows]:
    def write_rows(image_name: str, keys: Array, values: Floats) -> None:
        image_name = _escape_formula(image_name, "./")  # which is still the same path
        writer.writerows(
            [image_name, *row_keys, *row.tolist()]
            for row_keys, row in zip(keys.tolist(), values, strict=True)
        )

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(_escape_formula(name, "'") for name in ("image", *key_names, *column_names))
        yield write_rows


def _count_csv_rows(path: Path) -> int:
    with path.open(newline="", encoding="utf-8") as file:
        return sum(1 for _ in csv.reader(file)) - 1


@contextmanager
def _open_parquet_writer(
    path: Path, key_names: Sequence[str], column_names: Sequence[str]
) -> Iterator[AddRows]:
    types = [pa.string(), *[pa.int64()] * len(key_names), *[pa.float64()] * len(column_names)]
    schema = pa.schema(zip(["image", *key_names, *column_names], types, strict=True))
    batches: list[tuple[str, Array, Floats]] = []
    byte_count = 0

    def write_row_group() -> None:
        nonlocal byte_count
        names, keys, values = zip(*batches, strict=True)
        images = pa.array(names).take(np.repeat(np.arange(len(names)), list(map(len, keys))))
        columns = [images, *np.concatenate(keys).T, *np.concatenate(values).T]
        writer.write_table(pa.table(columns, schema=schema))
        batches.clear()
        byte_count = 0

    def write_rows(image_name: str, keys: Array, values: Floats) -> None:
        nonlocal byte_count
        batches.append((image_name, keys, values))
        byte_count += keys.nbytes + values.nbytes
        if byte_count > _ROW_GROUP_BYTES:
            write_row_group()

    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=["image"]) as writer,
    ):
        yield write_rows
        if batches:
            write_row_group()


def _count_parquet_rows(path: Path) -> int:
    with path.open("rb") as file:
        return pq.read_metadata(file).num_rows
