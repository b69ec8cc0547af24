"""`compare`: scores the arms, gives each difference its level, and says what was found."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.sampling import Dated, Independent, Sampling
from smartnoise_jax.evaluation.times import rank_dates
from smartnoise_jax.evaluation.verdict import words
from smartnoise_jax.evaluation.verdict.arms import ScoredArm
from smartnoise_jax.evaluation.verdict.contrasts import Contrast, contrasts
from smartnoise_jax.evaluation.verdict.findings import Difference, Outcome, Verdict
from smartnoise_jax.evaluation.verdict.pairs import Pair, chosen_pairs
from smartnoise_jax.evaluation.verdict.scoring import Metrics, scoring_of
from smartnoise_jax.evaluation.verdict.together import shared_level, unbeaten
from smartnoise_jax.tasks import Task, task_named
from smartnoise_jax.tasks.metrics import Metric
from smartnoise_jax.wording import counted, listing

MOST_ARMS = 200
_MOST_PRIMARY = 2  # more than these share their level
# Other metrics and ensembles only describe. They have a small level of their own, beside `level`.
_DESCRIBING_SHARE = 0.1


def compare(
    forecasts: Mapping[str, ArrayLike],
    target: ArrayLike | None,
    dates: ArrayLike | None = None,
    *,
    task: str | Task | None = None,
    metric: Metrics = None,
    now: ArrayLike | None = None,
    scale: ArrayLike = 1.0,
    overlap: int = 1,
    primary: Sequence[Pair] | None = None,
    pairs: Sequence[Pair] | None = None,
    leaky: Collection[str] = (),
    settings_tried: int | Mapping[str, int] = 1,
    chosen_on: Literal["validation", "test"] = "validation",
    level: float = 0.05,
    seed: int = 0,
) -> Verdict:
    """Says which arms forecast better than which, beyond the luck of seeds and of the period.

    Each difference in mean score gets the interval ± t sqrt(V_period + V_seeds). A primary pair has
    all of `level`, and the other pairs share it through max-t. docs/reference/verdict.md has the
    method.

    Args:
        forecasts: arm -> `[seed, example, ...]`, or `[example, ...]` for an arm without seeds. A
            seed with any NaN or infinity has diverged, and is left out.
        target: `[example, ...]`. 0 or 1 for "direction", numbers for "value" and "forecast", and
            0..K-1 for "class", whose forecasts have a last axis of probabilities. Coming returns
            for "ranking", and variances for "volatility". None if the forecasts are each
            example's scores already.
        dates: `[example]`, in any order. None if the examples are independent.
        task: A name in `TASKS`, or a `Task`. By default it is "direction", or the one that has
            `metric`.
        metric: What decides, in place of the task's loss: a name, a `Metric`, a list of them, or
            `{name: function}`, where `function(forecast, target)` gives a loss an example.
        now: `[example]`, the last known value. With it, a value's direction is scored too.
        scale: What a value's errors are divided by: one number, or an array like the target.
        overlap: How many distinct dates one label spans.
        primary: The one or two `(arm, against)` that you set out to ask about before you saw these
            scores. By default the only pair, if there is only one.
        pairs: The other `(arm, against)` to compare; by default those of `default_pairs`.
        leaky: Arms that see the future. They are never primary, nor among the best.
        settings_tried: Of how many settings each arm is the best: one count, or arm -> count.
        chosen_on: The data that picked them. Validation shares its seeds with the test but not its
            dates, so only the seeds' luck is raised for the choice; "test" also divides the level.
        level: The chance of a false call: for each primary pair, and for the others together.
        seed: Of the draws behind max-t.

    Returns:
        A `Verdict`, which prints as a headline, a sentence a pair, and notes.

    >>> rng = np.random.default_rng(0)
    >>> chance = rng.uniform(size=2000)
    >>> rose = rng.uniform(size=2000) < chance
    >>> model = np.clip(chance + rng.normal(0, 0.02, (5, 2000)), 0.01, 0.99)
    >>> compare({"no_skill": np.full(2000, 0.5), "mine": model}, rose, np.arange(2000)).headline
    'mine beats no_skill.'
    """
    _check_options(forecasts, overlap, chosen_on, level)
    primary, pairs = chosen_pairs(list(forecasts), primary, pairs, leaky)
    tried = _checked_settings(settings_tried, forecasts)
    if dates is None:
        sampling: Sampling = _independent(forecasts, target, task, overlap)
        scoring = scoring_of(task, metric, target, now, scale, sampling.count)
    else:
        ranks, distinct = rank_dates(dates)
        scoring = scoring_of(task, metric, target, now, scale, len(ranks)).on_dates(ranks)
        sampling = Dated(np.arange(len(distinct)) if scoring.by_date else ranks, overlap)
    arms = {name: ScoredArm(name, own, scoring, sampling) for name, own in forecasts.items()}
    metrics, deciding = {own.name: own for own in scoring.metrics}, scoring.metrics[0]

    def kind(contrast: Contrast) -> str:
        if contrast.model != "single" or contrast.metric != deciding.name:
            return "describes"
        return "primary" if (contrast.arm, contrast.against) in primary else "other"

    has_ensembles = scoring.truth is not None
    found = [
        contrast
        for arm, against in (*primary, *pairs)
        for contrast in contrasts(arms[arm], arms[against], sampling, tried, has_ensembles)
    ]
    levels = {"primary": level * _MOST_PRIMARY / max(len(primary), _MOST_PRIMARY)} | {
        name: shared_level([own for own in found if kind(own) == name], share * level, seed)
        for name, share in (("other", 1), ("describes", _DESCRIBING_SHARE))
    }
    differences = []
    for own in found:
        looks = max(tried[own.arm], tried[own.against]) if chosen_on == "test" else 1
        own_level = levels[kind(own)] / looks
        differences.append(_judge(own, metrics[own.metric], kind(own), own_level, sampling.count))

    scores = {
        name: {key: own.mean for key, own in arm.scores("single", arm.finite).items()}
        for name, arm in arms.items()
        if arm.finite
    }
    sign = deciding.sign
    fair = sorted(scores.keys() - set(leaky), key=lambda n: (sign * scores[n][deciding.name], n))
    all_pairs = [
        contrast
        for arm, against in itertools.combinations(fair, 2)
        for contrast in itertools.islice(
            contrasts(arms[arm], arms[against], sampling, tried, False), 1
        )
    ]
    looks = max(tried.values()) if chosen_on == "test" else 1
    calls = [own.ranked for own in differences if own.decides and own.is_called]
    beaten = {loser for winner, loser in calls if winner in fair} - set(fair[:1])
    best = [n for n in unbeaten(fair, all_pairs, sign, level / looks, seed) if n not in beaten]

    notes = _arm_notes(list(arms.values()), tried, chosen_on)
    if sampling.shortage:
        notes.append(sampling.shortage)
    elif found:
        primary_level = levels["primary"] if primary else 0
        notes.append(words.promise(deciding.label, sign < 0, primary_level, level, len(pairs)))
        if dates is None:
            notes.append("The examples are taken as independent.")
    by_pair = words.by_pair(differences)
    return Verdict(
        headline=words.headline(differences, list(forecasts), best),
        sentences=[
            words.pair_sentence(by_pair[pair], deciding.label, sampling.unit)
            if pair in by_pair
            else _lost_pair(arms[pair[0]], arms[pair[1]])
            for pair in (*primary, *pairs)
        ],
        notes=notes,
        differences=differences,
        diverged={name: arm.diverged for name, arm in arms.items() if arm.diverged},
        level=float(level),
        comparisons=len(found),
        best=best,
        scores=scores,
        count=sampling.count,
        unit=sampling.unit,
    )


def _independent(
    forecasts: Mapping[str, ArrayLike],
    target: ArrayLike | None,
    task: str | Task | None,
    overlap: int,
) -> Independent:
    if overlap > 1:
        raise InputError("overlap needs dates. For examples in time order, give np.arange(n).")
    if target is not None:
        sizes = np.shape(target)[:1]
    else:
        sizes = np.shape(next(iter(forecasts.values())))
        sizes = sizes[:-1] if task and task_named(task).kept_parts else sizes
    if not sizes or not sizes[-1]:
        raise InputError("There must be at least one example.")
    return Independent(sizes[-1])


def _judge(contrast: Contrast, metric: Metric, kind: str, level: float, dates: int) -> Difference:
    estimate, luck = contrast.estimate, contrast.luck
    low = high = detectable = seeds_needed = dates_needed = None
    outcome: Outcome = "too little data"
    if luck:
        margin, most = float(luck.margin(level)), 1.0 if metric.is_share else math.inf
        low, high = max(estimate - margin, -most), min(estimate + margin, most)
        detectable, outcome = float(luck.detectable(level)), "no detectable difference"
        if abs(estimate) > margin:
            outcome = "better" if (estimate > 0) == metric.higher_is_better else "worse"
        elif kind != "describes" and estimate and (more := luck.needed(abs(estimate), level)):
            seeds_needed = _about(max((own.seeds for own in luck.seeds), default=1), more[0])
            dates_needed = _about(dates, more[1])
    return Difference(
        *(contrast.arm, contrast.against, contrast.model, contrast.metric),
        *(estimate, low, high, detectable),
        outcome=outcome,
        decides=kind != "describes",
        primary=kind == "primary",
        seeds_needed=seeds_needed,
        dates_needed=dates_needed,
    ).in_per_cent_of(0.0 if metric.has_sign else contrast.second.mean)


def _about(count: int, factor: float) -> int | None:
    """Their product, rounded up to two figures; None if the count stays."""
    step = 10 ** max(len(str(int(count * factor))) - 2, 0)
    return step * math.ceil(count * factor / step) if factor > 1 else None


def _lost_pair(arm: ScoredArm, against: ScoredArm) -> str:
    lost = [each for each in (arm, against) if not each.finite]
    where = listing([each.name for each in lost]) or "one or the other"
    why = f"every seed of {where} diverged"
    if lost and all(each.seeds_run == 1 for each in lost):
        why = f"a forecast or score of {where} is not finite"
    return f"{arm.name} cannot be compared with {against.name}: {why}."


def _arm_notes(arms: list[ScoredArm], tried: dict[str, int], chosen_on: str) -> list[str]:
    notes = [
        f"{arm.name} diverged on {len(arm.diverged)} of {counted(arm.seeds_run, 'seed')}, "
        f"left out of its pairs: {listing([f'seed {seed}' for seed in arm.diverged])}."
        for arm in arms
        if arm.diverged and arm.seeds_run > 1
    ]
    if fixed := [arm.name for arm in arms if arm.seeds_run == 1]:
        which = listing(fixed) if len(fixed) < len(arms) else "all arms"
        notes.append(f"Taken as fixed, with no luck of seeds: {which}.")
    if (most := max(tried.values())) > 1:
        notes.append(f"Corrected for choosing among up to {most} settings on {chosen_on} data.")
    return notes


def _check_options(arms: Mapping, overlap: int, chosen_on: str, level: float) -> None:
    if not (hasattr(arms, "items") and 0 < len(list(arms)) <= MOST_ARMS):
        raise InputError(f"forecasts must map from 1 to {MOST_ARMS} names to arrays.")
    if not all(isinstance(name, str) for name in arms):
        raise InputError("The names of the arms must be text.")
    if not isinstance(overlap, int | np.integer) or overlap < 1:
        raise InputError(f"overlap must be a whole number of dates, at least 1, not {overlap!r}.")
    if chosen_on not in ("validation", "test"):
        raise InputError(f"chosen_on must be 'validation' or 'test', not {chosen_on!r}.")
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, not {level!r}.")


def _checked_settings(tried: int | Mapping[str, int], arms: Mapping) -> dict[str, int]:
    counts = dict(tried) if isinstance(tried, Mapping) else dict.fromkeys(arms, tried)
    if unknown := [name for name in counts if name not in arms]:
        raise InputError(f"settings_tried names {unknown[0]!r}, which is not an arm.")
    if not all(1 <= count < math.inf for count in counts.values()):
        raise InputError("settings_tried must be at least 1.")
    return dict.fromkeys(arms, 1) | counts
