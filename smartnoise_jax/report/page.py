"""A run's report.html, with its figures and tables."""

from itertools import chain
from pathlib import Path

from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.store.saved_run import Run, load_run
from smartnoise_jax.experiment.trading import report_folder
from smartnoise_jax.report import sentences, tables
from smartnoise_jax.report.curves import curve_charts
from smartnoise_jax.report.document import write_document
from smartnoise_jax.report.factors import factor_charts
from smartnoise_jax.report.forecasts import forecast_charts
from smartnoise_jax.report.forest import forest_charts, verdict_charts
from smartnoise_jax.report.grids import grid_charts
from smartnoise_jax.report.noise import noise_charts
from smartnoise_jax.report.paths import path_charts
from smartnoise_jax.report.trading import equity_charts


def write_report(run: Run) -> Path:
    """Writes report.html, figures/ and tables/ into the run's folder, and returns the page."""
    run.check_folder()
    if load_run(run.folder).results["seeds"] != run.results["seeds"]:
        raise InputError(f"{run.folder} has been repeated with another seed count; load it again.")
    found = tables.all_tables(run)
    judged, last = sentences.judged_run(run), sentences.judged_run(run, "verdict_last")
    looks = judged.looks
    charts = {
        "verdict": verdict_charts(judged),
        "forest": forest_charts(judged),
        "forest_last": forest_charts(last, is_last=True) if "last_epoch" in found else (),
        "curves": curve_charts(run, looks),
        "grid": grid_charts(run, looks),
        "forecasts": chain(path_charts(run, looks), forecast_charts(run, looks)),
        "factors": factor_charts(run, looks),
        "equity": equity_charts(run, looks),
        "noise": noise_charts(run, looks),
    }
    return write_document(
        report_folder(run),
        "run.html",
        found,
        charts,
        run=run,
        say=sentences,
        judged=judged,
        last=last,
        subject=sentences.subject(run),
        outline=sentences.outline(run),
        cautions=sentences.cautions(run, judged.label),
        notes=sentences.method_notes(run),
    )
