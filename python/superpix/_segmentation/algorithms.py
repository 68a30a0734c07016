"""The registry of segmentation algorithms and their options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from superpix import _core
from superpix._segmentation import core_calls
from superpix._typing import Edges, Labels
from superpix._validation import (
    validate_boolean,
    validate_choice,
    validate_non_negative,
    validate_positive_integer,
)


@dataclass(frozen=True, slots=True)
class Algorithm:
    """`run` and `compute_boundary_map` take a `SegmentationInput`, and the options as keywords."""

    run: Callable[..., Labels]
    options: Mapping[str, object]  # the default of each option
    compactness: float = 10
    takes_seeds: bool = True
    takes_volumes: bool = True
    compute_boundary_map: Callable[..., _core.BoundaryMap | None] | None = None


_SNIC_OPTIONS = frozendict(exact_order=False, seed_layout="square")
_NICE_OPTIONS = frozendict(_SNIC_OPTIONS, eir_threshold=0.03, air=True)
_SLIC_OPTIONS = frozendict(n_iter=10, subsample=True, seed_layout="square")
_BSLIC_OPTIONS = frozendict(
    _SLIC_OPTIONS, seed_layout="hex", edges=None, edge_centers=True, edge_barrier=True
)
ALGORITHMS = frozendict(
    cascade=Algorithm(
        core_calls.run_cascade,
        frozendict(edges=None),
        takes_seeds=False,
        compute_boundary_map=core_calls.convert_edges,
    ),
    learned=Algorithm(
        core_calls.run_cascade,
        frozendict(),
        takes_seeds=False,
        takes_volumes=False,
        compute_boundary_map=core_calls.predict_boundaries,
    ),
    nice=Algorithm(core_calls.run_region_growing, _NICE_OPTIONS),
    snic=Algorithm(core_calls.run_region_growing, _SNIC_OPTIONS),
    slic=Algorithm(core_calls.run_slic, _SLIC_OPTIONS),
    slico=Algorithm(partial(core_calls.run_slic, adaptive=True), _SLIC_OPTIONS),
    bslic=Algorithm(
        core_calls.run_bslic, _BSLIC_OPTIONS, compactness=15, takes_seeds=False, takes_volumes=False
    ),
)
CASCADE_ALGORITHMS = ("cascade", "learned")  # only these support nested scales and tracking

_OPTION_VALIDATORS: Mapping[str, Callable[[str, object], object]] = frozendict(
    air=validate_boolean,
    edge_barrier=validate_boolean,
    edge_centers=validate_boolean,
    edges=lambda name, edges: edges,  # `to_edge_map` validates it against each image
    eir_threshold=validate_non_negative,
    exact_order=validate_boolean,
    n_iter=validate_positive_integer,
    seed_layout=partial(validate_choice, choices=("square", "hex")),
    subsample=validate_boolean,
)


def resolve_options(
    algorithm: str, options: Mapping[str, object] | None, edges: Edges
) -> dict[str, object]:
    """Return the default options of `algorithm`, overridden by `edges` and `options`."""
    resolved = dict(ALGORITHMS[algorithm].options)
    if edges is not None:
        if "edges" not in resolved:
            raise TypeError(
                f"algorithm {algorithm!r} does not accept edges; pass 'cascade' or 'bslic'"
            )
        resolved["edges"] = edges
    for name, value in options.items() if options else ():
        if name not in resolved:
            raise TypeError(
                f"algorithm {algorithm!r} has no option {name!r}; "
                f"its options are: {', '.join(sorted(resolved)) or 'none'}"
            )
        resolved[name] = _OPTION_VALIDATORS[name](name, value)
    return resolved
