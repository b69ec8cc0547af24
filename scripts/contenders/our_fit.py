"""A model by name, through `sn.fit` with its defaults and no noise."""

from collections.abc import Sequence

import jax

import smartnoise_jax as sn
from contenders import workload
from contenders.workload import Case, Mark, Outcome
from smartnoise_jax.training.hardware import precision_of, precision_used


def train(case: Case, seeds: Sequence[int], variant: str, mark: Mark) -> Outcome:
    (x, y), shares = workload.examples(case), [0.0]

    def progress(_: str, share: float) -> None:
        if share:
            mark((share - shares[-1]) * case.epochs * len(seeds))
            shares.append(share)

    fitted = sn.fit(
        case.model,
        (x, y),
        validation=(x[:2], y[:2]),
        task="value" if case.model in workload.PATH_MODELS else "direction",
        seeds=len(seeds),
        epochs=case.epochs,
        patience=case.epochs,
        batch_size=workload.BATCH,
        precision=variant,
        normalise=False,
        progress=progress,
    )
    weights = sum(leaf[0].size for leaf in jax.tree.leaves(fitted.weights))
    return Outcome(
        jax.default_backend(), precision_used(precision_of(variant), fitted.weights), weights
    )
