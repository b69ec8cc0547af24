"""A finished run as text: the verdict first."""

from smartnoise_jax.data.export import printable
from smartnoise_jax.experiment.store.report_files import REPORT
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report import sentences, tables
from smartnoise_jax.report.screen import Screen


def print_run(run: Run) -> None:
    screen = Screen()
    screen.verdict(sentences.judged_run(run))
    screen.say([f"{sentences.subject(run)}. {sentences.outline(run)}"], "dim")
    screen.say(sentences.cautions(run), "yellow", "! ")
    screen.line()
    screen.table(tables.arms_table(run))
    screen.table(tables.last_epoch_table(run))
    screen.table(tables.settings_table(run) if run.config.grid else None)
    screen.table(tables.prices_table(run))
    screen.table(tables.variants_table(run))
    screen.say(sentences.variants(run))
    screen.say([*sentences.coverage(run), *sentences.missing_backtest(run)])
    screen.line(printable(f"Run folder: {run.folder}"))
    if (run.folder / REPORT).exists():
        screen.line(printable(f"Report: {run.folder / REPORT}"))
