"""The luck in a difference, of the period and of the seeds, and the margins that follow."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from smartnoise_jax.evaluation.sampling import Spread

_POWER = 0.8
_USUAL_LEVEL = 0.05
# How many times the seeds or dates at hand a plan may ask for.
_FACTORS = np.geomspace(1.1, 100, 60)


class SeedLuck(NamedTuple):
    """From one set of seeds: an arm's, or both arms' if they are paired."""

    seeds: Any
    variance: Any  # of the mean over seeds
    passing: Any  # the part of it that comes and goes with the dates, and so is in theirs too
    selection: float  # by how much a choice among settings has raised the rest

    @property
    def lasting(self) -> Any:
        return np.maximum(self.variance - self.passing, 0) * self.selection

    @property
    def whole(self) -> Spread:
        return Spread(np.minimum(self.variance, self.passing) + self.lasting, self.seeds - 1)


class Luck(NamedTuple):
    period: Spread
    seeds: list[SeedLuck]
    rounding: float  # a difference that the scores' precision alone can make

    @property
    def spread(self) -> Spread:
        """Both variances, with Welch and Satterthwaite's degrees of freedom.

        Each part weighs by its squared margin, not its variance. Otherwise two or three seeds that
        happen to agree would pass for certainty.
        """
        parts = self._parts
        weights = [part.margin(_USUAL_LEVEL) ** 2 + 1e-300 for part in parts]
        shares = [weight / sum(weights) for weight in weights]
        inverse = sum(share**2 / part.freedom for share, part in zip(shares, parts, strict=True))
        return Spread(self.period.variance + sum(own.lasting for own in self.seeds), 1 / inverse)

    def margin(self, level: float) -> Any:
        # Adding the parts' squared margins is always safe (Banerjee), so it is the upper limit.
        safe = np.sqrt(sum(part.margin(level) ** 2 for part in self._parts))
        return np.hypot(np.minimum(self.spread.margin(level), safe), self.rounding)

    def detectable(self, level: float) -> Any:
        """The true difference that clears the margin four times in five."""
        (variance, freedom), margin = self.spread, self.margin(level)
        # The estimate varies from run to run, and so does the margin that it has to clear.
        return margin + special.ndtri(_POWER) * np.sqrt(variance + margin**2 / (2 * freedom))

    def needed(self, size: float, level: float) -> tuple[float, float] | None:
        """How many times the seeds and the dates would detect `size`. Seeds are the cheaper."""
        once = np.ones_like(_FACTORS)
        plans = [(_FACTORS, once), (once, _FACTORS), (_FACTORS, _FACTORS)]
        for seeds, dates in plans if self.seeds else plans[1:2]:
            if (suffices := self._with_more(seeds, dates).detectable(level) <= size).any():
                return float(seeds[suffices.argmax()]), float(dates[suffices.argmax()])
        return None

    @property
    def _parts(self) -> list[Spread]:
        return [self.period, *(own.whole for own in self.seeds)]

    def _with_more(self, seeds: Any, dates: Any) -> Luck:
        passing = min(sum(own.passing for own in self.seeds), self.period.variance)
        variance = (self.period.variance - passing + passing / seeds) / dates
        more = [
            SeedLuck(
                own.seeds * seeds,
                (own.lasting + own.passing / dates) / seeds,
                own.passing / (seeds * dates),
                1.0,
            )
            for own in self.seeds
        ]
        return Luck(Spread(variance, self.period.freedom * dates), more, self.rounding)
