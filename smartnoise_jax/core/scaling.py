"""Columns centred and scaled by their training rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Affine(NamedTuple):
    centre: Any
    width: Any

    def transform(self, rows: Any) -> Any:
        return (rows - self.centre) / self.width

    def inverse(self, scaled: Any) -> Any:
        return self.centre + self.width * scaled


def fit_affine(rows: NDArray, by_range: bool = False, if_constant: float = 1.0) -> Affine:
    """By the mean and standard deviation of `rows[row, ...]`, or by their range; NaN aside.

    A column that is constant or empty gets the width `if_constant`.
    """
    known = np.ma.masked_invalid(np.asarray(rows, np.float64), copy=False)
    low, high = known.min(axis=0), known.max(axis=0)
    with np.errstate(over="ignore"):  # a column with errors like 1e305 is scaled to nothing
        centre, width = (low, high - low) if by_range else (known.mean(0), known.std(0))
    varies = np.ma.filled(high > low, False)
    return Affine(
        np.ma.filled(centre, 0.0), np.where(varies, np.ma.filled(width, np.inf), if_constant)
    )


def missing_as_nan(values: Any) -> Any:
    """Pandas' objects and masked arrays as floats; anything else as it is."""
    if hasattr(values, "isna"):
        return values.to_numpy(float, na_value=np.nan)
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values
