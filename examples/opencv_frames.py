"""Track a superpixel in an OpenCV frame loop. Without a video argument, pan across a photo."""

import sys

import cv2
from sklearn.datasets import load_sample_image

import superpix


def read_frames():
    if len(sys.argv) > 1:
        video = cv2.VideoCapture(sys.argv[1])
        while (frame := video.read()[1]) is not None:
            yield frame
    else:
        photo = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2BGR)
        yield from (photo[40:400, left : left + 480] for left in range(0, 100, 10))


tracker, track_id = superpix.Tracker(300, channel_order="bgr"), None
for index, frame in enumerate(read_frames()):
    labels = tracker.update(frame)
    table = superpix.describe(frame, labels, channel_order="bgr", channel_names="rgb")
    table.index = tracker.ids
    if track_id not in table.index:  # This is the first frame, or the track has ended.
        track_id = (table["mean_r"] - table["mean_g"]).idxmax()
    reddest = table.loc[track_id]
    print(f"frame {index}: track {track_id} is in column {reddest.centroid_col:.0f}")

cv2.imwrite("opencv_frames.png", superpix.draw_boundaries(frame, labels, channel_order="bgr"))
