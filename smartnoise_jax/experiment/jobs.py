"""An arm's settings, grouped into jobs: the members that share data and one compilation."""

import itertools
from typing import NamedTuple

import numpy as np

from smartnoise_jax.experiment.arms import Arm, Network
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.grid import Setting, distinct, only, settings_of, value_of
from smartnoise_jax.training.examples import Member

STRENGTH = "strength"
# These reach the compiled step as numbers, so their settings train side by side with the seeds.
_TRACED = ("noise.sd", "noise.alpha", "noise.beta", "noise.white", "train.learning_rate")


class Job(NamedTuple):
    name: str  # the arm's
    arm: Arm
    number: int
    config: Config
    settings: dict[int, Setting]  # by their number among the arm's settings

    def members(self, folds: int) -> Member:
        """Ordered by seed, setting and fold, so that more seeds only add members at the end."""
        rows = itertools.product(range(self.config.seeds), self.settings.values(), range(folds))
        seed, settings, fold = zip(*rows, strict=True)
        defaults = {key: value_of(self.config, key) for key in _TRACED} | {STRENGTH: 1.0}
        numbers = {
            key: np.array([setting.get(key, default) for setting in settings], np.float32)
            for key, default in defaults.items()
        }
        return Member(np.array(seed, np.int32), np.array(fold, np.int32), numbers)


def strengths_of(arm: Arm, config: Config) -> tuple[float, ...]:
    return getattr(config.tune, arm.tune) if arm.tune else (1.0,)


def arm_settings(arm: Arm, config: Config) -> list[Setting]:
    """The grid's settings that make a difference to the arm, times its own strengths."""
    uses = arm.uses + (("wavelet.",) if arm.denoising != "none" else ())
    if isinstance(arm, Network):
        uses += ("window", "features.", "model.", "train.") + (("encoder.",) if arm.encoder else ())
    grid = settings_of(config)
    keys = [key for key in grid[0] if key.startswith(uses)]
    strengths = strengths_of(arm, config)
    own = [{STRENGTH: strength} for strength in strengths] if strengths != (1.0,) else [{}]
    return distinct([only(setting, keys) | strength for setting in grid for strength in own])


def jobs_of(name: str, arm: Arm, config: Config) -> list[Job]:
    settings = arm_settings(arm, config)
    compiled_in = [key for key in settings[0] if key not in (*_TRACED, STRENGTH)]
    jobs = []
    for number, fixed in enumerate(distinct([only(setting, compiled_in) for setting in settings])):
        own = {i: one for i, one in enumerate(settings) if only(one, compiled_in) == fixed}
        jobs.append(Job(name, arm, number, updated(config, fixed), own))
    return jobs
