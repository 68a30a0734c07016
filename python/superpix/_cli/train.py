"""`superpix train`."""

import math
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from superpix._cli.file_names import escape_path
from superpix._cli.input_files import InputFiles, MapFiles
from superpix._cli.parser import DEFAULT_REGION_SIZE
from superpix._cli.training_set import TrainingSet, create_training_set
from superpix._estimators.base import get_pipeline
from superpix._estimators.classifier import SuperpixelClassifier
from superpix._estimators.persistence.model_file import save
from superpix._image.normalization import Normalization
from superpix._io.atomic import reject_overwrite
from superpix._io.read.formats import open_file
from superpix._models.builtin import BUILTIN_NAMES
from superpix._pipeline.prediction import iterate_class_maps
from superpix._regions.confusion import ClassCounts, ConfusionCounter
from superpix._typing import Flags
from superpix._validation import (
    count_spacing_axes,
    validate_choice,
    validate_integer,
    validate_spacing,
)


def run_command(arguments: Namespace) -> int:
    inputs = InputFiles(arguments.inputs, arguments.stack, excluded=arguments.masks)
    masks = MapFiles("mask", arguments.masks, inputs)
    if arguments.output.is_dir():
        raise ValueError(f"--output is the directory {arguments.output}; pass a file")
    reject_overwrite(arguments.output, [*inputs.files, *masks.files])
    fold_count = validate_integer("--folds", arguments.folds)
    model = _create_model(arguments, inputs)
    training_set = create_training_set(
        inputs,
        masks,
        arguments.field,
        arguments.layer,
        model.ignore_label,
        _get_size_in_pixels(model),
    )
    fitted = (
        clone(model).set_params(verbose=int(not arguments.quiet)).fit(*training_set.select_groups())
    )
    save(fitted.set_params(verbose=0, n_jobs=None), arguments.output)
    if arguments.quiet:
        return 0
    pipeline = get_pipeline(fitted)
    superpixels = f"{pipeline.settings.segment_count} superpixels per image"
    if pipeline.region_size:
        superpixels = f"a region size of {pipeline.region_size:g}"
    print(
        f"superpix: {len(fitted.classes_)} classes in {escape_path(arguments.output)}, "
        f"with {superpixels}",
        file=sys.stderr,
    )
    if fold_count:
        _print_scores(model, training_set, fold_count)
    return 0


def _create_model(arguments: Namespace, inputs: InputFiles) -> SuperpixelClassifier:
    region_size = arguments.region_size
    if region_size is None and arguments.n_segments is None and _needs_region_size(inputs):
        region_size = DEFAULT_REGION_SIZE * math.sqrt(
            math.prod(validate_spacing(arguments.spacing))
        )
    return SuperpixelClassifier(
        validate_choice("--estimator", arguments.estimator, BUILTIN_NAMES),
        arguments.n_segments,
        region_size=region_size,
        spacing=arguments.spacing,
        algorithm=arguments.algorithm,
        compactness=arguments.compactness,
        features=arguments.features,
        color_space=arguments.color_space,
        value_range=arguments.value_range,
        channel_names=arguments.channel_names,
        smoothing=arguments.smoothing,
        ignore_label=arguments.ignore_label,
        n_jobs=arguments.n_jobs,
    )


def _get_size_in_pixels(model: SuperpixelClassifier) -> float | None:
    """Return the superpixels' size, or None for a count or a volume, which have no tiles."""
    if model.region_size is None or count_spacing_axes(model.spacing) == 3:
        return None
    return model.region_size / min(validate_spacing(model.spacing))


def _needs_region_size(inputs: InputFiles) -> bool:
    """Photos get a count, since their resolution varies. Volumes get a size from the model."""
    with open_file(inputs.get_source(inputs.paths[0])) as file:
        metadata = file.metadata
    normalization, layout = Normalization(), (metadata.channel_count, metadata.dtype)
    # Only the header is read, so only 8-bit RGB is known to be sRGB.
    has_photo_colors = normalization.has_photo_colors(
        *layout, lambda: not normalization.needs_sample(*layout)
    )
    is_photo = has_photo_colors and not (metadata.has_physical_scale or file.is_tiled)
    return not (is_photo or metadata.is_volume)


def _print_scores(model: SuperpixelClassifier, training_set: TrainingSet, fold_count: int) -> None:
    folds = training_set.split_folds(fold_count)
    try:
        if len(folds) < 2:
            raise ValueError(f"it needs at least two folds of {training_set.group_kind}")
        counts = _cross_validate(model, training_set, folds)
    except ValueError as error:
        print(f"superpix: no cross-validation: {escape_path(str(error))}", file=sys.stderr)
        return
    names = [name if name.isprintable() else ascii(name) for name in map(str, counts.classes)]
    width = max(map(len, [*names, "class"]))
    scores = counts.intersection / np.maximum([counts.predicted, counts.true, counts.union], 1)
    print(
        f"Cross-validated in {len(folds)} folds "
        f"of {len(training_set.groups)} {training_set.group_kind}:"
    )
    print(f"{'class':<{width}} {'pixels':>12} {'precision':>9} {'recall':>9} {'IoU':>9}")
    for name, pixel_count, class_scores in zip(names, counts.true, scores.T, strict=True):
        print(f"{name:<{width}} {pixel_count:12,.0f}", *(f"{score:9.3f}" for score in class_scores))
    print(
        f"accuracy {counts.intersection.sum() / counts.true.sum():.3f}, "
        f"mean IoU {scores[2].mean():.3f}"
    )


def _cross_validate(
    model: SuperpixelClassifier, training_set: TrainingSet, folds: Sequence[Flags]
) -> ClassCounts:
    # The fit on all the data has already tested for unlabeled zeros, and given any warnings.
    model = clone(model).set_params(ignore_label=model.ignore_label or [])
    confusion = ConfusionCounter()
    for fold in tqdm(folds, unit="fold"):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pipeline = get_pipeline(model.fit(*training_set.select_groups(~fold)))
        for truth, prediction in iterate_class_maps(pipeline, *training_set.select_groups(fold)):
            confusion.add_masks(truth, prediction)
    return confusion.get_class_counts()
