"""The trainer, on a linear model whose answer is known."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from smartnoise_jax.core.devices import share
from smartnoise_jax.core.seeds import take
from smartnoise_jax.training import backend
from smartnoise_jax.training.examples import Examples, Member, subset
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.trainer import Learner, Plan

PLAN = Plan(window=1, epochs=30, patience=4, batch_size=64)
LEARNER = Learner(
    init=lambda key, member, batch: jax.random.normal(key, (2,)),
    loss=lambda w, member, batch, key: (batch.inputs[:, -1] @ w - batch.target) ** 2,
    optimizer=lambda member: optax.sgd(member.setting["rate"]),
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 2))
    target = rows @ [2.0, -1.0] + rng.normal(size=1000)
    train = subset([np.arange(640), np.arange(100)])  # two folds of unlike size
    held_out = subset([np.arange(700, 1000), np.arange(700, 750)])
    return Examples(
        rows, np.arange(1000), target, 0 * target, train, {"validation": held_out}, train
    )


@pytest.fixture(scope="module")
def linear():
    return Trainer(LEARNER, PLAN)


def members(rates, fold=0):
    return Member(np.arange(len(rates)), np.full(len(rates), fold), {"rate": np.float32(rates)})


@pytest.mark.parametrize(("fold", "held_out"), [(0, slice(700, 1000)), (1, slice(700, 750))])
def test_the_best_weights_are_near_the_truth_and_have_the_lowest_validation_loss(
    linear, data, fold, held_out
):
    state = linear.train(members([0.1] * 3, fold), share(data))
    np.testing.assert_allclose(state.best, [[2, -1]] * 3, atol=0.3)
    by_hand = np.mean((state.best @ data.rows[held_out].T - data.target[held_out]) ** 2, axis=1)
    np.testing.assert_allclose(state.best_loss, by_hand, rtol=1e-3)
    np.testing.assert_array_equal(np.nanargmin(state.curves["validation"], 1), state.best_epoch)


def test_each_seed_stops_by_itself(linear, data):
    state = linear.train(members([0.0, 0.0001]), share(data))
    assert state.epoch.tolist() == [PLAN.patience, PLAN.epochs]
    assert np.isnan(state.curves["validation"][0, PLAN.patience + 1 :]).all()


def test_a_seed_that_diverges_is_marked_and_harms_no_other(linear, data):
    state = linear.train(members([0.1, 1.3, 1e9]), share(data))
    assert state.diverged.tolist() == [False, True, True]
    np.testing.assert_array_equal(state.best[0], linear.train(members([0.1]), share(data)).best[0])


def test_averaged_weights_lie_nearer_the_least_squares_fit_than_the_last(linear, data):
    state = linear.train(members([0.45] * 25), share(data))
    fit = np.linalg.lstsq(data.rows[:640], data.target[:640])[0]
    assert np.std(state.averaged - fit) < np.std(state.params - fit) / 2


def test_a_full_batch_step_is_plain_gradient_descent(data):
    stepper = Trainer(LEARNER, Plan(window=1, epochs=1, patience=1, batch_size=640))
    own, shared = members([0.1]), share(data)
    before, after = (s.params[0] for s in stepper.epochs(own, shared, stepper.start(own, shared)))
    x, y = data.rows[:640], data.target[:640]
    np.testing.assert_allclose(after, before - 0.1 * 2 * x.T @ (x @ before - y) / 640, atol=1e-3)


def test_the_accelerator_path_gives_the_same_weights(linear, data, monkeypatch):
    expected = linear.train(members([0.1] * 9), share(data))
    monkeypatch.setattr("smartnoise_jax.core.devices.on_cpu", lambda: False)
    found = Trainer(LEARNER, PLAN, most_per_device=2).train(members([0.1] * 9), share(data))
    np.testing.assert_allclose(found.best, expected.best, atol=1e-4)
    assert jnp.array_equal(take(found, slice(9)).epoch, expected.epoch)


def test_small_epochs_share_a_round_and_give_the_same_result(data, monkeypatch):
    small, own = share(data._replace(train=subset([np.arange(140)]))), members([0.0, 0.1, 0.001])

    def states():
        trainer = Trainer(LEARNER, PLAN)
        return list(trainer.epochs(own, small, trainer.start(own, small)))

    together = states()
    monkeypatch.setattr(backend, "epochs_of_call", lambda *_: 1)
    apart = states()
    assert len(together) < len(apart) / 3 or jax.default_backend() != "cpu"
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-5), together[-1], apart[-1])
