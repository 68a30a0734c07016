"""The state that tracking keeps between the frames of a video."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from superpix import _core
from superpix._image.image import Image
from superpix._image.normalization import ColorScale, ValueSample
from superpix._image.schema import ImageSchema
from superpix._segmentation.algorithms import CASCADE_ALGORITHMS
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import Edges, Labels
from superpix._validation import reject_volume, validate_choice

# The color scale is reused until a frame's contrast under it differs by this factor from the
# contrast under a scale that is fitted to the frame.
_MAX_CONTRAST_RATIO = 1.5


@dataclass(frozen=True, slots=True)
class _State:
    """The state after a frame. An update replaces it in one assignment, so it is atomic."""

    core: _core.Tracker
    frame_format: tuple[tuple[int, ...], ImageSchema] | None = None
    scale: ColorScale | None = None
    last_frame: Image | None = None  # kept only if the scale depends on the values


class TrackingState:
    def __init__(self, segmenter: Segmenter, threads: int) -> None:
        validate_choice("algorithm", segmenter.algorithm, CASCADE_ALGORITHMS)
        self._segmenter = segmenter
        self._threads = threads
        self._lock = Lock()  # the core releases the GIL
        self._state = _State(_core.Tracker())

    def update(self, image: Image, edges: Edges = None) -> tuple[Labels, NDArray[np.int64]]:
        """Return the labels and their track IDs. An exception leaves the state unchanged."""
        reject_volume("tracking", image.shape)
        with self._lock:
            state = self._state
            frame_format = image.shape, ImageSchema.from_metadata(image.metadata).drop_names()
            if state.frame_format and frame_format != state.frame_format:
                raise ValueError(
                    f"frame has shape {frame_format[0]} and {frame_format[1]}, but the previous "
                    f"frames have shape {state.frame_format[0]} and {state.frame_format[1]}; "
                    "convert the frame, or create a new Tracker"
                )
            normalization, last_frame = self._segmenter.normalization, None
            if normalization.needs_sample(image.channel_count, image.dtype):
                sample = ValueSample.from_image(image, None, self._threads)
                fitted_scale = normalization.choose_scale(
                    image.channel_count, image.dtype, lambda: sample
                )
                scale = _select_scale(state.scale, fitted_scale, sample)
                # Callers reuse their frame buffers, so the arrays are copied.
                valid = None if image.valid is None else image.valid.copy()
                last_frame = image.replace_pixels(image.pixels.copy(), valid)
            else:
                scale = fitted_scale = normalization.fit_scale(image)
            core, result = self._track_frame(image, edges, scale)
            if core.restarted and scale is not fitted_scale:
                # New regions need no continuity, so they must not inherit an earlier frame's scale.
                refitted_core, refitted_result = self._track_frame(image, edges, fitted_scale)
                if refitted_core.restarted:
                    core, result, scale = refitted_core, refitted_result, fitted_scale
            self._state = _State(core, frame_format, scale, last_frame)
            return result

    def _track_frame(
        self, image: Image, edges: Edges, scale: ColorScale
    ) -> tuple[_core.Tracker, tuple[Labels, NDArray[np.int64]]]:
        """Update a copy of the core with `image` in `scale`. Return the copy and its result."""
        state, threads = self._state, self._threads
        inputs = self._segmenter.replace_edges(edges).prepare_input(
            image, threads, colors=scale.convert_image(image, threads)
        )
        core = state.core.copy()
        if state.last_frame and scale is not state.scale:
            core.rescale(scale.convert_image(state.last_frame, threads), threads)
        return core, core.update(
            inputs.colors, inputs.n_segments, inputs.compactness, threads, inputs.boundary_map
        )


def _select_scale(
    previous: ColorScale | None, fitted: ColorScale, sample: ValueSample
) -> ColorScale:
    """Return `previous` while it gives `sample` about the contrast that `fitted` gives it."""
    if previous is None:
        return fitted
    for values in (sample.values, sample.extremes) if len(sample.values) else ():
        previous_contrast = previous.compute_deviations(values) + 1
        fitted_contrast = fitted.compute_deviations(values) + 1
        if previous_contrast.shape != fitted_contrast.shape:
            return fitted
        ratios = np.maximum(
            previous_contrast / fitted_contrast, fitted_contrast / previous_contrast
        )
        if ratios.max() > _MAX_CONTRAST_RATIO:
            return fitted
    return previous
