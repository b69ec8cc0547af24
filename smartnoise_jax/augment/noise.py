"""Gaussian noise with the covariance of the data, as a callable pytree."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from smartnoise_jax.augment.augmentation import NO_TARGETS, Windows, allow_replace, on_inputs
from smartnoise_jax.core.draws import normal
from smartnoise_jax.core.linalg import HIGHEST, centre, covariance_factors, row_basis, row_factors

Kind = Literal["paper", "joint", "white", "time", "feature"]

# Windows of more cells than this get factors of low rank, where there are few enough windows.
_WIDEST_FULL_RANK = 1024


class Noise(NamedTuple):
    """Fitted noise, as `fit_noise` returns it.

    `noise(key, batch, epoch)` gives the noisy batch, and `noise(key, batch, targets, epoch)` gives
    it with the targets, as every augmentation does. The epoch counts from 0, and is optional.

    Attributes:
        sd, alpha, beta: The amplitude and its decays. They are leaves, so changing them with
            `dataclasses.replace` needs no recompile.

    >>> x, key = jnp.ones((8, 5, 3)).cumsum(axis=0), jax.random.key(0)
    >>> bool((fit_noise(x)._replace(sd=0.0)(key, x) == x).all())
    True
    """

    sd: ArrayLike
    alpha: ArrayLike
    beta: ArrayLike
    mean: Float[Array, "time feature"]
    # Standard normal draws go through each factor that the kind has, in this order.
    spread: Float[Array, " feature"] | None = None
    step_factors: Float[Array, "time feature rank"] | None = None
    time_factors: Float[Array, "feature time time"] | None = None
    joint_factor: Float[Array, "cell rank"] | None = None
    protect: Float[Array, "direction time feature"] | None = None

    def __call__(
        self, key: PRNGKeyArray, batch: Any, targets: Any = NO_TARGETS, epoch: Any = None
    ) -> Any:
        return on_inputs(self._add, key, batch, targets, epoch)

    def _add(self, key: PRNGKeyArray, batch: Any, epoch: ArrayLike) -> Array:
        batch = jnp.asarray(batch)
        if batch.shape[-2:] != self.mean.shape:
            raise ValueError(f"The noise was fitted on {self.mean.shape}, got {batch.shape}.")
        draws = normal(key, (batch.size // self.mean.size, *self._white_shape), float)
        draws = draws.astype(self.mean.dtype)
        if self.protect is not None:
            draws = self._without_protected(draws, self.protect)
        noise = self._shape(draws) * self.sd * jnp.power(self.alpha, _as(epoch, draws))
        dtype = batch.dtype if jnp.issubdtype(batch.dtype, jnp.floating) else noise.dtype
        return batch.astype(dtype) + noise.reshape(batch.shape).astype(dtype)

    @property
    def _white_shape(self) -> tuple[int, ...]:
        """Of the white draws for one window."""
        if self.joint_factor is not None:
            return self.joint_factor.shape[1:]
        return self.mean.shape if self.step_factors is None else self.step_factors.shape[::2]

    def _shape(self, draws: Array) -> Array:
        """The linear map from white draws to noise of amplitude 1."""
        if self.spread is not None:
            draws = draws * self.spread[None, None]
        if self.step_factors is not None:
            draws = jnp.einsum("btg,tfg->btf", draws, self.step_factors, precision=HIGHEST)
        if self.time_factors is not None:
            # On the right this is the upper factor, as the paper's listing needs.
            draws = jnp.einsum("bsf,fts->btf", draws, self.time_factors, precision=HIGHEST)
        if self.joint_factor is not None:
            flat = jnp.matmul(draws, self.joint_factor.T, precision=HIGHEST)
            draws = flat.reshape(len(draws), *self.mean.shape)
        steps_back = jnp.arange(draws.shape[1], dtype=draws.dtype)[::-1]
        return draws * jnp.power(self.beta, steps_back)[None, :, None]

    def _without_protected(self, draws: Array, protect: Windows) -> Array:
        # With z = A e and C = A A', removing from e its part along A'w gives
        # z - C w (w'z) / (w'C w), and nothing is divided by a w'C w near zero.
        white = jax.ShapeDtypeStruct((len(protect), *self._white_shape), protect.dtype)
        (moved_by,) = jax.linear_transpose(self._shape, white)(protect)
        basis = jax.lax.stop_gradient(row_basis(moved_by.reshape(len(protect), -1)))
        flat = draws.reshape(len(draws), -1)
        along = jnp.matmul(flat, basis.T, precision=HIGHEST)
        return (flat - jnp.matmul(along, basis, precision=HIGHEST)).reshape(draws.shape)


allow_replace(Noise)


def fit_noise(
    windows: ArrayLike,
    kind: str = "paper",
    sd: ArrayLike = 1.25,
    alpha: ArrayLike = 0.99,
    beta: ArrayLike = 0.99,
    protect: ArrayLike | None = None,
) -> Noise:
    """Fits noise to `windows[batch, time, feature]`, best given as normal scores.

    Step `w` of `1..T` gets the amplitude `sd * beta**(T - w) * alpha**epoch`.

    Args:
        windows: Training windows, or one batch inside a jitted step.
        kind: "paper" correlates features at each step, then each feature over time. "joint"
            has the full covariance of all (time, feature) pairs. "time" and "feature" are the two
            halves of "paper", and "white" has each feature's variance alone.
        sd, alpha, beta: The amplitude, its decay over epochs, and its decay back in time.
        protect: Linear models `[direction, time, feature]` that the noise must not move.

    Returns:
        A `Noise`: a pytree that is called as `noise(key, batch, epoch)`, or with targets.

    >>> windows = jax.random.normal(jax.random.key(0), (64, 20, 3))
    >>> noise = fit_noise(windows, kind="joint")
    >>> noise(jax.random.key(1), windows, 0).shape
    (64, 20, 3)

    Reference: Jelenčič and Mladenić, Informatica 46 (2022), Algorithm 1.
    """
    _check_finite(windows=windows, sd=sd, alpha=alpha, beta=beta, protect=protect)
    windows = jnp.asarray(windows, float)
    if windows.ndim != 3 or 0 in windows.shape:
        raise ValueError(f"fit_noise takes [batch, time, feature], got shape {windows.shape}.")
    if kind not in get_args(Kind):
        raise ValueError(f"Unknown kind {kind!r}; the kinds are {', '.join(get_args(Kind))}.")
    if protect is not None:
        protect = _as(protect, windows)
        if protect.ndim != 3 or protect.shape[1:] != windows.shape[1:]:
            raise ValueError(f"protect must be [direction, time, feature], got {protect.shape}.")
    amplitude = (_as(value, windows) for value in (sd, alpha, beta))
    return Noise(*amplitude, **_fit_factors(windows, kind))._replace(protect=protect)


def fitted_numbers(kind: Kind, shape: tuple[int, ...]) -> int:
    """How many numbers the noise holds that is fitted on windows of this shape."""
    factors = _fit_factors.eval_shape(jax.ShapeDtypeStruct(shape, jnp.float32), kind)
    return sum(factor.size for factor in factors.values())


def _check_finite(**arguments: ArrayLike | None) -> None:
    """Traced values cannot be checked; NaN in them gives noise of NaN."""
    for name, value in arguments.items():
        leaves = jax.tree.leaves(value)
        if not leaves or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            continue
        with np.errstate(over="ignore"):  # what is too large for JAX's floats is infinite there
            floats = np.asarray(value, jax.dtypes.canonicalize_dtype(float))
        if not np.isfinite(floats).all():
            raise ValueError(f"{name} must be finite, but has NaN or infinite values.")


@jax.jit(static_argnames="kind")
def _fit_factors(windows: Windows, kind: Kind) -> dict[str, Array]:
    def smallest_factors(tables: Array) -> Array:
        is_low_rank = windows[0].size > _WIDEST_FULL_RANK and len(windows) < tables.shape[2]
        return row_factors(tables) if is_low_rank else covariance_factors(tables)

    factors = {"mean": windows.mean(axis=0)}
    if kind == "white":
        factors["spread"] = centre(windows.reshape(-1, windows.shape[2]))[1]
    if kind in ("paper", "feature"):
        factors["step_factors"] = smallest_factors(windows.transpose(1, 0, 2))
    if kind in ("paper", "time"):
        # One after the other: under a caller's vmap, both are batched LAPACK calls again.
        windows, factors = jax.lax.optimization_barrier((windows, factors))
        # Always Cholesky's: it acts on draws that are correlated, so another would change them.
        factors["time_factors"] = covariance_factors(windows.transpose(2, 0, 1))
    if kind == "joint":
        factors["joint_factor"] = smallest_factors(windows.reshape(1, len(windows), -1))[0]
    return factors


def _as(value: ArrayLike, like: Array) -> Array:
    return jnp.asarray(value).astype(like.dtype)
