"""`smartnoise compare`: the verdict and a report, for forecasts that were made anywhere."""

from pathlib import Path

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require
from smartnoise_jax.errors import InputError
lazy from smartnoise_jax.experiment.config import parse_overrides
lazy from smartnoise_jax.outside import comparison
lazy from smartnoise_jax.outside.columns import Names
lazy from smartnoise_jax.outside.judging import Asked


def define_flags(values: flags.FlagValues) -> None:
    for name, default, meaning in [
        ("data", None, "a long or wide table of forecasts"),
        ("target", "y", "the column of what happened"),
        ("run", None, "a finished run's folder, whose arms join the comparison"),
        ("out", None, "the report's folder; by default a new one under comparisons/"),
        ("time", "", "the column of the target's time, or DATE,TIME, if it is not found"),
        ("cutoff", "", "the column of the forecast's origin, or DATE,TIME, if it is not found"),
        ("task", None, "value, direction or class; by default told from the numbers"),
        ("metric", None, "what decides: mse, mae, log_loss or accuracy"),
    ]:
        flags.DEFINE_string(name, default, meaning, flag_values=values)
    flags.DEFINE_list("series", [], "the columns that tell series apart", flag_values=values)
    flags.DEFINE_list("models", [], "the models to compare; by default all", flag_values=values)
    flags.DEFINE_multi_string(
        "primary", [], "MODEL,AGAINST: the pair that you set out to ask about", flag_values=values
    )
    flags.DEFINE_integer(
        "overlap", None, "how many distinct dates one forecast spans", 1, flag_values=values
    )
    flags.DEFINE_bool(
        "independent", False, "take each series as one unrelated example", flag_values=values
    )
    define_set_flag(values, "data.date_order=dmy")


def main(values: flags.FlagValues) -> None:
    require(values, "data")
    primary = [flags.ListParser().parse(pair) for pair in values.primary]
    if any(len(pair) != 2 for pair in primary):
        raise InputError("--primary takes two models, as in --primary=mine,naive.")
    names = Names(values.target, values.time, values.cutoff, values.series, values.models)
    pairs = [(arm, against) for arm, against in primary] or None
    asked = Asked(values.task, values.metric, pairs, values.overlap, values.independent)
    settings = dict(parse_overrides(values.set))
    found = comparison.compared(values.data, names, asked, values.run, settings)
    folder = Path(values.out or comparison.default_folder(found, values.data))
    comparison.print_comparison(found, comparison.write_comparison(found, folder))
