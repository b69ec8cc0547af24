"""A table's account of itself, in plain text."""

import itertools

import numpy as np
import pandas as pd

from smartnoise_jax.data.clock import duration, steps_within_symbols, usual_step
from smartnoise_jax.data.reading.clocks import are_dates
from smartnoise_jax.data.table import Table
from smartnoise_jax.wording import counted, listed, printable

_MAX_LINES = 40
_LONGEST_RUN = 12
_DAY = pd.Timedelta(days=1)


def describe(table: Table) -> str:
    """What was read, how each column was taken, the span, the gaps and what was left out."""
    frame, targets = table.frame, list(table.targets)
    sizes = frame["symbol"].value_counts(sort=False)
    sources = f" from {table.sources:,} files or sheets" if table.sources > 1 else ""
    facts = {
        "Rows": f"{len(frame):,}{sources}",
        "Symbols": f"{len(sizes):,}: {listed(list(sizes.index), limit=12)}",
        "Rows each": f"{sizes.min():,} to {sizes.max():,}" if len(sizes) > 1 else "",
        "Targets": f"{len(targets):,}: {listed(targets, limit=12)}" if len(targets) > 1 else "",
        "Span": _span(table),
        **_rhythm(table),
    }
    uses = _shortened(_uses(table))
    lines = [f"{name:10} {fact}" for name, fact in facts.items() if fact]
    lines += ["", "Columns", *(f"  {use}" for use in uses), ""]
    return "\n".join(lines + (remarks(table) or ["Nothing was left out."]))


def remarks(table: Table) -> list[str]:
    """One line for each kind of row left out, and for each note. Safe to print."""
    lines = [f"Left out {counted(rows, 'row')}: {why}." for why, rows in table.left_out.items()]
    return _shortened(lines + [printable(note) for note in table.notes])


def _uses(table: Table) -> list[str]:
    """A long run of targets takes one line, so that the other columns stay in sight."""
    lines = []
    for use, run in itertools.groupby(table.columns, key=table.columns.__getitem__):
        names = [printable(name) for name in run]
        if use == "target" and len(names) > _LONGEST_RUN:
            lines.append(f"{f'{names[0]} to {names[-1]}':24} {len(names):,} targets")
        else:
            lines += [f"{name:24} {printable(use)}" for name in names]
    return lines


def _span(table: Table) -> str:
    times = table.frame["timestamp"]
    first, last = table.as_written(times.agg(["min", "max"]))
    if table.counts_steps:
        return f"steps {first} to {last}"
    if are_dates(times.to_numpy()):
        return f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
    return f"{first} to {last} UTC"


def _rhythm(table: Table) -> dict[str, str]:
    frame = table.frame
    step = usual_step(frame)
    if step is None:
        return {}
    steps = steps_within_symbols(frame)
    times = frame["timestamp"]
    is_daily = step == _DAY and not table.counts_steps
    weekdays_only = is_daily and (times.dt.day_of_week >= 5).mean() < 0.05
    # A long weekend is no gap in a market's days, nor a month of 31 days among those of 30.
    gaps = np.count_nonzero(steps > (4 * _DAY if weekdays_only else 1.5 * step).to_numpy())
    longest = duration(pd.Timedelta(steps.max()), table.counts_steps)
    found = f"{gaps:,}, the longest {longest}" if gaps else "none"
    return {
        "Step": duration(step, table.counts_steps),
        "Gaps": f"{found} (beyond long weekends)" if weekdays_only else found,
    }


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_LINES
    return lines if more <= 0 else [*lines[:_MAX_LINES], f"... and {more:,} more"]
