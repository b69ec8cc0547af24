"""The data used when none is given."""

import pandas as pd


def demo_bars() -> pd.DataFrame:
    """Daily S&P 500 and NASDAQ bars, 1999 to 2018, as the arch package ships them."""
    from arch.data import nasdaq, sp500  # slow to import, and only the demo needs it

    indices = {"SP500": sp500.load(), "NASDAQ": nasdaq.load()}
    return pd.concat(indices, names=["symbol", "timestamp"]).reset_index()
