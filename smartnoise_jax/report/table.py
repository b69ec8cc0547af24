"""A table that is defined once, and shown as text, HTML, CSV and LaTeX."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.data.export import write_csv
from smartnoise_jax.wording import printable

MISSING = "-"
_ROWS_PER_ARM = 60
_TOO_MANY_DIGITS = 1e7  # as a leaky forecast's compounded return has
# LaTeX's default fonts lack the first three, and the others can be read as part of a line break.
_ALSO_ESCAPED = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, str]  # of the columns of numbers; the others are text
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)  # for the arms' names

    def labelled(self) -> Table:
        """With labels in place of the arms' names, as the page and LaTeX show it."""
        columns = self.frame.columns.intersection(["arm", "against"])
        named = {own: self.frame[own].map(lambda n: self.labels.get(n, n)) for own in columns}
        return dataclasses.replace(self, frame=self.frame.assign(**named))

    def cells(self, rows_per_arm: int = _ROWS_PER_ARM) -> pd.DataFrame:
        """Each arm's first rows as text, without the columns that are empty."""
        rows = self._first_rows(rows_per_arm).dropna(axis="columns", how="all")
        return pd.DataFrame(
            {name: [_text(cell, self.formats.get(name)) for cell in rows[name]] for name in rows}
        )

    def note(self, rows_per_arm: int = _ROWS_PER_ARM) -> str:
        """The caption, and where the rows are that `cells` leaves out."""
        if len(self._first_rows(rows_per_arm)) == len(self.frame):
            return self.caption
        return (
            f"{self.caption} Each arm's first {rows_per_arm} rows are shown; "
            f"tables/{self.name}.csv has all {len(self.frame):,}."
        )

    def paths(self, folder: Path) -> tuple[Path, Path]:
        return folder / f"{self.name}.csv", folder / f"{self.name}.tex"

    def save(self, folder: Path) -> None:
        """Writes the unrounded numbers as CSV, and the cells as a booktabs tabular."""
        (csv, tex), cells = self.paths(folder), self.labelled().cells()
        with replacing(csv) as draft:
            write_csv(self.frame, draft)
        alignment = "".join("r" if name in self.formats else "l" for name in cells)
        tabular = cells.to_latex(index=False, escape=True, column_format=alignment)
        with replacing(tex) as draft:
            draft.write_text(tabular.translate(_ALSO_ESCAPED), "utf-8")

    def _first_rows(self, count: int) -> pd.DataFrame:
        return self.frame.groupby("arm").head(count) if "arm" in self.frame else self.frame


def by_arm_table(
    name: str, title: str, caption: str, rows: Mapping[str, Mapping[str, Any]], spec: str
) -> Table | None:
    """Numbers of one format, by arm and heading; None without any."""
    frame = pd.DataFrame(list(rows.values()), list(rows), dtype=float)
    formats = dict.fromkeys(frame, spec)
    return Table(name, title, caption, frame.reset_index(names="arm"), formats) if rows else None


def score_format(scores: pd.Series) -> str:
    typical = scores.dropna().abs().median() if scores.any() else 1.0
    return ".4f" if 0.01 <= typical < 100 else ",.1f" if 100 <= typical < 1e6 else ".2e"


def _text(cell: Any, spec: str | None) -> str:
    if pd.isna(cell):
        return MISSING
    if spec is None:
        return printable(cell)
    if abs(cell) < _TOO_MANY_DIGITS:
        return format(cell, spec)
    return f"{100 * cell:.1e}%" if spec.endswith("%") else f"{cell:.2e}"
