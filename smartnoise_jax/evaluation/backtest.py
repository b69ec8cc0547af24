"""What trading on a forecast would have earned after costs, beside buy and hold."""

import dataclasses
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
lazy from scipy import optimize, special

from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.book import RANKED, Panel, Rule, wanted_weights
from smartnoise_jax.evaluation.sampling import Dated, expected_best
from smartnoise_jax.evaluation.times import as_times, dated_column, rank_dates

_COSTS, _DELAYS = (0.0, 0.0001, 0.0005, 0.001, 0.002, 0.005), (0, 1, 2, 3, 5, 10)
_TRADING_DAYS = 252.0
_FEWEST_RETURNS = 30  # for the delta method
_YEAR = pd.Timedelta(days=365.25).as_unit("s")
# A leaky forecast compounded over a million bars would overflow. Growth stops at 1e100.
_MOST_LOG_GROWTH = 100 * np.log(10)


@dataclasses.dataclass(frozen=True)
class Backtest:
    """`equity[i]` is what 1 has become once the position taken on `dates[i]` has earned its return.

    `summary` is ready for JSON. A figure that the data cannot give is None, never NaN.
    `weights` are by row, as the rows were given.
    """

    summary: dict[str, float | None]
    dates: NDArray
    equity: NDArray
    hold_equity: NDArray
    weights: NDArray
    sharpe_by_cost: dict[float, float]
    sharpe_by_delay: dict[int, float]  # with every order so many dates late


def backtest(
    signal: ArrayLike,
    next_return: ArrayLike,
    dates: ArrayLike,
    symbols: ArrayLike | None = None,
    *,
    rule: Rule = "long_short",
    top: int = 0,
    quantiles: int = 5,
    hold: int = 1,
    cost: float = 0.0001,
    hold_costs: tuple[float, float] | None = None,
    settings_tried: int = 1,
    compound: bool = True,
    periods_per_year: float | None = None,
) -> Backtest:
    """Trades on `signal`. Each array has one value a (date, symbol) row, in any order.

    `rule` gives each row a weight w, and a date earns Σ w · next_return - cost · Σ |w - last w|.
    The book starts and ends empty.

    Args:
        signal: Known at the row's close. NaN stays out.
        next_return: The simple return from the row's fill to the next row's. NaN earns nothing.
        dates: Each row's date, or a number that orders the rows.
        symbols: Each row's symbol. Without them, no date may repeat.
        rule: "long_short" trades each signal's sign, and "long_flat" stays out instead of going
            short. "market_neutral" buys a date's highest signals with half of the book and sells
            its lowest with the other; "long_only" buys the highest. "weights" holds `signal`.
        top: How many symbols are the highest, and the lowest. 0: one of the `quantiles`.
        quantiles: 5 makes that a fifth of the date's symbols.
        hold: For how many dates a date's book is kept. So many books overlap, with equal stakes.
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
    _check_book(rule, top, quantiles, hold)
    _check_options(cost, hold_costs, settings_tried, periods_per_year)
    date_ranks, distinct = rank_dates(dates)
    signals = dated_column("signal", signal, len(date_ranks))
    returns = dated_column("next_return", next_return, len(date_ranks))
    if np.isinf(returns).any() or (returns < -1).any():
        raise InputError("next_return must be a finite simple return of -1 or more: 0.01 is 1%.")
    if rule == "weights" and np.isinf(signals).any():
        raise InputError("A weight must be finite: 0.01 is 1% of the book.")
    per_year = float(periods_per_year or _periods_per_year(distinct))

    panel = Panel(date_ranks, _symbol_codes(symbols, len(date_ranks)))
    wanted = wanted_weights(signals, CrossSections(date_ranks), rule, top, quantiles)
    weights, returns = panel.held(wanted[panel.order], hold), np.nan_to_num(returns)[panel.order]
    gross, traded = panel.by_date(weights * returns), panel.traded(weights)
    market = panel.by_date(returns) / np.bincount(date_ranks)
    market[0] -= hold_costs[0]
    market[-1] -= hold_costs[1]

    def sharpe(net: NDArray) -> float:
        return float(_sharpe(_until_ruin(net, compound)) * np.sqrt(per_year))

    def sharpe_if_late(delay: int) -> float:
        late = panel.delayed(weights, delay)
        return sharpe(panel.by_date(late * returns) - cost * panel.traded(late))

    net, market = _until_ruin(gross - cost * traded, compound), _until_ruin(market, compound)
    equity, hold_equity = _equity(net, compound), _equity(market, compound)
    hold_figures = _performance(market, hold_equity, per_year, compound)
    to_beat = np.zeros(len(market)) if rule == "market_neutral" else market
    summary = {
        **_performance(net, equity, per_year, compound),
        **_sharpe_evidence(net, per_year, settings_tried),
        "turnover": float(traded.mean() * per_year),
        "break_even_cost": _break_even_cost(gross, traded, to_beat, compound),
        "net_exposure": float(panel.by_date(weights).mean()),
        "gross_exposure": float(panel.by_date(np.abs(weights)).mean()),
        **{f"hold_{name}": figure for name, figure in hold_figures.items()},
        "cost": float(cost),
        "periods": len(distinct),
        "periods_per_year": per_year,
    }
    by_cost = {own: sharpe(gross - own * traded) for own in _COSTS}
    by_delay = {delay: sharpe_if_late(delay) for delay in _DELAYS}
    by_row = np.empty(len(weights))
    by_row[panel.order] = weights
    return Backtest(summary, distinct.to_numpy(), equity, hold_equity, by_row, by_cost, by_delay)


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
    gross: NDArray, traded: NDArray, rival: NDArray, compound: bool
) -> float | None:
    """0 if even free trading does not beat the `rival`; None if no cost below 100% undoes it."""

    def final(returns: NDArray) -> float:
        # Ruin is minus infinity, which the root finder cannot use.
        return max(_log_growth(returns)[-1], -1e9) if compound else returns.sum()

    to_beat = final(rival)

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


def _symbol_codes(symbols: ArrayLike | None, rows: int) -> NDArray:
    if symbols is None:
        return np.zeros(rows, np.int64)
    if np.shape(symbols) != (rows,):
        raise InputError(f"symbols must hold one name for each of the {rows:,} dates.")
    return pd.Index(symbols).factorize(use_na_sentinel=False)[0]


def _check_book(rule: str, top: int, quantiles: int, hold: int) -> None:
    if rule not in get_args(Rule):
        raise InputError(f"rule must be one of {', '.join(get_args(Rule))}, not {rule!r}.")
    if top and rule not in RANKED:
        raise InputError(f"top needs the rule {' or '.join(RANKED)}, not {rule}.")
    for name, value, least in (("top", top, 0), ("quantiles", quantiles, 2), ("hold", hold, 1)):
        if not (isinstance(value, int | np.integer) and least <= value <= 10**9):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def _check_options(
    cost: float,
    hold_costs: tuple[float, float],
    settings_tried: int,
    periods_per_year: float | None,
) -> None:
    if np.shape(hold_costs) != (2,):
        raise InputError("hold_costs must be two costs: to buy and to sell.")
    if not all(0 <= each < 1 for each in (cost, *hold_costs)):
        raise InputError("A cost must be at least 0 and below 1: 0.0001 is 0.01% a side.")
    if not 1 <= settings_tried < np.inf:
        raise InputError("settings_tried must be a finite count of at least 1.")
    if periods_per_year is not None and not 0 < periods_per_year < np.inf:
        raise InputError("periods_per_year must be above 0.")
