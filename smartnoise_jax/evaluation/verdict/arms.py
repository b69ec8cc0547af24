"""One arm's scores: of each seed, and of the seeds' mean forecast."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.evaluation.sampling import Sampling
from smartnoise_jax.evaluation.verdict.findings import Model
from smartnoise_jax.evaluation.verdict.scoring import Scoring

Seeds = tuple[int, ...]

_TOO_LARGE = 1e100  # a score whose variance would overflow


class Scores(NamedTuple):
    """By one metric."""

    mean: float
    swings: NDArray
    # [seed run]. The squares add up to the mean's variance over seeds; 0 for a seed left out.
    seed_luck: NDArray


class ScoredArm:
    """Seeds are scored one at a time, and only their means and swings are kept."""

    def __init__(
        self, name: str, forecasts: ArrayLike, scoring: Scoring, sampling: Sampling
    ) -> None:
        self.name, self._scoring, self._sampling = name, scoring, sampling
        self._forecasts = scoring.by_seed(name, forecasts)
        self.seeds_run = len(self._forecasts)
        scored = enumerate(map(self._score_seed, self._forecasts))
        self._by_seed = {seed: scores for seed, scores in scored if scores}
        self.finite: Seeds = tuple(self._by_seed)
        self.diverged = [seed for seed in range(self.seeds_run) if seed not in self._by_seed]
        self._known: dict[tuple[Model, Seeds], dict[str, Scores]] = {}

    def scores(self, model: Model, seeds: Seeds) -> dict[str, Scores]:
        """By metric: of the average seed, or of the seeds' average forecast."""
        model = model if len(seeds) > 1 else "single"
        if (model, seeds) not in self._known:
            score = self._score_average if model == "single" else self._score_ensemble
            self._known[model, seeds] = score(seeds)
        return self._known[model, seeds]

    def own_swings(self, metric: str, seeds: Seeds, seed: int) -> NDArray:
        """How one seed swings about the average of `seeds`."""
        return self._by_seed[seed][metric][1] - self.scores("single", seeds)[metric].swings

    def _score_seed(self, forecast: NDArray) -> dict[str, tuple[float, NDArray]] | None:
        if self._scoring.has_diverged(self.name, forecast):
            return None
        scores = self._scoring.scores(forecast)
        if not all(float(np.abs(own).max()) < _TOO_LARGE for own in scores.values()):
            return None
        return {name: (_mean(own), self._sampling.swings(own)) for name, own in scores.items()}

    def _score_average(self, seeds: Seeds) -> dict[str, Scores]:
        found = {}
        for metric in self._by_seed[seeds[0]]:
            means = np.array([self._by_seed[seed][metric][0] for seed in seeds])
            swings = np.asarray(sum(self._by_seed[seed][metric][1] for seed in seeds)) / len(seeds)
            without_each = (means.sum() - means) / max(len(seeds) - 1, 1)
            found[metric] = Scores(_mean(means), swings, self._jackknife(seeds, without_each))
        return found

    def _score_ensemble(self, seeds: Seeds) -> dict[str, Scores]:
        total = np.zeros(self._forecasts.shape[1:])
        for seed in seeds:
            total += self._forecasts[seed]
        without_each = []
        for seed in seeds:
            scores = self._scoring.scores((total - self._forecasts[seed]) / (len(seeds) - 1))
            without_each.append([_mean(own) for own in scores.values()])
        whole = self._scoring.scores(total / len(seeds))
        by_metric = np.transpose(without_each)
        return {
            metric: Scores(_mean(own), self._sampling.swings(own), self._jackknife(seeds, others))
            for (metric, own), others in zip(whole.items(), by_metric, strict=True)
        }

    def _jackknife(self, seeds: Seeds, without_each: NDArray) -> NDArray:
        # For a mean this gives exactly s²/n. It also serves the ensemble, whose score is no mean.
        luck = np.zeros(self.seeds_run)
        luck[list(seeds)] = (without_each.mean() - without_each) * np.sqrt(1 - 1 / len(seeds))
        return luck


def _mean(values: NDArray) -> float:
    return float(values.mean(dtype=np.float64))
