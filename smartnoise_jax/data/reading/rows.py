"""The rows of all sheets end to end: joined, sorted, and rid of duplicates."""

import bisect
import dataclasses
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.clocks import are_dates
from smartnoise_jax.data.reading.columns import same_name
from smartnoise_jax.data.reading.sheet import Account, Cells, Origin, is_few, option
from smartnoise_jax.data.steps import as_steps
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

_MOST_TOTALS = 20  # rows


@dataclasses.dataclass
class Rows:
    """A row that is left out has no time."""

    times: np.ndarray
    symbols: list[str]
    codes: np.ndarray  # into `symbols`
    values: dict[str, np.ndarray]
    origins: list[Origin]
    targets: list[str]
    counts_steps: bool
    starts: tuple[int, ...] = (0,)  # of each origin's rows
    is_settled: bool = False  # it has an adjusted close, or is a table that we have cleaned

    def where(self, row: int) -> str:
        part = bisect.bisect(self.starts, row) - 1
        return self.origins[part].locate(row - self.starts[part])

    def who(self, row: int) -> str:
        time = as_steps(self.times[row]) if self.counts_steps else pd.Timestamp(self.times[row])
        return f"{quoted(self.symbols[self.codes[row]])}, {str(time).removesuffix(' 00:00:00')}"


def table_end(times: np.ndarray) -> int:
    """The row after the last that has a time. Notes and totals may follow."""
    return len(times) - int(np.isnat(times)[::-1].argmin())


def notes_below(times: np.ndarray, cells: Cells, targets: list[np.ndarray]) -> np.ndarray:
    """The rows below the table with no digit in the time's `cells`. Many numbers are lost data."""
    is_note, end = np.zeros(len(times), bool), table_end(times)
    texts = cells[end:].cast(pa.string()).fill_null("")
    is_note[end:] = ~pc.match_substring_regex(texts, r"\d").to_numpy()
    is_total = is_note[end:] & np.any([np.isfinite(own[end:]) for own in targets], axis=0)
    is_note[end:] &= ~is_total | (is_total.sum() <= _MOST_TOTALS)
    return is_note


def join(parts: list[Rows], options: ReadOptions) -> Rows:
    """Empties the parts column by column, so that the data is never held twice."""
    labels = {part.counts_steps: part.origins[0].label for part in reversed(parts)}
    if len(labels) > 1:
        raise InputError(
            f"{labels[False]} has dates, but {labels[True]} counts steps; read one kind with "
            f"{option('files', 'PATTERN')} or {option('sheet', 'NAME')}."
        )
    spelled: dict[str, str] = {}
    for part in parts:  # sheets may differ in a heading's case, unless one has both spellings
        if len(set(map(same_name, part.values))) == len(part.values):
            part.values = {
                spelled.setdefault(same_name(n), n): own for n, own in part.values.items()
            }
            part.targets = [spelled[same_name(name)] for name in part.targets]
    targets = list(dict.fromkeys(name for part in parts for name in part.targets))
    if len(targets) > 1 and isinstance(options.target, str):
        raise InputError(
            f"the sources hold different columns ({listed(sorted(targets))}); name the one to "
            f"forecast with {option('target', 'NAME')}."
        )
    symbols = sorted({symbol for part in parts for symbol in part.symbols})
    places = {name: place for place, name in enumerate(symbols)}
    kind = np.min_scalar_type(-len(symbols) - 1)
    codes = [np.array([places[name] for name in own.symbols], kind)[own.codes] for own in parts]
    values = {
        name: _end_to_end(
            [n.values.pop(name, np.broadcast_to(np.nan, len(n.codes))) for n in parts]
        )
        for name in dict.fromkeys(name for part in parts for name in part.values)
    }
    times, origins = _end_to_end([own.times for own in parts]), [own.origins[0] for own in parts]
    rows = Rows(times, symbols, _end_to_end(codes), values, origins, targets, parts[0].counts_steps)
    rows.starts = (0, *itertools.accumulate(map(len, codes)))
    return rows


def merge_lookalikes(rows: Rows, account: Account) -> None:
    """`synt` is a slip for `SYNT`, unless they share a time, as the tickers BCPC and BCpC do."""
    spellings: dict[str, list[int]] = {}
    for code, symbol in enumerate(rows.symbols):
        spellings.setdefault(same_name(symbol).rstrip("."), []).append(code)
    for codes in (codes for codes in spellings.values() if len(codes) > 1):
        alike = np.isin(rows.codes, codes) & ~np.isnat(rows.times)
        if alike.any() and pd.Index(rows.times[alike]).is_unique:
            rows.codes[alike] = commonest = np.bincount(rows.codes[alike]).argmax()
            names = " and ".join(quoted(rows.symbols[code]) for code in codes)
            account.note(f"{names} were read as one symbol, {rows.symbols[commonest]}.")


def in_order(
    rows: Rows, keep: np.ndarray, options: ReadOptions, account: Account
) -> np.ndarray | slice:
    """An index of the kept rows by symbol and time, without duplicates."""
    codes, times = rows.codes, rows.times
    if ((codes[1:] > codes[:-1]) | ((codes[1:] == codes[:-1]) & (times[1:] > times[:-1]))).all():
        return slice(None) if keep.all() else keep
    order = np.flatnonzero(keep)
    order = order[np.argsort(codes[order], kind="stable")]  # far quicker, and often enough
    is_same = np.diff(codes[order]) == 0  # sorting by time too leaves this as it is
    steps = np.diff(times[order].view(np.int64))
    if ((steps < 0) & is_same).any():
        order = order[np.lexsort((times[order].view(np.int64), codes[order]))]
        steps = np.diff(times[order].view(np.int64))
    repeats = np.flatnonzero((steps == 0) & is_same)
    earlier, later, differs = order[repeats], order[repeats + 1], np.zeros(len(repeats), bool)
    for column in rows.values.values():
        differs |= ~np.isclose(column[earlier], column[later], rtol=1e-12, atol=0, equal_nan=True)
    if differs.any() and options.duplicates == "refuse":
        first, second = int(earlier[differs.argmax()]), int(later[differs.argmax()])
        hint = f"keep one with {option('duplicates', 'first')} or last"
        if not is_few(differs.sum(), len(order)):  # that would drop a good part of the data
            hint = (
                f"{differs.sum():,} rows are so. If a column tells series apart, name it with "
                f"{option('group', 'NAME')}, or NAME,NAME for two; if one has the time, with "
                f"{option('timestamp', 'NAME')}, or DATE,TIME for a date and its time of day"
            )
        is_local = not (rows.counts_steps or options.timezone or are_dates(times))
        if is_local and differs.sum() < len(order) / 2:
            hint = f"if the clocks went back, give {option('timezone', 'ZONE')}; else {hint}"
        raise InputError(
            f"duplicate {'step' if rows.counts_steps else 'timestamp'} ({rows.who(first)}) with "
            f"different values, on {rows.where(first)} and {rows.where(second)}; {hint}."
        )
    account.drop("exact duplicate", (~differs).sum())
    account.drop("conflicting duplicate", differs.sum())
    return np.delete(order, repeats + (options.duplicates != "last"))


def _end_to_end(pieces: list[np.ndarray]) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
