"""Forests and boosted trees as plain arrays, and prediction from those arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from superpix._models.stored_fields import DamagedModelError, get_array
from superpix._typing import Array, Flags, Floats

# One traversal handles at most this many rows and (tree, row) pairs, to stay in the CPU cache.
_MAX_ROWS, _MAX_PAIRS = 1024, 2**15
_LEVELS_PER_COMPACTION = 3


class Tree(NamedTuple):
    """One tree. Each field has an entry for every node, and node 0 is the root."""

    is_leaf: Flags
    left: Array
    right: Array
    columns: Array
    thresholds: Floats
    missing_goes_left: Array
    values: Floats  # (nodes, outputs)

    @classmethod
    def from_boosting_nodes(cls, nodes: Array) -> Self:
        """Convert the structured node array of a HistGradientBoostingClassifier's predictor."""
        fields = ("left", "right", "feature_idx", "num_threshold", "missing_go_to_left")
        left, right, columns, thresholds, missing = (nodes[field] for field in fields)
        is_leaf = nodes["is_leaf"] > 0
        return cls(is_leaf, left, right, columns, thresholds, missing, nodes["value"][:, None])


def concatenate_trees(trees: Sequence[Tree]) -> dict[str, Array]:
    """Return the node arrays of a `TreeEnsemble`."""
    sizes = [len(tree.is_leaf) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    children = np.column_stack([nodes.left, nodes.right]) + roots.repeat(sizes)[:, None]
    return {
        "roots": roots,
        "children": np.where(nodes.is_leaf[:, None], -1, children),
        "columns": np.where(nodes.is_leaf, 0, nodes.columns),
        "thresholds": np.where(nodes.is_leaf, 0.0, nodes.thresholds),
        "missing_goes_left": nodes.missing_goes_left.astype(bool),
        "leaf_values": nodes.values[nodes.is_leaf],
    }


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """The concatenated nodes of all trees. A row goes left if its value is at most the threshold.

    A forest averages the probabilities in its leaves. Boosting has a `baseline` score for each
    output, and tree `i` adds its leaf's value to output `i % len(baseline)`.
    """

    roots: Array
    children: Array  # (nodes, 2), and -1 in leaves
    columns: Array
    thresholds: Floats
    missing_goes_left: Flags
    leaf_values: Floats  # a row for each leaf, in node order
    baseline: Floats | None

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], is_boosting: bool, column_count: int, class_count: int
    ) -> Self:
        """Validate `arrays`, so that every traversal stays in range and terminates."""
        roots = get_array(arrays, "roots", "iu", None).astype(np.intp)
        children = get_array(arrays, "children", "i", None, 2).astype(np.intp)
        node_count, is_leaf = len(children), children[:, 0] == -1
        columns = get_array(arrays, "columns", "iu", node_count).astype(np.intp)
        thresholds = get_array(arrays, "thresholds", "f", node_count)
        missing_goes_left = get_array(arrays, "missing_goes_left", "b", node_count)
        width = 1 if is_boosting else class_count
        leaf_values = get_array(arrays, "leaf_values", "f", int(is_leaf.sum()), width)
        output_count = class_count if class_count > 2 else 1
        baseline = get_array(arrays, "baseline", "f", output_count) if is_boosting else None

        ends = np.append(roots[1:], node_count)
        if not len(roots) or roots[0] != 0 or (ends <= roots).any():
            raise DamagedModelError("the trees' roots are not increasing node indices")
        in_order = children > np.arange(node_count)[:, None]
        in_tree = children < ends.repeat(ends - roots)[:, None]
        if not (is_leaf[:, None] | (in_order & in_tree)).all():
            raise DamagedModelError("a tree has a cycle or a child index out of range")
        if columns.min() < 0 or columns.max() >= column_count:
            raise DamagedModelError(f"a tree tests a column outside the table's {column_count}")
        is_valid = np.isfinite(leaf_values).all() and not np.isnan(thresholds).any()
        if baseline is None:
            is_valid = is_valid and leaf_values.min() >= 0 and np.allclose(leaf_values.sum(1), 1)
        else:
            is_valid = is_valid and np.isfinite(baseline).all() and len(roots) % output_count == 0
        if not is_valid:
            raise DamagedModelError("the trees have invalid thresholds or leaf values")
        return cls(roots, children, columns, thresholds, missing_goes_left, leaf_values, baseline)

    def predict_proba(self, table: Floats) -> Floats:
        output_count = self.leaf_values.shape[1] if self.baseline is None else len(self.baseline)
        sums = np.zeros((len(table), output_count))
        if self.baseline is not None:
            sums += self.baseline
        for start in range(0, len(table), _MAX_ROWS):
            self._add_leaf_values(table[start : start + _MAX_ROWS], sums[start : start + _MAX_ROWS])
        if self.baseline is None:
            return sums / len(self.roots)
        if output_count > 1:
            return softmax(sums, axis=1)
        return np.hstack([1 - expit(sums), expit(sums)])

    def _add_leaf_values(self, rows: Floats, sums: Floats) -> None:
        # scikit-learn's forests round the table to float32, and its boosting does not.
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(rows, np.float32 if self.baseline is None else np.float64)
        has_missing = bool(np.isnan(rows).any())
        for trees in batched(range(len(self.roots)), _MAX_PAIRS // len(rows), strict=False):
            leaves = self._find_leaves(rows, self.roots[trees[0] : trees[-1] + 1], has_missing)
            for tree, leaf_indices in zip(trees, self._leaf_indices.take(leaves), strict=True):
                if self.baseline is None:
                    sums += self.leaf_values.take(leaf_indices, axis=0)
                else:
                    sums[:, tree % sums.shape[1]] += self.leaf_values.take(leaf_indices)

    def _find_leaves(self, rows: Floats, roots: Array, has_missing: bool) -> Array:
        """Return the node in which each row ends in each tree, with shape (trees, rows)."""
        nodes = roots.repeat(len(rows))
        row_offsets = np.tile(np.arange(len(rows)) * rows.shape[1], len(roots))
        leaves, pairs = np.empty_like(nodes), np.arange(len(nodes))
        while len(nodes):
            for _ in range(_LEVELS_PER_COMPACTION):
                values = rows.take(self.columns.take(nodes) + row_offsets)
                goes_right = values > self.thresholds.take(nodes)
                if has_missing:
                    goes_right |= np.isnan(values) & ~self.missing_goes_left.take(nodes)
                nodes = self._successors.take(2 * nodes + goes_right)
            leaves[pairs] = nodes
            active = np.flatnonzero(self._is_branch.take(nodes))
            nodes, row_offsets, pairs = (
                array.take(active) for array in (nodes, row_offsets, pairs)
            )
        return leaves.reshape(len(roots), len(rows))

    @cached_property
    def _is_branch(self) -> Flags:
        return self.children[:, 0] >= 0

    @cached_property
    def _successors(self) -> Array:
        """`children`, flattened. A leaf is its own successor, so finished rows need no test."""
        own_indices = np.arange(len(self.children))[:, None]
        return np.where(self._is_branch[:, None], self.children, own_indices).ravel()

    @cached_property
    def _leaf_indices(self) -> Array:
        return np.cumsum(~self._is_branch) - 1
