import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from smartnoise_jax.evaluation.metrics import LOSS, Truth, price_scores, window_scores


def test_direction_matches_scikit_learn_for_every_seed():
    rng = np.random.default_rng(0)
    target, forecasts = rng.integers(2, size=300), rng.uniform(0.01, 0.99, (3, 300))
    scores = window_scores(Truth("direction", target), forecasts)
    for forecast, loss, hits in zip(forecasts, scores["log_loss"], scores["accuracy"], strict=True):
        assert loss.mean() == pytest.approx(metrics.log_loss(target, forecast))
        assert hits.mean() == pytest.approx(metrics.accuracy_score(target, forecast > 0.5))


def test_a_certain_miss_is_finite_and_no_call_earns_half():
    scores = window_scores(Truth("direction", np.array([1, 0, 1])), np.array([0.0, 1.0, 0.5]))
    assert np.isfinite(scores["log_loss"]).all()
    assert scores["accuracy"].tolist() == [0, 0, 0.5]


def test_value_matches_scikit_learn():
    target, forecast, now = np.random.default_rng(1).normal(size=(3, 300))
    scores = window_scores(Truth("value", target, now, 2.0), forecast)
    assert scores["mse"].mean() == pytest.approx(metrics.mean_squared_error(target, forecast) / 4)
    expected = metrics.accuracy_score(target > now, forecast > now)
    assert scores["accuracy"].mean() == pytest.approx(expected)


@pytest.mark.parametrize("task", LOSS)
def test_the_deciding_loss_comes_first(task):
    assert next(iter(window_scores(Truth(task, np.ones(2)), np.full(2, 0.3)))) == LOSS[task]


def test_price_scores_match_references():
    target, forecast = np.random.default_rng(2).uniform(90, 110, (2, 300))
    size = np.linalg.norm
    assert price_scores(target, forecast) == pytest.approx(
        {
            "mape": metrics.mean_absolute_percentage_error(target, forecast),
            "r": stats.pearsonr(target, forecast).statistic,
            "theil_u": size(target - forecast) / (size(target) + size(forecast)),
        }
    )
    assert price_scores(target, np.full(300, 100.0))["r"] == 0
