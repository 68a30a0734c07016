"""Atomic replacement of output files and their sidecars."""

import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import rasterio

from superpix._io.atomic import reject_overwrite, replace_atomically
from superpix._io.gdal_support import call_without_georeference_warning, format_gdal_path
from write_limits import read_directory


def test_sidecars_are_replaced_or_removed(tmp_path):
    for name in ("a.main", "a.new", "a.stale", "a.other"):
        (tmp_path / name).write_text("old")
    with replace_atomically(
        tmp_path / "a.main", [tmp_path / "a.new", tmp_path / "a.stale"]
    ) as path:
        path.write_text("1")
        path.with_suffix(".new").write_text("2")
        assert (tmp_path / "a.main").read_text() == "old"
    assert read_directory(tmp_path) == {"a.main": b"1", "a.new": b"2", "a.other": b"old"}


def test_failure_changes_nothing(tmp_path):
    (tmp_path / "a.stale").write_text("old")
    (tmp_path / "a.directory").mkdir()
    expected = read_directory(tmp_path)
    with (
        pytest.raises(KeyError),
        replace_atomically(tmp_path / "a", [tmp_path / "a.stale"]) as path,
    ):
        path.write_text("new")
        raise KeyError
    with pytest.raises(IsADirectoryError), replace_atomically(tmp_path / "a") as path:
        path.write_text("new")
        path.with_suffix(".directory").write_text("new")
    assert read_directory(tmp_path) == expected


def test_symlink_permissions_and_owner_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(target, 123, 456)
    link.symlink_to(target)
    expected = target.stat()
    with replace_atomically(link) as path:
        path.write_text("new")
    actual = target.stat()
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert (actual[0], *actual[4:6]) == (expected[0], *expected[4:6])
    with pytest.raises(ValueError, match="would be overwritten"):
        reject_overwrite(link, [tmp_path / "missing", target])


@pytest.mark.parametrize("create", [os.mkdir, os.mkfifo, lambda path: path.touch(0o444)])
def test_unusable_target_is_rejected_before_the_block(tmp_path, create):
    create(tmp_path / "a")
    with pytest.raises(OSError, match="the output"), replace_atomically(tmp_path / "a"):
        pytest.fail("the block ran")


def test_unfinished_files_are_removed_before_exit(tmp_path):
    code = """if True:
        import os, sys
        from superpix._io import atomic
        from superpix._io.read import annotations, video
        from superpix._io.write import table, vector, video
        assert not {"av", "pandas", "pyarrow", "pyogrio", "rasterio", "shapely"} & set(sys.modules)
        with atomic.replace_atomically(sys.argv[1]) as path:
            path.write_text("new")
            atomic.remove_unfinished_files()
            os._exit(0)
    """
    subprocess.run([sys.executable, "-c", code, tmp_path / "a"], check=True, timeout=60)
    assert not read_directory(tmp_path)


@pytest.mark.parametrize("name", ["zip:a!b?#.png", "caf\udce9.png", "caf\udce9/a.png"])
def test_gdal_writes_and_reads_any_path_with_its_sidecar(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    profile = {"driver": "PNG", "width": 3, "height": 2, "count": 1, "dtype": "uint8"}
    with ExitStack() as stack:
        alias = format_gdal_path(path, stack)
        file = call_without_georeference_warning(rasterio.open, alias, "w", **profile)
        with file:
            file.crs, file.transform = "EPSG:32633", rasterio.Affine.scale(2, -2)
            file.write(np.full((1, 2, 3), 7, np.uint8))
    assert set(read_directory(path.parent)) == {path.name, f"{path.name}.aux.xml"}
    with ExitStack() as stack, rasterio.open(format_gdal_path(path, stack)) as file:
        assert (file.crs, file.read().max()) == ("EPSG:32633", 7)
