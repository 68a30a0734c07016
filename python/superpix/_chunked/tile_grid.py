"""The partition of a raster into rectangular tiles. This module does not import Dask."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from math import ceil
from typing import Self

from superpix._typing import Window

type TileIndex = tuple[int, int]


@dataclass(frozen=True, slots=True)
class TileGrid:
    """Tile boundaries in pixels. The offsets of each axis run from 0 to its length."""

    row_offsets: tuple[int, ...]
    column_offsets: tuple[int, ...]

    @classmethod
    def from_chunks(cls, chunks: Sequence[Sequence[int]]) -> Self:
        return cls(*((0, *accumulate(sizes)) for sizes in chunks[:2]))

    @classmethod
    def from_tile_size(cls, shape: Sequence[int], tile_size: int) -> Self:
        return cls(*(_compute_regular_offsets(length, tile_size) for length in shape))

    @property
    def offsets(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.row_offsets, self.column_offsets

    @property
    def shape(self) -> tuple[int, int]:
        """The raster's height and width in pixels."""
        return self.row_offsets[-1], self.column_offsets[-1]

    @property
    def pixel_count(self) -> int:
        return self.row_offsets[-1] * self.column_offsets[-1]

    @property
    def tile_counts(self) -> tuple[int, int]:
        return len(self.row_offsets) - 1, len(self.column_offsets) - 1

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """The tile sizes along each axis, in the format of `dask.array.Array.chunks`."""
        return tuple(
            tuple(stop - start for start, stop in pairwise(offsets)) for offsets in self.offsets
        )

    def merge_small_tiles(self, min_shape: Sequence[int]) -> TileGrid:
        """Keep only the boundaries that leave tiles of at least `min_shape`."""
        axes = []
        for offsets, min_size in zip(self.offsets, min_shape, strict=True):
            kept = [0]
            for offset in offsets:
                if offset - kept[-1] >= min_size and offsets[-1] - offset >= min_size:
                    kept.append(offset)
            axes.append((*kept, offsets[-1]))
        return TileGrid(*axes)

    def drop_empty_tiles(self) -> TileGrid:
        return self.merge_small_tiles((1, 1))

    def split_large_tiles(self, max_size: int) -> TileGrid:
        """Split each tile that is longer than `max_size` into equal parts."""
        axes = []
        for offsets in self.offsets:
            refined = [0]
            for start, stop in pairwise(offsets):
                part_count = ceil((stop - start) / max_size)
                refined += [
                    start + (stop - start) * part // part_count for part in range(1, part_count + 1)
                ]
            axes.append(tuple(refined))
        return TileGrid(*axes)

    def to_strips(self, strip_height: int) -> TileGrid:
        """Keep the column boundaries, and put a row boundary every `strip_height` rows."""
        return TileGrid(_compute_regular_offsets(self.shape[0], strip_height), self.column_offsets)

    def iterate_indices(self) -> Iterator[TileIndex]:
        """Yield the tile indices in row-major order."""
        return product(range(self.tile_counts[0]), range(self.tile_counts[1]))

    def get_window(self, index: TileIndex) -> Window:
        row, column = index
        return (
            slice(self.row_offsets[row], self.row_offsets[row + 1]),
            slice(self.column_offsets[column], self.column_offsets[column + 1]),
        )

    def expand_window(
        self, window: Window, before: Sequence[int], after: Sequence[int] | None = None
    ) -> Window:
        """Add margins to `window`, clipped to the raster. `after` defaults to `before`."""
        rows, columns = (
            slice(max(span.start - start_margin, 0), min(span.stop + stop_margin, length))
            for span, start_margin, stop_margin, length in zip(
                window, before, before if after is None else after, self.shape, strict=True
            )
        )
        return rows, columns

    def align_window(self, window: Window, alignment: int) -> Window:
        """Expand `window` to multiples of `alignment`, clipped to the raster."""
        before = [span.start % alignment for span in window]
        return self.expand_window(window, before, [-span.stop % alignment for span in window])

    def find_overlapping_tiles(
        self, window: Window, halo: Sequence[int] = (0, 0)
    ) -> Iterator[TileIndex]:
        """Yield the non-empty tiles that overlap `window` when they are expanded by `halo`."""
        rows, columns = (
            [
                i
                for i in range(
                    bisect_right(offsets, span.start) - 1, bisect_left(offsets, span.stop)
                )
                if offsets[i] < offsets[i + 1]
            ]
            for offsets, span in zip(self.offsets, self.expand_window(window, halo), strict=True)
        )
        return product(rows, columns)


def _compute_regular_offsets(length: int, tile_size: int) -> tuple[int, ...]:
    return (*range(0, length, tile_size), length)


def compute_overlap(window: Window, other: Window) -> Window:
    """Return the intersection of the two windows, relative to the origin of `window`."""
    rows, columns = (
        slice(max(a.start, b.start) - a.start, min(a.stop, b.stop) - a.start)
        for a, b in zip(window, other, strict=True)
    )
    return rows, columns


def iterate_tiles(
    shape: Sequence[int], tile_size: int, margin: int
) -> Iterator[tuple[Window, Window]]:
    """Yield each square tile's core window, and that window with `margin`, in row-major order."""
    grid = TileGrid.from_tile_size(shape, tile_size)
    for index in grid.iterate_indices():
        core = grid.get_window(index)
        yield core, grid.expand_window(core, (margin, margin))
