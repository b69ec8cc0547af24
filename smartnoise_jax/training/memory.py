"""Estimates of the memory that training needs, so that it is sized to fit or refused early."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from smartnoise_jax.errors import InputError
from smartnoise_jax.limits import free_memory
from smartnoise_jax.training import backend
from smartnoise_jax.training.recipe import Recipe, most_gathered
from smartnoise_jax.training.trainer import Plan

_FLOAT = 4
# Over the bytes that the forward pass keeps of a window: what its gradient holds, and its score.
_FOR_GRADIENTS, _FOR_SCORES = 1.3, 0.2
_FOR_SHUFFLE = 12  # bytes a training window


class Needs(NamedTuple):
    """In bytes, for one member."""

    state: int
    working: int
    fitting: int  # of its augmentation, once for all members

    @property
    def on_device(self) -> int:
        return self.working + backend.COPIES_OF_STATE * self.state

    def most_per_device(self, advice: str) -> int:
        """About how many members one device can train at once. `advice` names what to lower."""
        if (needed := self.on_device + self.fitting) > (room := _device_room()):
            raise _refusal("one network", needed, room, advice)
        return int(room // self.on_device)

    def leaves_room(self, members: int, data: int) -> bool:
        """Whether so many, with so many bytes of data, can share a device with another job."""
        return 4 * (members * self.on_device + self.fitting + data) < _device_room()

    def check_host(self, members: int, forecasts: int, on_states: str, on_forecasts: str) -> None:
        """Refuses so many members, beside so many numbers of forecasts."""
        states = 3 * members * self.state  # old, new, and one being saved
        needed, room = states + _FLOAT * forecasts, free_memory()
        if needed > room:
            raise _refusal(
                "the run", needed, room, on_states if states > needed / 2 else on_forecasts
            )


def needs_of(recipe: Recipe, plan: Plan, windows: int) -> Needs:
    """From the shapes of the weights and of what the gradient keeps, to train on `windows`."""
    variables, cells = recipe.model.variable_shapes(recipe.seen), math.prod(recipe.window)

    def kept_for_gradient(variables: Any, windows: Any) -> Any:
        def output(params: Any) -> Any:
            return recipe.model.apply({**variables, "params": params}, windows)[0]

        with jax.default_matmul_precision(plan.precision):
            return jax.vjp(output, variables.get("params", {}))

    held = backend.windows_in_gradient(plan.batch_size)
    piece = jax.ShapeDtypeStruct((held, *recipe.seen), jnp.float32)
    kept, weights = _bytes(jax.eval_shape(kept_for_gradient, variables, piece)), _bytes(variables)
    example = _FLOAT * (cells + math.prod(recipe.model.outputs))
    training = _FOR_GRADIENTS * kept + 2 * weights + 4 * plan.batch_size * example
    scoring = backend.scoring_chunk(cells) * (example + _FOR_SCORES * max(kept - weights, 0) / held)
    augmenter = recipe.regulariser.augmenter
    fitted_on = (max(most_gathered(cells), plan.batch_size), *recipe.window)
    return Needs(
        state=5 * weights + 3 * _FLOAT * plan.epochs,  # three copies, and Adam's two moments
        working=int(max(training, scoring, _FOR_SHUFFLE * windows)),  # they come one after another
        fitting=6 * _FLOAT * augmenter.numbers(fitted_on) if augmenter else 0,  # several copies
    )


def _device_room() -> float:
    return backend.accelerator_room() or free_memory() / jax.local_device_count()


def _bytes(shapes: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def _refusal(what: str, needed: float, room: float, advice: str) -> InputError:
    size, unit = (1e9, "GB") if room >= 1e9 else (1e6, "MB")
    return InputError(
        f"{what} needs about {needed / size:,.1f} {unit} and {room / size:,.1f} {unit} is free; "
        f"lower {advice}."
    )
