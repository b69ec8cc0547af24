"""A user's arrays as a network needs them: split, of one length, complete and standardised."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.scaling import Affine, fit_affine, missing_as_nan
from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks import Task

_MOST_FITTED_CELLS = 10_000_000
_CELLS_AT_ONCE = 4_000_000


class Prepared(NamedTuple):
    """Standardised examples: the first `trained` train, and the others validate."""

    inputs: NDArray
    targets: NDArray
    trained: int
    scaler: Affine  # of the inputs
    units: Affine  # of the targets
    continues: bool  # the targets are paths of the first features, and have their units
    shape: tuple[int, ...]  # of one forecast, as the user expects it


def prepare(task: Task, train: Any, validation: Any, continues: bool | None) -> Prepared:
    """The arguments are those of `fit`."""
    is_share = isinstance(validation, float | int)
    if is_share and not 0 < validation < 1:
        raise InputError(f"validation must be (x, y) or a share below 1, not {validation!r}.")
    x, y = _pair(task, train, "train")
    held_x, held_y = (x[:0], y[:0]) if is_share else _pair(task, validation, "validation", x, y)
    targets = task.targets(np.concatenate([y, held_y]))  # together, so that both have every class
    shape, count = targets.shape[1:], len(x)
    continues = _continues(x, targets[:count], continues) if task.has_units else False
    if continues:
        targets = targets.reshape(len(targets), shape[0], -1)
    y, held_y = targets[:count], targets[count:]
    if is_share:
        parts = task.hold_out(y, validation)
        if not all(map(len, parts)):
            raise InputError("train has too few examples to hold some out; give validation=(x, y).")
        (x, y), (held_x, held_y) = ((x[part], y[part]) for part in parts)
    scaler = _fit_columns(x)
    if continues:
        units = Affine(*(part[: y.shape[2]] for part in scaler))
    elif task.has_units:
        units = _fit_columns(y)
    else:
        units = Affine(0.0, float(y.mean()) if task.is_variance else 1.0)
    inputs = np.concatenate([standardised(own, scaler, fills=True) for own in (x, held_x)])
    targets = np.concatenate([standardised(own, units) for own in (y, held_y)])
    return Prepared(inputs, targets, len(x), scaler, units, continues, shape)


def as_windows(x: Any, name: str, shape: tuple[int, ...] | None = None) -> NDArray:
    """`[example, time, feature]`. Windows of unequal length end together, and begin with NaN.

    With the `shape` of the training windows, a longer window keeps its last steps.
    """
    is_list = isinstance(x, list | tuple) or (np.ndim(x) == 1 and np.asarray(x).dtype == object)
    try:
        parts = [_floats(one)[None] for one in x] if is_list else [_floats(x)]
    except TypeError, ValueError:
        parts = []
    is_one_window = not is_list and shape and shape[0] > 1 and np.shape(x)[1:] == (1,)
    parts = [part[..., None] if part.ndim == 2 else part for part in parts]
    is_sound = all(part.ndim == 3 and part.size for part in parts) and not is_one_window
    if not (is_sound and len({part.shape[2] for part in parts}) == 1):
        raise InputError(
            f"{name} must be numbers shaped [example, time, feature], or a list of "
            "[time, feature] arrays with the same features, and not empty."
        )
    steps, features = shape or (max(part.shape[1] for part in parts), parts[0].shape[2])
    if parts[0].shape[2] != features:
        raise InputError(
            f"{name} must be [example, time, {features}], as in training, not "
            f"[example, time, {parts[0].shape[2]}]."
        )
    parts = [_last_steps(part, steps) for part in parts]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def standardised(values: NDArray, scaler: Affine, fills: bool = False) -> NDArray:
    """In float32. With `fills`, NaN takes the window's last known value, or else the mean."""
    result, size = np.empty(values.shape, np.float32), max(_CELLS_AT_ONCE // values[0].size, 1)
    for start in range(0, len(values), size):
        part = values[start : start + size]
        if np.isinf(part).any():
            raise InputError("the data holds infinity. Mark a missing value with NaN.")
        part = scaler.transform(part)
        if fills and (is_missing := np.isnan(part)).any():
            known = np.maximum.accumulate(~is_missing * np.arange(part.shape[1])[:, None], axis=1)
            part = np.nan_to_num(np.take_along_axis(part, known, axis=1))
        result[start : start + size] = part
    return result


def _pair(task: Task, pair: Any, name: str, *training: NDArray) -> tuple[NDArray, NDArray]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair (x, y).")
    x = as_windows(pair[0], f"{name}'s x", training[0].shape[1:] if training else None)
    try:
        y = x if task.rebuilds else _floats(pair[1])
    except TypeError, ValueError:
        raise InputError(
            f"{name}'s y must be numbers, all shaped alike. To number classes, use "
            "np.unique(labels, return_inverse=True)."
        ) from None
    if y.shape[1:] == (1,) and not task.has_units:
        y = y[:, 0]
    if (
        y.shape[:1] != x.shape[:1]
        or not y.size
        or (training and y.shape[1:] != training[1].shape[1:])
    ):
        raise InputError(
            f"{name}'s y must have one target for each of its {len(x):,} windows, all shaped "
            f"alike, not the shape {y.shape}."
        )
    return x, y


def _continues(x: NDArray, y: NDArray, given: bool | None) -> bool:
    """Unless the user says, y continues x if most of its columns have x's mean and spread."""
    is_series = y.ndim == 2 and x.shape[2] == 1 and (y.shape[1] > 1 or bool(given))
    y = y[..., None] if is_series else y
    if given and (y.ndim != 3 or y.shape[2] > x.shape[2]):
        raise InputError(
            "to continue x, y must be [example, horizon, feature], of x's first features."
        )
    if given is not None or y.shape[2:] != x.shape[2:]:
        return bool(given)
    past, path = _fit_columns(x), _fit_columns(y)
    is_near = np.abs(path.centre - past.centre) < 2 * past.width
    return bool(np.median(is_near & (np.abs(np.log(path.width / past.width)) < 1)) > 0.5)


def _fit_columns(values: NDArray) -> Affine:
    """For the last axis of `[example, ...]`; for one number an example, for that."""
    most = max(_MOST_FITTED_CELLS // values[0].size, 1)
    sample = values[sample_at_most(np.arange(len(values)), most)]
    return fit_affine(sample.reshape(-1, *values.shape[1:][-1:]))


def _floats(values: Any) -> NDArray:
    """Without a copy, if they are such already. What is masked or missing becomes NaN."""
    array = np.asarray(missing_as_nan(values))
    if array.dtype.kind in "USmM":
        raise TypeError
    return array if array.dtype in (np.float32, np.float64) else array.astype(float)


def _last_steps(windows: NDArray, steps: int) -> NDArray:
    if (short := steps - windows.shape[1]) <= 0:
        return windows[:, -steps:]
    return np.pad(windows, ((0, 0), (short, 0), (0, 0)), constant_values=np.nan)
