"""Video input to the commands."""

import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import superpix
from superpix._cli import main


@pytest.fixture(autouse=True)
def input_videos(working_directory, photo):
    Path("in").mkdir()
    for name, codec in {"in/a.mp4": "mp4v", "in/b.avi": "MJPG"}.items():
        writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*codec), 10, (160, 120))
        for left in range(0, 48, 4):
            writer.write(photo[:120, left : left + 160, ::-1])
        writer.release()


def read_frames(name):
    video = cv2.VideoCapture(name)
    while (frame := video.read()[1]) is not None:
        yield frame


@pytest.mark.parametrize(
    ("name", "read_table"), [("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)]
)
def test_table_tracks_and_overlay_equal_the_tracker_results(name, read_table):
    assert (
        main(["table", "in/a.mp4", "-n", "40", "-o", name, "--labels", "in", "--overlays", "in"])
        == 0
    )
    table = read_table(name)
    assert table.columns[:4].tolist() == ["image", "superpixel", "frame", "track"]
    tracker, track_maps = (
        superpix.Tracker(40, channel_order="bgr"),
        tifffile.imread("in/a.mp4.tracks.tif"),
    )
    frames = zip(
        read_frames("in/a.mp4"), read_frames("in/a.mp4.overlay.mp4"), track_maps, strict=True
    )
    for index, (frame, overlay, tracks) in enumerate(frames):
        labels, rows = tracker.update(frame), table[table["frame"] == index]
        assert np.array_equal(rows["track"], tracker.ids)
        assert np.allclose(rows.iloc[:, 4:], superpix.describe(frame, labels, channel_order="bgr"))
        assert np.array_equal(tracks, tracker.ids[labels])
        expected = superpix.draw_boundaries(frame, labels, channel_order="bgr")
        assert cv2.absdiff(overlay, expected).mean() < cv2.absdiff(overlay, frame).mean()
    assert len(table) == 12 * 40
    assert cv2.VideoCapture("in/a.mp4.overlay.mp4").get(cv2.CAP_PROP_FPS) == 10


def test_directory_videos_are_used_only_if_it_has_no_images(photo):
    assert main(["segment", "in", "-o", "in", "--overlays"]) == 0
    assert main(["table", "in"]) == 0
    assert pd.read_csv("superpixels.csv")["image"].unique().tolist() == ["in/a.mp4", "in/b.avi"]
    Image.fromarray(photo).save("in/c.png")
    assert main(["table", "in"]) == 0
    assert "frame" not in pd.read_csv("superpixels.csv")
    assert main(["table", "in", "in/b.avi"]) == 0
    assert pd.read_csv("superpixels.csv").groupby("image")["frame"].max().tolist() == [11, 0]


def test_invalid_videos_are_reported(capsys):
    non_utf8_name = os.fsdecode(b"caf\xe9.mp4")
    Path(non_utf8_name).write_bytes(Path("in/a.mp4").read_bytes())
    Path("text.mp4").write_text("no video")
    original = Path("in/b.avi").read_bytes()
    Path("cut.avi").write_bytes(original[: len(original) // 2])
    names = ["text.mp4", "gone.mp4", non_utf8_name, "cut.avi", "in/a.mp4"]
    assert main(["table", *names, "--overlays", "out"]) == 1
    errors = capsys.readouterr().err
    for cause in ("text.mp4: the file is damaged", "gone.mp4: the path does not", "of 12 frames"):
        assert cause in errors
    assert set(pd.read_csv("superpixels.csv")["image"]) == {"caf\\xe9.mp4", "cut.avi", "in/a.mp4"}
    assert sorted(os.listdir("out")) == [
        f"{non_utf8_name}.overlay.mp4",
        "cut.avi.overlay.mp4",
        "in",
    ]
    assert main(["table", "in/a.mp4", "-o", "a.gpkg"]) == 2
    assert main(["table", "in/a.mp4", "-a", "slic"]) == 2
