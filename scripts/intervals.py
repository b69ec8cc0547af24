"""A run's test scores for every arm and setting, each with an interval against one arm.

Table 3 of docs/results/paper.md comes from here.
"""

import numpy as np
from absl import app, flags

import smartnoise_jax as sn
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.store.predictions import WEIGHTS, truth_of

RUN = flags.DEFINE_string("run", None, "a finished run's folder", required=True)
AGAINST = flags.DEFINE_string("against", "no_skill", "an arm, or ARM/SETTING with --settings")
SETTINGS = flags.DEFINE_bool("settings", False, "one row for each setting, not the chosen one")


def main(_: list[str]) -> None:
    run = sn.load_run(RUN.value)
    windows, task = run.windows(), run.task
    rows: dict[str, tuple[str, int | None]] = {}
    for arm, entry in run.results["arms"].items():
        each = range(len(entry["settings"])) if SETTINGS.value and entry["settings"][1:] else ()
        rows |= {f"{arm}/{number}": (arm, number) for number in each}
        if not each:
            rows[arm] = arm, None
    for weights in WEIGHTS:
        forecasts = {row: run.forecasts(arm, "test", weights, n) for row, (arm, n) in rows.items()}
        pairs = [(row, AGAINST.value) for row in rows if row != AGAINST.value]
        verdict = judge(task, windows, forecasts, run.config.window, pairs=pairs)
        single = {(d.arm, d.metric): d for d in verdict.differences if d.model == "single"}
        print(f"\n{weights} weights: score (difference from {AGAINST.value} ± 95% margin)")
        for row, own in forecasts.items():
            cells, by_seed = [row], [task.scores(seed, truth_of(windows)) for seed in own]
            for metric in by_seed[0]:
                scores = [seed[metric] for seed in by_seed]
                cells.append(f"{metric} {np.nanmean(scores, dtype=float):.4f}")
                if (found := single.get((row, metric))) and found.high is not None:
                    cells[-1] += f" ({found.estimate:+.4f} ± {found.high - found.estimate:.4f})"
            print(" | ".join(cells))


if __name__ == "__main__":
    app.run(main)
