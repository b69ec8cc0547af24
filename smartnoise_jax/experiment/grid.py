"""A config's grid as a list of settings, and the checks that span several keys."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import pywt

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.book import RANKED
from smartnoise_jax.experiment.config import Config, flatten, updated
from smartnoise_jax.experiment.periods import is_step, split_starts

Setting = dict[str, Any]

# Settings of these keys are scored on the same windows and labels, so validation can choose.
_COMPARABLE = ("window", "features.scaler", "model.", "train.", "noise.", "wavelet.", "encoder.")
_MOST_SETTINGS = 10_000


def value_of(config: Config, key: str) -> Any:
    value: Any = config
    for name in key.split("."):
        if isinstance(value, dict) and name not in value:
            raise InputError(f"every setting of the grid must give {key}.")
        value = value[name] if isinstance(value, dict) else getattr(value, name)
    return value


def settings_of(config: Config) -> list[Setting]:
    """Each setting's value for every key that the grid names. No grid is one empty setting."""
    if isinstance(config.grid, list):
        listed = [dict(flatten(setting)) for setting in config.grid] or [{}]
    else:
        axes = dict(flatten(config.grid))
        for key, values in axes.items():
            if not isinstance(values, list | tuple) or not values:
                raise InputError(f"bad value for grid.{key}: expected a list, such as [1, 2].")
        if (size := math.prod(map(len, axes.values()))) > _MOST_SETTINGS:
            raise InputError(f"the grid has {size:,} settings; the limit is {_MOST_SETTINGS:,}.")
        listed = [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]
    keys = list(dict.fromkeys(key for setting in listed for key in setting))
    checked = [_checked(updated(config, setting)) for setting in listed]
    return distinct(
        [{key: msgspec.to_builtins(value_of(one, key)) for key in keys} for one in checked]
    )


def variants_of(config: Config) -> list[tuple[Setting, Config]]:
    """One config for each setting of the keys that change the data, windows or labels.

    Such settings cannot share a prediction table or be chosen between, so each is a run.
    """
    settings = settings_of(config)
    outer = [key for key in settings[0] if not _is_comparable(key)]
    variants = []
    for variant in distinct([only(setting, outer) for setting in settings]):
        inner = [
            {key: value for key, value in setting.items() if key not in outer}
            for setting in settings
            if only(setting, outer) == variant
        ]
        grid = {"grid": inner if inner[0] else {}} if outer else {}
        variants.append((variant, updated(config, variant | grid)))
    return variants


def only(setting: Mapping[str, Any], keys: list[str]) -> Setting:
    return {key: setting[key] for key in keys}


def distinct(settings: list[Setting]) -> list[Setting]:
    return list({repr(setting): setting for setting in settings}.values())


def _is_comparable(key: str) -> bool:
    return key.startswith(_COMPARABLE) and key != "train.max_windows"


def _checked(config: Config) -> Config:
    split = config.split
    starts = (split.validation, split.test, split.end)
    if not any(map(is_step, starts)):  # only the data can tell a step from a year
        split_starts(split, counts_steps=False)
    if split.validation_share + split.test_share >= 1:
        raise InputError("split.validation_share and split.test_share leave nothing to train on.")
    if config.data.kind == "series" and (kind := config.features.kind) != "columns":
        raise InputError(f"{kind} need prices: for a series, set features.kind=columns.")
    if config.backtest.top and config.backtest.rule not in RANKED:
        raise InputError(f"backtest.top needs backtest.rule={' or '.join(RANKED)}.")
    if config.wavelet.name not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"bad value for wavelet.name: {config.wavelet.name!r} is not in PyWavelets."
        )
    return config
