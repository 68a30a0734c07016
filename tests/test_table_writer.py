"""The CSV and Parquet table writer."""

import numpy as np
import pandas as pd
import pytest

from superpix._io.write.table import open_table_writer
from write_limits import limit_file_size, read_directory


def write_table(path, image_names, values, column_names=("a", "b")):
    with open_table_writer(path, ["superpixel"], column_names) as add_rows:
        for name in image_names:
            add_rows(name, np.arange(len(values))[:, None], values)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rows_round_trip(tmp_path, rng, suffix, monkeypatch):
    monkeypatch.setattr("superpix._io.write.table._ROW_GROUP_BYTES", 200)
    path, values = tmp_path / f"caf\udce9!.{suffix}", rng.normal(size=(5, 2))
    values[0, 0] = np.nan
    write_table(path, ['a,"b"\n.png', "é.png", "\udce9.png"], values)
    with path.open("rb") as file:
        table = getattr(pd, f"read_{suffix}")(file)
    assert table["image"].unique().tolist() == ['a,"b"\n.png', "é.png", "\\udce9.png"]
    assert table["superpixel"].tolist() == [0, 1, 2, 3, 4] * 3
    np.testing.assert_allclose(table[["a", "b"]], np.tile(values, (3, 1)), rtol=1e-12)


def test_formulas_are_escaped_in_csv(tmp_path):
    write_table(tmp_path / "a.csv", ["=1.png", "\t@a.png"], -np.ones((1, 2)), ["+a", "b-c"])
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.columns.tolist() == ["image", "superpixel", "'+a", "b-c"]
    assert table["image"].tolist() == ["./=1.png", "./\t@a.png"]
    assert table["b-c"].tolist() == [-1, -1]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_full_disk_keeps_the_earlier_table(tmp_path, rng, suffix):
    path, values = tmp_path / f"a.{suffix}", rng.normal(size=(2000, 2))
    write_table(path, ["a"], values)
    expected = read_directory(tmp_path)
    for size in (100, path.stat().st_size - 3):
        with pytest.raises(OSError), limit_file_size(size):
            write_table(path, ["b"], values)
        assert read_directory(tmp_path) == expected
