"""Counts the stocks that the reader would stop at for a split, and the planted splits it finds."""

import numpy as np
from absl import app, flags

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.reading.bars import settle_splits
from smartnoise_jax.data.reading.columns import PRICES
from smartnoise_jax.data.reading.sheet import Account

DATA = flags.DEFINE_string("data", None, "daily bars that have no splits left", required=True)

RATIOS = (2, 3, 4, 5, 10, 1 / 10)  # new shares for an old one
LIQUID = 1e6  # the median value that is traded in a day


def main(_: list[str]) -> None:
    frame = read_table(DATA.value, ReadOptions(adjust=False, splits="keep")).frame
    rng, stopped, found = np.random.default_rng(0), 0, []
    for symbol, rows in frame.groupby("symbol"):
        bars, clean, planted = rows.reset_index(drop=True), Account(), Account()
        settle_splits(bars.copy(), {str(symbol)}, "adjust", clean)
        stopped += bool(clean.notes)
        if (bars["close"] * bars["volume"]).median() > LIQUID:
            row, ratio = int(rng.integers(1, len(bars))), rng.choice(RATIOS)
            bars.loc[row:, list(PRICES)] /= ratio
            bars.loc[row:, "volume"] *= ratio
            settle_splits(bars, {str(symbol)}, "adjust", planted)
            found.append(bool(planted.notes.keys() - clean.notes.keys()))
    print(f"{stopped} of {frame['symbol'].nunique():,} stocks stop as they are.")
    print(f"{np.mean(found):.0%} of {len(found):,} planted splits are found.")


if __name__ == "__main__":
    app.run(main)
