"""`compare_table`, and what `smartnoise compare` writes and prints."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import Verdict
from smartnoise_jax.evaluation.verdict.pairs import Pair
from smartnoise_jax.evaluation.verdict.scoring import Metrics
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.store.files import as_json, write_json
from smartnoise_jax.experiment.store.saved_run import Run, load_run
from smartnoise_jax.outside.cells import read_cells
from smartnoise_jax.outside.columns import Names
from smartnoise_jax.outside.judging import Asked, Comparison, judge_alone, judge_with_run
from smartnoise_jax.outside.table import arranged
from smartnoise_jax.report.screen import Screen
from smartnoise_jax.report.verdict_tables import differences_table, ranking_table
from smartnoise_jax.tasks import Task
from smartnoise_jax.wording import printable
lazy from smartnoise_jax.report.document import write_document
lazy from smartnoise_jax.report.forest import forest_charts, verdict_charts

_VERDICT = "verdict.json"
_MARK = {"smartnoise_comparison": 1}  # the format's version, and what tells the file from others'


def compare_table(
    data: str | Path | pd.DataFrame,
    target: str = "y",
    *,
    run: Run | str | Path | None = None,
    out: str | Path | None = None,
    time: str = "",
    cutoff: str = "",
    series: str | Sequence[str] = (),
    models: Sequence[str] = (),
    task: str | Task | None = None,
    metric: Metrics = None,
    primary: Sequence[Pair] | None = None,
    overlap: int | None = None,
    independent: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Verdict:
    """`compare` for a long or wide table of forecasts, as docs/how-to/compare.md describes.

    Args:
        data: A DataFrame, or a CSV, Parquet or workbook file.
        target: The column of what happened.
        run: A finished run or its folder, whose arms join the comparison.
        out: A folder for report.html, its figures and tables, and verdict.json.
        time, cutoff, series: The columns of the target's time, of the forecast's origin, and that
            tell series apart, where they are not found.
        models: Those to compare; by default all.
        task: "value", "direction" or "class"; by default it is told from the numbers.
        metric, primary: As for `compare`.
        overlap: How many distinct dates one forecast spans, if the table does not show it.
        independent: Whether each series is an example that is unrelated to the others.
        settings: `data.` keys that say how to read the file.

    Returns:
        A `Verdict`. Its last notes say what was left out.

    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(2, 100))
    >>> table = pd.DataFrame({"ds": range(100), "y": 0.0, "old": 2 * noise[0], "new": noise[1]})
    >>> compare_table(table).headline
    'new beats old.'
    """
    names = Names(target, time, cutoff, [series] if isinstance(series, str) else series, models)
    asked = Asked(task, metric, primary, overlap, independent)
    comparison = compared(data, names, asked, run, settings or {})
    if out is not None:
        write_comparison(comparison, Path(out))
    return _with_notes(comparison)


def compared(
    data: str | Path | pd.DataFrame,
    names: Names,
    asked: Asked,
    run: Run | str | Path | None,
    settings: Mapping[str, Any],
) -> Comparison:
    if any(not key.startswith("data.") for key in settings):
        raise InputError("only data.* keys can be set when comparing.")
    run = load_run(run) if isinstance(run, str | Path) else run
    if run:  # times are read as the run read its own
        steps = "steps" if run.results["data"]["counts_steps"] else ""
        settings = {
            "data.timezone": run.config.data.timezone,
            "data.date_format": steps,
            **settings,
        }
    table = arranged(read_cells(data, names, updated(Config(), settings).data), names.models)
    found = judge_with_run(table, asked, run) if run else judge_alone(table, asked)
    source = "a DataFrame" if isinstance(data, pd.DataFrame) else data
    return found._replace(outline=f"From {source}: {found.outline}")


def default_folder(comparison: Comparison, data: str) -> Path:
    """Another result gets another folder."""
    digest = hashlib.sha256(as_json([comparison.outline, _with_notes(comparison)])).hexdigest()
    return Path("comparisons") / f"{Path(data).stem[:40]}-{digest[:8]}"


def write_comparison(comparison: Comparison, folder: Path) -> Path:
    """Returns the page. A folder that holds anything but an earlier comparison is refused."""
    saved = folder / _VERDICT
    is_ours = saved.is_file() and saved.read_bytes().startswith(msgspec.json.encode(_MARK)[:-1])
    if not is_ours and any(folder.glob("[!.]*")):
        raise InputError(f"{printable(folder)} holds other files; give a new folder as --out.")
    judged, outline, notes, name = comparison
    write_json(saved, _MARK | dataclasses.asdict(_with_notes(comparison)))
    tables = ranking_table(judged, name), differences_table(judged, name=name)
    labels = {name(arm): look.label for arm, look in judged.looks.items()}
    return write_document(
        folder,
        "verdict.html",
        {own.name: dataclasses.replace(own, labels=labels) for own in tables if own},
        {"verdict": verdict_charts(judged), "forest": forest_charts(judged)},
        judged=judged,
        subject="A comparison of forecasts",
        outline=outline,
        cautions=notes,
        notes=" ".join(judged.verdict.notes),
    )


def print_comparison(comparison: Comparison, page: Path) -> None:
    (judged, outline, notes, name), screen = comparison, Screen()
    screen.verdict(judged)
    screen.say([outline], "dim")
    screen.say(notes, "yellow", "! ")
    screen.line()
    screen.table(ranking_table(judged, name))
    screen.say([" ".join(judged.verdict.notes)], "dim")
    screen.line(printable(f"Report: {page}"))


def _with_notes(comparison: Comparison) -> Verdict:
    verdict = comparison.judged.verdict
    return dataclasses.replace(verdict, notes=[*verdict.notes, *comparison.notes])
