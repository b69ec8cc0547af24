"""The arms of a run: every model, alone and with every regulariser, and the baselines."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import flax.linen as nn

from smartnoise_jax.augment import BUILT_IN
from smartnoise_jax.augment.augmentation import Augmenter, as_given
from smartnoise_jax.augment.chain import Chain
from smartnoise_jax.augment.mixup import Mixup
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.baseline_arms import BASELINES, Baseline
from smartnoise_jax.experiment.config import nearest
from smartnoise_jax.experiment.features import Denoising
from smartnoise_jax.models import MODELS, model_named
from smartnoise_jax.tasks import Task
from smartnoise_jax.training.regularisers import Regulariser, regulariser_names, regulariser_of


class Use(NamedTuple):
    """How a run uses a regulariser."""

    regulariser: str | None
    tune: str = ""  # the key of [tune] that lists other strengths than its own
    uses: tuple[str, ...] = ()  # the grid keys that it depends on
    has_offset: bool = False  # at its highest strength, the network corrects simple models


_REDRAW = Use("redraw", "protected", ("noise.sd",))
_USES = {
    **{
        name: Use(name, "noise", ("noise.",))
        for name in ("white", "paper", "constant", "joint", "time", "feature")
    },
    "redraw": _REDRAW,
    "protected": _REDRAW._replace(has_offset=True),
    "residual": Use(None, has_offset=True),
}


@dataclasses.dataclass(frozen=True)
class Network:
    """An arm that is trained with many seeds. Pass your own to `run` as `arms`.

    Attributes:
        noise: `(key, windows, epoch) -> windows`, applied to each training batch.
        model: A name in `MODELS`, `"module:Name"`, a Linen module, or `config -> module`. It maps
            `[batch, time, feature]` to the task's outputs. By default it is `model.kind`.
        augment: In place of `noise`: a name such as "paper", "protected" or "sam"; an `Augmenter`;
            or `(key, windows, targets, epoch) -> (windows, targets)`, in the network's units.
        against: An arm to judge it against, beside those that its name gives.
        options: Its entry in `model.options`, if that is not the name of its model.
        denoising, encoder: For the wavelet pipeline, how it sees the features.

    >>> arms = {"wide": Network(model="mlp", augment="mixup", against="lstm")}
    """

    noise: Callable[..., Any] | None = None
    model: Callable[..., Any] | str | None = None
    augment: str | Augmenter | Callable[..., Any] | None = None
    against: str = ""
    denoising: Denoising = "none"
    encoder: bool = False
    options: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.noise, Mixup | Chain) or not (
            self.noise is None or callable(self.noise)
        ):
            raise InputError(
                "noise must be a function (key, windows, epoch) -> windows; give a name, or what "
                "also takes targets, as augment."
            )
        if self.noise is not None and self.augment is not None:
            raise InputError("a Network takes noise or augment, not both.")
        if self.denoising not in (known := get_args(Denoising)):
            raise InputError(
                f"unknown denoising {self.denoising!r}; the choices are {', '.join(known)}."
            )
        if not (self.model is None or callable(self.model) or ":" in str(self.model)):
            model_named(str(self.model))
        self.regulariser()

    @property
    def use(self) -> Use:
        name = self.augment if isinstance(self.augment, str) else None
        return _USES.get(name or "", Use(name, name or ""))

    def regulariser(self) -> Regulariser:
        if noise := self.noise:
            augmenter = as_given(lambda key, x, y, epoch: (noise(key, x, epoch), y))
            return Regulariser(augmenter=augmenter)
        is_named = isinstance(self.augment, str)
        return regulariser_of(self.use.regulariser if is_named else self.augment)

    def has_built_in_regulariser(self) -> bool:
        return self.regulariser().augmenter in (None, *BUILT_IN)


Arm = Baseline | Network

_WAVELET_PIPELINE = {
    "wlstm": Network(denoising="causal"),
    "wlstm_leaky": Network(denoising="leaky"),
    "wsaes_lstm": Network(denoising="causal", encoder=True),
    "wsaes_lstm_leaky": Network(denoising="leaky", encoder=True),
    "wsaes_lstm_protected": Network(augment="protected", denoising="causal", encoder=True),
}


def known_arms(own_models: Mapping[str, str]) -> dict[str, Arm]:
    """`own_models` are the config's `models`. The `lstm` arms train whatever `model.kind` is."""
    models: dict[str, str | None] = {**{name: name for name in MODELS}, "lstm": None}
    for name, reference in own_models.items():
        if name in (*models, *BASELINES) or not name.isidentifier() or ":" not in reference:
            raise InputError(f'models.{name} needs a new name, and a value like "module:Name".')
    models |= own_models
    options = {name: name if name in own_models else "" for name in models}
    suffixes = dict.fromkeys([*regulariser_names(), *_USES])
    return {
        **{
            f"{name}_{suffix}": Network(model=model, augment=suffix, options=options[name])
            for name, model in models.items()
            for suffix in suffixes
        },
        **{name: Network(model=model, options=options[name]) for name, model in models.items()},
        **_WAVELET_PIPELINE,
        **BASELINES,
    }


def choose_arms(
    names: Sequence[str], own: Mapping[str, Arm], own_models: Mapping[str, str], task: Task
) -> dict[str, Arm]:
    """The arms of these `names`, then the user's own."""
    known = known_arms(own_models)
    for name, arm in own.items():
        if not isinstance(arm, Arm):
            hint = "model=..." if isinstance(arm, nn.Module) else "noise=..."
            raise InputError(f"the arm {name!r} must be a Network, such as Network({hint}).")
        # Yours may take the name of a model that a later release brings, but not a yardstick's.
        taken = known.get(name)
        if (taken and not getattr(taken, "model", None)) or not name.isidentifier():
            raise InputError(
                f"an arm of your own needs a new name of letters, digits and _: {name!r}."
            )
    known |= own
    for name in names:
        if ":" in name:
            raise InputError(f'give {name} a name to use as an arm: models.mine = "{name}".')
        if name not in known:
            raise InputError(f"unknown arm {name!r}; did you mean {nearest(name, list(known))!r}?")
    arms = {name: known[name] for name in (*names, *own)}
    for name, arm in arms.items():
        if isinstance(arm, Baseline) and not arm.serves(task):
            others = [other for other, baseline in BASELINES.items() if baseline.serves(task)]
            raise InputError(
                f"the arm {name} cannot serve a {task.name}, whose baselines are: "
                f"{', '.join(others) or 'none'}."
            )
        if isinstance(arm, Network) and arm.against not in ("", *(arms.keys() - {name})):
            raise InputError(f"{name} is to be judged against {arm.against!r}, which does not run.")
    return arms
