import copy
import dataclasses

import numpy as np
import pytest

from smartnoise_jax.evaluation.verdict import compare
from smartnoise_jax.report.judged import Judged
from smartnoise_jax.report.looks import Look
from smartnoise_jax.report.screen import Screen
from smartnoise_jax.report.terminal import print_run
from smartnoise_jax.tasks import metric_named


@pytest.fixture
def printed(capsys, monkeypatch):
    def print_at(run, columns=80):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_run(run)
        return capsys.readouterr().out

    return print_at


def prose(text):
    return " ".join(text.split())


def row_of(text, label):
    line = next(line for line in text.splitlines() if line.startswith(f"{label} "))
    return line.removeprefix(label).split()


def test_nothing_beats_no_skill_on_a_random_walk_though_accuracy_is_high(trend_run, printed):
    text = printed(trend_run)
    assert text.startswith("Nothing beats no_skill.\n")
    assert float(row_of(text, "glm")[1]) > 0.7
    assert "no predictable direction (null/): Nothing beats no_skill." in prose(text)


@pytest.mark.parametrize("columns", [30, 80, 200])
def test_no_number_is_cut_at_any_width(grid_run, printed, columns):
    arm = grid_run.arm("lstm_white")
    splits = ("train", "test", "test_spread")
    expected = [f"{arm[s][metric]:.4f}" for metric in ("accuracy", "log_loss") for s in splits]
    gap = arm["test"]["log_loss"] - arm["train"]["log_loss"]
    table = printed(grid_run, columns).partition("Arms\n")[2]
    assert row_of(table, "lstm_white") == [*expected, f"{gap:+.4f}", "2/2"]


def test_everything_but_paths_fits_80_columns(grid_run, price_run, trend_run, printed):
    for run in (grid_run, price_run, trend_run):
        lines = printed(run).partition("Run folder:")[0].splitlines()
        assert max(map(len, lines)) <= 80


def test_diverged_seeds_caps_and_what_was_left_out_are_named(grid_run, printed):
    text, data = prose(printed(grid_run)), grid_run.results["data"]
    assert "lstm_white diverged" in text
    assert "seed 1 (noise.sd=2.0, train.learning_rate=1000000.0)" in text
    assert f"too little history ({data['windows_left_out']['too little history']})" in text
    test = data["windows"]["test"]
    assert f"{test['scored']} of {test['used']} test windows: whole dates were sampled" in text
    assert "evaluate.max_windows=0 gives one" in text


def test_a_price_forecast_shows_its_returns_and_marks_the_leak(price_run, printed):
    before, _, prices = printed(price_run).partition("Price scores and returns")
    summary = price_run.results["backtest"]["wavelet_rule_leaky"]["all"]
    cells = row_of(prices, "wavelet_rule_leaky (leaky)")
    assert (cells[0], cells[3]) == (f"{summary['mape']:.2%}", f"{summary['annual_return']:+.1%}")
    assert "Leaky on purpose: wavelet_rule_leaky." in before


def test_the_users_text_cannot_steer_the_terminal(grid_run, price_run, printed):
    text = printed(price_run)
    assert "\x1b" not in text
    assert "[b]\\x1b[2J/report.html" in text
    results = copy.deepcopy(grid_run.results)
    results["arms"]["lstm_white"]["settings"][0] = {"key": "[/b]:cat:"}
    assert "key=[/b]:cat:" in printed(dataclasses.replace(grid_run, results=results))


def test_the_verdict_answers_both_questions_in_ten_lines(noise_run, printed):
    verdict = printed(noise_run).partition("\n\n")[0]
    assert len(verdict.splitlines()) <= 10
    assert prose(verdict).startswith(noise_run.results["verdict"]["headline"])
    assert "Does training with noise help? Too close to call. mlp_white against mlp:" in prose(
        verdict
    )


def test_a_verdict_on_many_arms_with_long_names_keeps_to_ten_lines(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names = [f"model_number_{n}{end}" for n in range(9) for end in ("", "_dominant_shuffle")]
    losses = np.random.default_rng(0).uniform(size=(18, 500)) + np.arange(18)[:, None] / 99
    primary = [(names[1], names[0]), (names[3], names[2])]
    verdict = compare(dict(zip(names, losses, strict=True)), None, metric="mse", primary=primary)
    Screen().verdict(Judged(verdict, {name: Look(name) for name in names}, metric_named("mse")))
    printed = capsys.readouterr().out
    assert len(printed.strip().splitlines()) == 10
    assert printed.count("?") == 2
