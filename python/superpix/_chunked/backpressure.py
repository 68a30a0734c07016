"""Backpressure: a pass over a Dask array reads each chunk only shortly before it is needed.

Dask keeps a chunk until its last use, and reads ahead without limit. A raster that several passes
use, or whose tiles depend on each other, would therefore be held in memory in full. So each pass
has read tasks of its own. A read task waits for a barrier task, and then evaluates a subgraph of
the array's unmodified graph with `dask.get`.

`dask.graph_manipulation.bind` has the same purpose, but it cannot clone the `Task` objects in the
materialized layers of rechunked and random arrays. It also cannot give each chunk its own barrier.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, GraphNode, List, TaskRef
from dask.tokenize import tokenize
from dask.typing import Key

from superpix._chunked.task_graph import GraphBuilder
from superpix._chunked.tile_grid import TileGrid

# A tile may depend on chunks two lines ahead. Small rasters gain nothing from backpressure.
_MIN_READ_AHEAD_LINES, _MIN_READ_AHEAD_TILES = 3, 16

type ChunkReads = Mapping[Key, Key]  # for each chunk's key, the key of one pass's read task


@dataclass(frozen=True, slots=True)
class ReadSchedule:
    """The barriers of a pass that advances along `axis`, one line of tiles at a time."""

    name: str
    axis: int
    line_offsets: Sequence[int]  # in pixels along `axis`
    barriers: Sequence[TaskRef | None]  # the task that the reads in each line wait for

    @classmethod
    def from_single_barrier(cls, name: str, barrier: TaskRef) -> ReadSchedule:
        return cls(name, 0, [0], [barrier])

    def get_barrier(self, offset: int) -> TaskRef | None:
        return self.barriers[bisect_right(self.line_offsets, offset) - 1]


def add_barriers(
    graph: GraphBuilder, name: str, grid: TileGrid, tile_task_name: str, start: TaskRef | None
) -> ReadSchedule:
    """Schedule a pass along the longer axis of `grid`, whose first lines wait for `start`.

    A line is complete when the tasks `(tile_task_name, *index)` of all its tiles are.
    """
    axis = int(grid.tile_counts[1] > grid.tile_counts[0])
    lines: list[list[TaskRef]] = [[] for _ in range(grid.tile_counts[axis])]
    for index in grid.iterate_indices():
        lines[index[axis]].append(TaskRef((tile_task_name, *index)))
    barriers = [
        graph.add_task((f"barrier-{name}", line), len, List(*tiles))
        for line, tiles in enumerate(lines)
    ]
    read_ahead = max(_MIN_READ_AHEAD_LINES, _MIN_READ_AHEAD_TILES // grid.tile_counts[1 - axis])
    return ReadSchedule(name, axis, grid.offsets[axis][:-1], [*[start] * read_ahead, *barriers])


def add_chunk_reads(
    graph: GraphBuilder,
    arrays: Sequence[da.Array],
    schedule: ReadSchedule,
    *,
    last_step_only: bool = False,
) -> ChunkReads:
    """Add a task for each chunk of `arrays` that computes it when `schedule` allows.

    The task repeats all the work for its chunk, or with `last_step_only` just the final task.
    Data in memory, such as a persisted chunk, is shared between the passes.
    """
    if not arrays:
        return {}
    barriers = _assign_barriers(arrays, schedule)
    source = _SourceGraph(arrays, list(barriers))
    name = f"read-{tokenize(schedule.name, [array.name for array in arrays], last_step_only)}"
    groups = source.group_tasks(barriers, last_step_only)
    shared_inputs = []
    for output_key, group in groups.items():
        input_keys = source.find_inputs(output_key, group.keys)
        inputs = []
        for key in input_keys:
            if key in groups and key != output_key:
                inputs.append(TaskRef((name, key)))
            else:
                inputs.append(TaskRef(key))
                shared_inputs.append(key)
        subgraph = _Subgraph({key: source.tasks[key] for key in group.keys}, input_keys, output_key)
        graph.add_task((name, output_key), subgraph.compute_output, group.barrier, *inputs)
    # These tasks are copied into this layer because Dask would fuse them away in their own layers.
    graph.add_graph(source.select_tasks(shared_inputs))
    return {key: (name, key) for key in barriers}


def _assign_barriers(
    arrays: Sequence[da.Array], schedule: ReadSchedule
) -> dict[Key, TaskRef | None]:
    """Return the barrier for each chunk's key, in the order in which the pass needs the chunks."""
    chunks = []
    for array in arrays:
        offsets = [0, *accumulate(array.chunks[schedule.axis])]
        chunks += [
            (offsets[index[schedule.axis]], (array.name, *index))
            for index in np.ndindex(array.numblocks)
        ]
    return {key: schedule.get_barrier(offset) for offset, key in sorted(chunks, key=itemgetter(0))}


@dataclass(frozen=True, slots=True)
class _Subgraph:
    """Tasks of the caller's graph that run inside one read task."""

    tasks: Mapping[Key, object]
    input_keys: Sequence[Key]
    output_key: Key

    def compute_output(self, barrier: object, *inputs: object) -> object:
        data = {
            key: DataNode(key, value) for key, value in zip(self.input_keys, inputs, strict=True)
        }
        # Without `callbacks`, the nested scheduler would report to the caller's progress bar.
        return dask.get({**self.tasks, **data}, self.output_key, callbacks=())


@dataclass(frozen=True, slots=True)
class _TaskGroup:
    barrier: TaskRef | None
    keys: list[Key]  # empty for a chunk that is already in memory


class _SourceGraph:
    """A read-only view of the tasks that compute the chunks of the caller's arrays."""

    def __init__(self, arrays: Sequence[da.Array], chunk_keys: list[Key]) -> None:
        merged = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays))
        self.tasks, self._dependencies = cull(merged.cull(chunk_keys).to_dict(), chunk_keys)
        for key, task in self.tasks.items():
            if isinstance(task, GraphNode):  # `cull` omits futures that are not keys of the graph
                self._dependencies[key] = list(task.dependencies)

    def group_tasks(
        self, barriers: Mapping[Key, TaskRef | None], last_step_only: bool
    ) -> dict[Key, _TaskGroup]:
        """Return a group of tasks for each chunk, and for each task that several chunks need.

        A shared task, such as the input of a rechunking or a global maximum, then runs once in the
        pass. It has the barrier of the first chunk that needs it.
        """
        first_chunks: dict[Key, Key] = {}
        shared_keys: set[Key] = set()
        for chunk_key in barriers:
            pending = [chunk_key]
            while pending:
                key = pending.pop()
                if key in shared_keys or not self._is_computed(key):
                    continue
                if key not in first_chunks:
                    first_chunks[key] = chunk_key
                elif first_chunks[key] == chunk_key:
                    continue
                else:
                    shared_keys.add(key)
                if not last_step_only:
                    pending += self._dependencies[key]

        groups = {key: _TaskGroup(barrier, []) for key, barrier in barriers.items()}
        for key, chunk_key in first_chunks.items():
            if key in shared_keys:
                groups[key] = _TaskGroup(barriers[chunk_key], [key])
            else:
                groups[chunk_key].keys.append(key)
        return groups

    def find_inputs(self, output_key: Key, keys: Sequence[Key]) -> list[Key]:
        """Return the keys outside `keys` that are needed to compute `output_key` from them."""
        required = {output_key}.union(*(self._dependencies[key] for key in keys))
        return sorted(required.difference(keys), key=str)

    def select_tasks(self, keys: Sequence[Key]) -> dict[Key, object]:
        """Return the tasks of `keys` with their dependencies."""
        return cull(self.tasks, [key for key in keys if key in self.tasks])[0]

    def _is_computed(self, key: Key) -> bool:
        """Return whether `key` is a task or an alias, as opposed to a constant or a future."""
        if key not in self.tasks or key in self._dependencies[key]:  # a future refers to itself
            return False
        return bool(dask.istask(self.tasks[key]) or self._dependencies[key])
