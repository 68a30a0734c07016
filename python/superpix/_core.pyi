from types import ModuleType

import numpy as np
from numpy.typing import NDArray

type _Ints = NDArray[np.int32]
type _OptionalMask = NDArray[np.bool_] | None
type _Runs = NDArray[np.uint16 | np.int32]
type _Floats = NDArray[np.float64]

MAX_PIXELS: int
FIELD_MAX: int
VALUE_BITS: int
WEIGHT_BITS: int
STEPS_PER_UNIT: float
REGION_SHAPE: dict[str, slice]
PLANE_SHAPE: dict[str, slice]
CHANNEL_STATISTICS: dict[str, slice]
GEOMETRY_COLUMN_COUNT: int
TEXTURE_MEASURES: list[str]
stages: ModuleType  # Used only by the tests and tools/; see cpp/bindings/stages.cpp.

def list_instruction_sets() -> list[str]: ...
def get_instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> None: ...

class Colors:
    def __init__(
        self,
        pixels: NDArray[np.generic],
        valid: _OptionalMask,
        knots: _Floats,
        levels: _Floats,
        srgb: bool,
        unit: float,
        aspect: float,
        thickness: float,
        threads: int,
    ) -> None: ...
    @property
    def valid_pixels(self) -> int: ...
    @property
    def group_count(self) -> int: ...
    @property
    def unit(self) -> float: ...
    @property
    def lab(self) -> bool: ...
    def get_fields(self, group: int) -> NDArray[np.int16]: ...

def sample_values(
    pixels: NDArray[np.generic], valid: _OptionalMask, count: int, threads: int
) -> tuple[_Floats, _Floats, _Floats]: ...
def fit_curves(
    values: _Floats, neighbors: _Floats, extremes: _Floats, is_photo: bool
) -> tuple[_Floats, _Floats, _Floats]: ...
def compute_max_gradients(colors: Colors) -> NDArray[np.int16]: ...
def generate_seeds(colors: Colors, count: int, hexagonal: bool) -> _Ints: ...

class GrowOptions:
    def __init__(
        self,
        *,
        compactness: float = ...,
        eir_threshold: float = ...,
        air: bool = ...,
        exact_order: bool = ...,
    ) -> None: ...

class KMeansOptions:
    def __init__(
        self,
        *,
        compactness: float = ...,
        iteration_count: int = ...,
        subsample: bool = ...,
        adaptive: bool = ...,
        fixed_centers: int = ...,
        tolerance: float = ...,
        threads: int = ...,
        connected: bool = ...,
        keep_count: bool = ...,
    ) -> None: ...

def grow_regions(colors: Colors, seeds: _Ints, options: GrowOptions) -> tuple[_Ints, int]: ...

class Network:
    def __init__(self, layers: list[tuple[NDArray[np.int16], _Ints]]) -> None: ...

class BoundaryMap:
    def get_probabilities(self) -> NDArray[np.float32]: ...
    def average_along_edges(self, labels: _Ints, count: int) -> _Floats: ...
    def get_embedding(self) -> NDArray[np.int16]: ...

def make_boundary_map(
    colors: Colors, probabilities: NDArray[np.float32], threads: int
) -> BoundaryMap: ...
def predict_boundary_map(
    colors: Colors, network: Network, level: int, threads: int
) -> BoundaryMap: ...
def agglomerate_regions(
    colors: Colors,
    labels: _Ints,
    region_count: int,
    count: int,
    threshold: float,
    boundary_map: BoundaryMap | None,
    threads: int,
) -> _Ints: ...
def run_cascade(
    colors: Colors,
    count: int,
    compactness: float,
    threads: int,
    boundary_map: BoundaryMap | None = None,
) -> _Ints: ...
def compute_nested_scales(
    colors: Colors,
    counts: list[int],
    compactness: float,
    threads: int,
    boundary_map: BoundaryMap | None = None,
) -> list[_Ints]: ...

class Tracker:
    def update(
        self,
        colors: Colors,
        count: int,
        compactness: float,
        threads: int,
        boundary_map: BoundaryMap | None,
    ) -> tuple[_Ints, NDArray[np.int64]]: ...
    def rescale(self, last: Colors, threads: int) -> None: ...
    def copy(self) -> Tracker: ...
    @property
    def restarted(self) -> bool: ...

def generate_edge_seeds(
    colors: Colors, edge_map: NDArray[np.bool_], count: int, hexagonal: bool
) -> tuple[_Ints, int]: ...
def run_kmeans(
    colors: Colors, seeds: _Ints, options: KMeansOptions, edge_map: _OptionalMask = None
) -> _Ints: ...
def merge_small_components(colors: Colors, labels: _Ints, min_size: int) -> _Ints: ...
def find_unique_labels(labels: _Ints) -> _Ints | None: ...
def remap_labels(labels: _Ints, new_labels: _Ints) -> _Ints: ...
def paint_rows(labels: _Ints, rows: NDArray[np.uint8], out: NDArray[np.generic]) -> None: ...
def store_runs(labels: _Ints, new_labels: _Ints, count: int) -> tuple[_Runs, _Floats]: ...
def paint_runs(runs: _Runs, new_labels: _Ints, top: int, left: int, out: _Ints) -> None: ...
def find_edges(labels: _Ints, count: int) -> tuple[_Ints, _Ints]: ...
def find_directed_edges(
    colors: Colors, labels: _Ints, count: int
) -> tuple[NDArray[np.int64], _Floats]: ...
def pool_map(cells: NDArray[np.generic], labels: _Ints, count: int) -> _Floats: ...
def diffuse_values(
    pairs: _Ints, weights: _Floats, self_weights: _Floats, values: _Floats, iteration_count: int
) -> _Floats: ...
def solve_diffusion(
    pairs: _Ints, weights: _Floats, self_weights: _Floats, values: _Floats
) -> _Floats: ...
def measure_moments(pixels: NDArray[np.generic], labels: _Ints, count: int) -> _Floats: ...
def measure_quartiles(pixels: NDArray[np.generic], labels: _Ints, count: int) -> _Floats: ...
def count_histograms(
    pixels: NDArray[np.generic], labels: _Ints, count: int, bins: int, ranges: _Floats
) -> _Floats: ...
def measure_texture(
    pixels: NDArray[np.generic],
    valid: _OptionalMask,
    labels: _Ints,
    count: int,
    ranges: _Floats,
    height: int,
    width: int,
    context_labels: _Ints | None,
) -> _Floats: ...
def sum_volume_texture(channel: Colors, labels: _Ints, count: int) -> _Floats: ...
def measure_plane_shapes(labels: _Ints, count: int) -> _Floats: ...
def measure_color_moments(colors: Colors, labels: _Ints, count: int) -> _Floats: ...
