"""report.html."""

import html
from pathlib import Path

from smartnoise_jax.experiment.folder import replacing
from smartnoise_jax.experiment.saved_run import Run
from smartnoise_jax.report import sentences, tables


def write_report(run: Run) -> Path:
    path = run.folder / "report.html"
    arms = tables.arms_table(run).cells().to_html(index=False)
    with replacing(path) as draft:
        draft.write_text(f"<h1>{html.escape(sentences.headline(run))}</h1>{arms}", "utf-8")
    return path
