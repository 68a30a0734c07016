"""The calls into the compiled core that run each algorithm."""

from typing import NamedTuple

from superpix import _core
from superpix._image.image import Image
from superpix._image.nodata import to_flags
from superpix._image.normalization import Normalization
from superpix._inputs.edge_maps import to_edge_map
from superpix._segmentation import network
from superpix._typing import Edges, Flags, Labels
lazy from superpix._segmentation import thin_edges

# BSLIC has converged when its centers move less than this fraction of the grid interval.
_BSLIC_TOLERANCE = 0.05


class SegmentationInput(NamedTuple):
    """One image with the parameters that all algorithms share."""

    image: Image
    colors: _core.Colors
    n_segments: int
    compactness: float
    seeds: Labels | None
    threads: int
    normalization: Normalization
    boundary_map: _core.BoundaryMap | None = None


def convert_edges(inputs: SegmentationInput, edges: Edges) -> _core.BoundaryMap | None:
    """Return the caller's `edges`, if any, as a boundary map."""
    if edges is None:
        return None
    probabilities = to_edge_map(edges, inputs.image).probabilities
    return _core.make_boundary_map(inputs.colors, probabilities, inputs.threads)


def predict_boundaries(inputs: SegmentationInput) -> _core.BoundaryMap | None:
    """Return the network's boundary map, or None if the image is not a photograph."""
    image = inputs.image
    if not inputs.normalization.has_photo_colors(
        image.channel_count, image.dtype, lambda: inputs.colors.lab
    ):
        return None
    return network.compute_boundary_map(inputs.colors, inputs.n_segments, inputs.threads)


def run_cascade(inputs: SegmentationInput, edges: Edges = None) -> Labels:
    """`edges` is unused, because `inputs.boundary_map` already holds it."""
    return _core.run_cascade(
        inputs.colors, inputs.n_segments, inputs.compactness, inputs.threads, inputs.boundary_map
    )


def run_region_growing(
    inputs: SegmentationInput,
    exact_order: bool,
    seed_layout: str,
    eir_threshold: float = 0.0,
    air: bool = False,
) -> Labels:
    """Run NICE, or SNIC if `eir_threshold` and `air` have their defaults."""
    seeds = _resolve_seeds(inputs, seed_layout)
    options = _core.GrowOptions(
        compactness=inputs.compactness,
        eir_threshold=eir_threshold,
        air=air,
        exact_order=exact_order,
    )
    labels, _ = _core.grow_regions(inputs.colors, seeds, options)
    return labels


def run_slic(
    inputs: SegmentationInput,
    n_iter: int,
    subsample: bool,
    seed_layout: str,
    adaptive: bool = False,
) -> Labels:
    """Run SLIC, or SLICO if `adaptive` is true."""
    seeds = _resolve_seeds(inputs, seed_layout)
    return _run_kmeans(inputs, seeds, n_iter, subsample, adaptive=adaptive)


def run_bslic(
    inputs: SegmentationInput,
    n_iter: int,
    subsample: bool,
    seed_layout: str,
    edges: Edges,
    edge_centers: bool,
    edge_barrier: bool,
) -> Labels:
    is_edge = _find_edge_pixels(inputs, edges)
    if edge_centers:
        seeds, movable_count = _core.generate_edge_seeds(
            inputs.colors, is_edge, inputs.n_segments, seed_layout == "hex"
        )
    else:
        seeds = _resolve_seeds(inputs, seed_layout)
        movable_count = len(seeds)
    return _run_kmeans(
        inputs,
        seeds,
        n_iter,
        subsample,
        barrier=is_edge if edge_barrier else None,
        fixed_centers=len(seeds) - movable_count,
        tolerance=_BSLIC_TOLERANCE,
    )


def _find_edge_pixels(inputs: SegmentationInput, edges: Edges) -> Flags:
    valid = inputs.image.valid
    if edges is None:
        edge_map = thin_edges.detect_canny_edges(inputs.colors, valid)
    else:
        edge_map = thin_edges.thin_ridges(to_edge_map(edges, inputs.image).probabilities)
    is_edge = to_flags(edge_map)
    return is_edge if valid is None else is_edge & valid


def _resolve_seeds(inputs: SegmentationInput, seed_layout: str) -> Labels:
    """Return the caller's seeds, or else a grid of seeds."""
    if inputs.seeds is not None:
        return inputs.seeds
    return _core.generate_seeds(inputs.colors, inputs.n_segments, seed_layout == "hex")


def _run_kmeans(
    inputs: SegmentationInput,
    seeds: Labels,
    n_iter: int,
    subsample: bool,
    *,
    barrier: Flags | None = None,
    adaptive: bool = False,
    fixed_centers: int = 0,
    tolerance: float = 0.0,
) -> Labels:
    options = _core.KMeansOptions(
        compactness=inputs.compactness,
        iteration_count=n_iter,
        subsample=subsample,
        adaptive=adaptive,
        fixed_centers=fixed_centers,
        tolerance=tolerance,
        threads=inputs.threads,
        keep_count=inputs.seeds is None,
    )
    return _core.run_kmeans(inputs.colors, seeds, options, barrier)
