"""smartnoise_jax's own trainer and models, as `smartnoise run` uses them."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax

from contenders import workload
from contenders.workload import Case, Mark, Outcome
from smartnoise_jax.augment.noise import fit_noise
from smartnoise_jax.core.devices import share, use_all_cores
from smartnoise_jax.models.lstm import LSTM
from smartnoise_jax.training.examples import Batch, Examples, Member, subset
from smartnoise_jax.training.hardware import precision_of
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.trainer import Learner, Plan, State


def train(case: Case, seeds: Sequence[int], variant: str, mark: Mark) -> Outcome:
    """The variant is a value of `train.precision`."""
    use_all_cores()
    trainer, members, examples = set_up(case, seeds, precision_of(variant))
    examples = share(examples)
    states = trainer.epochs(
        members._replace(setting={}), examples, trainer.start(members, examples)
    )
    state = next(states)
    for latest in states:
        mark((latest.epoch - state.epoch).sum())
        state = latest
    return Outcome(
        jax.default_backend(), trainer.plan.precision, float(state.curves["validation"][0, -1])
    )


def set_up(case: Case, seeds: Sequence[int], precision: str) -> tuple[Trainer, Member, Examples]:
    rebuilds = case.model == "autoencoder"
    model = LSTM((), case.hidden, workload.LAYERS, workload.CODE if rebuilds else 0)
    error = _squared_error if rebuilds else optax.sigmoid_binary_cross_entropy
    rows, ends, labels = workload.data(case)
    everything = subset([np.arange(len(ends))])
    scored = subset([np.arange(1 if case.sd else workload.BATCH)])  # only the check needs a loss
    noise = fit_noise(workload.windows(case), "paper", case.sd, workload.ALPHA, workload.BETA)
    target = None if rebuilds else labels
    examples = Examples(
        rows, ends, target, 0 * labels, everything, {"validation": scored}, scored, noise
    )

    def loss(params: Any, _: Any, batch: Batch, key: Any = None) -> Any:
        return error(model.apply({"params": params}, batch.inputs), batch.target)  # type: ignore

    def augmenter(state: State, _: Member, shared: Examples) -> Any:
        noise = shared.per_fold
        return lambda key, batch: batch._replace(inputs=noise(key, batch.inputs, state.epoch))

    learner = Learner(
        lambda key, member, batch: member.setting,
        loss,
        lambda _: optax.adam(workload.LEARNING_RATE),
        augmenter,
    )
    plan = Plan(case.window, case.epochs, case.epochs, workload.BATCH, precision=precision)
    plan = plan if case.sd else plan._replace(average_epochs=0)  # the check scores the last weights
    weights = jax.tree.map(lambda *w: np.stack(w), *(_weights(case, seed) for seed in seeds))
    members = Member(np.array(seeds), np.zeros(len(seeds), int), weights)
    return Trainer(learner, plan), members, examples


def _squared_error(rebuilt: Any, windows: Any) -> Any:
    return ((rebuilt - windows) ** 2).mean(axis=(1, 2))


def _weights(case: Case, seed: int) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, layer in workload.weights(case, seed).items():
        if name.startswith("lstm"):
            tree.setdefault(f"Stack_{name[4]}", {})[f"LSTMLayer_{name[5]}"] = layer
        else:
            tree[f"Dense_{name[5]}"] = layer
    return tree
