"""Writes a page that needs no other file, and its figures and tables for a paper beside it."""

import base64
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2

from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.experiment.store.report_files import FIGURES, REPORT, TABLES, keep_report_files
from smartnoise_jax.report.chart import Chart, house_style
from smartnoise_jax.report.table import Table
from smartnoise_jax.wording import printable


def write_document(
    folder: Path,
    template: str,
    tables: Mapping[str, Table],
    charts: Mapping[str, Iterable[Chart]],
    **context: Any,
) -> Path:
    """`charts` are generators, by the part of the page, so that they are drawn in our style."""
    with house_style():
        # All is read before anything is written, so a damaged file costs no earlier report.
        drawn = {part: list(own) for part, own in charts.items()}
        paths = [table.paths(folder / TABLES) for table in tables.values()]
        paths += [chart.paths(folder / FIGURES) for chart in chain(*drawn.values())]
        keep_report_files(folder, [folder / REPORT, *chain(*paths)])
        figures = {part: _saved(own, folder / FIGURES) for part, own in drawn.items()}
    for table in tables.values():
        table.save(folder / TABLES)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("smartnoise_jax.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    page = templates.get_template(template).render(tables=tables, figures=figures, **context)
    with replacing(folder / REPORT) as draft:
        draft.write_text(page, "utf-8")
    return folder / REPORT


def _saved(charts: Iterable[Chart], folder: Path) -> list[dict[str, Any]]:
    return [
        {
            "title": chart.title,
            "caption": chart.caption,
            "svg": base64.b64encode(chart.save(folder).read_bytes()).decode(),
        }
        for chart in charts
    ]
