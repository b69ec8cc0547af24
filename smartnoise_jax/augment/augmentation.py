"""The interface that all augmentations share, and the record that makes one by name."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.errors import InputError

type Windows = Float[Array, "batch time feature"]
# A "forecast" is a path that continues the window; a "value" may be any other array.
TargetKind = Literal["value", "direction", "variance", "class", "forecast", "reconstruction"]

_CALL = "an augmentation is called as (key, inputs, targets, epoch)"
NO_TARGETS: Any = object()  # None is a value that a caller may pass as its targets


@runtime_checkable
class Augmentation(Protocol):
    """A random change to a training batch. It may move the targets too."""

    def __call__(self, key: Any, inputs: Any, targets: Any, epoch: Any = 0, /) -> tuple[Any, Any]:
        """`inputs` are `[batch, time, feature]`, and `targets` are `[batch, ...]`."""


class TrainingSet(NamedTuple):
    """All that an augmentation may be fitted on, in the units that the network sees."""

    inputs: NDArray  # [example, time, feature]
    targets: NDArray  # [example, ...]
    signal: Callable[[], NDArray]  # runs `find_signal` on them
    kind: TargetKind = "value"
    dates: NDArray | None = None  # of the examples, in a run


class Schedule(NamedTuple):
    """The `noise.*` keys of a run. All but the last may be traced."""

    sd: Any = 1.25
    alpha: Any = 0.99
    beta: Any = 0.99
    white: Any = False
    per_batch: bool = False


def _with_strength(fitted: Any, strength: ArrayLike, _: Schedule) -> Augmentation:
    return fitted._replace(strength=strength)


@dataclasses.dataclass(frozen=True)
class Augmenter:
    """How to fit an augmentation, and the strengths to try: an entry of `AUGMENTATIONS`.

    Attributes:
        fit: Gets the training windows and targets as `.inputs` and `.targets`, and returns a
            pytree of arrays that is called as `(key, inputs, targets, epoch)`.
        strengths: The candidates, among which validation chooses.
        at: `(fitted, strength, schedule) -> augmentation`, under jit. By default it sets the
            field `strength` of a NamedTuple.
        numbers: How many numbers `fit` holds for windows of a shape, if that can fill the memory.
        margin: The standard errors by which a lower strength has to win on validation, given
            their degrees of freedom. By default the best wins.

    >>> class Jitter(NamedTuple):
    ...     spread: float
    ...     strength: float = 1.0
    ...
    ...     def __call__(self, key, x, y, epoch=0):
    ...         return x + self.strength * self.spread * jax.random.normal(key, x.shape), y
    >>> jitter = Augmenter(lambda training: Jitter(training.inputs.std()), strengths=(0.1, 0.3))

    After `sn.AUGMENTATIONS["jitter"] = jitter`, runs know `lstm_jitter`, `mlp_jitter` and so on.
    """

    fit: Callable[[TrainingSet], Any]
    strengths: tuple[float, ...] = (1.0,)
    at: Callable[[Any, Any, Schedule], Augmentation] = _with_strength
    numbers: Callable[[tuple[int, ...]], int] = lambda _: 0
    margin: Callable[[int], float] | None = None


def allow_replace(cls: type) -> None:
    """Lets `dataclasses.replace` take a NamedTuple, which Flax can save without being imported."""
    dataclasses.dataclass(init=False, repr=False, eq=False)(cls)


def on_inputs(
    change: Callable[[PRNGKeyArray, Any, Any], Array],
    key: Any,
    batch: Any,
    targets: Any,
    epoch: Any,
) -> Any:
    """Serves `noise(key, batch, epoch)` and `noise(key, batch, targets, epoch)` alike."""
    if epoch is None and targets is not NO_TARGETS and (leaves := jax.tree.leaves(targets)):
        shape = jnp.shape(leaves[0])
        if len(leaves) == 1 and (shape == () or (shape == (1,) and len(batch) > 1)):
            targets, epoch = NO_TARGETS, jnp.reshape(leaves[0], ())
    changed = change(key, batch, 0 if epoch is None else epoch)
    return changed if targets is NO_TARGETS else (changed, targets)


def like(batch: Array, changed: Array) -> Array:
    """`changed` in the batch's dtype, unless that is one of whole numbers."""
    return changed.astype(batch.dtype) if jnp.issubdtype(batch.dtype, jnp.floating) else changed


def apply(augment: Callable[..., Any], key: Any, inputs: Any, targets: Any, epoch: Any) -> Any:
    """Calls anyone's augmentation, with the epoch if it takes one, and checks what comes back."""
    arguments = (key, inputs, targets, epoch)
    counts = [count for count in (4, 3) if _takes(augment, count)]
    if not counts or isinstance(augment, type) or _third_is_epoch(augment):
        raise InputError(
            f"{_CALL}, which {getattr(augment, '__name__', 'this one')} cannot be. Pass an "
            "instance, or what a fit_ function returns; wrap a noise function to pass targets on."
        )
    result = augment(*arguments[: counts[0]])
    shapes = jax.tree.map(jnp.shape, (inputs, targets))
    if not isinstance(result, tuple | list) or jax.tree.map(jnp.shape, tuple(result)) != shapes:
        raise InputError(
            f"{_CALL}, and must return (inputs, targets) in their shapes {shapes}, not "
            f"{jax.tree.map(jnp.shape, result)}."
        )
    return tuple(result)


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return not getattr(function, "__name__", "").startswith("fit_")


def _third_is_epoch(function: Callable[..., Any]) -> bool:
    return list(inspect.signature(function).parameters)[2:3] == ["epoch"]


def as_given(augment: Callable[..., Any]) -> Augmenter:
    """For an augmentation that needs no fitting, and has one strength."""
    return Augmenter(lambda _: None, at=lambda *_: augment)
