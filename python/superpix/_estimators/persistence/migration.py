"""Conversion of saved models from older formats to the current one.

Formats 1 and 2 stored the built-in estimators through skops. Their arrays are read directly from
that archive, because the installed scikit-learn may be unable to rebuild the objects.
"""

import io
import zipfile
from typing import Any

import numpy as np
import sklearn

from superpix._estimators.persistence.archive import (
    OBJECTS_MEMBER,
    Members,
    add_arrays,
    dump_json,
    iterate_dicts,
    parse_json,
    read_array,
    read_zip,
    write_zip,
)
from superpix._image.pixel_size import MAX_SIZE_RATIO
from superpix._models.builtin import get_default_parameters
from superpix._models.linear import STEP_TYPES
from superpix._models.stored_fields import DamagedModelError, get_array, get_field
from superpix._models.trees import Tree, concatenate_trees
from superpix._typing import Array, Floats

type Node = dict[str, Any]

_SCHEMA_MEMBER = "schema.json"
_TREE_NAMES = frozendict(RandomForestClassifier="forest", HistGradientBoostingClassifier="boosting")
# The parameters with which `superpix train` created its tree estimators.
_COMMAND_PARAMETERS = frozendict(
    forest={"n_estimators": 100, "min_samples_leaf": 3, "random_state": 0},
    boosting={"max_iter": 100, "early_stopping": False, "l2_regularization": 1, "random_state": 0},
)


def migrate_description(description: Node, members: Members) -> Node:
    """Convert `description` and `members` to the current format in place, and return the former."""
    estimators = [node for node in iterate_dicts(description) if {"class", "learned"} <= set(node)]
    for estimator in estimators:
        if description["format"] < 3:
            _migrate_learned_fields(estimator)
    if description["format"] < 3 and OBJECTS_MEMBER in members:
        _migrate_objects(description, estimators, members)
    return description


def _migrate_learned_fields(estimator: Node) -> None:
    """Add or convert the keys of `FittedPipeline.export_state`. Values are in their JSON form."""
    learned, sizes = get_field(estimator, "learned", dict), None
    voxel = learned.pop("voxel", None)  # format 1 has no volumes
    # In format 2, (1, 1, 1) means unknown, `spacing` disables the check, and its limit is 2.
    match voxel, get_field(estimator, "parameters", dict).get("spacing"):
        case {"tuple": [float(), float(), float()] as lengths}, None if lengths != [1, 1, 1]:
            factors = 1, MAX_SIZE_RATIO / 2, 2 / MAX_SIZE_RATIO
            sizes = [[length * factor for length in lengths] for factor in factors]
    learned |= {
        "channel_keys": None,
        "is_volume": voxel is not None,
        "pixel_sizes": sizes,
        "pixel_unit": None,
        "uses_stored_units": True,
    }


def _migrate_objects(description: Node, estimators: list[Node], members: Members) -> None:
    archive = _SkopsArchive(members[OBJECTS_MEMBER])
    description["scikit-learn"] = archive.sklearn_version
    for estimator in estimators:
        match estimator["learned"].get("estimator"):
            case {"object": int(index)} if 0 <= index < len(archive.objects):
                if converted := _convert_estimator(archive, archive.objects[index]):
                    builtin, arrays = converted
                    stored = builtin | {"arrays": add_arrays(members, arrays)}
                    estimator["learned"]["estimator"] = {"builtin": stored}
                    parameters = get_field(estimator, "parameters", dict)
                    if parameters.get("estimator") is not None:
                        parameters["estimator"] = {"builtin": builtin}
    references = [node["object"] for node in iterate_dicts(description) if "object" in node]
    if references:
        members[OBJECTS_MEMBER] = archive.dump_objects(references)
    else:
        del members[OBJECTS_MEMBER]


class _SkopsArchive:
    """Reads the JSON schema and the arrays of a skops file, and constructs no object."""

    def __init__(self, data: bytes) -> None:
        self._members = read_zip(io.BytesIO(data))
        self._schema = parse_json(get_field(self._members, _SCHEMA_MEMBER))
        self.objects = get_field(self._schema, "content", list)
        versions = (
            self.read_value(node["_sklearn_version"])
            for node in iterate_dicts(self._schema)
            if "_sklearn_version" in node
        )
        self.sklearn_version = next(versions, None)

    def read_value(self, node: Any) -> Any:
        """Return a JSON value or an array. Any other node is returned unchanged."""
        match node:
            case {"__loader__": "JsonNode", "content": str(text)}:
                return parse_json(text)
            case {"__loader__": "NdArrayNode", "type": "numpy", "file": str(name)}:
                return read_array(self._members, name)
        return node

    def read_state(self, node: Any) -> Node:
        """Return the attributes of an object."""
        attributes = get_field(get_field(node, "content"), "content", dict)
        return {name: self.read_value(value) for name, value in attributes.items()}

    def dump_objects(self, indices: list[Any]) -> bytes:
        """Return the archive with an empty list in place of each object that `indices` omits."""
        placeholder = {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode"}
        content = [
            node if index in indices else placeholder | {"content": [], "__id__": -1 - index}
            for index, node in enumerate(self.objects)
        ]
        schema = dump_json(self._schema | {"content": content})
        file = io.BytesIO()
        write_zip(file, self._members | {_SCHEMA_MEMBER: schema}, zipfile.ZIP_STORED)
        return file.getvalue()


def _get_class_name(node: Any) -> str | None:
    is_sklearn = get_field(node, "__module__", str).startswith("sklearn.")
    return get_field(node, "__class__", str) if is_sklearn else None


def _get_items(node: Any) -> list[Any]:
    if not (items := get_field(node, "content", list)):
        raise DamagedModelError("an estimator has an empty list of steps, trees or columns")
    return items


def _convert_estimator(archive: _SkopsArchive, node: Node) -> tuple[Node, dict[str, Array]] | None:
    """Return the description and the arrays of a built-in estimator, or None for any other."""
    class_name = _get_class_name(node)
    if class_name == "Pipeline":
        return _convert_linear(archive, archive.read_state(node))
    if class_name not in _TREE_NAMES:
        return None
    name, state = _TREE_NAMES[class_name], archive.read_state(node)
    parameters = _select_parameters(name, state)
    if parameters is None or np.any(state.get("is_categorical_")):
        return None
    # A caller's own trees remain scikit-learn objects, unless another version saved them.
    is_builtin = all(
        parameters.get(key) == value for key, value in _COMMAND_PARAMETERS[name].items()
    )
    if not is_builtin and archive.sklearn_version == sklearn.__version__:
        return None
    arrays = _read_forest(archive, state) if name == "forest" else _read_boosting(archive, state)
    return {"name": name, "parameters": parameters}, arrays


def _select_parameters(name: str, state: Node) -> Node | None:
    """Return the entries of `state` that are current parameters, or None if one is no scalar."""
    parameters = {}
    for key, default in get_default_parameters(name).items():
        value = state.get(key, default)
        value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
        if not isinstance(value, bool | int | float | str | None):
            return None
        if "deprecated" not in (value, default):
            parameters[key] = value
    return parameters


def _convert_linear(archive: _SkopsArchive, state: Node) -> tuple[Node, dict[str, Array]] | None:
    steps = [_get_items(step) for step in _get_items(get_field(state, "steps"))]
    actual = [(str(archive.read_value(step[0])), _get_class_name(step[-1])) for step in steps]
    if actual != [(name, step_type.__name__) for name, step_type in STEP_TYPES.items()]:
        return None
    scaler, regression = (archive.read_state(step[-1]) for step in steps)
    if scaler.get("with_mean") is not True or scaler.get("with_std") is not True:
        return None
    # Before scikit-learn 1.10, `C` and `penalty` set what `alpha` and `l1_ratio` set now.
    inverse_alpha = np.asarray(regression.get("C"))
    if inverse_alpha.dtype.kind in "iuf" and not inverse_alpha.ndim and inverse_alpha > 0:
        regression["alpha"] = 1 / float(inverse_alpha)
    match regression.get("penalty", "deprecated"):
        case None:
            regression |= {"alpha": 0.0, "l1_ratio": 0.0}
        case "l1" | "l2" as penalty:
            regression["l1_ratio"] = float(penalty == "l1")
    prefixed = {f"logisticregression__{key}": value for key, value in regression.items()}
    if (parameters := _select_parameters("linear", prefixed)) is None:
        return None
    sample_count = np.ravel(get_field(scaler, "n_samples_seen_"))[:1]
    arrays = {
        "means": get_field(scaler, "mean_", np.ndarray),
        "variances": get_field(scaler, "var_", np.ndarray),
        "scales": get_field(scaler, "scale_", np.ndarray),
        "sample_count": get_array({"count": sample_count}, "count", "iuf", 1)[0].astype(float),
        "coefficients": get_field(regression, "coef_", np.ndarray),
        "intercepts": get_field(regression, "intercept_", np.ndarray),
        "iteration_counts": get_field(regression, "n_iter_", np.ndarray),
    }
    return {"name": "linear", "parameters": parameters}, arrays


def _get_nodes(state: Node, *fields: str) -> Array:
    nodes = get_array(state, "nodes", "V", None)
    for field in fields:
        if field not in (nodes.dtype.names or ()) or nodes.dtype[field].kind not in "iuf":
            raise DamagedModelError(f"a tree's nodes have no numeric field {field}")
    if not len(nodes):
        raise DamagedModelError("a tree has no nodes")
    return nodes


def _read_forest(archive: _SkopsArchive, state: Node) -> dict[str, Array]:
    class_count = len(get_field(state, "classes_", np.ndarray).flat)
    column_count = len(_get_items(get_field(state, "feature_names_in_")))
    fields = ("left_child", "right_child", "feature", "threshold", "missing_go_to_left")
    trees, importances = [], np.zeros(column_count)
    for member in _get_items(get_field(state, "estimators_")):
        tree = archive.read_state(get_field(archive.read_state(member), "tree_"))
        nodes = _get_nodes(tree, *fields, "impurity", "weighted_n_node_samples")
        values = get_array(tree, "values", "f", len(nodes), 1, class_count)[:, 0]
        left, right, columns, thresholds, missing = (nodes[field] for field in fields)
        trees.append(Tree(left == -1, left, right, columns, thresholds, missing, values))
        importances += _compute_importances(nodes, column_count)
    return concatenate_trees(trees) | {"importances": importances / (importances.sum() or 1)}


def _compute_importances(nodes: Array, column_count: int) -> Floats:
    """Return each column's fraction of one tree's decrease in impurity."""
    impurities = nodes["impurity"] * nodes["weighted_n_node_samples"]
    is_branch = nodes["left_child"] != -1
    # `TreeEnsemble.from_arrays` rejects indices out of range later, so clipping them is safe.
    left, right, columns = (
        nodes[field][is_branch].astype(np.intp)
        for field in ("left_child", "right_child", "feature")
    )
    remaining = impurities.take(left, mode="clip") + impurities.take(right, mode="clip")
    decreases = impurities[is_branch] - remaining
    sums = np.bincount(columns.clip(0, column_count), decreases, column_count)[:column_count]
    return sums / (sums.sum() or 1)


def _read_boosting(archive: _SkopsArchive, state: Node) -> dict[str, Array]:
    fields = ("is_leaf", "left", "right", "feature_idx", "num_threshold", "missing_go_to_left")
    trees = [
        Tree.from_boosting_nodes(_get_nodes(archive.read_state(predictor), *fields, "value"))
        for iteration in _get_items(get_field(state, "_predictors"))
        for predictor in _get_items(iteration)
    ]
    baseline = get_field(state, "_baseline_prediction", np.ndarray).ravel()
    return concatenate_trees(trees) | {"baseline": baseline}
