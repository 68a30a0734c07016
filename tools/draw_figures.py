"""Draw the JPEG figures in docs/images. A guide's figure shows the results of the guide's code."""

import contextlib
import re
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from matplotlib import colormaps
from sklearn.datasets import load_sample_image

import superpix
from superpix import _core
from superpix._functions.draw import draw_overlay
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image

type Panels = list[np.ndarray]  # RGB images of equal height, from left to right.

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"
SEGMENT_COUNT = 50
PYRAMID_LEVEL = 3
CAPTION_HEIGHT = 44
CLASS_COLORS = np.uint8([[0, 0, 0], [90, 170, 255], [230, 60, 40], [40, 190, 60], [20, 40, 200]])
PAGODA_CROP = np.s_[:416, 20:436]
FLOWER_CROP = np.s_[:416, 110:526]


def add_caption(image: np.ndarray, caption: str) -> np.ndarray:
    padded = np.pad(image, ((0, CAPTION_HEIGHT), (4, 4), (0, 0)), constant_values=255)
    origin = (8, len(padded) - 14)
    return cv2.putText(padded, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 0, 2, cv2.LINE_AA)


def apply_colormap(values: np.ndarray) -> np.ndarray:
    return colormaps["magma"]((values - values.min()) / np.ptp(values), bytes=True)[:, :, :3]


def run_guide(name: str) -> SimpleNamespace:
    """Execute the Python snippets of docs/`name`.md, and return their variables."""
    variables, page = {}, (DOCS_DIRECTORY / f"{name}.md").read_text()
    snippets = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        exec("".join(snippets), variables)
    return SimpleNamespace(**variables)


def upsample_to_full_size(array: np.ndarray) -> np.ndarray:
    return array.repeat(2**PYRAMID_LEVEL, axis=0).repeat(2**PYRAMID_LEVEL, axis=1)


def draw_cascade() -> Panels:
    image = load_sample_image("flower.jpg")[FLOWER_CROP]
    colors = Normalization().convert_image(to_image(image))
    for _ in range(PYRAMID_LEVEL):
        colors = _core.stages.downsample(colors)
    coarse_size = [length >> PYRAMID_LEVEL for length in image.shape[1::-1]]
    coarse = upsample_to_full_size(cv2.resize(image, coarse_size, interpolation=cv2.INTER_AREA))

    # These values disable downsampling and refinement.
    tuning = _core.stages.Tuning()
    tuning.min_superpixel_pixels, tuning.seeds_per_side, tuning.sweeps = 1e6, 1e6, 0
    merged = upsample_to_full_size(_core.stages.run_cascade(colors, SEGMENT_COUNT, tuning))
    seed_count, tuning.seed_ratio = int(SEGMENT_COUNT * tuning.seed_ratio), 1
    grown = upsample_to_full_size(_core.stages.run_cascade(colors, seed_count, tuning))
    refined = superpix.segment(image, SEGMENT_COUNT)

    return [
        add_caption(coarse, "1. Downsample"),
        add_caption(superpix.draw_boundaries(coarse, grown), f"2. Grow {seed_count} regions"),
        add_caption(superpix.draw_boundaries(coarse, merged), f"3. Merge down to {SEGMENT_COUNT}"),
        add_caption(superpix.draw_boundaries(image, refined), "4. Refine"),
    ]


def draw_boundary_network() -> Panels:
    image = load_sample_image("china.jpg")[PAGODA_CROP]
    probabilities = superpix.boundaries(image)
    cascade_labels = superpix.segment(image, SEGMENT_COUNT)
    learned_labels = superpix.segment(image, SEGMENT_COUNT, algorithm="learned")
    merged_labels = superpix.merge(image, learned_labels, threshold=0.4, edges=probabilities)
    return [
        add_caption(superpix.draw_boundaries(image, cascade_labels), "cascade"),
        add_caption(np.dstack([255 - 255 * probabilities] * 3).astype(np.uint8), "boundaries"),
        add_caption(superpix.draw_boundaries(image, learned_labels), "learned"),
        add_caption(superpix.draw_boundaries(image, merged_labels), "merge"),
    ]


def draw_algorithms() -> Panels:
    image = load_sample_image("china.jpg")[PAGODA_CROP]

    def draw_panel(caption: str, **options: object) -> np.ndarray:
        labels = superpix.segment(image, 60, **options)
        return add_caption(superpix.draw_boundaries(image, labels, thickness=2), caption)

    rows = [
        [draw_panel(name, algorithm=name) for name in ("cascade", "learned", "nice")],
        [draw_panel(name, algorithm=name) for name in ("slic", "slico", "bslic")],
        [draw_panel(f"cascade, compactness={value}", compactness=value) for value in (3, 20, 60)],
    ]
    return [np.vstack(column) for column in zip(*rows, strict=True)]


def draw_first_table() -> Panels:
    guide = run_guide("first-table")
    images = {
        "outlines": guide.outlines,
        "means": guide.means,
        "redness": apply_colormap(guide.redness),
    }
    return [add_caption(image[PAGODA_CROP], caption) for caption, image in images.items()]


def draw_classifying() -> Panels:
    guide = run_guide("classifying")
    annotated = np.where(guide.scribbles[:, :, None], CLASS_COLORS[guide.scribbles], guide.image)
    return [
        add_caption(annotated, "scribbles"),
        add_caption(guide.image // 2 + CLASS_COLORS[guide.classes] // 2, "classes"),
        add_caption(apply_colormap(guide.pagoda), "pagoda"),
    ]


def draw_deep_features() -> Panels:
    guide = run_guide("deep-features")
    columns = guide.step.get_feature_names_out().tolist()
    centroids = guide.nodes[:, [columns.index("centroid_col"), columns.index("centroid_row")]]
    labels = guide.step.segment(guide.images)[0]
    graph = superpix.draw_boundaries(guide.images[0], labels, color="white")
    lines = centroids.astype(np.int32)[guide.edge_index.T]
    cv2.polylines(graph, lines, False, (255, 40, 40), 2, cv2.LINE_AA)
    coarse = cv2.resize(guide.coarse, guide.labels.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return [
        add_caption(coarse, "coarse"),
        add_caption(guide.snapped.astype(np.uint8), "snapped"),
        add_caption(graph, "graph"),
    ]


def draw_saliency() -> Panels:
    images = {"image": load_sample_image("flower.jpg")}
    for method in ("fusion", "manifold_ranking", "robust_background"):
        images[method] = apply_colormap(superpix.saliency(images["image"], method=method))
    return [add_caption(image[FLOWER_CROP], caption) for caption, image in images.items()]


def draw_land_cover() -> Panels:
    guide = run_guide("land-cover")
    scene = (guide.bands[:, :, [3, 2, 1]] / (16, 5, 5)).clip(0, 255).astype(np.uint8)
    class_colors = np.uint8([[0, 0, 0], [70, 140, 255], [20, 130, 60], [240, 220, 90]])
    annotated = np.where(guide.patches[:, :, None], class_colors[guide.patches], scene)
    return [
        add_caption(annotated, "scene and patches"),
        add_caption(superpix.draw_boundaries(scene, guide.labels), "labels"),
        add_caption(class_colors[guide.classes], "classes"),
    ]


def draw_volumes() -> Panels:
    guide = run_guide("volumes")
    sections = draw_overlay(to_image(guide.stack, spacing=guide.spacing), guide.labels)
    return [add_caption(sections, "cross-sections along the three axes")]


def draw_video() -> Panels:
    guide = run_guide("video")
    tracker, panels = superpix.Tracker(200), []
    track_colors = np.random.default_rng(0).integers(0, 128, (1000, 3), np.uint8)
    for index, frame in enumerate(guide.frames):
        labels = tracker.update(frame)
        if index % 9 == 0:
            overlay = frame // 2 + track_colors[tracker.ids[labels]]
            panels.append(add_caption(overlay, f"frame {index}"))
    return panels


FIGURES = {
    "algorithms": draw_algorithms,
    "boundaries": draw_boundary_network,
    "cascade": draw_cascade,
    "classifying": draw_classifying,
    "deep-features": draw_deep_features,
    "first-table": draw_first_table,
    "land-cover": draw_land_cover,
    "saliency": draw_saliency,
    "video": draw_video,
    "volumes": draw_volumes,
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=DOCS_DIRECTORY / "images", help="output directory"
    )
    output_directory = parser.parse_args().output
    for name, draw_figure in FIGURES.items():
        path, bgr = output_directory / f"{name}.jpg", np.hstack(draw_figure())[:, :, ::-1]
        if not cv2.imwrite(path, bgr, [cv2.IMWRITE_JPEG_QUALITY, 85]):
            raise SystemExit(f"cannot write {path}")
