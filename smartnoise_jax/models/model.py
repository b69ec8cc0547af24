"""Any Linen module as a model: built for its outputs, and called for training or for scoring."""

import dataclasses
import inspect
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from smartnoise_jax.errors import InputError
from smartnoise_jax.models.parts import Shape

Variables = Mapping[str, Any]

_LEAST_VARIANCE = 1e-5
_DECODER_UNITS = 128
_MODE = re.compile("deterministic|use_running_average")  # in Flax's error, if neither is given


@dataclasses.dataclass(frozen=True)
class Model:
    """A module that maps `[batch, time, feature]` to `[batch, *outputs]`.

    With `normalises`, it sees each column less the window's mean, over the window's spread. If
    it `continues` the first columns, their path is then given back in the window's units.
    """

    module: nn.Module
    outputs: Shape
    normalises: bool = False
    continues: bool = True

    def init(self, key: PRNGKeyArray, windows: Float[Array, "batch time feature"]) -> Variables:
        return self.module.init(key, windows, **mode_of(self.module, False))

    def variable_shapes(self, window: Shape) -> Any:
        windows = jax.ShapeDtypeStruct((2, *window), jnp.float32)
        return jax.eval_shape(self.init, jax.random.key(0), windows)

    def apply(
        self,
        variables: Variables,
        windows: Float[Array, "batch time feature"],
        key: PRNGKeyArray | None = None,
        dropout: ArrayLike | None = None,
    ) -> tuple[Float[Array, "batch ..."], Variables]:
        """The outputs, and the batch statistics if they changed. A key means training."""
        if self.normalises:
            mean = windows.mean(axis=1, keepdims=True)
            spread = jnp.sqrt(windows.var(axis=1, keepdims=True) + _LEAST_VARIANCE)
            windows = (windows - mean) / spread
        output, changed = self.module.apply(
            variables,
            windows,
            rngs=None if key is None else {"dropout": key, "params": key},  # Flax's fallback
            mutable=[] if key is None else ["batch_stats"],
            **mode_of(self.module, key is not None, dropout),
        )
        output = self._shaped(output, len(windows))
        if self.normalises and self.continues and len(self.outputs) == 2:
            output = output * spread[..., : self.outputs[1]] + mean[..., : self.outputs[1]]
        return output, changed

    def check(self, window: Shape) -> None:
        """Refuses a model whose score for one window is random, or depends on the others.

        It would see the windows that follow, and its scores would depend on the device's chunks.
        """
        key, name = jax.random.key(0), type(self.module).__name__

        @jax.jit
        def mixes_windows() -> Array:
            windows = jax.random.normal(key, (3, *window))
            # A last layer that starts at zero would hide everything below it.
            variables = dict(self.init(key, windows))
            params = variables.get("params", {})
            variables["params"] = optax.tree.add_scale(
                params, 0.1, optax.tree.random_like(key, params)
            )
            outputs = jax.lax.map(
                lambda batch: self.apply(variables, batch)[0],
                jnp.stack([windows, windows.at[::2].add(3 * windows[::2] ** 2 + 1)]),
            )
            return ~jnp.allclose(outputs[0, 1], outputs[1, 1], 1e-4, 1e-6, equal_nan=True)

        try:
            is_mixing = mixes_windows()
        except (
            flax.errors.InvalidRngError,
            flax.errors.ModifyScopeVariableError,
            ValueError,
        ) as error:
            if isinstance(error, ValueError) and not _MODE.search(str(error)):
                raise
            raise InputError(
                f"the model {name} uses dropout or batch statistics when it forecasts; give its "
                "__call__ an argument `train`, and use them only if that is true."
            ) from None
        if is_mixing:
            raise InputError(
                f"the model {name} mixes the windows of a batch, so it would see later ones; take "
                "its statistics within a window, as LayerNorm does, or only if `train` is true."
            )

    def sample(self, window: Shape) -> list[float]:
        """A few outputs at made-up weights and windows, which tell this model from another.

        Unlike a traced program, they are the same on any device and version of JAX, up to rounding.
        """

        def made_up(shape: Shape, size: float) -> Array:
            return jnp.asarray(size * np.sin(np.arange(math.prod(shape)) ** 2 + 1.0).reshape(shape))

        windows, shapes = made_up((8, *window), 1.5), self.variable_shapes(window)
        variables = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), dict(shapes))
        variables["params"] = jax.tree.map(
            lambda leaf: made_up(leaf.shape, math.prod(leaf.shape[:-1]) ** -0.5),
            shapes.get("params", {}),
        )
        with jax.default_matmul_precision("float32"):
            outputs = jax.jit(self.apply)(variables, windows)[0]
        flat = np.nan_to_num(np.reshape(outputs, (8, -1)))
        return (flat @ np.cos(np.arange(flat.shape[1]) ** 2)).tolist()  # their order counts too

    def gives(self, sample: Sequence[float], window: Shape) -> bool:
        """Whether it is the model whose `sample` this is."""
        return np.allclose(self.sample(window), sample, 0, 1e-3 * np.abs(sample).max() + 1e-6)

    def _shaped(self, output: Any, count: int) -> Array:
        shape = getattr(output, "shape", None)
        wanted = (count, *self.outputs), (count, math.prod(self.outputs))
        if shape is None or _squeezed(shape) not in map(_squeezed, wanted):
            given = type(output).__name__ if shape is None else ["batch", *shape[1:]]
            raise InputError(
                f"the model {type(self.module).__name__} must give {['batch', *self.outputs]}, "
                f"not {given}.".replace("'", "")
            )
        return output.reshape(count, *self.outputs)


def _squeezed(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


class Bottleneck(nn.Module):
    """An autoencoder from any model: its outputs are the code, which a perceptron decodes."""

    encoder: nn.Module

    @nn.compact
    def __call__(
        self,
        windows: Float[Array, "batch time feature"],
        train: bool = False,
        dropout: ArrayLike | None = None,
    ) -> Float[Array, "batch time feature"]:
        code = self.encoder(windows, **mode_of(self.encoder, train, dropout))
        hidden = nn.gelu(nn.Dense(_DECODER_UNITS, name="decoder_0")(code))
        return nn.Dense(windows[0].size, name="decoder_1")(hidden).reshape(windows.shape)


def mode_of(module: nn.Module, is_training: bool, dropout: ArrayLike | None = None) -> dict:
    """The arguments, of those that are usual, that the module takes."""
    takes = inspect.signature(module.__call__).parameters
    mode = dict.fromkeys(("train", "training", "is_training"), is_training)
    mode |= dict.fromkeys(("deterministic", "use_running_average"), not is_training)
    needed = [
        name
        for name, own in takes.items()
        if own.default is own.empty and own.kind < own.VAR_POSITIONAL
    ]
    if unknown := [name for name in needed[1:] if name not in mode]:
        raise InputError(
            f"the model {type(module).__name__} is called with windows and `train` alone, so its "
            f"argument `{unknown[0]}` needs a default."
        )
    if dropout is None:
        return {name: value for name, value in mode.items() if name in takes}
    if "dropout" not in takes:
        raise InputError(
            f"the model {type(module).__name__} cannot be given a dropout rate: its __call__ has "
            "no argument `dropout`."
        )
    return mode_of(module, is_training) | {"dropout": dropout}


def options_of(kind: type[nn.Module]) -> list[str]:
    fields = [field.name for field in dataclasses.fields(kind)]
    return [name for name in fields if name not in ("outputs", "parent", "name")]


def build_module(
    kind: type[nn.Module], outputs: Shape, options: Mapping[str, Any], code: int = 0
) -> nn.Module:
    """`kind`, given `outputs` if it has that field. With a `code`, it is an autoencoder."""
    known = options_of(kind)
    for name, value in options.items():
        if name not in known:
            listed = ", ".join(known) or "none"
            raise InputError(f"{kind.__name__} has no option {name!r}; it has {listed}.")
        default = getattr(kind, name, None)
        is_size = type(default) is int and default > 0
        if is_size and not (isinstance(value, int | np.integer) and 0 < value <= 10**5):
            raise InputError(f"{kind.__name__}'s {name} must be a whole number from 1 to 100,000.")
    takes_outputs = any(field.name == "outputs" for field in dataclasses.fields(kind))
    arguments = {**options, "outputs": outputs} if takes_outputs else dict(options)
    if code and "code" in known:
        arguments = {"code": code} | arguments
    elif code and takes_outputs:
        return Bottleneck(build_module(kind, (code,), options))
    try:
        return kind(**arguments)
    except TypeError as error:  # a field without a default
        raise InputError(f"the model {kind.__name__} cannot be made: {error}.") from None
