"""What leaking columns add to a forecast of the next price's direction."""

import dataclasses

import numpy as np
import pandas as pd

_FEWEST_MOVES = 50
_PAST_RETURNS = 3


@dataclasses.dataclass(frozen=True)
class LeakWorth:
    """Direction accuracy of one linear rule on the later half of the rows."""

    with_leak: float
    without_leak: float  # from past returns alone
    moves: int  # price moves scored; ties are left out


def measure_leak_worth(
    leaking: np.ndarray, prices: np.ndarray, steps: np.ndarray, symbols: np.ndarray
) -> LeakWorth | None:
    """Fits on the earlier half and scores the later. None if too few prices move.

    `leaking` is [row, column]; the other arguments have one entry a row.
    """
    order = np.argsort(steps, kind="stable")
    price, columns, symbols = pd.Series(prices[order]), pd.DataFrame(leaking[order]), symbols[order]
    price_by_symbol = price.groupby(symbols)
    direction = np.sign(price_by_symbol.shift(-1) - price).to_numpy()
    moves = np.abs(direction) == 1
    if moves.sum() < 2 * _FEWEST_MOVES:
        return None
    is_later = steps[order] > np.median(steps[order][moves])
    train, test = moves & ~is_later, moves & is_later
    if test.sum() < _FEWEST_MOVES:
        return None

    def accuracy(features: list[pd.Series | pd.DataFrame]) -> float:
        inputs = pd.concat(features, axis=1, ignore_index=True)
        # Squashed but not centred: the sign of a gap or of a return is what foretells a move.
        inputs = np.tanh(inputs / inputs[train].abs().median().replace(0.0, 1.0)).fillna(0.0)
        design = np.column_stack([inputs, np.ones(len(inputs))])
        weights = np.linalg.lstsq(design[train], direction[train])[0]
        return float(np.mean((design[test] @ weights > 0) == (direction[test] > 0)))

    known = [price / price_by_symbol.shift(lag + 1) - 1 for lag in range(_PAST_RETURNS)]
    gap_to_price = columns.div(price, axis=0) - 1
    leaked = [columns, columns.groupby(symbols).diff(), gap_to_price]
    return LeakWorth(accuracy(known + leaked), accuracy(known), int(test.sum()))
