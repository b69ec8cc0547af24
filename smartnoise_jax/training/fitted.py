"""What `fit` returns: trained seeds that predict, and their file."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax import serialization
from numpy.typing import NDArray

from smartnoise_jax.core.devices import share
from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.core.seeds import MemberMapper
from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.errors import InputError
from smartnoise_jax.models import BUILT_IN, MODELS, module_for
from smartnoise_jax.models.model import Bottleneck, Model, options_of
from smartnoise_jax.tasks import TASKS, Task, task_named
from smartnoise_jax.training.arrays import as_windows, standardised
from smartnoise_jax.training.examples import Examples, subset
from smartnoise_jax.training.recipe import Recipe
from smartnoise_jax.training.regularisers import NETWORK, Regulariser

_FORMAT, _VERSION = "smartnoise_jax.fit", 1
_ARRAYS = ("weights", "validation_loss", "best_epoch", "curves")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """The seeds that `fit` trained, at the strength that validation chose.

    Attributes:
        strength: That strength; None without an augmentation by name.
        validation_loss: `[seed]`, in standardised units. NaN marks a seed that diverged.
        best_epoch: `[seed]`. At 0, training did not improve on the first weights.
        curves: "train" and "validation": the loss `[seed, epoch]`, from before training; NaN
            once a seed has stopped.
        weights: A pytree with a leading axis of seeds.

    >>> import smartnoise_jax as sn
    >>> x = np.random.default_rng(0).normal(size=(200, 8, 2))
    >>> sn.fit("linear", (x, x[:, -1, 0]), seeds=2, epochs=3).best_epoch.tolist()
    [3, 3]
    """

    model: Model
    task: Task
    window: tuple[int, int]
    scaler: Affine
    units: Affine
    shape: tuple[int, ...]
    weights: Any
    strength: float | None
    validation_loss: NDArray
    best_epoch: NDArray
    curves: dict[str, NDArray]

    def __repr__(self) -> str:
        return (
            f"Fitted({type(self.model.module).__name__}, task={self.task.name!r}, "
            f"seeds={len(self.best_epoch)}, strength={self.strength}, "
            f"validation_loss={np.nanmean(self.validation_loss):.4g})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """For pickle: a task of the table goes by its name, and no compiled program goes along."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return _unpickled, (fields | {"task": _name_of(self.task) or self.task},)

    @jax.enable_x64(False)
    def predict(self, x: Any) -> NDArray:
        """Each seed's forecasts. Their mean over seeds is usually better than any one.

        Args:
            x: Windows, as for `fit`. One that is longer than those of training keeps its end.

        Returns:
            `[seed, example, ...]`: values in the units of y, the probability of a rise, or
            `[seed, example, class]` probabilities. NaN for a seed that diverged.
        """
        inputs = standardised(as_windows(x, "x", self.window), self.scaler, fills=True)
        members = self.weights, np.zeros(len(self.best_epoch), np.int32)
        expected = self._forecaster(members, share(examples_of(inputs)))
        expected[np.isnan(self.validation_loss)] = np.nan
        return self.units.inverse(expected).reshape(*expected.shape[:2], *self.shape)

    @jax.enable_x64(False)
    def save(self, path: str | Path) -> None:
        """Writes one file for `load_fitted`. It holds numbers and names, and no code.

        Args:
            path: The file, which is replaced whole or not at all.
        """
        content = {name: getattr(self, name) for name in (*_ARRAYS, "strength")} | {
            "format": _FORMAT,
            "version": _VERSION,
            "module": _described(self.model.module),
            "outputs": list(self.model.outputs),
            "shape": list(self.shape),
            "normalises": bool(self.model.normalises),
            "continues": self.model.continues,
            "sample": self.model.sample(self.window),
            "task": _name_of(self.task),
            "window": list(self.window),
            "scaler": list(self.scaler),
            "units": list(self.units),
        }
        with replacing(Path(path)) as draft:
            draft.write_bytes(serialization.msgpack_serialize(content))

    @functools.cached_property
    def _forecaster(self) -> MemberMapper:
        recipe = Recipe(self.model, self.task, Regulariser(), self.window)
        return recipe.forecaster(lambda expected, _: expected)


@jax.enable_x64(False)
def load_fitted(path: str | Path, model: Any = None, task: Task | None = None) -> Fitted:
    """Reads what `Fitted.save` wrote.

    Args:
        path: The file.
        model: What was given to `fit`, unless that is in `MODELS`. The file has no code.
        task: Likewise, unless it is in `TASKS`.

    Returns:
        A `Fitted` that predicts as the saved one did.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> x = np.random.default_rng(0).normal(size=(200, 8, 2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sn.fit("linear", (x, x[:, -1, 0]), seeds=2, epochs=3).save(f"{folder}/fitted")
    ...     load_fitted(f"{folder}/fitted").predict(x).shape
    (2, 200)
    """
    try:
        content = serialization.msgpack_restore(Path(path).read_bytes())
        version = content["version"] if content["format"] == _FORMAT else None
    except ValueError, TypeError, KeyError:
        version = None
    if version != _VERSION:
        why = "is damaged, or is not" if version is None else "is of a later release, not"
        raise InputError(f"{path} {why} what Fitted.save writes.")
    saved, window = content["module"], (content["window"][0], content["window"][1])
    if model is None and saved["name"] not in MODELS:
        raise InputError(f"{path} holds a model of your own, {saved['class']}; pass it as `model`.")
    if task is None and content["task"] not in TASKS:
        raise InputError(f"{path} holds a task of your own; pass it as `task`.")
    outputs, options = tuple(saved["outputs"] or content["outputs"]), saved["options"]
    options = {} if isinstance(model, nn.Module) else options
    module = module_for(model or saved["name"], outputs, options, saved["code"])
    built = Model(module, tuple(content["outputs"]), content["normalises"], content["continues"])
    needed = jax.tree.map(lambda leaf: leaf.shape, built.variable_shapes(window).get("params", {}))
    stored = jax.tree.map(lambda leaf: leaf.shape[1:], content["weights"][NETWORK])
    if needed != stored or not built.gives(content["sample"], window):
        raise InputError(f"the model given is not the one that was trained for {path}.")
    return Fitted(
        model=built,
        task=task_named(task or content["task"]),
        window=window,
        scaler=Affine(*content["scaler"]),
        units=Affine(*content["units"]),
        shape=tuple(content["shape"]),
        strength=content["strength"],
        **jax.tree.map(np.array, {name: content[name] for name in _ARRAYS}),
    )


def examples_of(inputs: NDArray) -> Examples:
    """Windows to be scored, laid end to end as the trainer's rows."""
    count, steps, features = inputs.shape
    ends, everything = np.arange(1, count + 1) * steps - 1, subset([np.arange(count)])
    rows = inputs.reshape(-1, features)
    return Examples(rows, ends, None, np.zeros(count), everything, {}, everything)


def _name_of(task: Task) -> str:
    return next((name for name, known in TASKS.items() if known is task), "")


def _unpickled(fields: dict[str, Any]) -> Fitted:
    fields["task"] = task_named(fields["task"])
    return Fitted(**fields)


def _described(module: nn.Module) -> dict[str, Any]:
    """What `module_for` needs to make it again."""
    if isinstance(module, Bottleneck):
        return _described(module.encoder) | {"outputs": [], "code": module.encoder.outputs[0]}
    kind = type(module)
    options = {name: getattr(module, name) for name in options_of(kind)}
    return {
        "name": next((name for name, known in MODELS.items() if known is kind), ""),
        "class": kind.__name__,
        "outputs": list(module.outputs) if kind in BUILT_IN else [],
        "options": {
            k: v for k, v in options.items() if isinstance(v, int | float | str | np.number)
        },
        "code": 0,
    }
