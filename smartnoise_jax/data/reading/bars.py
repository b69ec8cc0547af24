"""The rules for price bars: which are impossible, and how splits and gaps are mended."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from smartnoise_jax.data.clock import steps_within_symbols, usual_step
from smartnoise_jax.data.reading.columns import PRICES
from smartnoise_jax.data.reading.rows import Rows
from smartnoise_jax.data.reading.sheet import Account, option
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import counted, quoted

type Values = dict[str, np.ndarray]
_ORDERED = ("low", "high"), ("low", "open"), ("low", "close"), ("open", "high"), ("close", "high")
_ROUNDING = 1 + 1e-6  # single precision
_A_LITTLE = 1.03  # a source may take its open and close from another feed than its range
_MAX_FILLED_ROWS = 100_000_000
TURNOVER = " turnover"  # no heading starts with a space
_SPLITS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100.0])
_RATIOS = np.r_[1 / _SPLITS, _SPLITS]
_BEFORE, _AFTER = 10, 5  # bars


def sound_bars(rows: Rows, keep: np.ndarray, account: Account) -> np.ndarray:
    """`keep` without the bars that have no close or cannot be true."""
    values = rows.values
    if "volume" in values:  # a feed that has none may say so by -1
        values["volume"][values["volume"] == -1] = np.nan
    prices = [values[name] for name in PRICES if name in values]
    is_empty = np.logical_and.reduce([np.isnan(own) for own in prices])
    if len(prices) > 2:  # a day without trade may have zeros, and the close of the day before
        is_empty |= np.logical_and.reduce([own == 0 for own in prices[:3]])
    missing = {"no prices": is_empty, "no close": np.isnan(values["close"])}
    if "adj_close" in values:
        # One unadjusted bar among adjusted ones would be a jump that never happened.
        absent = np.isnan(values["adj_close"])
        missing["no adjusted close"] = absent & (np.bincount(rows.codes, ~absent) > 0)[rows.codes]
    for reason, applies in missing.items():
        account.drop(reason, (applies & keep).sum())
        keep = keep & ~applies
    _widen(values, account)
    for reason, names, applies in _impossible(values):
        if (applies := applies & keep).any():
            row = int(applies.argmax())
            cells = ", ".join(f"{name} {values[name][row]:.10g}" for name in names)
            hint = (
                f", which {option('adjust', 'false')} would ignore" if "adj_close" in names else ""
            )
            where = f"{rows.where(row)} ({rows.who(row)})"
            account.reject(reason, applies.sum(), f"{reason} ({cells}) on {where}{hint}")
            keep &= ~applies
    return keep


def _widen(values: Values, account: Account) -> None:
    """Moves the high or low of a bar whose open or close is a little outside."""
    widened: set[int] = set()
    for lower, upper in (pair for pair in _ORDERED[1:] if set(pair) <= set(values)):
        low, high = values[lower], values[upper]
        at = np.flatnonzero(low > high)
        at = at[(low[at] > high[at] * _ROUNDING) & (low[at] < high[at] * _A_LITTLE)]
        (low if lower == "low" else high)[at] = (high if lower == "low" else low)[at]
        widened.update(at.tolist())
    if count := len(widened):
        account.note(f"The range of {counted(count, 'bar')} was widened to hold open and close.")


def _impossible(values: Values) -> Iterator[tuple[str, list[str], np.ndarray]]:
    for name in (name for name in ("close", *PRICES[:3], "adj_close") if name in values):
        yield "non-positive price", [name], values[name] <= 0
    for low, high in (pair for pair in _ORDERED if set(pair) <= set(values)):
        if (values[low] > values[high]).any():
            is_outside = values[low] > values[high] * _ROUNDING
            yield "price outside the high-low range", [low, high], is_outside
    if "volume" in values:
        yield "negative volume", ["volume"], values["volume"] < 0


def adjust(values: Values, account: Account) -> None:
    """Scales all four prices by adjusted close / close, so that a split is no signal."""
    adjusted = values.pop("adj_close")
    np.copyto(adjusted, values["close"], where=np.isnan(adjusted))
    if changed := np.count_nonzero(adjusted != values["close"]):
        if "volume" in values:  # adjusted prices hold later splits, which the volume does not
            values[TURNOVER] = values["close"] * values["volume"]
        factor = np.divide(adjusted, values["close"], out=values["close"])
        for name in {"open", "high", "low"} & set(values):
            values[name] *= factor
        values["close"] = adjusted
        account.note(
            f"Prices of {changed:,} bars were scaled to the adjusted close; "
            f"{option('adjust', 'false')} keeps them as written."
        )


def fill_gaps(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Adds a flat bar of volume 0 for each intraday step without trades."""
    step = usual_step(frame)
    if step is None or step >= pd.Timedelta(hours=23):
        return frame
    times = frame["timestamp"].to_numpy()
    copies = np.ones(len(frame), np.int64)
    same_symbol = np.diff(frame["symbol"].cat.codes.to_numpy()) == 0
    copies[:-1][same_symbol] = np.maximum(steps_within_symbols(frame) // step.to_numpy(), 1)
    if copies.sum() > _MAX_FILLED_ROWS:
        raise InputError(
            f"filling the gaps would give {copies.sum():,} rows, over the limit of "
            f"{_MAX_FILLED_ROWS:,}; use {option('fill_gaps', 'false')}."
        )
    source = np.repeat(np.arange(len(frame)), copies)
    steps_after = np.arange(len(source)) - (copies.cumsum() - copies)[source]
    filled, added = frame.take(source).reset_index(drop=True), steps_after > 0
    filled["timestamp"] = times[source] + steps_after * step.to_numpy()
    for name in frame.columns[2:]:
        flat = filled["close"] if name in PRICES else 0.0 if name == "volume" else np.nan
        filled[name] = filled[name].mask(added, flat)
    account.note(f"{added.sum():,} missing bars were filled with the previous close.")
    return filled


def settle_splits(frame: pd.DataFrame, symbols: set[str], policy: str, account: Account) -> None:
    """Refuses or adjusts the splits of these symbols, as `data.splits` says."""
    if policy == "keep" or not symbols or not set(PRICES) <= set(frame):
        return
    codes, times = frame["symbol"].cat.codes.to_numpy(), frame["timestamp"].to_numpy()
    jump = frame["open"].to_numpy()[1:] / frame["close"].to_numpy()[:-1]
    rows = 1 + np.flatnonzero((jump < 0.55) | (jump > 1.8))
    is_overnight = times[rows] - times[rows - 1] >= np.timedelta64(8, "h")
    for row in rows[is_overnight & (codes[rows] == codes[rows - 1])]:
        first, end = np.searchsorted(codes, [codes[row], codes[row] + 1]).tolist()
        near = frame.iloc[max(row - _BEFORE, first) : min(row + _AFTER, end)]
        symbol = frame["symbol"][row]
        if symbol in symbols and (ratio := _split_ratio(near.loc[: row - 1], near.loc[row:])):
            day = times[row].astype("M8[D]")
            split = f"{quoted(symbol)} opens at {ratio:.3g} times its last close on {day}"
            if policy == "refuse":
                raise InputError(
                    f"{split}, as after a split, and has no adjusted close. If it was one, use "
                    f"{option('splits', 'adjust')}; if the move was real, use keep."
                )
            frame.loc[first : row - 1, list(PRICES)] *= ratio
            frame.loc[first : row - 1, frame.columns.intersection(["volume"])] /= ratio
            account.note(f"{split}; its earlier bars were adjusted for that split.")


def _split_ratio(before: pd.DataFrame, after: pd.DataFrame) -> float:
    """Of a lasting jump near a usual ratio, on a bar of ordinary range and trade. Else 0."""
    last, bar = before["close"].iloc[-1], after.iloc[0]
    ratio = _RATIOS[np.abs(np.log(bar["open"] / last / _RATIOS)).argmin()]
    usual = np.log(before["high"] / before["low"]).median()
    levels = bar["open"], after["close"].median(), before["close"].median() * ratio
    errors = np.abs(np.log(levels) - np.log(last * ratio))
    is_ordinary = 0 < np.log(bar["high"] / bar["low"]) < 2.5 * usual < 0.2
    # News brings a rush of trade, and a split does not.
    is_rush = "volume" in bar and bar["volume"] * ratio > 4 * before["volume"].max() > 0
    return ratio if is_ordinary and not is_rush and (errors < [0.04, 0.2, 0.3]).all() else 0.0
