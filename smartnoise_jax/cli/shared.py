"""Flags and set-up that several commands share."""

import os
import sys

from absl import flags

from smartnoise_jax.errors import InputError
lazy from smartnoise_jax.cli.compilation_cache import keep_compiled_programs
lazy from smartnoise_jax.core.devices import try_all_cores


def define_set_flag(values: flags.FlagValues, example: str) -> None:
    flags.DEFINE_multi_string(
        "set", [], f"KEY=VALUE, such as {example}; may repeat", flag_values=values
    )


def require(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not values[name].value:
            raise InputError(f"--{name} is needed: {values[name].help}.")


def set_up_jax() -> None:
    """Every core, and compiled programs kept between commands."""
    try_all_cores()
    keep_compiled_programs()
    sys.path.append(os.getcwd())  # so that a model named `module:Name` may lie here
