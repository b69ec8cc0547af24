"""Many seeds of any model on arrays. It knows no config, file or date."""

import contextlib
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.augment import augmentation
from smartnoise_jax.augment.augmentation import Augmenter, TrainingSet
from smartnoise_jax.augment.signal import find_signal
from smartnoise_jax.core.devices import share, try_all_cores
from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.core.seeds import take
from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.errors import InputError
from smartnoise_jax.models import BUILT_IN, module_for
from smartnoise_jax.models.model import Model
from smartnoise_jax.progress import Progress, progress_bar
from smartnoise_jax.tasks import Task, task_named
from smartnoise_jax.training.arrays import Prepared, prepare
from smartnoise_jax.training.choice import Caution, mean_losses
from smartnoise_jax.training.examples import CURVE_EXAMPLES, Examples, subset
from smartnoise_jax.training.fitted import Fitted, examples_of
from smartnoise_jax.training.hardware import precision_of, warn_of_idle_gpu
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.memory import needs_of
from smartnoise_jax.training.recipe import (
    RATE,
    STRENGTH,
    Recipe,
    members_of,
    most_gathered,
)
from smartnoise_jax.training.regularisers import regulariser_of
from smartnoise_jax.training.trainer import Plan, State, share_done

_CODE = 16
_FARTHEST = 1e5  # standard deviations from 0
_FEWEST_STEPS, _FEWEST_EPOCHS = 1500, 50


@jax.enable_x64(False)
def fit(
    model: str | nn.Module | type[nn.Module],
    train: tuple[Any, Any],
    *,
    validation: tuple[Any, Any] | float = 0.2,
    task: str | Task = "value",
    augment: str | Augmenter | Callable[..., Any] | None = None,
    strengths: Sequence[float] | None = None,
    seeds: int = 10,
    epochs: int | None = None,
    patience: int | None = None,
    batch_size: int | None = None,
    learning_rate: float = 0.001,
    precision: str = "bfloat16",
    continues: bool | None = None,
    normalise: bool | None = None,
    options: dict[str, Any] | None = None,
    progress: Progress | bool = False,
) -> Fitted:
    """Trains many seeds at once, each with averaged weights and stopped early on validation.

    Features and values are standardised on the training examples. Windows of unequal length are
    aligned at their ends. A missing input takes the last known value in its window, or else the
    training mean, and the missing cells of a path count in no loss.

    Args:
        model: A name in `MODELS`, `"module:Name"`, or a Linen module from `[batch, time, feature]`
            to the targets' shape. For classes it gives `[batch, class]` logits.
        train: `(x, y)`. `x` is `[example, time, feature]`, or a list of `[time, feature]`. `y` is
            `[example, ...]`; as `[example, horizon, feature]` it may continue x's features.
        validation: `(x, y)`, or the share of `train` to hold out: the last examples, or for
            classes a fixed random share of each.
        task: "value", "direction" (y is 0 or 1), "class" (y holds 0..K-1), "volatility" (y is a
            variance; give features in logs), or "reconstruction" (y is None).
        augment: A name, such as "joint", "mixup" or "dropout", whose strength validation picks
            (for "carried" and "redraw", the strongest that is not clearly worse than the best);
            or a fitted augmentation or function `(key, x, y, epoch) -> (x, y)`, which gets batches
            in your units, with classes one-hot.
        strengths: The strengths to try, in place of a name's own.
        seeds: How many networks to train at each strength.
        epochs: The most; by default 50, or as many as make 1,500 steps.
        patience: How many without a better validation loss stop a seed; by default a fifth.
        batch_size: By default 128, and less for under 512 examples.
        learning_rate: Adam's.
        precision: "bfloat16" lets products in training round their operands, on a device that has
            it, and "float32" does not. Forecasts are always computed in float32.
        continues: Whether y is the path of x's first features. By default it is if it has as many
            as x, and most have about the same mean and spread.
        normalise: Whether the model sees each window by its own mean and spread. By default a
            named model does if y continues x's features.
        options: For a model by name or class, such as `{"hidden": 64}`.
        progress: True for a bar, or a function of what is being done and the share that is done.

    Returns:
        A `Fitted`, which predicts and can be saved.

    >>> x = np.random.default_rng(0).normal(size=(500, 8, 2))
    >>> fitted = fit("linear", (x, x[:, -1, 0] > 0), task="direction", seeds=3, epochs=20)
    >>> fitted.predict(x[:5]).shape
    (3, 5)
    """
    try_all_cores()
    warn_of_idle_gpu()
    task, precision = task_named(task), precision_of(precision)
    _check_counts(seeds=seeds or 0, epochs=epochs, patience=patience, batch_size=batch_size)
    if not 0 < learning_rate < math.inf:
        raise InputError(f"learning_rate must be above 0, not {learning_rate!r}.")
    data = prepare(task, train, validation, True if task.rebuilds else continues)
    if normalise is None:
        normalise = data.continues and not task.rebuilds and isinstance(model, str)
    outputs, (steps, features) = data.targets.shape[1:], data.inputs.shape[1:]
    module = module_for(model, outputs, options or {}, _CODE if task.rebuilds else 0)
    if type(module) not in BUILT_IN:
        Model(module, outputs).check((steps, features))
    elif len(outputs) > 1 and not data.continues:  # so that no column is taken for a feature's path
        module = module.clone(outputs=(math.prod(outputs),))
    built = Model(module, outputs, normalise, data.continues)
    given = _in_units(augment, data) if callable(augment) else augment
    recipe = Recipe(built, task, regulariser_of(given), (steps, features))
    is_tuned = isinstance(augment, str | Augmenter)
    tried = _strengths(strengths, recipe, is_tuned)
    plan = _plan(data.trained, steps, epochs, patience, batch_size)._replace(precision=precision)
    members = members_of(seeds, [{STRENGTH: own, RATE: learning_rate} for own in tried])
    needs = needs_of(recipe, plan, data.trained)
    needs.check_host(len(members.seed), 0, "seeds, or the model's size", "")
    trainer = Trainer(recipe.learner(), plan, needs.most_per_device("batch_size, or the model"))

    examples = share(_examples(recipe, data))
    with contextlib.ExitStack() as shown:
        report = progress if callable(progress) else shown.enter_context(progress_bar(progress))
        for state in trainer.epochs(members, examples, trainer.start(members, examples)):
            report("training", share_done(plan, state))

    losses = np.where(state.diverged, np.nan, state.best_loss).reshape(seeds, -1).T
    if np.isnan(losses).all():
        also = "" if augment is None else ", or look at what augment does"
        raise InputError(f"every seed diverged; lower learning_rate{also}.")
    best = _chosen(recipe, trainer, examples, state, np.array(tried), losses)
    chosen = take(state, slice(best, None, len(tried)))
    if not chosen.best_epoch.any():
        warnings.warn("no seed did better on validation than before training.", stacklevel=3)
    return Fitted(
        model=built,
        task=task,
        window=recipe.window,
        scaler=data.scaler,
        units=data.units,
        shape=data.shape,
        weights=chosen.best,
        strength=tried[best] if is_tuned else None,
        validation_loss=losses[best],
        best_epoch=chosen.best_epoch,
        curves=chosen.curves,
    )


def _chosen(
    recipe: Recipe,
    trainer: Trainer,
    examples: Examples,
    state: State,
    strengths: NDArray,
    losses: NDArray,
) -> int:
    """The number of a strength. `losses` are `[strength, seed]`, and NaN where a seed diverged."""
    means, margin = mean_losses(losses[:, None])[:, 0], recipe.regulariser.margin
    if not margin or len(strengths) == 1:
        return int(means.argmin())
    found = trainer.map(recipe.validator(), state.best, examples, losses.size)
    by_example = {
        int(i): found[i :: len(strengths)][np.isfinite(losses[i])].mean(axis=0, dtype=float)
        for i in np.flatnonzero(np.isfinite(means))
    }
    overlap = recipe.model.outputs[0] if recipe.model.continues else 1
    order = np.arange(found.shape[1])
    if not recipe.task.is_ordered:  # or examples sorted by class would make each block one class
        order = np.random.default_rng(0).permutation(order)
    return Caution(strengths, margin, recipe.task.is_probability).choose(by_example, order, overlap)


def _in_units(augment: Callable[..., Any], data: Prepared) -> Callable[..., Any]:
    """The user's augmentation knows the user's units, and the network sees standardised ones."""
    if np.max(np.abs(data.scaler.centre) / data.scaler.width) > _FARTHEST:
        raise InputError(
            "a feature lies too far from 0 for its changes to show in float32, which is what your "
            "augmentation gets; subtract its mean."
        )

    def wide(own: Affine, like: Any) -> Affine:
        return Affine(*(jnp.broadcast_to(part, like.shape).astype(like.dtype) for part in own))

    def in_units(key: jax.Array, x: Any, y: Any, epoch: Any) -> tuple[Any, Any]:
        of_x, of_y = wide(data.scaler, x), wide(data.units, y)
        given_y = of_y.inverse(y).reshape(len(y), *data.shape)
        new_x, new_y = augmentation.apply(augment, key, of_x.inverse(x), given_y, epoch)
        # Adding the change keeps the digits that float32 loses on a level far from zero.
        x_change, y_change = new_x - of_x.inverse(x), (new_y - given_y).reshape(y.shape)
        return x + x_change / of_x.width, y + y_change / of_y.width

    return in_units


def _strengths(given: Sequence[float] | None, recipe: Recipe, is_tuned: bool) -> list[float]:
    if given is None:
        return list(recipe.regulariser.strengths)
    numbers = np.array(given)
    is_list = numbers.ndim == 1 and numbers.size and numbers.dtype.kind in "iuf"
    if not (is_tuned and is_list and (numbers >= 0).all()):
        raise InputError("strengths is a list of numbers from 0 up, for an augmentation by name.")
    return [float(strength) for strength in given]


def _plan(
    count: int, window: int, epochs: int | None, patience: int | None, batch_size: int | None
) -> Plan:
    batch_size = batch_size or min(max(2 ** (count.bit_length() - 3), 16), 128)
    steps = math.ceil(count / batch_size)
    epochs = epochs or max(math.ceil(_FEWEST_STEPS / steps), _FEWEST_EPOCHS)
    return Plan(window, epochs, patience or max(epochs // 5, 5), batch_size)


def _examples(recipe: Recipe, data: Prepared) -> Examples:
    inputs, targets, train = data.inputs, data.targets, np.arange(data.trained)

    def training() -> TrainingSet:
        used = sample_at_most(train, most_gathered(inputs[0].size + targets[0].size))
        x, y = inputs[used], targets[used]
        return TrainingSet(x, y, lambda: find_signal(x, y), recipe.task.target_kind(data.continues))

    curves = {"train": sample_at_most(train, CURVE_EXAMPLES)}
    curves["validation"] = np.arange(data.trained, len(inputs))
    return examples_of(inputs)._replace(
        target=targets,
        train=subset([train]),
        curves={name: subset([part]) for name, part in curves.items()},
        per_fold=recipe.fit_augmentation([training]),
    )


def _check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and 0 < count <= 10**6):
            raise InputError(f"{name} must be a whole number from 1 to a million, not {count!r}.")
