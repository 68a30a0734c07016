"""The commands `table`, `segment` and `saliency`."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import superpix
from superpix._cli import main
from support import write_raster

TIMEOUT_SECONDS = 120


@pytest.fixture(autouse=True)
def input_photos(working_directory, photo):
    for name, image in {"a/x.png": photo, "b/x.png": photo[:, :, 1], "b/x.jpg": photo[:60]}.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path("in", name))


def test_sample_photos_are_the_default_inputs():
    assert main(["table", "--overlays", "out"]) == 0
    counts = pd.read_csv("superpixels.csv")["image"].value_counts()
    assert counts.to_dict() == {"china.jpg": 200, "flower.jpg": 200}
    assert superpix.read_image("out/china.jpg.overlay.png").shape == (427, 640, 3)


@pytest.mark.parametrize(
    ("name", "read_table"), [("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)]
)
def test_table_equals_describe(name, read_table, photo):
    assert main(["table", "in", "-n", "12", "-o", name]) == 0
    table = read_table(name)
    assert table["image"].unique().tolist() == ["in/a/x.png", "in/b/x.jpg", "in/b/x.png"]
    expected = superpix.describe(photo, superpix.segment(photo, 12))
    np.testing.assert_allclose(table[expected.columns][:12], expected, rtol=1e-12)


def test_label_maps_are_lossless_and_have_unique_paths(rng):
    noise = rng.integers(0, 256, (300, 300), np.uint8)
    Image.fromarray(noise).save("in/noise.png")
    assert main(["segment", "in", "-n", "70000", "-o", "out", "--overlays"]) == 0
    assert np.array_equal(
        tifffile.imread("out/noise.png.labels.tif"), superpix.segment(noise, 70000)
    )
    assert len(list(Path("out").rglob("*.*"))) == 8


def test_invalid_arguments_exit_with_status_2(capsys):
    assert main(["table", "in", "-a", "nope"]) == 2
    assert "'nice'" in capsys.readouterr().err
    assert main(["table", "in", "-o", "t.xlsx"]) == 2


def test_saliency_command_equals_the_function(photo):
    assert main(["saliency", "in/a", "-o", "out"]) == 0
    assert np.array_equal(
        superpix.read_image("out/x.png.saliency.png"), np.rint(255 * superpix.saliency(photo))
    )


@pytest.mark.parametrize("job_count", ["1", "2"])
def test_invalid_files_are_reported_and_other_rows_are_kept(photo, capsys, job_count):
    Path("in/a/broken.jpg").write_text("<html>")
    tifffile.imwrite("in/deep.tif", photo.astype(np.uint16) * 9)
    Image.fromarray(photo).convert("RGBA").save("in/alpha.png")
    assert main(["table", "in", "missing.png", "-n", "5", "-o", "t.csv", "-j", job_count]) == 1
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("broken.jpg", "deep.tif", "missing.png"))
    assert len(pd.read_csv("t.csv").dropna()) == 4 * 5


def test_file_names_are_escaped_in_csv(photo):
    names = ["=1+1.png", '@a,"b"\n.png', os.fsdecode(b"caf\xe9.png")]
    for name in names:
        Image.fromarray(photo).save(name)
    assert main(["table", *names, "-n", "1", "-o", "t.csv"]) == 0
    assert pd.read_csv("t.csv")["image"].tolist() == [
        "./=1+1.png",
        './@a,"b"\n.png',
        r"caf\xe9.png",
    ]


def test_inputs_are_never_overwritten(capsys):
    for _ in range(2):  # The second run must not read the outputs of the first as inputs.
        assert main(["segment", "in/a", "-o", "in/a", "--overlays"]) == 0
    assert len(list(Path("in/a").iterdir())) == 3
    assert (
        main(["segment", "in/a/x.png", "in/a/x.png.overlay.png", "-o", "in/a", "--overlays"]) == 2
    )
    assert "is an input" in capsys.readouterr().err


@contextmanager
def start_command(*arguments, **options):
    """Yield the running command, and kill it if the test leaves it running."""
    command = [sys.executable, "-m", "superpix", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def restore_sigint_handler():
    """A background job inherits SIG_IGN, with which Python never raises KeyboardInterrupt."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, f"the command exited early: {process.stderr.read()}"
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_SECONDS} s"
        time.sleep(0.01)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_full_disk_keeps_the_earlier_table(name):
    Path(name).write_text("earlier")
    with start_command(
        "table",
        "in",
        "-o",
        name,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)),
    ) as process:
        assert "Traceback" not in process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == 2
    assert Path(name).read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == {"in", name}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_keeps_the_earlier_table(signal_number):
    for i in range(2000):
        os.link("in/a/x.png", f"in/{i}.png")
    Path("t.csv").write_text("earlier")
    arguments = ["table", "in", "-o", "t.csv", "-q"]
    with start_command(*arguments, preexec_fn=restore_sigint_handler) as process:
        wait_until(lambda: any(path.stat().st_size for path in Path().glob(".partial*/*")), process)
        process.send_signal(signal_number)
        assert process.communicate(timeout=TIMEOUT_SECONDS)[1] == "superpix: interrupted\n"
    assert process.returncode == 130
    assert Path("t.csv").read_text() == "earlier"
    assert not list(Path().glob(".partial*"))


def test_interrupt_does_not_wait_for_a_large_image(rng):
    tifffile.imwrite("large.tif", rng.integers(0, 255, (6000, 6000), np.uint8))
    # Without the signal, these options run for almost a minute.
    options = ["-a", "slic", "-n", "3000000", "-j", "1", "-o", "t.csv", "-q"]
    with start_command(
        "table", "large.tif", *options, preexec_fn=restore_sigint_handler
    ) as process:
        wait_until(lambda: list(Path().glob(".partial*/*")), process)
        time.sleep(0.5)  # The signal must arrive during the segmentation.
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=2)[1] == "superpix: interrupted\n"
    assert not list(Path().glob(".partial*"))


def test_symlinked_directories_are_visited_once(photo):
    Path("store").mkdir()
    Image.fromarray(photo).save("store/y.png")
    for link, target in {"in/0": "b", "in/more": "../store", "store/loop": ".."}.items():
        Path(link).symlink_to(target)
    assert main(["table", "in", "-n", "1", "-o", "t.csv"]) == 0
    assert pd.read_csv("t.csv")["image"].tolist() == [
        "in/a/x.png",
        "in/b/x.jpg",
        "in/b/x.png",
        "in/more/y.png",
    ]


def test_fifos_broken_links_and_long_names_are_reported_and_skipped(photo, capsys):
    os.mkfifo("in/a/pipe.jpg")
    Path("in/a/gone.jpg").symlink_to("nowhere")
    Image.fromarray(photo).save(f"in/a/{'l' * 245}.png")
    assert main(["segment", "in", "n" * 300, "-o", "out"]) == 1
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("pipe.jpg", "gone.jpg", "l" * 245, "n" * 300))
    assert len(list(Path("out").rglob("*.tif"))) == 3


def test_table_rejects_another_bit_depth_or_channel_order(photo, capsys):
    uint16_photo = photo.astype(np.uint16)
    for name, (pixels, names) in {
        "a": (uint16_photo, "rgb"),
        "b": (uint16_photo, "rgb"),
        "c": (uint16_photo, "bgr"),
        "d": (photo / 255, "rgb"),
    }.items():
        write_raster(f"{name}.tif", pixels, names=tuple(names))
    assert main(["table", *(f"{name}.tif" for name in "abcd"), "-o", "t.csv"]) == 1
    assert "c.tif: the channels are (b, g, r)" in capsys.readouterr().err
    assert pd.read_csv("t.csv").groupby("image")["mean_r"].size().to_dict() == {
        "a.tif": 200,
        "b.tif": 200,
    }


def test_stack_option_reads_one_file_per_channel(photo):
    names = [write_raster(f"b{channel}.tif", photo[:, :, channel]) for channel in range(3)]
    assert main(["segment", "--stack", *names, "-o", "out"]) == 0
    assert np.array_equal(superpix.read_image("out/b0.tif.labels.tif"), superpix.segment(photo))
