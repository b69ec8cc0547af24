"""Takes the config apart into jobs: an arm's settings that share data and one compilation."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import msgspec

from smartnoise_jax import models, tasks
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.arms import Arm, Network
from smartnoise_jax.experiment.config import Config, Tune, updated
from smartnoise_jax.experiment.features import View
from smartnoise_jax.experiment.grid import Setting, distinct, only, settings_of, value_of
from smartnoise_jax.models.model import Model, options_of
from smartnoise_jax.models.parts import Shape
from smartnoise_jax.training.encoder import Encoder
from smartnoise_jax.training.hardware import precision_of
from smartnoise_jax.training.recipe import OFFSET, RATE, STRENGTH, Recipe
from smartnoise_jax.training.trainer import Plan

# These reach the compiled step as numbers, so their settings train side by side with the seeds.
_TRACED = {f"noise.{name}": name for name in ("sd", "alpha", "beta", "white")}
_TRACED["train.learning_rate"] = RATE


class Job(NamedTuple):
    name: str  # the arm's
    arm: Arm
    number: int
    settings: dict[int, Setting]  # by their number among the arm's settings
    view: View
    is_own: bool  # it has code of the user's, which may have changed since it last ran
    seeds: int
    plan: Plan
    numbers: list[dict[str, float]]  # each setting, as its members hold it
    make_recipe: Callable[[int, Shape], Recipe] | None  # a baseline has none

    def recipe(self, features: int, outputs: Shape) -> Recipe:
        assert self.make_recipe
        return self.make_recipe(features, outputs)


def task_of(config: Config) -> tasks.Task:
    return tasks.task_named(config.label.kind, "label.kind")


def jobs_by_arm(
    arms: Mapping[str, Arm], config: Config, given: Collection[str] = ()
) -> dict[str, list[Job]]:
    return {name: jobs_of(name, arm, config, name in given) for name, arm in arms.items()}


def jobs_of(name: str, arm: Arm, config: Config, is_given: bool = False) -> list[Job]:
    """`is_given`: the user made this arm, and did not choose it by name."""
    strengths = _strengths(arm, config.tune)
    settings = _arm_settings(arm, strengths, settings_of(config))
    compiled_in = [key for key in settings[0] if key not in (*_TRACED, STRENGTH)]
    jobs = []
    for number, fixed in enumerate(distinct([only(setting, compiled_in) for setting in settings])):
        chosen = {i: one for i, one in enumerate(settings) if only(one, compiled_in) == fixed}
        own, task = updated(config, fixed), task_of(config)
        view = View(own.window, own.features, own.wavelet, arm.denoising, own.label.relative)
        jobs.append(
            Job(
                name,
                arm,
                number,
                chosen,
                view._replace(keeps_columns=task.has_paths),
                is_given or not _is_built_in(arm, own),
                own.seeds,
                _plan(own),
                [_numbers(arm, own, setting, max(strengths)) for setting in chosen.values()],
                _recipe_maker(arm, own) if isinstance(arm, Network) else None,
            )
        )
    return jobs


def _plan(config: Config) -> Plan:
    plan = Plan(config.window, **{key: getattr(config.train, key) for key in Plan._fields[1:]})
    return plan._replace(precision=precision_of(plan.precision))


def _strengths(arm: Arm, tune: Tune) -> tuple[float, ...]:
    if isinstance(arm, Network):
        return getattr(tune, arm.use.tune, ()) or arm.regulariser().strengths
    return getattr(tune, arm.tune, (1.0,))


def _arm_settings(arm: Arm, strengths: tuple[float, ...], grid: list[Setting]) -> list[Setting]:
    """The grid's settings that make a difference to the arm, times its own strengths."""
    if isinstance(arm, Network):
        uses = (*arm.use.uses, "window", "features.", "model.", "train.")
        uses += ("encoder.",) if arm.encoder else ()
    else:
        uses = arm.uses
    uses += ("wavelet.",) if arm.denoising != "none" else ()
    keys = [key for key in grid[0] if key.startswith(uses)]
    own = [{STRENGTH: strength} for strength in strengths] if strengths != (1.0,) else [{}]
    return distinct([only(setting, keys) | strength for setting in grid for strength in own])


def _numbers(arm: Arm, config: Config, setting: Setting, highest: float) -> dict[str, float]:
    numbers = {name: setting.get(key, value_of(config, key)) for key, name in _TRACED.items()}
    numbers[STRENGTH] = setting.get(STRENGTH, 1.0)
    if isinstance(arm, Network) and arm.use.has_offset:
        # The lower strengths go without the offset, so validation can turn it down as well.
        numbers[OFFSET] = numbers[STRENGTH] == highest > 0
    return numbers


def _is_built_in(arm: Arm, config: Config) -> bool:
    if task_of(config) not in tasks.BUILT_IN:
        return False
    if not isinstance(arm, Network):
        return True
    kind = models.MODELS.get(str(arm.model or config.model.kind))
    return kind in models.BUILT_IN and arm.has_built_in_regulariser()


def _recipe_maker(arm: Network, config: Config) -> Callable[[int, Shape], Recipe]:
    task, window, normalises = task_of(config), config.window, config.model.normalise
    (kind, options), code = _model_of(arm, config), config.model.code if task.rebuilds else 0
    encoder = Encoder(**msgspec.structs.asdict(config.encoder)) if arm.encoder else None
    regulariser, refits_noise = arm.regulariser(), config.noise.per_batch

    def recipe(features: int, outputs: Shape) -> Recipe:
        outputs = (window, features) if task.rebuilds else outputs
        model = Model(models.module_for(kind, outputs, options, code), outputs, normalises)
        return Recipe(model, task, regulariser, (window, features), encoder, refits_noise)

    return recipe


def _model_of(arm: Network, config: Config) -> tuple[Any, dict[str, Any]]:
    """A module or its class, and the options for that."""
    if unknown := config.model.options.keys() - {*models.MODELS, *config.models}:
        raise InputError(f"model.options has {min(unknown)!r}, which is no model.")
    model = arm.model or config.model.kind
    kind: Any = models.model_named(model) if isinstance(model, str) else model
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        return kind if isinstance(kind, nn.Module) else kind(config), {}
    shared = {"hidden": config.model.hidden, "layers": config.model.layers}
    options = {name: size for name, size in shared.items() if name in options_of(kind)}
    return kind, options | config.model.options.get(arm.options or str(model), {})
