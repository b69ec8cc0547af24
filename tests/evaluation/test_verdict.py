import dataclasses
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import smartnoise_jax as sn
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import compare, default_pairs

WINDOWS = 1200
DATES = np.arange(WINDOWS) // 2
CHANCE = np.random.default_rng(0).uniform(0.1, 0.9, WINDOWS)
ROSE = np.random.default_rng(1).uniform(size=WINDOWS) < CHANCE
COIN = np.full(WINDOWS, 0.5)


def model(seed, seeds=6):
    return CHANCE + np.random.default_rng(seed).uniform(-0.09, 0.09, (seeds, WINDOWS))


def margin(difference):
    return difference.high - difference.estimate


def of_losses(first, second, dates=DATES, **options):
    return compare({"b": second, "a": first}, None, dates, task="reconstruction", **options)


def test_estimates_match_scikit_learn():
    ours, theirs = model(2), model(3)
    verdict = compare({"lstm": theirs, "lstm_paper": ours}, ROSE, DATES)
    score = {
        "log_loss": lambda p: metrics.log_loss(ROSE, p),
        "accuracy": lambda p: metrics.accuracy_score(ROSE, p > 0.5),
    }
    assert [d.decides for d in verdict.differences] == [True, False, False, False]
    for d in verdict.differences:
        rows = [p if d.model == "single" else [p.mean(axis=0)] for p in (ours, theirs)]
        first, second = (np.mean([score[d.metric](row) for row in each]) for each in rows)
        assert d.estimate == pytest.approx(first - second, abs=1e-12)


def test_the_headline_says_so_when_the_noise_does_worse():
    verdict = compare({"lstm": model(2), "lstm_paper": 1 - model(3)}, ROSE, DATES)
    assert verdict.headline == "lstm beats lstm_paper."


def test_a_real_gain_is_better_in_loss_and_accuracy_and_survives_json():
    verdict = compare({"no_skill": COIN, "lstm": model(2), "lstm_paper": model(3)}, ROSE, DATES)
    assert {d.outcome for d in verdict.differences if d.against == "no_skill"} == {"better"}
    headline = "lstm and lstm_paper beat no_skill; lstm_paper does not detectably beat lstm."
    assert verdict.headline == headline
    assert verdict.sentences[0].startswith("lstm is better than no_skill: log loss -0.1")
    assert "single seed's model" in str(verdict)
    assert verdict.comparisons == 12
    saved = dataclasses.asdict(verdict)
    assert json.loads(json.dumps(saved, allow_nan=False)) == saved


def test_headlines_when_nothing_wins_and_when_names_are_unknown():
    verdict = compare({"no_skill": CHANCE, "majority": COIN}, ROSE, DATES)
    assert verdict.headline == "Nothing beats no_skill."
    assert {(d.model, d.outcome) for d in verdict.differences} == {("single", "worse")}
    assert compare({"a": CHANCE, "b": COIN}, ROSE, DATES).headline == "a beats b."
    assert compare({"a": CHANCE}, ROSE, DATES).headline == "Nothing to compare."


def test_default_pairs():
    assert default_pairs(["a", "a_b", "c"]) == [("a_b", "a"), ("c", "a"), ("c", "a_b")]
    assert default_pairs(["lstm", "lstm_white", "lstm_paper"]) == [
        ("lstm_white", "lstm"),
        ("lstm_paper", "lstm"),
        ("lstm_paper", "lstm_white"),
    ]
    assert default_pairs(["a", "b", "c"]) == [("b", "a"), ("c", "a"), ("c", "b")]


def test_seed_noise_alone_gives_the_paired_t_interval():
    first, second = np.random.default_rng(4).uniform(1, 2, (2, 5))
    every_date = np.ones(WINDOWS)
    (found,) = of_losses(np.outer(first, every_date), np.outer(second, every_date)).differences
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )


def test_copies_of_a_symbol_and_row_order_add_no_evidence():
    rng = np.random.default_rng(6)
    first, second = rng.uniform(size=(2, 700))
    days = pd.date_range("2020-01-01", periods=700, tz="UTC")
    rows = rng.permutation(np.tile(np.arange(700), 5))
    (alone,) = of_losses(first, second, days).differences
    (copied,) = of_losses(first[rows], second[rows], days[rows]).differences
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high))


def test_a_period_shorter_than_a_label_or_of_two_dates_is_too_little_data():
    verdict = compare({"no_skill": COIN, "lstm": model(2)}, ROSE, DATES, overlap=601)
    assert {(d.outcome, d.low) for d in verdict.differences} == {("too little data", None)}
    assert "needs 601 distinct dates" in str(verdict)
    assert "too little data" in compare({"a": [0.2], "b": [0.7]}, [1], ["2020"]).headline
    nearly_one_date = np.maximum(np.arange(WINDOWS) - 1150, 0)
    assert "most rows here are on one or two" in str(of_losses(CHANCE, COIN, nearly_one_date))


def test_identical_arms_and_rounding_are_no_difference():
    same = compare({"a": model(2), "b": model(2)}, ROSE, DATES)
    assert "they score the same" in same.sentences[0]
    rounded = of_losses(np.full(WINDOWS, 0.1), np.full(WINDOWS, 0.1, np.float32))
    assert {d.outcome for d in same.differences + rounded.differences} == {
        "no detectable difference"
    }


def test_a_diverged_seed_leaves_both_sides_of_the_pair_and_is_named():
    ours, theirs = model(2), model(3)
    without = compare({"a": theirs[1:], "b": ours[1:]}, ROSE, DATES)
    ours[0, 17] = np.nan
    verdict = compare({"a": theirs, "b": ours}, ROSE, DATES)
    assert verdict.differences == without.differences
    assert verdict.diverged == {"b": [0]}
    assert "b diverged on 1 of 6 seeds" in str(verdict)
    ours[1:-1] = np.inf
    assert compare({"a": theirs, "b": ours}, ROSE, DATES).differences[0].high is None
    ours[-1] = np.nan
    assert compare({"a": theirs, "b": ours}, ROSE, DATES).sentences == [
        "b cannot be compared with a: every seed of b diverged."
    ]


def test_arms_with_different_numbers_of_seeds_keep_them_all():
    first, second = model(2, seeds=3), model(3, seeds=7)
    (found,) = of_losses(first, second).differences
    assert found.estimate == pytest.approx(first.mean() - second.mean())


def test_values_are_scaled_and_have_accuracy_only_with_now():
    arms = {"persistence": COIN, "mine": CHANCE + 0.01}
    found = compare(arms, CHANCE, DATES, task="value", now=COIN, scale=0.5).differences
    assert [(d.metric, d.outcome) for d in found] == [("mse", "better"), ("accuracy", "better")]
    (unscaled,) = compare(arms, CHANCE, DATES, task="value").differences
    assert found[0].estimate == pytest.approx(4 * unscaled.estimate)


def test_a_choice_on_validation_widens_only_the_part_from_seeds():
    def width(first, **options):
        return margin(of_losses(first, CHANCE / 2, **options).differences[0])

    fixed, seeded = model(2)[0], model(2) + np.linspace(0, 0.02, 6)[:, None]
    assert width(fixed, settings_tried=20) == width(fixed)
    assert width(seeded) < width(seeded, settings_tried={"a": 20})
    assert width(seeded, settings_tried=20) < width(seeded, settings_tried=20, chosen_on="test")


def test_a_primary_pair_keeps_its_own_interval_among_any_others():
    arms = {"a": COIN, "b": CHANCE, "c": model(2), "d": model(3)}
    alone = compare(arms, ROSE, DATES, pairs=[("b", "a")]).differences[0]
    among = compare(arms, ROSE, DATES, primary=[("b", "a"), ("c", "d")]).differences
    assert alone == among[0]
    assert [(d.arm, d.against) for d in among if d.primary] == [("b", "a"), ("c", "d")]
    assert sum(d.decides for d in among) == 6  # (d, c) is not compared again
    assert margin(alone) < margin(compare(arms, ROSE, DATES).differences[0])


def test_more_than_two_primary_pairs_share_the_level_of_two():
    arms = {"a": COIN} | {name: model(seed)[0] for seed, name in enumerate("bcde")}
    four = compare(arms, ROSE, DATES, primary=[(name, "a") for name in "bcde"] + [("a", "b")])
    assert (
        four.differences[0]
        == compare(arms, ROSE, DATES, pairs=[("b", "a")], level=0.025).differences[0]
    )


def test_other_metrics_and_ensembles_take_none_of_the_level():
    arms = {"a": model(2), "b": model(3), "c": model(4)}
    losses = {name: -np.log(np.where(ROSE, own, 1 - own)) for name, own in arms.items()}
    described = [d for d in compare(arms, ROSE, DATES).differences if d.decides]
    bare = compare(losses, None, DATES, metric="log_loss").differences
    assert list(map(margin, described)) == pytest.approx(list(map(margin, bare)))


def test_arms_that_are_alike_cost_less_than_unrelated_ones():
    base, first, *others = np.random.default_rng(9).normal(size=(9, WINDOWS))

    def width(arms):
        named = {"no_skill": base} | {f"arm{n}": own for n, own in enumerate(arms)}
        return margin(compare(named, None, metric="loss").differences[0])

    alike = width([first, *(first + 0.01 * own for own in others)])
    assert alike == pytest.approx(width([first]), rel=0.04)
    # Dunnett's critical value for eight arms against one control is 2.65.
    assert width([first, *others]) / width([first]) == pytest.approx(2.65 / 1.96, rel=0.03)


def test_a_leaky_arm_is_never_primary_nor_the_best():
    arms = {"no_skill": COIN, "cheat": 0.01 + 0.98 * ROSE}
    verdict = compare(arms, ROSE, DATES, leaky=["cheat"])
    assert (verdict.best, verdict.differences[0].primary) == (["no_skill"], False)
    with pytest.raises(InputError, match="leaky"):
        compare(arms, ROSE, DATES, leaky=["cheat"], primary=[("cheat", "no_skill")])


def test_differences_are_also_in_per_cent_of_a_positive_loss():
    (found,) = of_losses(1.5 + CHANCE, 5 * COIN).differences
    assert found.percent == pytest.approx(100 * (1.5 + CHANCE.mean() - 2.5) / 2.5)
    assert found.percent_high - found.percent == pytest.approx(40 * margin(found))
    assert of_losses([0.0] * 4, [1, 1, 1, 9], None).differences[0].percent_low == -100
    assert of_losses(CHANCE, -COIN).differences[0].percent is None


def test_without_dates_the_interval_is_students_and_the_order_of_rows_is_nothing():
    rng = np.random.default_rng(10)
    classes = np.repeat(np.arange(3), 60)
    scores = rng.normal(size=(3, 4, 180, 3)) + np.eye(3)[classes] * (1 + classes[:, None])
    arms = dict(zip("abc", np.exp(scores) / np.exp(scores).sum(-1, keepdims=True), strict=True))
    order = rng.permutation(180)
    by_class = compare(arms, classes, task="class")
    mixed = compare({n: own[:, order] for n, own in arms.items()}, classes[order], task="class")
    assert list(map(margin, mixed.differences)) == pytest.approx(
        list(map(margin, by_class.differences)), rel=1e-4
    )
    assert (mixed.unit, mixed.count, mixed.best) == ("example", 180, by_class.best)
    first, second = (-np.log(arms[name][0, np.arange(180), classes]) for name in "ba")
    found = compare({"a": arms["a"][0], "b": arms["b"][0]}, classes, task="class").differences[0]
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("task", ["value", "forecast"])
def test_vector_targets_are_scored_where_they_are_known(task):
    rng = np.random.default_rng(11)
    target = rng.normal(size=(200, 6, 2))
    arms = {"a": target + rng.normal(size=target.shape)}
    arms["b"] = target + rng.normal(size=(3, *target.shape)) / 2
    target[::3, 2:] = arms["a"][::3, 2:] = np.nan
    verdict = compare(arms, target, np.arange(200), task=task, metric="mae", scale=[1.0, 2.0])
    errors = {name: abs(own - target) / [1, 2] for name, own in arms.items()}
    for name, own in errors.items():
        assert verdict.scores[name]["mae"] == pytest.approx(np.nanmean(own, axis=(-1, -2)).mean())
    assert verdict.sentences[0].startswith("b is better than a: absolute error")
    assert {(d.metric, d.model) for d in verdict.differences} == {
        (metric, kind) for metric in ("mae", "mse") for kind in ("single", "ensemble")
    }


def test_a_loss_of_ones_own_may_be_a_function_a_metric_or_numbers():
    rng, levels = np.random.default_rng(12), np.array([0.1, 0.9])
    target = rng.normal(size=WINDOWS)
    right = np.tile(stats.norm.ppf(levels), (WINDOWS, 1))
    arms = {"narrow": right / 3, "right": right}

    def pinball(quantiles, outcome):
        error = outcome[:, None] - quantiles
        return np.maximum(levels * error, (levels - 1) * error)

    own = sn.Metric("pinball", "pinball", lambda f, truth: pinball(f, truth.target))
    losses = {name: pinball(quantiles, target).mean(axis=1) for name, quantiles in arms.items()}
    verdicts = [
        compare(arms, target, DATES, metric=m) for m in (pinball, {"pinball": pinball}, own)
    ]
    verdicts.append(compare(losses, None, DATES, metric="pinball"))
    assert len({verdict.sentences[0] for verdict in verdicts}) == 1
    assert verdicts[0].sentences[0].startswith("right is better than narrow: pinball -0.0")
    expected = np.mean(
        [metrics.mean_pinball_loss(target, right[:, n], alpha=levels[n]) for n in (0, 1)]
    )
    assert verdicts[0].scores["right"]["pinball"] == pytest.approx(expected)


def test_a_gain_may_decide():
    verdict = compare({"a": 1 - CHANCE, "b": CHANCE, "c": COIN}, ROSE, DATES, metric="accuracy")
    assert (verdict.headline, verdict.best) == ("b beats a and c.", ["b"])
    assert "higher is better" in str(verdict)


def test_memory_does_not_grow_with_seeds_times_dates():
    forecasts = np.random.default_rng(8).random((40, 100_000), np.float32)
    tracemalloc.start()
    compare({"a": forecasts, "b": forecasts[::-1]}, forecasts[0] > 0.5, np.arange(100_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < forecasts.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forecasts": {"a": COIN[1:], "b": COIN}}, "shaped"),
        ({"forecasts": {"a": COIN * 3, "b": COIN}}, "probabilities"),
        ({"target": CHANCE}, "0 or 1"),
        ({"target": CHANCE * np.nan}, "NaN"),
        ({"target": None}, "one number"),
        ({"dates": None, "overlap": 5}, "overlap needs dates"),
        ({"metric": "rmse"}, "metric must be one of"),
        ({"metric": lambda forecast, target: 0.5}, "a score for each"),
        ({"primary": ("a", "b")}, "list of pairs"),
        ({"forecasts": {}}, "from 1 to 200"),
        ({"dates": DATES * np.nan}, "missing"),
        ({"dates": []}, "at least one"),
        ({"task": "rank"}, "task"),
        ({"task": "value", "scale": 0}, "scale"),
        ({"overlap": 0}, "overlap"),
        ({"level": 5}, "level"),
        ({"pairs": [("a", "z")]}, "pair"),
        ({"settings_tried": 0}, "at least 1"),
        ({"settings_tried": {"z": 2}}, "not an arm"),
        ({"chosen_on": "train"}, "chosen_on"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"forecasts": {"a": COIN, "b": CHANCE}, "target": ROSE, "dates": DATES}
    with pytest.raises(InputError, match=message):
        compare(**good | change)


def test_the_headline_names_the_winner_of_a_primary_pair():
    forecasts = {"no_skill": COIN, "simple": (COIN + CHANCE) / 2, "mine": CHANCE}
    verdict = compare(forecasts, ROSE, DATES, primary=[("mine", "simple")])
    assert verdict.headline == "simple and mine beat no_skill; mine beats simple."
