"""Figures of the verdict's differences, each a mark with the bar of its interval."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from smartnoise_jax.evaluation.verdict import Difference
from smartnoise_jax.report.chart import Chart, panels
from smartnoise_jax.report.judged import Judged, signed, sizes
from smartnoise_jax.report.looks import Look
from smartnoise_jax.tasks import metric_named
from smartnoise_jax.wording import printable

_MOST_ROWS, _MOST_FIRST_ROWS = 60, 12
_LABEL_WIDTH = 30


def verdict_charts(judged: Judged) -> Iterator[Chart]:
    """The primary questions; or without any, every arm against one."""
    shown = [answer.difference for answer in judged.answers() if answer.difference]
    title, is_gain = "The gaps, and how sure they are", judged.metric.higher_is_better
    if not shown:
        shown = sorted(
            judged.against_reference(), key=lambda d: -d.estimate if is_gain else d.estimate
        )
    if not shown:
        return
    caption = (
        "A mark is the measured gap, and its bar is where the true gap may lie. A bar that crosses "
        "the line at 0 is too close to call."
    )
    if len(shown) > _MOST_FIRST_ROWS:
        caption += f" The best {_MOST_FIRST_ROWS} of {len(shown)} are shown."
    shown = shown[:_MOST_FIRST_ROWS]
    if any(own.percent is None for own in shown):
        shown = [own.in_per_cent_of(0.0) for own in shown]
    figure, (axes,) = panels(1, (0.62 if len(shown) < 4 else 0.42) * len(shown) + 0.25)
    across = blended_transform_factory(axes.transAxes, axes.transData)
    for row, own in enumerate(shown):
        (size, unit), (low, _), (high, _) = sizes(own)
        _draw(axes, row, size, None if own.low is None else (low, high), judged.looks[own.arm], 2.6)
        names = f"{judged.label(own.arm)} against {judged.label(own.against)}"
        text = f"{textwrap.shorten(names, 62, placeholder='…')}: {signed(size, unit)}"
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(0, row - 0.2, text, transform=across, va="bottom", bbox=box)
    reach = max(abs(size) for own in shown for size, _ in sizes(own)) or 1
    left, right = axes.get_xlim()
    axes.set(xlim=(min(left, -0.3 * reach), max(right, 0.3 * reach)), yticks=[])
    ends = ("worse", "better") if is_gain else ("better", "worse")
    axes.set_xlabel(f"difference in {judged.metric.label}: left is {ends[0]}, right is {ends[1]}")
    axes.xaxis.set_major_formatter(f"{{x:g}}{unit}")
    _frame(axes, len(shown) - 0.6, -0.75)
    yield Chart("verdict", title, caption + _no_bar(shown), figure)


def forest_charts(judged: Judged, is_last: bool = False) -> Iterator[Chart]:
    """One for each metric; of the last epoch's verdict, only the one that decides."""
    differences = judged.verdict.differences
    for name in dict.fromkeys(own.metric for own in differences):
        if name == judged.metric.name or not is_last:
            own = [d for d in differences if d.metric == name]
            metric = judged.metric if name == judged.metric.name else metric_named(name)
            label = printable(metric.label) + (" at the last epoch" if is_last else "")
            caption = (
                f"{'Right' if metric.higher_is_better else 'Left'} of zero is better. A bar is an "
                "interval over seeds and time; one that crosses zero is no detectable difference. "
                f"This metric {'decides' if name == judged.metric.name else 'only describes'}."
            )
            if any(d.model == "ensemble" for d in own):
                caption += " Filled marks are a single seed's model, and hollow ones the ensemble."
            if len(own) > len(shown := _first_pairs(own)):
                caption += f" The first {_MOST_ROWS} pairs are shown."
            file = f"forest_last_{name}" if is_last else f"forest_{name}"
            figure = _forest(judged, shown, label)
            yield Chart(file, f"Differences in {label}", caption + _no_bar(own), figure)


def _no_bar(differences: list[Difference]) -> str:
    lacks_one = any(own.low is None for own in differences)
    return " A mark with no bar had too little data." if lacks_one else ""


def _first_pairs(differences: list[Difference]) -> list[Difference]:
    pairs = list(dict.fromkeys((own.arm, own.against) for own in differences))[:_MOST_ROWS]
    return [own for own in differences if (own.arm, own.against) in pairs]


def _forest(judged: Judged, differences: list[Difference], metric: str) -> Figure:
    grouped: dict[str, dict[str, list[Difference]]] = {}
    for own in differences:
        grouped.setdefault(own.against, {}).setdefault(own.arm, []).append(own)
    figure, (axes,) = panels(1, 0.3 * sum(1 + len(arms) for arms in grouped.values()) + 0.3)
    rows: list[str] = []  # a heading for each rival, then its arms
    headings = []
    for against, arms in grouped.items():
        headings.append(len(rows))
        rows.append(f"against {judged.label(against)}")
        for arm, models in arms.items():
            for own, shift in zip(models, (-0.17, 0.17) if len(models) > 1 else (0,), strict=True):
                ends = None if own.low is None or own.high is None else (own.low, own.high)
                width = 1.6 if own.model == "single" else 0.7
                _draw(axes, len(rows) + shift, own.estimate, ends, judged.looks[arm], width)
            rows.append(judged.label(arm))
    wrapped = [textwrap.fill(row, _LABEL_WIDTH, max_lines=2, placeholder="…") for row in rows]
    axes.set_yticks(range(len(rows)), wrapped, size=8, linespacing=0.95)
    for row in headings:
        axes.get_yticklabels()[row].set_fontweight("bold")
        axes.axhline(row, color="#dddddd", linewidth=0.8, zorder=0)
    axes.set_xlabel(f"difference in {metric}".replace(" at ", "\nat "))
    # With few seeds an ensemble's interval is vast. It runs off the edge, not to squash the rest.
    ends_of_single = [(d.low or 0, d.high or 0) for d in differences if d.model == "single"]
    reach = 2 * max(np.abs(ends_of_single).max(), *(abs(d.estimate) for d in differences)) or 1
    axes.set_xlim(np.clip(axes.get_xlim(), -reach, reach).tolist())
    _frame(axes, len(rows) - 0.4, -0.5)
    return figure


def _draw(
    axes: Axes, row: float, size: float, ends: tuple[float, float] | None, look: Look, width: float
) -> None:
    if ends:
        axes.plot(ends, (row, row), color=look.colour, linewidth=width, solid_capstyle="butt")
    fill = look.colour if width > 1 else "white"
    axes.plot(size, row, look.mark, color=look.colour, mfc=fill, markersize=3.5 + 1.4 * width)


def _frame(axes: Axes, bottom: float, top: float) -> None:
    axes.axvline(0, color="black", linewidth=0.8, zorder=1)
    axes.set_ylim(bottom, top)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)
