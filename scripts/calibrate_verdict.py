"""Measures how often the verdict calls a false difference, and how often it finds a true one.

python scripts/calibrate_verdict.py            # the table of docs/results/calibration.md
python scripts/calibrate_verdict.py --tuning   # the worlds on which the constants were chosen
"""

from typing import Any

import numpy as np
from absl import app, flags
from numpy.typing import NDArray
from verdict_worlds import BASELINE, PUBLISHED, TUNING, World, simulate

from smartnoise_jax.evaluation.verdict import Difference, compare

PRIMARY = [("lstm_paper", BASELINE), ("lstm_paper", "lstm")]


def worsened(task: str, forecast: NDArray, target: NDArray, by: float) -> NDArray:
    """The forecast whose loss is higher by exactly `by` on every window."""
    if task == "direction":
        return np.where(target, forecast * np.exp(-by), 1 - (1 - forecast) * np.exp(-by))
    return target + np.copysign(np.sqrt((forecast - target) ** 2 + by), forecast - target)


def is_null(difference: Difference) -> bool:
    # Averaging seeds is a real gain over an arm that has none.
    return difference.model == "single" or difference.against != BASELINE


def calibrate(world: World, runs: int, power_runs: int, seed: int = 0) -> dict[str, Any]:
    """Shares of runs. The width and the power are those of the second primary pair."""
    rng = np.random.default_rng(seed)
    alarms, seconds = [], []
    for _ in range(runs):
        verdict = compare(**simulate(world, rng), primary=PRIMARY)
        first, second = (own for own in verdict.differences if own.primary)
        others = any(d.is_called for d in verdict.differences if not d.primary and is_null(d))
        alarms.append([first.is_called, second.is_called, others, "lstm" not in verdict.best])
        seconds.append([second.estimate, second.high, second.detectable])
    estimate, high, detectable = np.array(seconds).T
    found = []
    for _ in range(power_runs):
        given = simulate(world, rng)
        arms = {name: given["forecasts"][name] for name in PRIMARY[1]}
        arms["lstm"] = worsened(world.task, arms["lstm"], given["target"], detectable.mean())
        given["forecasts"] = arms
        verdict = compare(**given)
        found.append(verdict.differences[0].outcome == "better")
    return {
        "false_alarms": np.mean(alarms, axis=0),
        "width": np.mean(high - estimate) / estimate.std(),
        "power": np.mean(found),
    }


def main(_: list[str]) -> None:
    given = flags.FLAGS
    print("| World | Dates | Seeds | Overlap | First | Second | Others | Dropped | Width | Found |")
    print("|---" * 10 + "|")
    for name, world in (TUNING if given.tuning else PUBLISHED).items():
        if name in (given.world or [name]):
            rates = calibrate(world, given.runs, given.power_runs, given.seed)
            cells = [name, f"{world.dates:,}", world.seeds, world.overlap]
            cells += [f"{share:.1%}" for share in rates["false_alarms"]]
            cells += [f"{rates['width']:.2f}", f"{rates['power']:.0%}"]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    flags.DEFINE_integer("runs", 1000, "Runs with no true difference.", lower_bound=2)
    flags.DEFINE_integer("power_runs", 500, "Runs with a planted difference.", lower_bound=1)
    flags.DEFINE_integer("seed", 0, "Seed of the simulation.")
    flags.DEFINE_bool("tuning", False, "Run the tuning worlds in place of the published ones.")
    flags.DEFINE_multi_enum("world", [], [*PUBLISHED, *TUNING], "Only these worlds.")
    app.run(main)
