"""What a position that is decided at a bar's close would earn until the next decision."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Fill = Literal["next_open", "close"]


def fill_returns(bars: Mapping[str, NDArray], fill: Fill) -> NDArray:
    """For one symbol: from the price at which each bar's order is filled, to the next bar's.

    "next_open" fills at the open of the next bar that has a trade, or at its close if it has no
    open. "close" fills at the close that gave the signal.

    >>> bars = {"open": np.array([9.0, 10, 11]), "close": np.array([8.0, 12, 9])}
    >>> fill_returns(bars, "next_open").round(2).tolist()
    [0.1, nan, nan]
    """
    price = pd.Series(bars["close"])
    if fill == "next_open":
        if "open" in bars:
            price = pd.Series(bars["open"]).fillna(price)
        if "volume" in bars:
            price = price.mask(has_no_trade(bars["volume"], bars["close"])).bfill()
        price = price.shift(-1)
    return (price.shift(-1) / price - 1).to_numpy()


def has_no_trade(volume: NDArray, close: NDArray) -> NDArray:
    """A bar whose price moved was traded. Indices and currencies may report no volume at all."""
    is_flat = np.isclose(close, np.r_[close[:1], close[:-1]], rtol=1e-6, atol=0)
    return np.maximum.accumulate(volume > 0) & (volume == 0) & is_flat
