"""A run's two primary questions, chosen with no sight of any test date."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.evaluation.verdict.pairs import Pair
from smartnoise_jax.experiment.arms import Arm, Network
from smartnoise_jax.experiment.scores import fold_sizes
from smartnoise_jax.experiment.store.schema import ArmEntry
from smartnoise_jax.tasks import Task

MODEL, NOISE = "model", "noise"
# The default noise, then our others, then any other.
_NOISES = ("carried", "redraw", "protected", "paper")


def early_losses(
    entries: Mapping[str, ArmEntry], windows: pd.DataFrame, task: Task
) -> dict[str, float]:
    """Each sound arm's validation loss before the first test date, the lowest first.

    A later fold's validation period is an earlier one's test, so it has no say.
    """
    sizes, found = _early_sizes(windows, task), {}
    for name, entry in entries.items():
        scores = np.array(entry["scores"]["stopped"]["validation"][task.deciding.name], float)
        losses = task.deciding.sign * scores
        own = np.ma.masked_invalid(losses[entry["chosen"], np.arange(len(sizes))])[sizes > 0]
        if own.count() and not entry["leaky"]:
            found[name] = float(np.ma.average(own.mean(axis=1), weights=sizes[sizes > 0]))
    return dict(sorted(found.items(), key=lambda item: item[1]))


def primary_questions(
    arms: Mapping[str, Arm], entries: Mapping[str, ArmEntry], windows: pd.DataFrame, task: Task
) -> dict[str, Pair]:
    """`MODEL`: the best network against the best baseline. `NOISE`: a noise against none."""
    ranked = early_losses(entries, windows, task)
    networks = {name: arm for name in ranked if isinstance(arm := arms[name], Network)}
    baselines = [name for name in ranked if name not in networks]
    questions = {MODEL: (next(iter(networks)), baselines[0])} if networks and baselines else {}
    is_settled = bool(_early_sizes(windows, task).all())

    def offsets(name: str) -> set[bool]:
        """Whether it has the offset; both if that varies, or follows from a test date."""
        own = np.array(entries[name]["has_offset"])
        return set(own[entries[name]["chosen"]] if is_settled else own)

    pairs = [
        (name, plain)
        for name, arm in networks.items()
        for plain, other in networks.items()
        if arm.regulariser().augmenter and other.use.regulariser is None
        if not other.regulariser().augmenter and _bare(arm) == _bare(other)
        if offsets(name) == offsets(plain) and len(offsets(name)) == 1
    ]
    if pairs:
        order = {name: place for place, name in enumerate(_NOISES)}
        # Of several models, both sides choose, so that the luck of neither is favoured.
        pairs.sort(key=lambda pair: ranked[pair[0]] + ranked[pair[1]])
        questions[NOISE] = min(
            pairs, key=lambda p: order.get(str(networks[p[0]].augment), len(order))
        )
    return questions


def _early_sizes(windows: pd.DataFrame, task: Task) -> NDArray:
    """Each fold's validation scores; 0 if any of their labels is from after a test date."""
    first_test = windows["timestamp"][windows["split"] == "test"].min()
    validation = windows[windows["split"] == "validation"]
    known = validation.groupby("fold")["label_timestamp"].max()
    sizes = fold_sizes(task, validation).where(known <= max(first_test, known.min()), 0)
    return sizes.reindex(range(windows["fold"].max() + 1), fill_value=0).to_numpy()


def _bare(arm: Network) -> Network:
    return dataclasses.replace(arm, noise=None, augment=None, against="")
