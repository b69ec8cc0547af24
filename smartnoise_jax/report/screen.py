"""Verdicts, prose and tables on a terminal."""

import textwrap
from collections.abc import Sequence

import pandas as pd
import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod

from smartnoise_jax.evaluation.verdict import words
from smartnoise_jax.evaluation.verdict.findings import best_sentence
from smartnoise_jax.report.judged import Answer, Judged, signed, sizes
from smartnoise_jax.report.table import Table
from smartnoise_jax.wording import printable

_ROWS_PER_ARM = 12
_WIDEST_PROSE = 100
_VERDICT_LINES = 10


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._width = max(min(self._console.width, _WIDEST_PROSE), 20)

    def verdict(self, judged: Judged) -> None:
        """In ten lines, of which the headline gets what the answers leave. Then an empty one."""
        lines = []
        for answer in judged.answers(in_labels=False):
            lines += [(line, "bold") for line in self._wrapped(f"{answer.question} {answer.reply}")]
            lines += [(line, "") for line in self._wrapped(_grounds(judged, answer), "  ", most=2)]
        most = 2 if len(lines) < _VERDICT_LINES - 2 else 1
        lines += [(line, "") for line in self._wrapped(best_sentence(judged.verdict), most=most)]
        room = max(_VERDICT_LINES - len(lines), 1)
        headline = self._wrapped(judged.verdict.headline, most=room)
        for line, style in [*((line, "bold") for line in headline), *lines, ("", "")]:
            self.line(line, style)

    def say(self, texts: Sequence[str], style: str = "", bullet: str = "") -> None:
        for text in texts:
            self.line("\n".join(self._wrapped(text, bullet)), style)

    def line(self, text: str = "", style: str = "") -> None:
        """Unwrapped, so that a path can be copied."""
        self._console.print(text, style=style, soft_wrap=True)

    def table(self, table: Table | None) -> None:
        """Nothing is ever cut: a table that cannot be made narrow enough runs over."""
        if table is None:
            return
        cells, width = table.cells(_ROWS_PER_ARM), self._console.width
        if "setting" in cells and _span(cells, gap=1) > width:
            cells["setting"] = cells["setting"].str.replace(", ", "\n")
        gap = 2 if _span(cells, gap=2) <= width else 1
        grid = rich.table.Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            padding=(0, gap - 1, 0, 0),
            width=_span(cells, gap),
        )
        for name, column in cells.items():
            justify: JustifyMethod = "right" if name in table.formats else "left"
            grid.add_column(_heading(name), justify=justify, width=_width(column))
        for row in cells.itertuples(index=False):
            grid.add_row(*row)
        self.say([table.title], "bold")
        self._console.print(grid, crop=False)
        self.say([table.note(_ROWS_PER_ARM)], "dim")
        self.line()

    def _wrapped(self, text: str, bullet: str = "", most: int | None = None) -> list[str]:
        return textwrap.wrap(
            printable(text),
            self._width,
            initial_indent=bullet,
            subsequent_indent=" " * len(bullet),
            break_long_words=False,
            break_on_hyphens=False,
            max_lines=most if self._width >= 80 else None,
            placeholder=" ...",
        )


def _grounds(judged: Judged, answer: Answer) -> str:
    text, own = " against ".join(answer.pair), answer.difference
    if own is None:
        return f"{text}."
    size, low, high = (signed(*each) for each in sizes(own))
    text += f": {judged.metric.label} {size}" + ("." if own.low is None else f" ({low} to {high}).")
    if own.estimate and own.outcome == "no detectable difference":
        text += f" {words.remedy(own, judged.verdict.unit)}"
    return text


def _heading(name: str) -> str:
    return name.replace("accuracy", "acc.").replace("± ", "±\n")


def _width(column: pd.Series) -> int:
    """Headings wrap between words; cells never do."""
    lines = [line for cell in column for line in cell.splitlines()]
    return max(map(cell_len, [*_heading(column.name).split(), *lines]))


def _span(cells: pd.DataFrame, gap: int) -> int:
    return sum(_width(column) + gap for _, column in cells.items()) - gap
