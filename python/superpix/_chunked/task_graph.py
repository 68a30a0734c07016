"""Construction of Dask graphs, task by task."""

from collections.abc import Callable, Mapping, Sequence

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from dask.typing import DaskCollection, Key

from superpix._chunked.tile_grid import TileGrid, TileIndex
from superpix._typing import Array


class GraphBuilder:
    """The tasks of one graph layer, and the Dask collections that they depend on."""

    def __init__(self) -> None:
        self._tasks: dict[Key, object] = {}
        self._dependencies: dict[int, DaskCollection] = {}

    def add_task(self, key: Key, function: Callable[..., object], *arguments: object) -> TaskRef:
        self._tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add_constant(self, key: Key, value: object) -> TaskRef:
        """Store a large `value` once, so that it is not serialized with every task that uses it."""
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def add_graph(self, tasks: Mapping[Key, object]) -> None:
        self._tasks.update(tasks)

    def add_dependency(self, collection: DaskCollection) -> None:
        self._dependencies[id(collection)] = collection

    def to_array(self, name: str, grid: TileGrid, meta: Array) -> da.Array:
        """Return the map whose chunks are the tasks with the keys of `get_chunk_key`.

        `meta` is an empty map with the result's type, dtype and trailing axes.
        """
        return self._create_array(name, (*grid.chunks, *((size,) for size in meta.shape[2:])), meta)

    def to_object_array(self, name: str, shape: Sequence[int]) -> da.Array:
        """Return an array of `shape` in which each task `(name, *index)` is one chunk.

        The tasks return arbitrary objects, so the array can be persisted but not concatenated.
        """
        chunks = tuple((1,) * size for size in shape)
        return self._create_array(name, chunks, np.empty((0,) * len(shape), object))

    def _create_array(self, name: str, chunks: Sequence[Sequence[int]], meta: Array) -> da.Array:
        dependencies = list(self._dependencies.values())
        graph = HighLevelGraph.from_collections(name, self._tasks, dependencies)
        return da.Array(graph, name, chunks, meta=meta)


def get_chunk_key(name: str, index: TileIndex, ndim: int = 2) -> Key:
    """Return the key of a tile in an array whose trailing axes have one chunk each."""
    return (name, *index, *(0,) * (ndim - 2))
