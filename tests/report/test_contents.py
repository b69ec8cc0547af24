"""The numbers in the report's tables and figures."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.report.chart import house_style
from smartnoise_jax.report.curves import by_seed, curve_charts, read_curves
from smartnoise_jax.report.forecasts import calibration, forecast_charts
from smartnoise_jax.report.forest import forest_charts, verdict_charts
from smartnoise_jax.report.grids import grid_charts
from smartnoise_jax.report.labels import looks_of
from smartnoise_jax.report.noise import covariance, noise_charts
from smartnoise_jax.report.sentences import judged_run
from smartnoise_jax.report.table import Table
from smartnoise_jax.report.trading import equity_charts


@pytest.fixture(autouse=True)
def styled():
    with house_style():
        yield


def lines_of(chart):
    return {
        label.get_text(): line
        for axes in chart.figure.axes
        for label, line in zip(axes.get_legend().texts, axes.lines, strict=False)
    }


def test_the_chosen_setting_has_its_arms_scores_and_a_diverged_one_has_none(grid_run):
    table, arm = pd.read_csv(grid_run.folder / "tables/settings.csv"), grid_run.arm("lstm_white")
    assert list(table["chosen"].fillna("")) == ["yes", "", ""]
    assert table["validation loss"][0] == pytest.approx(arm["validation"]["log_loss"])
    assert table["test accuracy"][0] == pytest.approx(arm["test"]["accuracy"])
    assert np.isnan(table["test loss"][2])
    assert set(read_curves(grid_run, "lstm_white")["setting"]) == {0, 1}


def test_the_heat_map_puts_each_loss_under_its_setting(grid_run):
    axes = next(grid_charts(grid_run, looks_of(grid_run))).figure.axes[0]
    losses = grid_run.arm("lstm_white")["scores"]["stopped"]["validation"]["log_loss"]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0.5", "2.0"]
    expected = [[np.mean(losses[0]), np.nan], [np.mean(losses[1]), np.nan]]
    np.testing.assert_allclose(axes.images[0].get_array().filled(np.nan), expected)


def bars_of(chart):
    lines = chart.figure.axes[0].lines
    return [tuple(line.get_xdata()) for line in lines if line.get_linewidth() > 1.5]


def test_the_forest_draws_the_verdicts_intervals(price_run):
    chart = next(forest_charts(judged_run(price_run)))
    rows = [label.get_text() for label in chart.figure.axes[0].get_yticklabels()]
    assert rows == ["against No-skill rule", "Linear model", "Wavelet rule (leaky)"]
    deciding = [d for d in price_run.results["verdict"]["differences"] if d["decides"]]
    assert bars_of(chart) == [(d["low"], d["high"]) for d in deciding]


def test_the_first_figure_has_the_primary_pairs_in_per_cent(noise_run):
    primary = [d for d in noise_run.results["verdict"]["differences"] if d["primary"]]
    assert [[d["arm"], d["against"]] for d in primary] == [*noise_run.results["questions"].values()]
    assert noise_run.results["questions"]["noise"] == ["mlp_white", "mlp"]
    (chart,) = verdict_charts(judged_run(noise_run))
    assert bars_of(chart) == [(d["percent_low"], d["percent_high"]) for d in primary]


def test_an_arm_has_one_colour_in_every_figure(noise_run):
    looks = looks_of(noise_run)
    assert len({look.colour for look in looks.values()}) == len(looks)
    own = looks["mlp_white"]
    lines = [lines_of(chart)[own.label] for chart in forecast_charts(noise_run, looks)]
    lines += next(curve_charts(noise_run, looks)).figure.axes[1].lines
    lines.append(next(noise_charts(noise_run, looks)).figure.axes[0].lines[1])
    lines.append(next(verdict_charts(judged_run(noise_run))).figure.axes[0].lines[2])
    assert {line.get_color() for line in lines} == {own.colour}


def test_the_noise_that_is_shown_is_the_one_that_was_used(noise_run):
    with np.load(noise_run.folder / "noise_sample.npz") as saved:
        assert list(saved) == ["arm mlp_white"]
        clean, noisy = saved["arm mlp_white"].astype(float)
    assert (noisy - clean)[:, -1].std() == pytest.approx(0.4 * 1.25, rel=0.1)


def test_accuracy_over_time_averages_to_the_tables(trend_run):
    line = lines_of(next(forecast_charts(trend_run, looks_of(trend_run))))[
        "Linear model"
    ].get_ydata()
    assert len(line) == 12
    assert line.mean() == pytest.approx(trend_run.arm("glm")["test"]["accuracy"], abs=0.002)


def test_equity_ends_at_the_backtests_total(price_run):
    lines = lines_of(next(equity_charts(price_run, looks_of(price_run))))
    summary = price_run.results["backtest"]["wavelet_rule_leaky"]["all"]
    for label, key in (("Wavelet rule (leaky)", ""), ("Buy and hold", "hold_")):
        assert lines[label].get_ydata()[-1] == pytest.approx(1 + summary[f"{key}total_return"])


def test_calibration_shows_overconfidence():
    rng = np.random.default_rng(0)
    forecast = rng.uniform(size=100_000)
    rose = rng.uniform(size=100_000) < 0.25 + forecast / 2
    curve = calibration(forecast, rose)
    np.testing.assert_allclose(curve, 0.25 + np.arange(0.05, 1, 0.1) / 2, atol=0.015)
    constant = calibration(np.full(4, 0.5), np.array([0, 1, 1, 1]))
    assert constant.to_dict() == {0.5: 0.75}


def test_a_fold_that_stopped_keeps_its_last_loss():
    curves = pd.DataFrame(
        {"seed": 0, "fold": [0, 0, 1, 1, 1], "epoch": [0, 1, 0, 1, 2], "train": [9, 7, 3, 2, 1.0]}
    )
    assert by_seed(curves, "train")[0].tolist() == [6, 4.5, 4]


def test_covariance_is_along_the_axis_asked_for():
    level = np.random.default_rng(0).normal(size=(20_000, 1, 2)) * [1, 3**0.5] + 5
    windows = level.repeat(3, axis=1)
    np.testing.assert_allclose(covariance(windows, 1), np.ones((3, 3)))
    np.testing.assert_allclose(covariance(windows, 2), np.diag([0.5, 1.5]), atol=0.03)
    assert not covariance(0 * windows, 2).any()


def test_a_long_table_is_cut_for_reading_and_whole_as_csv(tmp_path):
    frame = pd.DataFrame({"arm": "[a_b<", "gain": [1e50, None, *[0.125] * 98]})
    table = Table("long", "", "", frame, {"gain": ".1%"})
    assert table.cells(3)["gain"].tolist() == ["1.0e+52%", "-", "12.5%"]
    assert "tables/long.csv has all 100" in table.note()
    table.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "long.csv")) == 100
    assert "{[}a\\_b\\textless{} & 12.5\\% \\\\" in (tmp_path / "long.tex").read_text()
