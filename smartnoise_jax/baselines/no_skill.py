"""The forecast that needs no skill: a blend of the present, last season, the mean and a drift."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import expit, ndtri
lazy from sklearn.linear_model import LogisticRegression

from smartnoise_jax.baselines.family import LOGISTIC
from smartnoise_jax.baselines.random_walk import (
    TrendRule,
    fit_trend_rule,
    known_change,
    with_intercept,
)
from smartnoise_jax.core.dependence import is_clear_gain, standard_error
from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.data.walk import Walk

_MOST_WINDOWS = 100_000
_MOST_SEASONS = 10
_KNOTS = 256
# In any one sample, a random walk seems drawn to its mean. It must be so by this many errors,
# and a price by more, as it hardly ever is.
_CLEARLY, _CLEARLY_FOR_PRICES = 3.0, 6.0
_CHANCE_MARGIN = 3.0


class Blend(NamedTuple):
    """Level + seasonal * (last season's value - level) + reverting * (mean - level) + drift.

    With all three at 0 it is persistence.
    """

    means: NDArray  # of each symbol's training rows; NaN if it had none
    moves: NDArray  # the mean size of a step there
    seasonal: float = 0.0
    reverting: float = 0.0
    drift: float = 0.0  # as a share of a price, or in a series' typical moves
    season: int = 0
    seasons: int = _MOST_SEASONS  # how far back to look, where last season has no value

    def change(self, walk: Walk, rows: NDArray) -> NDArray:
        """What the label's level or average is expected to change by."""
        change = known_change(walk, rows)
        if self.seasonal:
            change += self.seasonal * self.to_season(walk, rows)
        if self.reverting:
            change += self.reverting * (self.moments(walk, rows)[0] - walk.level[rows])
        if self.drift:
            change += self.drift * self.drift_unit(walk, rows)
        return change

    def drift_unit(self, walk: Walk, rows: NDArray) -> NDArray:
        return walk.level[rows] if walk.is_price else self.moments(walk, rows)[1]

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        """Marks the rows that need a value of an earlier season than the symbol's rows reach."""
        if not self.seasonal:
            return np.zeros(len(rows), bool)
        unknown = np.isnan(walk.moves_into_label(rows, lambda s: self._last_season(walk, rows, s)))
        return unknown & (walk.age(rows) < self.season * self.seasons - 1)

    def to_season(self, walk: Walk, rows: NDArray) -> NDArray:
        def value_at(step: int) -> NDArray:
            values = self._last_season(walk, rows, step)
            return np.where(np.isnan(values), walk.level[rows], values)

        return walk.moves_into_label(rows, value_at)

    def moments(self, walk: Walk, rows: NDArray) -> NDArray:
        """Each row's mean and typical move: of training, or of its own past in a new symbol."""
        known = np.c_[np.array([self.means, self.moves]), [np.nan, np.nan]]
        moments = known[:, walk.symbol[rows]]
        is_new = np.isnan(moments[0])
        moments[:, is_new] = _running_moments(walk, rows[is_new])
        return moments

    def _last_season(self, walk: Walk, rows: NDArray, step: int) -> NDArray:
        values = np.full(len(rows), np.nan)
        for back in range(-step % self.season, self.season * self.seasons, self.season):
            at = np.flatnonzero(np.isnan(values))
            found = walk.as_of(rows[at], -back)
            is_on_time = walk.tick[found] == walk.tick[rows[at]] - back
            values[at] = np.where(is_on_time, walk.level[found], np.nan)
        return values


class Odds(NamedTuple):
    """The logit of a rise, at knots of a blend's expected change over the typical move."""

    changes: NDArray = np.zeros(_KNOTS)
    logits: NDArray = np.zeros(_KNOTS)


class NoSkill(NamedTuple):
    """A direction's logit is the trend rule's if the blend is persistence, and else the odds'."""

    blend: Blend
    trend: TrendRule = TrendRule()
    odds: Odds = Odds()

    def value(self, walk: Walk, rows: NDArray) -> NDArray:
        return walk.level[rows] + self.blend.change(walk, rows)

    def logit(self, walk: Walk, rows: NDArray) -> NDArray:
        if self.blend.seasonal or self.blend.reverting:
            return np.interp(_scaled_change(self.blend, walk, rows), *self.odds)
        return self.trend.logit(walk, rows)


def persistence(symbols: int = 1) -> Blend:
    return Blend(np.full(symbols, np.nan), np.full(symbols, np.nan))


def fit_for_value(
    walk: Walk, target: NDArray, dates: NDArray, train: NDArray, validation: NDArray, season: int
) -> NoSkill:
    """Fits each blend on the training rows, and lets validation choose."""
    plain = _with_moments(walk, train)._replace(season=season)
    blends = _blends(plain, walk, dates, sample_at_most(train, _MOST_WINDOWS), validation, True)
    rules = [NoSkill(blend) for blend in (plain, *blends)]
    misses = np.array([rule.value(walk, validation) - target[validation] for rule in rules])
    return _chosen(rules, (misses / walk.unit(validation)) ** 2, dates[validation])


def fit_for_direction(
    walk: Walk, target: NDArray, dates: NDArray, train: NDArray, validation: NDArray, season: int
) -> NoSkill:
    """Fits the odds that each blend implies on the training rows, and lets validation choose."""
    plain = _with_moments(walk, train)._replace(season=season)
    train = sample_at_most(train, _MOST_WINDOWS)
    blends = _blends(plain, walk, dates, train, validation, may_drift=False)
    trend = fit_trend_rule(walk, target, train, validation)
    rules = [NoSkill(plain, trend)]
    if _is_clear(target[train] - expit(trend.logit(walk, train)), dates[train]):
        rules.append(NoSkill(plain, with_intercept(trend, walk, target, train)))
    rules += [NoSkill(own, odds=_fit_odds(own, walk, train, target[train])) for own in blends]
    logits = np.array([rule.logit(walk, validation) for rule in rules])
    return _chosen(rules, LOGISTIC.loss(logits, target[validation]), dates[validation])


def _chosen(rules: list[NoSkill], errors: NDArray, dates: NDArray) -> NoSkill:
    """The last rule, which includes the others, unless one is a standard error ahead.

    A short validation period would often pick a worse one by luck.
    """
    best = int(errors.mean(axis=1).argmin())
    return rules[best if is_clear_gain(errors[-1] - errors[best], dates) else -1]


def _blends(
    plain: Blend, walk: Walk, dates: NDArray, train: NDArray, validation: NDArray, may_drift: bool
) -> list[Blend]:
    """Last season and the mean, each alone, and each least-squares mix with the present value."""
    pulls = {"seasonal": plain.to_season(walk, train)} if plain.season else {}
    if _reverts(walk, np.union1d(train, validation), dates):
        pulls["reverting"] = plain.moments(walk, train)[0] - walk.level[train]
    unit, change = walk.unit(train), _unknown_change(walk, train)
    if may_drift and _is_clear(change / unit, dates[train]):
        pulls["drift"] = plain.drift_unit(walk, train)
    mixes = [[name] for name in pulls]
    if len(pulls) > 1:
        mixes.append(list(pulls))
    blends = [plain._replace(seasonal=1.0)] if plain.season else []
    if "reverting" in pulls:
        blends.append(plain._replace(reverting=min(walk.horizon / walk.average, 1.0)))
    for names in mixes:
        design = np.column_stack([pulls[name] / unit for name in names])
        shares = np.linalg.lstsq(design, change / unit)[0]
        blends.append(plain._replace(**dict(zip(names, shares.tolist(), strict=True))))
    return blends


def _is_clear(values: NDArray, dates: NDArray) -> bool:
    """Whether their mean is clearly not 0."""
    error = max(standard_error(values, dates)[0], values.std() / np.sqrt(len(values)))
    return bool(abs(values.mean()) > _CLEARLY * error)


def _reverts(walk: Walk, rows: NDArray, dates: NDArray) -> bool:
    """Whether the level moves toward the mean of its own past, which a random walk does not."""
    pull = _running_moments(walk, rows)[0] - walk.level[rows]
    both = np.array([pull, _unknown_change(walk, rows)]) / walk.unit(rows)
    reach = np.quantile(np.abs(both), 0.95, axis=1, keepdims=True)  # no outlier may decide
    reach[reach == 0] = np.inf
    agreement = both.clip(-reach, reach).prod(axis=0)
    errors = _CLEARLY_FOR_PRICES if walk.is_price else _CLEARLY
    return is_clear_gain(agreement, dates[rows], errors)


def _fit_odds(blend: Blend, walk: Walk, rows: NDArray, rose: NDArray) -> Odds:
    """A cubic in the change's normal score, so that it suits values of any distribution."""
    changes = _scaled_change(blend, walk, rows)
    ordered = np.sort(changes)
    # The knots are closest in rank at the ends, where the curve is steepest.
    knots = np.quantile(ordered, (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2)

    def curve(values: NDArray) -> NDArray:
        ranks = sum(np.searchsorted(ordered, values, side) for side in ("left", "right"))
        return ndtri((ranks + 1) / (2 * len(ordered) + 2))[:, None] ** np.arange(1, 4) / [1, 5, 10]

    model = LogisticRegression(alpha=0.01, solver="newton-cholesky").fit(curve(changes), rose)
    return Odds(knots, model.decision_function(curve(knots)))


def _scaled_change(blend: Blend, walk: Walk, rows: NDArray) -> NDArray:
    move = blend.moments(walk, rows)[1]
    return blend.change(walk, rows) / np.where(move > 0, move, np.inf)


def _unknown_change(walk: Walk, rows: NDArray) -> NDArray:
    """How far the label's level or average ends from where a flat level would take it."""
    return walk.moves_into_label(rows, lambda step: walk.held[walk.as_of(rows, step)])


def _with_moments(walk: Walk, train: NDArray) -> Blend:
    """Persistence, with each symbol's mean and typical move from its first training window on."""
    blend, by_symbol = persistence(int(walk.symbol.max()) + 1), {}
    for places, past in walk.by_symbol(train):
        first = train[places.start]
        own = past[first - walk.first_row[first] :]
        own, symbol = own[~np.isnan(own)], walk.symbol[first]
        if len(own) > 1:
            blend.means[symbol], blend.moves[symbol] = own.mean(), np.abs(np.diff(own)).mean()
        if blend.moves[symbol] > 0:
            by_symbol[symbol] = own[: len(own) // 2].mean() - own.mean()
    if len(symbols := list(by_symbol)) > 1:
        halves = np.array(list(by_symbol.values()))
        blend.means[symbols] = _pooled(blend.means[symbols], blend.moves[symbols], halves)
    return blend


def _pooled(means: NDArray, moves: NDArray, halves: NDArray) -> NDArray:
    """Draws each symbol's mean to that of all, as far as they could differ by chance.

    `halves`, the mean of a period's first half less that of the whole, show what chance does. They
    show too little of it where a series is slow, hence the margin.
    """
    noise = _CHANCE_MARGIN * np.mean((halves / moves) ** 2) * moves**2
    real = max(means.var(ddof=1) - noise.mean(), 0)
    shares = np.divide(noise, noise + real, out=np.zeros_like(noise), where=noise > 0)
    common = np.average(means, weights=(moves.min() / moves) ** 2)
    reach = 2 * np.sqrt(noise)  # a symbol that stands clearly apart keeps its own
    return means + (shares * (common - means)).clip(-reach, reach)


def _running_moments(walk: Walk, rows: NDArray) -> NDArray:
    """The mean and the typical move of the symbol's levels, up to each of `rows`."""
    distinct, places_of_rows = np.unique(rows, return_inverse=True)
    moments = np.empty((2, len(distinct)))
    for places, past in walk.by_symbol(distinct):
        at = distinct[places] - walk.first_row[distinct[places]]
        both = np.array([past, np.abs(np.diff(past, prepend=np.nan))])
        counts = np.cumsum(~np.isnan(both), axis=1)[:, at]
        moments[:, places] = np.nancumsum(both, axis=1)[:, at] / np.maximum(counts, 1)
    return moments[:, places_of_rows]
