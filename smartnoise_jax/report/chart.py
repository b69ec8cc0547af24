"""A captioned figure, and the look that all figures share."""

import contextlib
import dataclasses
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import matplotlib.dates
import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.report.looks import Look

_MOST_LINES = 4
_WIDTH = 4.6  # inches: still readable on a phone, and two fit side by side on a laptop
_MOST_MARKERS = 12
_STYLE = {
    "text.parse_math": False,  # a column may be called "$a$"
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "date.converter": "concise",
    "svg.fonttype": "none",
    "svg.hashsalt": "smartnoise",  # with no date either, the same run gives the same files
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


@dataclasses.dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    caption: str  # how to read it
    figure: Figure

    def paths(self, folder: Path) -> tuple[Path, Path]:
        return folder / f"{self.name}.pdf", folder / f"{self.name}.svg"

    def save(self, folder: Path) -> Path:
        """Writes a PDF and an SVG file, and returns the SVG's path."""
        # Laying out once, rather than for each file, saves a third of the time.
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
            self.figure.set_layout_engine(None)
        for path, date in zip(self.paths(folder), ("CreationDate", "Date"), strict=True):
            with replacing(path) as draft:
                self.figure.savefig(draft, format=path.suffix[1:], metadata={date: None})
        return path


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Charts are built and saved inside this, which leaves the user's own style alone."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
        yield


def panels(
    count: int, height: float, columns: int = 1, **shared: bool
) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows that are `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((_WIDTH, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for place in range(count, len(axes)):
        axes[place].remove()
        axes[place - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def line_panels(
    lines: Mapping[Look, pd.Series], x_label: str, y_label: str, reference: Look | None = None
) -> Figure:
    """Labelled lines, no more to a panel than can be told apart. `reference` is in every panel."""
    looks = [look for look in lines if look != reference]
    count = max(math.ceil(len(looks) / _MOST_LINES), 1)
    figure, axes = panels(count, 2.1 if count > 1 else 2.7, sharex=True, sharey=True)
    for number, panel in enumerate(axes):
        own = looks[number * len(looks) // count : (number + 1) * len(looks) // count]
        labels = []
        if reference and reference in lines:
            is_point = len(lines[reference]) == 1
            panel.plot(lines[reference], "x" if is_point else "--", color=reference.colour)
            labels.append(reference.label)
        for look in own:
            every = math.ceil(len(lines[look]) / _MOST_MARKERS)
            panel.plot(lines[look], color=look.colour, marker=look.mark, markevery=every)
            labels.append(textwrap.fill(look.label, 52))
        columns = min(max(52 // (max(map(len, labels)) + 3), 1), 3)
        # Labels are passed apart, because matplotlib drops those that start with "_".
        panel.legend(panel.lines, labels, loc=(0, 1.01), ncols=columns, borderpad=0)
        panel.set_ylabel(y_label)
        panel.grid(axis="y")
    axes[-1].set_xlabel(x_label)
    if isinstance(next(iter(lines.values())).index, pd.DatetimeIndex):
        axes[-1].xaxis.set_major_locator(matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7))
    return figure
