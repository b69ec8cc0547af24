"""What trading on a forecast would have earned after costs, beside buy and hold."""

import dataclasses
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.sampling import Dated, expected_best
from smartnoise_jax.evaluation.times import as_times, rank_dates

Rule = Literal["long_short", "long_flat"]

_TRADING_DAYS = 252.0
_FEWEST_RETURNS = 30  # for the delta method
_YEAR = pd.Timedelta(days=365.25).as_unit("s")
# A leaky forecast compounded over a million bars would overflow. Growth stops at 1e100.
_MOST_LOG_GROWTH = 100 * np.log(10)


@dataclasses.dataclass(frozen=True)
class Backtest:
    """`equity[i]` is what 1 has become once the position taken on `dates[i]` has earned its return.

    `summary` is ready for JSON. A figure that the data cannot give is None, never NaN.
    """

    summary: dict[str, float | None]
    dates: NDArray
    equity: NDArray
    hold_equity: NDArray


def backtest(
    signal: ArrayLike,
    next_return: ArrayLike,
    dates: ArrayLike,
    symbols: ArrayLike | None = None,
    *,
    rule: Rule = "long_short",
    cost: float = 0.0001,
    hold_costs: tuple[float, float] | None = None,
    settings_tried: int = 1,
    compound: bool = True,
    periods_per_year: float | None = None,
) -> Backtest:
    """Trades the sign of `signal`. Each array has one value a (date, symbol) row, in any order.

    A row's weight is w = sign(signal) / rows on its date, and a date earns
    Σ w · next_return - cost · Σ |w - previous w|. The book starts and ends empty.

    Args:
        signal: Known at the row's close. Above 0 is long, below 0 short, 0 or NaN flat.
        next_return: The simple return from the row's fill to the next row's. NaN earns nothing.
        dates: Each row's date, or a number that orders the rows.
        symbols: Each row's symbol. Without them, no date may repeat.
        rule: "long_flat" stays out where "long_short" goes short.
        cost: Of one side of a trade, as a fraction of the amount traded.
        hold_costs: What buy and hold pays once to buy and once to sell; by default `cost`.
        settings_tried: Of how many strategies this is the best, for the deflated Sharpe ratio.
        compound: Whether to reinvest gains. False adds up the returns on a fixed stake.
        periods_per_year: By default counted from the dates, or 252 if they only number the rows.

    Returns:
        A `Backtest`. `equity` and `hold_equity` are what 1 has become over the distinct `dates`,
        by the strategy and by buy and hold. `summary` has figures such as "sharpe" and "turnover".

    >>> result = backtest([1, -1], [0.10, -0.05], [1, 2], cost=0.01)
    >>> result.equity.round(4).tolist()
    [1.09, 1.1118]
    """
    hold_costs = (cost, cost) if hold_costs is None else hold_costs
    _check_options(rule, cost, hold_costs, settings_tried, periods_per_year)
    date_ranks, distinct = rank_dates(dates)
    signals = _column("signal", signal, len(date_ranks))
    returns = _column("next_return", next_return, len(date_ranks))
    if np.isinf(returns).any() or (returns < -1).any():
        raise InputError("next_return must be a finite simple return of -1 or more: 0.01 is 1%.")
    per_year = float(periods_per_year or _periods_per_year(distinct))

    returns = np.nan_to_num(returns)
    equal_weight = 1 / np.bincount(date_ranks)[date_ranks]
    lowest = -1 if rule == "long_short" else 0
    weights = np.maximum(np.nan_to_num(np.sign(signals)), lowest) * equal_weight
    gross = np.bincount(date_ranks, weights * returns)
    traded = _traded(weights, date_ranks, _symbol_codes(symbols, len(date_ranks)))
    hold = np.bincount(date_ranks, equal_weight * returns)
    hold[0] -= hold_costs[0]
    hold[-1] -= hold_costs[1]

    net, hold = _until_ruin(gross - cost * traded, compound), _until_ruin(hold, compound)
    equity, hold_equity = _equity(net, compound), _equity(hold, compound)
    hold_figures = _performance(hold, hold_equity, per_year, compound)
    summary = {
        **_performance(net, equity, per_year, compound),
        **_sharpe_evidence(net, per_year, settings_tried),
        "turnover": float(traded.mean() * per_year),
        "break_even_cost": _break_even_cost(gross, traded, hold, compound),
        **{f"hold_{name}": figure for name, figure in hold_figures.items()},
        "cost": float(cost),
        "periods": len(distinct),
        "periods_per_year": per_year,
    }
    return Backtest(summary, distinct.to_numpy(), equity, hold_equity)


def _traded(weights: NDArray, date_ranks: NDArray, symbol_codes: NDArray) -> NDArray:
    """The share of the book traded on each date. A symbol is sold when it lacks the next row."""
    last = date_ranks.max()
    # The stride leaves a gap between symbols, so that only a symbol's next date is one slot on.
    slots = symbol_codes * (last + 2) + date_ranks
    order = np.argsort(slots, kind="stable")
    steps, weights, date_ranks = np.diff(slots[order]), weights[order], date_ranks[order]
    if (steps == 0).any():
        raise InputError("A date occurs twice for one symbol. For a panel, pass symbols.")
    carried = steps == 1
    changes = np.abs(weights - np.append(0.0, weights[:-1] * carried))
    exits = np.abs(weights) * np.append(~carried, True)
    exit_dates = np.minimum(date_ranks + 1, last)
    return np.bincount(date_ranks, changes) + np.bincount(exit_dates, exits)


def _until_ruin(returns: NDArray, compound: bool) -> NDArray:
    """A compounding account can lose everything once, and earns nothing afterwards."""
    if not compound or returns.min() > -1:
        return returns
    ruin = np.argmax(returns <= -1)
    return np.concatenate([returns[:ruin], [-1.0], np.zeros(len(returns) - ruin - 1)])


def _log_growth(returns: NDArray) -> NDArray:
    with np.errstate(divide="ignore"):
        return np.cumsum(np.log1p(np.maximum(returns, -1)))


def _grown(log_growth: NDArray) -> NDArray:
    return np.exp(np.minimum(log_growth, _MOST_LOG_GROWTH))


def _equity(returns: NDArray, compound: bool) -> NDArray:
    return _grown(_log_growth(returns)) if compound else 1 + np.cumsum(returns)


def _performance(
    returns: NDArray, equity: NDArray, per_year: float, compound: bool
) -> dict[str, float]:
    years = len(returns) / per_year
    path = _log_growth(returns) if compound else np.cumsum(returns)
    deepest_fall = np.max(np.maximum.accumulate(np.maximum(path, 0)) - path)
    return {
        "total_return": float(equity[-1] - 1),
        "annual_return": float(_grown(path[-1] / years) - 1 if compound else path[-1] / years),
        "sharpe": float(_sharpe(returns) * np.sqrt(per_year)),
        "max_drawdown": float(1 - np.exp(-deepest_fall) if compound else deepest_fall),
    }


def _varies(returns: NDArray) -> bool:
    return bool(np.ptp(returns) > 1e-12)


def _sharpe(returns: NDArray) -> float:
    return float(returns.mean() / returns.std(ddof=1)) if _varies(returns) else 0.0


def _sharpe_evidence(
    returns: NDArray, per_year: float, settings_tried: int
) -> dict[str, float | None]:
    """The Sharpe ratio's 95% interval, the ratio that luck gives, and the deflated ratio."""
    names = "sharpe_low", "sharpe_high", "sharpe_by_luck", "deflated_sharpe"
    if not _varies(returns):
        return dict.fromkeys(names)
    sharpe = _sharpe(returns)
    # To first order the ratio's error is the mean of this series, skew and fat tails included.
    standardised = (returns - returns.mean()) / returns.std()
    influence = standardised - sharpe / 2 * (standardised**2 - 1)
    period = Dated(np.arange(len(returns)))
    spread = period.spread(period.swings(influence))
    if len(returns) < _FEWEST_RETURNS or (error := np.sqrt(spread.variance)) == 0:
        return dict.fromkeys(names)
    margin, by_luck = spread.margin(0.05), expected_best(settings_tried) * error
    yearly = np.sqrt(per_year) * np.array([sharpe - margin, sharpe + margin, by_luck])
    deflated = special.stdtr(spread.freedom, (sharpe - by_luck) / error)
    return dict(zip(names, [*yearly.tolist(), float(deflated)], strict=True))


def _break_even_cost(
    gross: NDArray, traded: NDArray, hold: NDArray, compound: bool
) -> float | None:
    """0 if even free trading does not beat buy and hold; None if no cost below 100% undoes it."""

    def final(returns: NDArray) -> float:
        # Ruin is minus infinity, which the root finder cannot use.
        return max(_log_growth(returns)[-1], -1e9) if compound else returns.sum()

    to_beat = final(hold)

    def gain(cost: float) -> float:
        return final(gross - cost * traded) - to_beat

    if gain(0.0) <= 0:
        return 0.0
    return None if gain(1.0) > 0 else float(optimize.brentq(gain, 0.0, 1.0, maxiter=500))


def _periods_per_year(distinct: pd.Index) -> float:
    times = as_times(distinct)
    if times.dtype.kind not in "mM" or len(times) < 2:
        return _TRADING_DAYS
    steps = np.asarray((times[1:] - times[:-1]) / _YEAR)
    if len(steps) > 10 and steps.max() > max(steps.sum() / 2, 1):  # a stray date, years away
        steps = np.delete(steps, steps.argmax())
    return len(steps) / steps.sum()


def _column(name: str, values: ArrayLike, rows: int) -> NDArray:
    array = np.asarray(values)
    if array.shape != (rows,) or array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold one number for each of the {rows:,} dates.")
    return array.astype(np.float64)


def _symbol_codes(symbols: ArrayLike | None, rows: int) -> NDArray:
    if symbols is None:
        return np.zeros(rows, np.int64)
    if np.shape(symbols) != (rows,):
        raise InputError(f"symbols must hold one name for each of the {rows:,} dates.")
    return pd.Index(symbols).factorize(use_na_sentinel=False)[0]


def _check_options(
    rule: str,
    cost: float,
    hold_costs: tuple[float, float],
    settings_tried: int,
    periods_per_year: float | None,
) -> None:
    if rule not in ("long_short", "long_flat"):
        raise InputError(f"rule must be 'long_short' or 'long_flat', not {rule!r}.")
    if np.shape(hold_costs) != (2,):
        raise InputError("hold_costs must be two costs: to buy and to sell.")
    if not all(0 <= each < 1 for each in (cost, *hold_costs)):
        raise InputError("A cost must be at least 0 and below 1: 0.0001 is 0.01% a side.")
    if not 1 <= settings_tried < np.inf:
        raise InputError("settings_tried must be a finite count of at least 1.")
    if periods_per_year is not None and not 0 < periods_per_year < np.inf:
        raise InputError("periods_per_year must be above 0.")
