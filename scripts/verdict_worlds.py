"""Simulated worlds in which all arms are equally good, though each is lucky in its own way."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import signal, special

BASELINE, NETWORKS = "no_skill", ("lstm", "lstm_white", "lstm_paper")


class World(NamedTuple):
    task: str = "direction"
    dates: int = 500
    symbols: int = 4
    seeds: int = 5
    overlap: int = 10
    memory: float = 0.9  # of what can be known, and of the arms' errors, from date to date
    seed_luck: float = 0.1  # how much the size of a model's errors varies with its seed
    drift: float = 0.0  # the same with the market's regime
    regime: float = 50.0  # dates
    swing: float = 0.0  # the same with the season, in which each arm has its own best time
    season: int = 365
    tail_freedom: float = 100.0  # of the Student's t that moves prices
    settings: int = 1  # lstm_paper keeps the setting whose seeds were luckiest
    growth: float = 1.0  # the last date has so many times the symbols of the first
    shared: float = 1.0  # the size of the errors that an arm's seeds have in common
    is_dated: bool = True


_STEADY = World(seed_luck=0.02)
_VALUES = _STEADY._replace(task="value")
_EXAMPLES = World(symbols=1, overlap=1, memory=0.0, is_dated=False)

PUBLISHED = {
    "typical": World(),
    "like the demo": World(dates=1200, symbols=2, seeds=6),
    "ten seeds, next day": _STEADY._replace(dates=250, seeds=10, overlap=1),
    "two noisy seeds": World(dates=250, seeds=2, seed_luck=0.4),
    "short period": _STEADY._replace(dates=120),
    "few dates": _VALUES._replace(dates=24, overlap=1, memory=0.5),
    "heavy tails": _VALUES._replace(dates=250, tail_freedom=2.5),
    "slow regimes": _VALUES._replace(symbols=2, overlap=1, drift=0.3),
    "seasons": _VALUES._replace(dates=550, symbols=1, overlap=1, swing=0.3),
    "long overlap": _VALUES._replace(dates=2545, symbols=1, overlap=336, memory=0.995),
    "longer overlap": _VALUES._replace(dates=2161, symbols=1, overlap=720, memory=0.998),
    "best of 20 settings": World(dates=250, seed_luck=0.4, settings=20),
    "independent examples": _EXAMPLES._replace(dates=1000),
    "few examples": _EXAMPLES._replace(dates=30),
}

# The method's constants were chosen on these.
TUNING = {
    "plain": _STEADY._replace(dates=900, seeds=8, overlap=5, memory=0.8),
    "no memory": _VALUES._replace(dates=700, overlap=1, memory=0.0),
    "seeds alone differ": _STEADY._replace(dates=1000, seeds=6, overlap=8, shared=0.0),
    "two seeds": World(dates=400, seeds=2, seed_luck=0.15, overlap=5),
    "two wild seeds": World(dates=400, seeds=2, seed_luck=0.5, overlap=5),
    "three seeds": World(dates=400, seeds=3, seed_luck=0.3, overlap=5),
    "15 dates": _VALUES._replace(dates=15, overlap=1, memory=0.6),
    "60 dates": _VALUES._replace(dates=60, overlap=3, memory=0.85),
    "regimes of 30": _VALUES._replace(dates=400, overlap=2, drift=0.35, regime=30),
    "regimes of 100": _VALUES._replace(dates=900, symbols=1, overlap=1, drift=0.25, regime=100),
    "faint regimes": _VALUES._replace(dates=700, overlap=5, drift=0.2, regime=80),
    "seasons of 200": _VALUES._replace(dates=480, overlap=3, swing=0.4, season=200),
    "overlap of 100": _VALUES._replace(dates=1000, symbols=1, overlap=100, memory=0.99),
    "overlap of 400": _VALUES._replace(dates=600, symbols=1, overlap=400, memory=0.998),
    "growing panel": _STEADY._replace(dates=200, symbols=20, overlap=5, growth=20),
    "best of 6": World(dates=600, seeds=4, seed_luck=0.3, settings=6, overlap=5),
    "100 examples": _EXAMPLES._replace(dates=100, task="value", tail_freedom=4),
}


def simulate(world: World, rng: np.random.Generator) -> dict[str, Any]:
    """The arguments of `compare`."""

    def across_symbols(draws: NDArray) -> NDArray:
        return (draws[..., :1, :] + draws[..., 1:, :]) / np.sqrt(2)  # correlation 0.5

    def persistent(shape: tuple[int, ...], memory: float = world.memory) -> NDArray:
        start = memory * rng.standard_normal((*shape, 1))
        shocks = rng.standard_normal((*shape, world.dates))
        return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, zi=start)[0]

    panel, time = (world.symbols + 1,), np.arange(world.dates)
    moves = rng.standard_t(world.tail_freedom, (*panel, world.dates + world.overlap)).cumsum(-1)
    ahead = moves[:, world.overlap :] - moves[:, : -world.overlap]
    known = 0.5 * across_symbols(persistent(panel))
    outcome = known + across_symbols(ahead) / np.sqrt(world.overlap)
    listed = world.symbols * world.growth ** (time / world.dates - 1)
    is_listed = np.arange(world.symbols) < listed[:, None]

    forecasts, settings = {}, {"lstm_paper": world.settings}
    for arm in (BASELINE, *NETWORKS):
        # The baseline has no seeds. It gets the same luck afresh on each date, so the same loss.
        shape = (1, 1, world.dates) if arm == BASELINE else (world.seeds, 1, 1)
        tried = rng.normal(0, world.seed_luck, (settings.get(arm, 1), *shape))
        luck = tried[tried.sum(axis=(1, 2, 3)).argmin()]
        luck = luck + world.drift * persistent((), 1 - 1 / world.regime)
        luck = luck + world.swing * np.cos(2 * np.pi * (time / world.season + rng.uniform()))
        shared = world.shared * across_symbols(persistent(panel))
        guess = known + 0.3 * np.exp(luck) * (shared + 0.5 * persistent((shape[0], world.symbols)))
        guess = special.ndtr(guess) if world.task == "direction" else guess
        forecasts[arm] = guess.swapaxes(1, 2)[:, is_listed]
    target = outcome.T[is_listed]
    return {
        "forecasts": forecasts,
        "target": target > 0 if world.task == "direction" else target,
        "dates": np.nonzero(is_listed)[0] if world.is_dated else None,
        "task": world.task,
        "overlap": world.overlap,
        "settings_tried": settings,
    }
