"""Tracking of superpixels across video frames."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

import superpix
from superpix import Tracker
from superpix.metrics import achievable_accuracy
from support import assert_contract, make_random_image, make_random_mask

CHINA, FLOWER = load_sample_image("china.jpg"), load_sample_image("flower.jpg")


def track_frames(frames, *arguments, **options):
    """Return a map of track IDs for each frame."""
    tracker = Tracker(*arguments, **options)
    track_maps = []
    for frame in frames:
        labels = tracker.update(frame)
        track_maps.append(tracker.ids[labels])
    return track_maps


def add_noise(image, rng, deviation=2):
    return (image + rng.normal(0, deviation, image.shape)).clip(0, 255).astype(np.uint8)


def draw_disc(image, column, radius=25):
    rows, columns = np.indices(image.shape[:2])
    disc = np.hypot(rows - 120, columns - column) < radius
    return np.where(disc[..., None], np.uint8([250, 0, 250]), image), disc


def test_every_frame_satisfies_the_contract_and_ids_are_not_reused(cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        frame, count = make_random_image(rng, 160), int(np.exp(rng.uniform(0, 6)))
        size_options = {"region_size": rng.uniform(1, 20)} if seed % 5 == 0 else {}
        spacing = rng.choice([1, 1, 3], 2)
        tracker = Tracker(count, channel_axis=-1, spacing=spacing, **size_options)
        mask, ended_ids, active_ids = make_random_mask(rng, frame.shape[:2]), set(), set()
        for _ in range(6):
            change = rng.integers(5)
            if change < 2:
                frame = np.roll(frame, rng.integers(-5, 6, 2), (0, 1))
            elif change == 2:
                frame = rng.permuted(frame, axis=0)
            elif change == 3:
                mask = make_random_mask(rng, frame.shape[:2])
            labels = tracker.update(frame, mask=mask)
            assert_contract(labels, mask, None if size_options else count)
            ids = set(tracker.ids.tolist())
            assert len(ids) == len(tracker.ids) == labels.max() + 1
            assert not ids & ended_ids
            ended_ids, active_ids = ended_ids | (active_ids - ids), ids


def test_first_frame_and_scene_cut_are_segmented_independently():
    first, _, cut = track_frames([CHINA, CHINA, FLOWER], 100)
    assert np.array_equal(first, superpix.segment(CHINA, 100))
    assert np.array_equal(cut, superpix.segment(FLOWER, 100) + cut.min())
    assert cut.min() > first.max()


@pytest.mark.parametrize("algorithm", ["cascade", "learned"])
def test_tracks_are_stable_in_a_static_scene(rng, algorithm):
    track_maps = track_frames([add_noise(CHINA, rng) for _ in range(8)], algorithm=algorithm)
    assert (track_maps[-1] == track_maps[-2]).mean() > 0.98
    assert (track_maps[-1] == track_maps[0]).mean() > 0.95


@pytest.mark.parametrize("shift", [(0, 1), (3, -5), (0, 50)])
def test_tracks_follow_camera_translation(shift):
    origins = [np.add((10, 30), np.multiply(shift, i)) for i in range(5)]
    first, *_, last = track_frames([CHINA[y : y + 380, x : x + 400] for y, x in origins])
    aligned = np.roll(last, origins[-1] - origins[0], (0, 1))
    assert (aligned == first)[15:, 4 * max(shift[1], 0) : -25].mean() > 0.8


@pytest.mark.parametrize("speed", [3, 20])
def test_entering_object_gets_a_new_persistent_track(speed):
    frames, discs = zip(*(draw_disc(CHINA, x) for x in range(-30, 200, speed)), strict=True)
    track_maps = track_frames(frames)
    middle_id, last_id = (
        np.bincount(track_maps[i][discs[i]]).argmax() for i in (len(track_maps) // 2, -1)
    )
    assert middle_id == last_id > track_maps[0].max()
    assert (track_maps[-1] == last_id)[~discs[-1]].sum() < 0.05 * discs[-1].sum()
    assert (track_maps[-1] == track_maps[0])[250:].mean() > 0.9


@pytest.mark.parametrize("convert", [lambda frame: frame // 6, lambda frame: frame[:, :, 1]])
def test_scene_cut_is_detected_in_dark_and_grayscale_clips(convert):
    before, after = track_frames([convert(CHINA), convert(FLOWER)])
    assert after.min() > before.max()


def test_illumination_change_and_new_object_are_not_scene_cuts():
    uniform_frame = np.full_like(CHINA, 90)
    for frames in (
        [CHINA, (CHINA * 0.7).astype(np.uint8)],
        [uniform_frame, draw_disc(uniform_frame, 200, 60)[0]],
    ):
        before, after = track_frames(frames)
        assert (before == after).mean() > 0.8


def test_continued_track_keeps_its_label():
    tracker = Tracker()
    tracker.update(CHINA[:, :500])
    previous_ids = tracker.ids
    tracker.update(CHINA[:, 60:560])
    continued = np.isin(previous_ids, tracker.ids)
    assert 0.5 < continued.mean() < 1
    assert np.array_equal(previous_ids[continued], tracker.ids[continued])


def test_normalization_adapts_during_a_fade_from_black(rng):
    _, disc = draw_disc(np.zeros((240, 320, 3), np.uint8), 100)
    noise = rng.normal(100, 2, (4, *disc.shape))
    buffer, tracker = np.empty(disc.shape, np.uint16), Tracker(40)
    for gain, background in zip((0, 30, 1000, 30_000), noise, strict=True):
        buffer[:] = background + gain * (1 + disc)
        assert achievable_accuracy(tracker.update(buffer), disc) > (0.998 if gain else 0.9)


def make_degraded_frame(defect, rng):
    """Return CHINA with `defect`, and its mask."""
    rows, columns = np.indices(CHINA.shape[:2])
    return {
        "tiny_mask": lambda: (CHINA, (rows < 15) & (columns < 25)),
        "half_mask": lambda: (CHINA, rows < 200),
        "no_data": lambda: (CHINA, rows < 0),
        "black": lambda: (np.zeros_like(CHINA), None),
        "flat": lambda: (np.full_like(CHINA, 130), None),
        "noisy": lambda: (add_noise(CHINA, rng, 50), None),
        "blurred": lambda: (gaussian_filter(CHINA, (5, 5, 0)), None),
    }[defect]()


@pytest.mark.parametrize("next_frame", [CHINA, FLOWER], ids=["same_scene", "cut"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    "defect", ["tiny_mask", "half_mask", "no_data", "black", "flat", "noisy", "blurred"]
)
def test_degraded_first_frame_does_not_affect_the_next(rng, defect, dtype, next_frame):
    first_frame, mask = make_degraded_frame(defect, rng)
    tracker = Tracker(120)
    tracker.update(first_frame.astype(dtype), mask=mask)
    labels = tracker.update(next_frame.astype(dtype))
    expected = superpix.segment(next_frame.astype(dtype), 120)
    assert achievable_accuracy(labels, expected) > 0.98


def test_regrown_regions_keep_their_tracks_and_labels(rng):
    tracker = Tracker(120)
    first_labels = tracker.update(make_degraded_frame("blurred", rng)[0])
    first_ids = tracker.ids
    labels = tracker.update(CHINA)
    assert (tracker.ids[labels] == first_ids[first_labels]).mean() > 0.5
    continued = np.isin(first_ids, tracker.ids)
    assert np.array_equal(first_ids[continued], tracker.ids[continued])


def test_one_noisy_frame_within_a_clip_does_not_regrow_the_regions(rng):
    track_maps = track_frames([CHINA] * 4 + [add_noise(CHINA, rng, 20), CHINA], 120)
    assert (track_maps[-1] == track_maps[0]).mean() > 0.85


def test_hot_pixel_does_not_end_tracks():
    gray = CHINA.sum(axis=2).astype(np.uint16)
    hot_pixel_frame = gray.copy()
    hot_pixel_frame[5, 5] = 60_000
    before, after = track_frames([gray, hot_pixel_frame])
    assert (before == after).mean() > 0.9


def test_bgr_threads_and_instruction_sets_give_the_same_tracks(run_on_each_instruction_set):
    frames = [np.tile(CHINA, (2, 1, 1))[:, x : x + 600] for x in (0, 7, 30)]
    expected = track_frames([frame[:, :, ::-1] for frame in frames], channel_order="bgr", n_jobs=2)
    for track_maps in run_on_each_instruction_set(lambda: track_frames(frames)):
        assert np.array_equal(track_maps, expected)


def test_each_frame_follows_its_boundary_map():
    tracker, blank = Tracker(30), np.zeros((240, 320), np.uint8)
    for column in (100, 104, 108):
        disc = draw_disc(blank[..., None], column, 60)[1]
        ring = disc ^ draw_disc(blank[..., None], column, 58)[1]
        assert achievable_accuracy(tracker.update(blank, edges=ring), disc) > 0.975


def test_rejected_frame_leaves_the_state_unchanged(photo):
    tracker = Tracker()
    tracker.update(photo)
    for frame in (photo[1:], photo[:, :, 0], photo.astype(np.uint16)):
        with pytest.raises(ValueError, match=r"previous frames have .* 3 channels of uint8"):
            tracker.update(frame)
    with pytest.raises(ValueError, match="tracking works on 2-D"):
        tracker.update(np.stack([photo] * 2))
    with pytest.raises(ValueError, match="'cascade', 'learned'"):
        Tracker(algorithm="slic")
    labels = tracker.update(photo)
    assert np.array_equal(tracker.ids[labels], track_frames([photo] * 2)[1])
