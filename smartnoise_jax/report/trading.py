"""The backtest's tables and figures."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.ticker import NullFormatter

from smartnoise_jax.evaluation.book import RANKED
from smartnoise_jax.experiment.store.files import EQUITY
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.trading import ALL_SYMBOLS, Repriced, bars_held
from smartnoise_jax.report.chart import Chart, line_panels
from smartnoise_jax.report.labels import arm_name
from smartnoise_jax.report.looks import Look
from smartnoise_jax.report.sentences import fill_rule
from smartnoise_jax.report.table import Table, by_arm_table
from smartnoise_jax.wording import counted

_EQUITY_POINTS = 600
_HOLD = Look("Buy and hold", colour="black")
# Each maps a key of the backtest's summary to its column's heading and format.
_PRICE_SCORES = {
    "mape": ("MAPE", ".2%"),
    "r": ("R", ".4f"),
    "theil_u": ("Theil U1", ".4f"),
    "annual_return": ("return a year", "+.1%"),
    "hold_annual_return": ("buy and hold", "+.1%"),
    "sharpe": ("Sharpe", "+.2f"),
}
_TRADING = {
    "total_return": ("total return", "+.1%"),
    **{key: _PRICE_SCORES[key] for key in ("annual_return", "hold_annual_return", "sharpe")},
    "sharpe_low": ("Sharpe low", "+.2f"),
    "sharpe_high": ("Sharpe high", "+.2f"),
    "deflated_sharpe": ("deflated Sharpe", ".2f"),
    "max_drawdown": ("drawdown", ".1%"),
    "net_exposure": ("net exposure", "+.0%"),
    "turnover": ("turnover", ",.1f"),
    "break_even_cost": ("break-even cost", ".3%"),
}
_BRIEF = (
    "annual_return",
    "sharpe",
    "sharpe_low",
    "sharpe_high",
    "net_exposure",
    "turnover",
    "break_even_cost",
)


def prices_table(run: Run) -> Table | None:
    if not run.task.is_level:
        return None
    caption = (
        "MAPE, R and Theil's U1 (0 is perfect, 1 the worst) compare price levels, so "
        "tomorrow-equals-today scores well on them: read each against no_skill. Returns are the "
        f"seed ensemble's, {_terms_of_trade(run)}."
    )
    return _trading_table(run, "prices", "Price scores and returns", caption, _PRICE_SCORES)


def backtest_table(run: Run, is_brief: bool = False) -> Table | None:
    caption = (
        f"The seed ensemble trades {_book(run)} in the test period, {_terms_of_trade(run)}. Low "
        "and high bound the Sharpe ratio at 95%. Net exposure is longs less shorts, and turnover "
        f"is in books a year. At the break-even cost, the gain over {_rival(run)} is gone."
    )
    if is_brief:
        columns = {key: _TRADING[key] for key in _BRIEF}
        return _trading_table(run, "backtest", "Backtest", caption, columns)
    caption += (
        " Deflated Sharpe is the confidence that it beats the luckiest of the settings tried."
    )
    return _trading_table(run, "backtest", "Backtest", caption, _TRADING)


def cost_table(run: Run) -> Table | None:
    rows = {
        arm_name(run, arm): {f"{100 * cost:g}%": sharpe for cost, sharpe in own.items()}
        for arm, own in _curves(run, "sharpe_by_cost").items()
    }
    caption = "The Sharpe ratio at each cost of one side of a trade."
    return by_arm_table("costs", "Sharpe ratio by cost", caption, rows, "+.2f")


def delay_table(run: Run) -> Table | None:
    rows = {
        arm_name(run, arm): {counted(delay, "bar"): sharpe for delay, sharpe in own.items()}
        for arm, own in _curves(run, "sharpe_by_delay").items()
    }
    caption = "The Sharpe ratio after costs, if every order is filled so much later."
    return by_arm_table("delays", "Sharpe ratio by delay", caption, rows, "+.2f")


def symbols_table(run: Run) -> Table | None:
    caption = "Each symbol has its own models, and is traded alone."
    columns = _PRICE_SCORES | {"max_drawdown": _TRADING["max_drawdown"]}
    return _trading_table(run, "symbols", "By symbol", caption, columns, by_symbol=True)


def _curves(run: Run, key: str) -> dict[str, pd.Series]:
    summaries = {arm: own[ALL_SYMBOLS] for arm, own in run.results["backtest"].items()}
    return {arm: pd.Series(dict(own[key])) for arm, own in summaries.items() if key in own}


def _book(run: Run) -> str:
    terms = run.config.backtest
    book = terms.rule.replace("_", "/")
    if terms.rule in RANKED:
        size = counted(terms.top, "symbol") if terms.top else f"1/{terms.quantiles} of the symbols"
        side = ", long only" if terms.rule == "long_only" else " against the bottom"
        book = f"the top {size}{side}"
    hold = bars_held(run.config)
    return book + (f", holding each date's book for {hold:,} bars," if hold > 1 else "")


def _rival(run: Run) -> str:
    return "cash" if run.config.backtest.rule == "market_neutral" else "buy and hold"


def _terms_of_trade(run: Run) -> str:
    return f"paying {100 * run.config.backtest.cost:g}% a side and filled {fill_rule(run)}"


def _trading_table(
    run: Run,
    name: str,
    title: str,
    caption: str,
    columns: dict[str, tuple[str, str]],
    by_symbol: bool = False,
) -> Table | None:
    rows = [
        {"arm": arm_name(run, arm)}
        | ({"symbol": group.removeprefix("symbol ")} if by_symbol else {})
        | {heading: summary[key] for key, (heading, _) in columns.items() if key in summary}
        for arm, groups in run.results["backtest"].items()
        for group, summary in groups.items()
        if group.startswith("symbol ") == by_symbol
    ]
    return Table(name, title, caption, pd.DataFrame(rows), dict(columns.values())) if rows else None


def equity_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    if not run.results["backtest"]:
        return
    lines: dict[Look, pd.Series] = {}
    equity = _equity(run)
    for name in run.results["backtest"]:
        own = equity[equity["arm"] == name]
        # Thinned from the end, so that the last point is the table's total.
        own = own.set_index("timestamp").iloc[:: -math.ceil(len(own) / _EQUITY_POINTS)].iloc[::-1]
        lines |= {looks[name]: own["equity"], _HOLD: own["hold"]}
    figure = line_panels(lines, "", "value of 1", _HOLD)
    lowest, highest = pd.concat(lines.values()).agg(["min", "max"])
    if is_log := bool(lowest > 0 and highest > 20 * lowest):
        axes = figure.axes[0]
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the default needs mathtext
        axes.yaxis.set_minor_formatter(NullFormatter())
    caption = (
        "What 1 becomes by trading each arm's forecasts, after costs"
        + (", on a logarithmic scale" if is_log else "")
        + f". An arm has earned something only if it ends above {_rival(run)}, and one path "
        "is much luck: see the Sharpe ratio's interval."
    )
    yield Chart("equity", "Equity", caption, figure)
    if costs := _curves(run, "sharpe_by_cost"):
        lines = {looks[arm]: own.set_axis(100 * own.index) for arm, own in costs.items()}
        caption = "A line that falls steeply trades much for what it earns."
        figure = line_panels(lines, "cost of one side, %", "Sharpe ratio")
        yield Chart("costs", "Sharpe ratio by cost", caption, figure)
        lines = {looks[arm]: own for arm, own in _curves(run, "sharpe_by_delay").items()}
        caption = "A gain that is gone a bar later hangs on the fill, or on a leak."
        figure = line_panels(lines, "bars late", "Sharpe ratio")
        yield Chart("delays", "Sharpe ratio by delay", caption, figure)


def _equity(run: Run) -> pd.DataFrame:
    if isinstance(run, Repriced):
        return run.equity
    with run.file(EQUITY) as path:
        return pd.read_parquet(path)
