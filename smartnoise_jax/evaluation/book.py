"""From signals to the weights that are held, and what is traded to hold them."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.errors import InputError

Rule = Literal["long_short", "long_flat", "market_neutral", "long_only", "weights"]
RANKED = ("market_neutral", "long_only")


def wanted_weights(
    signal: NDArray, sections: CrossSections, rule: Rule, top: int, quantiles: int
) -> NDArray:
    """Each date's own book."""
    if rule == "weights":
        return np.nan_to_num(signal)
    if rule in ("long_short", "long_flat"):
        sides = np.maximum(np.nan_to_num(np.sign(signal)), -1 if rule == "long_short" else 0)
        return sides / np.bincount(sections.number)[sections.number]
    signal, count = np.nan_to_num(signal, nan=np.nan), sections.count(signal)[sections.number]
    places = np.minimum(top or count / quantiles, count if rule == "long_only" else count / 2)
    below, up_to = sections.ranks(signal, "min") - 1, sections.ranks(signal, "max")

    def side(ahead: NDArray) -> NDArray:
        """Symbols that tie share the places that are left, so their order decides nothing."""
        return np.nan_to_num(((places - ahead) / (up_to - below)).clip(0, 1) / places)

    return side(count - up_to) if rule == "long_only" else (side(count - up_to) - side(below)) / 2


class Panel:
    """Rows of (date, symbol), which it keeps in order of symbol and then date."""

    def __init__(self, date_ranks: NDArray, symbol_codes: NDArray) -> None:
        # The stride leaves a gap between symbols, so that only a symbol's next date is one slot on.
        slots = symbol_codes * (date_ranks.max() + 2) + date_ranks
        self.order = np.argsort(slots, kind="stable")
        self.dates, self._symbols = date_ranks[self.order], symbol_codes[self.order]
        self._slots = slots[self.order]
        if (np.diff(self._slots) == 0).any():
            raise InputError("A date occurs twice for one symbol. For a panel, pass symbols.")

    def held(self, wanted: NDArray, hold: int) -> NDArray:
        """The mean of the books of the last `hold` dates."""
        if hold == 1:
            return wanted
        totals = pd.Series(wanted).groupby(self._symbols).cumsum().to_numpy()
        earlier = np.searchsorted(self._slots, self._slots - hold, side="right") - 1
        is_own = (earlier >= 0) & (self._symbols[earlier] == self._symbols)
        return (totals - np.where(is_own, totals[earlier], 0)) / hold

    def delayed(self, weights: NDArray, dates: int) -> NDArray:
        earlier = np.searchsorted(self._slots, self._slots - dates)
        is_there = (self._slots[earlier] == self._slots - dates) & (self.dates >= dates)
        return np.where(is_there, weights[earlier], 0)

    def by_date(self, values: NDArray) -> NDArray:
        return np.bincount(self.dates, values)

    def traded(self, weights: NDArray) -> NDArray:
        """The share of the book traded on each date. A symbol that lacks the next row is sold."""
        carried = np.diff(self._slots) == 1
        changes = np.abs(weights - np.append(0.0, weights[:-1] * carried))
        exits = np.abs(weights) * np.append(~carried, True)
        exit_dates = np.minimum(self.dates + 1, self.dates.max())
        return self.by_date(changes) + np.bincount(exit_dates, exits)
