"""Models in files that outlast a release, and that run no code when they are loaded.

docs/files.md describes the format. A change to it needs a new FORMAT, and a step in migration.py.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sklearn
from sklearn.base import BaseEstimator

from superpix import __version__
from superpix._estimators.persistence.archive import (
    DESCRIPTION_MEMBER,
    OBJECTS_MEMBER,
    dump_json,
    parse_json,
    read_zip,
    write_zip,
)
from superpix._estimators.persistence.encoding import Decoder, Encoder, is_model
from superpix._estimators.persistence.migration import migrate_description
from superpix._io.atomic import replace_atomically
from superpix._models.stored_fields import DamagedModelError, ModelFileError, get_field
from superpix._typing import FilePath
lazy from superpix._estimators.persistence.third_party import (
    dump_objects,
    load_objects,
    verify_prediction,
)

FORMAT = 3


def save(model: BaseEstimator, path: FilePath) -> None:
    """Save a fitted model, in a format that every later release reads.

    Parameters
    ----------
    model : superpix estimator, or a Pipeline with one
        Its functions are saved by name, so they have to be importable where it is loaded.
    path : path
        Such as "trees.superpix". An earlier file is replaced only after the new one has been
        read back.

    See Also
    --------
    load : Reads the file.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> model = superpix.SuperpixelFeatures(10).fit(load_sample_images().images)
    >>> superpix.save(model, "table.superpix")
    """
    if not is_model(model):
        hint = (
            "its best_estimator_" if hasattr(model, "best_estimator_") else "a superpix estimator"
        )
        raise TypeError(f"the model is {type(model).__name__}; pass {hint}, or a Pipeline with one")
    encoder = Encoder()
    description = {
        "format": FORMAT,
        "superpix": __version__,
        "scikit-learn": sklearn.__version__,
        "model": encoder.encode(model),
    }
    members = {DESCRIPTION_MEMBER: dump_json(description), **encoder.members}
    trusted: list[str] = []
    if encoder.objects:
        members[OBJECTS_MEMBER], trusted = dump_objects(encoder.objects)
    with replace_atomically(Path(path)) as temporary_path:
        with temporary_path.open("wb") as file:
            write_zip(file, members)
        try:
            _read_model(temporary_path, trusted)
        except DamagedModelError as error:
            raise ValueError(
                f"cannot save {path}, since reading it back failed: {error}"
            ) from error
        except ModelFileError as error:
            raise TypeError(f"cannot save {path}, since reading it back failed: {error}") from error


def load(path: FilePath, *, trusted: Iterable[Any] = ()) -> BaseEstimator:
    """Load a model that `save` or `superpix train` wrote.

    Parameters
    ----------
    path : path
        The file.
    trusted : list of str, classes or functions, optional
        What the model may use beside scikit-learn's usual types, such as your own function in
        `features`. Their modules are imported, so list only what you trust.

    Returns
    -------
    model : estimator
        Ready to predict or transform.

    Raises
    ------
    ValueError
        If the file is damaged, is of a newer format, or uses something that is not trusted or
        that the installed scikit-learn cannot restore. The message names the file and the cause.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_images
    >>> model = superpix.SuperpixelFeatures(10).fit(load_sample_images().images)
    >>> superpix.save(model, "table.superpix")
    >>> superpix.load("table.superpix").n_segments
    10
    """
    try:
        return _read_model(Path(path), [trusted] if isinstance(trusted, str) else list(trusted))
    except ModelFileError as error:
        raise ValueError(f"cannot load {path}: {error}") from error


def _read_model(path: Path, trusted: list[Any]) -> Any:
    with path.open("rb") as file:
        members = read_zip(file)
    description = parse_json(get_field(members, DESCRIPTION_MEMBER))
    if get_field(description, "format", int) > FORMAT:
        raise ModelFileError(
            f"the file has the newer format {description['format']}, from superpix "
            f"{description.get('superpix')}; upgrade superpix"
        )
    description = migrate_description(description, members)
    sklearn_version, objects = description.get("scikit-learn"), []
    if OBJECTS_MEMBER in members:
        objects = load_objects(members[OBJECTS_MEMBER], trusted, sklearn_version)
    model = Decoder(members, objects).decode(get_field(description, "model"))
    if not is_model(model):
        raise DamagedModelError("the description holds no estimator")
    if objects:
        verify_prediction(model, sklearn_version)
    return model
