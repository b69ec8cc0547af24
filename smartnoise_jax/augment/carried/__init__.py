"""Carried noise, which moves a target along with its window."""

import math
from typing import Any, get_args

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.augment.augmentation import Augmenter, TargetKind
from smartnoise_jax.augment.carried.classes import fit_classes
from smartnoise_jax.augment.carried.numbers import fit_numbers
from smartnoise_jax.augment.carried.paths import fit_paths
from smartnoise_jax.augment.carried.pool import pool_size
from smartnoise_jax.augment.carried.variances import fit_variances
from smartnoise_jax.augment.series import goes_on
from smartnoise_jax.core.scaling import missing_as_nan
from smartnoise_jax.core.splits import evenly_spaced
from smartnoise_jax.errors import InputError

_MOST_CLASSES = 10_000
_GLANCE = 128  # windows
_LARGEST = 1e17
_FARTHEST = 3e5  # standard deviations from 0, at which float32 keeps two digits of a change


def fit_carried(
    x: ArrayLike,
    y: ArrayLike,
    sd: Any = 1.0,
    *,
    task: str | None = None,
    dates: ArrayLike | None = None,
) -> Any:
    """Fits noise that has the data's whole covariance, and that carries the target along.

    With `m` the mean, `z` another training window less its mean and with a random sign, and `g` a
    simple model of the target that is fitted here, an example becomes

        x' = m + (x - m + sd * z) / sqrt(1 + sd**2)
        y' = g(x') + (y - g(x)) / sqrt(1 + sd**2)

    So strong noise draws a network toward `g`, where noise on the inputs alone draws it toward 0.
    A class keeps its label: it gets noise from within the class, and is bent and warped.
    docs/reference/carried-noise.md has the details for each task. Fitting runs on the host.

    Args:
        x: `[example, time, feature]`: training windows only, in time order, with no NaN.
        y: `[example, ...]`. A path or a vector may have NaN, which stays.
        sd: The amplitude; at 0 nothing changes. It is a leaf: `carried._replace(sd=2.0)`.
        task: What `y` is: "forecast" for a path of the first features of `x`, "value", "direction",
            "variance", "class" or "reconstruction". By default it is told from the numbers, as
            that page says.
        dates: Each window's date. Give them for a panel, whose symbols may move together.

    Returns:
        A pytree that is called as `x, y = carried(key, x, y)`, under jit or vmap. A direction
        comes back as a probability, so its loss must take soft labels.

    >>> import jax
    >>> x = np.random.default_rng(0).normal(size=(500, 8, 2))
    >>> y = 3 * x[:, -1, 0]
    >>> noisy_x, noisy_y = fit_carried(x, y)(jax.random.key(0), x[:4], y[:4])
    >>> bool(np.allclose(noisy_y, 3 * noisy_x[:, -1, 0], atol=0.01)), np.allclose(noisy_y, y[:4])
    (True, False)
    """
    x, y, dates = _as_numpy(x), _as_numpy(y), None if dates is None else np.asarray(dates)
    _check_arrays(x, y, sd, dates)
    kind = task or _apparent_kind(x, y)
    _check_kind(x, y, kind)
    if kind == "forecast":
        return fit_paths(x, y.reshape(*y.shape[:2], -1), sd, dates)
    if kind == "class":
        return fit_classes(x, y, sd)
    if kind == "variance":
        return fit_variances(x, y, sd, dates)
    return fit_numbers(x, y, sd, kind, dates)


CARRIED = Augmenter(
    lambda own: fit_carried(own.inputs, own.targets, task=own.kind, dates=own.dates),
    strengths=(0.0, 1.5, 5.0),
    at=lambda fitted, strength, _: fitted._replace(sd=strength),
    numbers=lambda shape: min(shape[0], pool_size(math.prod(shape[1:]))) * math.prod(shape[1:]),
    margin=lambda freedom: 1.2 + 1.8 / freedom,  # about the 90% quantile of Student's t
)


def _as_numpy(values: Any) -> NDArray:
    array = np.asarray(missing_as_nan(values))
    return array.astype(np.float32) if array.dtype == jnp.bfloat16 else array


def _apparent_kind(x: NDArray, y: NDArray) -> TargetKind:
    if y.shape[2:] == x.shape[2:]:
        few_x, few_y = (evenly_spaced(own, _GLANCE).astype(np.float32) for own in (x, y))
        is_copy = np.array_equal(few_x, few_y)
        return "reconstruction" if is_copy else "forecast" if goes_on(few_x, few_y) else "value"
    if y[0].size > 1:
        return "class" if _is_one_hot(y) else "value"
    used = np.unique(y)
    if np.isin(used, (0, 1)).all():
        return "direction"
    return "class" if used[0] in (0, 1) and (np.diff(used) == 1).all() else "value"


def _is_one_hot(y: NDArray) -> bool:
    return y.ndim == 2 and bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _check_arrays(x: NDArray, y: NDArray, sd: Any, dates: ArrayLike | None) -> None:
    are_numbers = x.dtype.kind in "biuf" and y.dtype.kind in "biuf"
    if not (are_numbers and x.ndim == 3 and x.size and y.size and y.shape[:1] == (len(x),)):
        raise InputError(
            "fit_carried takes numbers shaped [example, time, feature] and [example, ...], not "
            f"{x.dtype} {list(x.shape)} and {y.dtype} {list(y.shape)}."
        )
    has_hole = np.isnan(y.min()) and y[0].size == 1
    ends = {"x": [x.min(), x.max()], "y": [np.fmin.reduce(y, None), np.fmax.reduce(y, None)]}
    for name, own in ends.items():
        if not np.isfinite(own).all() or (name == "y" and has_hole):
            raise InputError(f"fit_carried got NaN or infinity in {name}; leave those windows out.")
        if np.abs(np.array(own, float)).max() > _LARGEST:
            raise InputError(
                f"{name} goes past {_LARGEST:g}, too far for float32 to square; scale it down."
            )
    few = evenly_spaced(x, _GLANCE).reshape(-1, x.shape[2]).astype(float)
    if (np.abs(few.mean(axis=0)) > _FARTHEST * few.std(axis=0))[np.ptp(few, axis=0) > 0].any():
        raise InputError("a feature lies too far from 0 for float32; subtract its mean.")
    if dates is not None and np.shape(dates) != (len(x),):
        raise InputError(f"dates must hold one date a window, not the shape {np.shape(dates)}.")
    if np.asarray(sd).dtype.kind in "OUS" or not 0 <= sd < math.inf:
        raise InputError(f"sd must be a number from 0 up, not {sd!r}.")


def _check_kind(x: NDArray, y: NDArray, kind: str) -> None:
    if kind not in (kinds := get_args(TargetKind)):
        raise InputError(f"task must be one of {', '.join(kinds)}, not {kind!r}.")
    if kind == "forecast" and not (y.ndim in (2, 3) and y[0, 0].size <= x.shape[2]):
        raise InputError(
            "for a forecast, y must be [example, step, column], of x's first features."
        )
    if kind == "direction" and not (y[0].size == 1 and 0 <= y.min() <= y.max() <= 1):
        raise InputError("for a direction, y must be one number from 0 to 1 an example.")
    if kind == "variance" and not (y[0].size == 1 and y.min() > 0):
        raise InputError("for a variance, y must be one number above 0 an example.")
    is_numbered = y[0].size == 1 and np.isin(y, range(_MOST_CLASSES)).all()
    if kind == "class" and not (is_numbered or _is_one_hot(y)):
        raise InputError("for classes, y must be one-hot, or hold whole numbers from 0.")
    if kind == "reconstruction" and y.shape != x.shape:
        raise InputError("for a reconstruction, y must be the windows themselves.")
