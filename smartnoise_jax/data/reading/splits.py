"""Stock splits in prices that nobody has adjusted."""

import numpy as np
import pandas as pd

from smartnoise_jax.data.reading.names import PRICES
from smartnoise_jax.data.reading.sheet import Account, option, quoted
from smartnoise_jax.errors import InputError

_USUAL = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100.0])
_RATIOS = np.r_[1 / _USUAL, _USUAL]
_BEFORE, _AFTER = 10, 5  # bars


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
        if symbol in symbols and (ratio := _ratio(near.loc[: row - 1], near.loc[row:])):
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


def _ratio(before: pd.DataFrame, after: pd.DataFrame) -> float:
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
