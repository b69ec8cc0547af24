import numpy as np
import pandas as pd
import pytest
from scipy import stats

import smartnoise_jax as sn
from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.data.synthetic import planted_factor


@pytest.mark.filterwarnings("ignore:::alphalens")
@pytest.mark.parametrize(("horizon", "quantiles"), [(1, 5), (5, 3)])
def test_the_scores_are_those_of_alphalens(horizon, quantiles):
    from alphalens import performance, utils  # slow to import

    bars = planted_factor(120, 41, 0.2).set_index(["timestamp", "symbol"])
    prices, rng = bars["close"].unstack(), np.random.default_rng(0)
    factor = bars["factor"].round(1).mask(rng.random(len(bars)) < 0.1).sort_index()  # with ties
    theirs = utils.get_clean_factor_and_forward_returns(
        factor, prices, quantiles=quantiles, periods=(horizon,), filter_zscore=None, max_loss=1
    )
    returns = (prices.shift(-horizon) / prices - 1).stack()[factor.index]
    dates = factor.index.get_level_values(0)
    ours = sn.score_factor(factor, returns, dates, quantiles=quantiles)

    ic = performance.factor_information_coefficient(theirs).iloc[:, 0]
    np.testing.assert_allclose(ours.by_date["rank_ic"], ic, atol=1e-12)
    assert ours.summary["rank_icir"] == pytest.approx(ic.mean() / ic.std())
    by_quantile = performance.mean_return_by_quantile(theirs)[0].iloc[:, 0]
    np.testing.assert_allclose(ours.summary["quantile_returns"], by_quantile, atol=1e-12)
    pearson = theirs.groupby(level=0).apply(lambda own: own["factor"].corr(own.iloc[:, 0]))
    np.testing.assert_allclose(ours.by_date["ic"], pearson, atol=1e-12)


@pytest.mark.parametrize("ties", ["average", "min", "max"])
def test_ranks_within_dates_are_those_of_pandas(ties):
    rng = np.random.default_rng(0)
    dates, values = rng.integers(0, 40, 500), pd.Series(rng.integers(0, 9, 500), dtype=float)
    values = values.mask(rng.random(500) < 0.2)
    found = CrossSections(dates).ranks(values.to_numpy(), ties)
    np.testing.assert_array_equal(found, values.groupby(dates).rank(ties))


def test_the_verdict_counts_each_date_once_and_no_move_of_the_market():
    rng = np.random.default_rng(0)
    dates = np.repeat(np.arange(200), rng.integers(3, 60, 200))
    factor = rng.normal(size=len(dates))
    returns = 0.1 * factor + rng.normal(size=len(dates))
    by_date = [stats.spearmanr(factor[dates == n], returns[dates == n])[0] for n in range(200)]
    forecasts = {"no_skill": np.zeros(len(dates)), "mine": factor}
    found = sn.compare(forecasts, returns + 9 * rng.normal(size=200)[dates], dates, task="ranking")
    known = sn.compare({"no_skill": np.zeros(200), "mine": by_date}, None, range(200), metric="x")
    first, second = found.differences[0], known.differences[0]
    assert (first.low, first.high) == pytest.approx((second.low, second.high))
    assert (found.headline, first.metric, first.percent) == (
        "mine beats no_skill.",
        "rank_ic",
        None,
    )
    with pytest.raises(sn.InputError, match="needs dates"):
        sn.compare(forecasts, returns, task="ranking")


def test_a_factor_that_says_nothing_scores_0_and_too_few_symbols_are_refused():
    summary = sn.score_factor(np.full(6, 0.1), np.arange(6) / 9, [1, 1, 1, 2, 2, 2]).summary
    assert (summary["rank_ic"], summary["ic"], summary["icir"]) == (0, 0, None)
    with pytest.raises(sn.InputError, match="3 symbols"):
        sn.score_factor([1, 2, np.nan], [1, 2, 3], [1, 1, 1])
