"""The physical size of a pixel or voxel, and length units."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from superpix._typing import Spacing

MICROMETER = "µm"
MAX_SIZE_RATIO = 1.5  # between an image's pixel size and those of a model's training images
# The first name of a prefix is OME's symbol, and the second is OME-Zarr's.
_PREFIX_EXPONENTS = {
    ("y", "yocto"): -24,
    ("z", "zepto"): -21,
    ("a", "atto"): -18,
    ("f", "femto"): -15,
    ("p", "pico"): -12,
    ("n", "nano"): -9,
    ("µ", "micro", "μ", "u", "\\u00b5", "\\xb5"): -6,
    ("m", "milli"): -3,
    ("c", "centi"): -2,
    ("d", "deci"): -1,
    ("",): 0,
    ("da", "deca"): 1,
    ("h", "hecto"): 2,
    ("k", "kilo"): 3,
}
_MICROMETERS_PER_UNIT = frozendict(
    {
        prefix + name: 10.0 ** (exponent + 6)
        for prefixes, exponent in _PREFIX_EXPONENTS.items()
        for prefix in prefixes
        for name in ("m", "meter", "meters", "metre", "metres")
    }
    | dict.fromkeys(("micron", "microns"), 1.0)
    | dict.fromkeys(("å", "angstrom", "\\u00c5", "\\xc5"), 1e-4)
    | {"thou": 25.4, "li": 25_400 / 12, "in": 25_400.0, "inch": 25_400.0, "pt": 25_400 / 72}
    | dict.fromkeys(("ft", "foot", "us survey foot"), 304_800.0)
    | dict.fromkeys(("yd", "yard"), 914_400.0)
    | dict.fromkeys(("mi", "mile"), 1_609_344e3)
    | {"degree": 111_195e6}  # along a meridian, which suffices to compare resolutions
)


def get_micrometers_per_unit(unit: str | None) -> float | None:
    """Return None if `unit` is not a length unit, such as "pixel"."""
    return _MICROMETERS_PER_UNIT.get(unit.strip().lower()) if unit else None


@dataclass(frozen=True, slots=True)
class PixelSize:
    lengths: Spacing  # along each spatial axis
    unit: str | None = None  # MICROMETER, the unit of a CRS, or None if the source names none

    @classmethod
    def from_declaration(
        cls, lengths: Sequence[float | None], units: Sequence[str | None]
    ) -> Self | None:
        """Convert a microscopy file's `lengths` to micrometers, if `units` are length units.

        An axis without a length or a unit takes that of the last axis.
        """
        last_factor = get_micrometers_per_unit(units[-1])
        factors = [
            last_factor and (get_micrometers_per_unit(unit) or last_factor) for unit in units
        ]
        # 12 digits drop the conversion's rounding error, so that 300 nm equals 0.3 µm.
        converted = [
            float(f"{abs(length or 0) * (factor or 1):.12g}")
            for length, factor in zip(lengths, factors, strict=True)
        ]
        if not 0 < converted[-1] < math.inf:
            return None
        return cls(
            tuple(length if 0 < length < math.inf else converted[-1] for length in converted),
            MICROMETER if last_factor else None,
        )

    def convert_lengths(self, unit: str | None) -> Spacing:
        """Return the lengths in `unit`, or unchanged if either unit is not a length unit."""
        source, target = get_micrometers_per_unit(self.unit), get_micrometers_per_unit(unit)
        factor = source / target if source and target else 1
        return tuple(length * factor for length in self.lengths)

    def __str__(self) -> str:
        return f"{' x '.join(f'{length:.4g}' for length in self.lengths)} {self.unit or ''}".strip()


@dataclass(frozen=True, slots=True)
class PixelSizeRange:
    """The pixel sizes that a model's training images declare, in one unit."""

    median: Spacing
    minimum: Spacing
    maximum: Spacing
    unit: str | None

    @classmethod
    def from_sizes(cls, sizes: Sequence[PixelSize]) -> Self | None:
        if not sizes:
            return None
        unit = Counter(size.unit for size in sizes).most_common(1)[0][0]
        lengths = [size.convert_lengths(unit) for size in sizes]
        median, minimum, maximum = (
            tuple(row) for row in np.quantile(lengths, (0.5, 0, 1), axis=0).tolist()
        )
        return cls(median, minimum, maximum, unit)

    def validate(self, size: PixelSize) -> None:
        lengths = np.array(size.convert_lengths(self.unit))
        ratio = max((lengths / self.maximum).max(), (self.minimum / lengths).max())
        if ratio > MAX_SIZE_RATIO + 1e-9:
            name = "voxel" if len(lengths) == 3 else "pixel"
            raise ValueError(
                f"the {name} size is {size}, but that of the training images is "
                f"{PixelSize(self.median, self.unit)}; resample the image to that size, or fit a "
                "model at this resolution"
            )

    def restore_file_unit(self, size: PixelSize) -> PixelSize:
        """Undo the conversion to micrometers, for a range in a file's own, unrecorded unit."""
        candidates = [
            PixelSize(size.convert_lengths(unit)) for unit in ("µm", "nm", "å", "mm", "cm", "m")
        ]
        return min(candidates, key=lambda other: abs(math.log(other.lengths[-1] / self.median[-1])))
