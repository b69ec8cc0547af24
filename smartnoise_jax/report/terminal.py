"""A finished run or update as text: the verdict first."""

from smartnoise_jax.experiment.periods import day_of
from smartnoise_jax.experiment.store.report_files import REPORT
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.updates import Update
from smartnoise_jax.experiment.trading import Repriced, report_folder
from smartnoise_jax.report import factors, sentences, tables, trading
from smartnoise_jax.report.labels import metric_label
from smartnoise_jax.report.screen import Screen
from smartnoise_jax.report.table import by_arm_table
from smartnoise_jax.wording import counted, listing, printable


def print_run(run: Run) -> None:
    screen = Screen()
    screen.verdict(sentences.judged_run(run))
    screen.say([f"{sentences.subject(run)}. {sentences.outline(run)}"], "dim")
    screen.say(sentences.cautions(run), "yellow", "! ")
    screen.line()
    screen.table(tables.arms_table(run))
    screen.table(tables.last_epoch_table(run))
    screen.table(tables.settings_table(run) if run.config.grid else None)
    screen.table(factors.factor_table(run))
    screen.table(trading.prices_table(run))
    if run.task.within_date or isinstance(run, Repriced):
        screen.table(trading.backtest_table(run, is_brief=True))
    screen.table(tables.variants_table(run))
    screen.say(sentences.variants(run))
    screen.say([*sentences.coverage(run), *sentences.missing_backtest(run)])
    screen.line(printable(f"Run folder: {run.folder}"))
    if (page := report_folder(run) / REPORT).exists():
        screen.line(printable(f"Report: {page}"))


def print_update(update: Update) -> None:
    screen, data = Screen(), update.results["data"]
    windows, end = data["windows"]["train"]["used"], day_of(data["folds"][-1]["test"])
    arms = listing(list(update.results["arms"]))
    screen.say([f"Refitted {arms} on {counted(windows, 'window')}, with labels to {end}."], "bold")
    screen.say(update.results["remarks"], "yellow", "! ")
    screen.line()
    if verdict := update.verdict:
        caption = (
            f"On {counted(verdict.count, 'date')} that the run did not judge. Each forecast is the "
            "seeds' mean, by the fit that there was at its date."
        )
        rows = {
            arm: {metric_label(name): score for name, score in own.items()}
            for arm, own in verdict.scores.items()
        }
        screen.table(by_arm_table("record", "Forecasts since the run", caption, rows, ".4f"))
        screen.say([verdict.headline] if verdict.differences else [])
    else:
        screen.say(["Nothing to score yet: no window after the run's test period has its label."])
    screen.line(printable(f"Update folder: {update.folder}"))
