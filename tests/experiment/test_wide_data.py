"""Hundreds of feature columns."""

import time
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit

import smartnoise_jax as sn
from smartnoise_jax.augment.augmentation import TrainingSet
from smartnoise_jax.baselines.family import GAUSSIAN, LOGISTIC
from smartnoise_jax.baselines.linear import Linear, linear_models
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.jobs import jobs_of
from smartnoise_jax.training import memory

PENALTIES = (0.0001, 0.1, 0.003)


def sample(windows, features, is_direction=True):
    rng = np.random.default_rng(0)
    rows, ends = np.float32(rng.normal(size=(windows + 19, features))), np.arange(windows) + 19
    ends[1] = ends[0]  # equal windows make the table of their products singular
    no_skill = rng.normal(size=len(rows))[ends]
    value = 0.3 + no_skill + 0.2 * rows[ends, 0] + rng.logistic(size=windows)
    return Sample(rows, ends, 1.0 * (value > 0) if is_direction else value, no_skill)


@pytest.mark.parametrize("is_direction", [True, False])
@pytest.mark.parametrize(("windows", "features"), [(300, 3), (200, 500), (1510, 76)])
def test_linear_models_are_at_the_minimum_of_their_loss(windows, features, is_direction):
    train = sample(windows, features, is_direction)
    models = linear_models(
        train, LOGISTIC if is_direction else GAUSSIAN, 20, PENALTIES, on_no_skill=True
    )
    for model, penalty in zip(models[3:], PENALTIES, strict=True):
        residual = (expit(model(train)) if is_direction else model(train)) - train.target
        slope = residual @ train.flat(20) / windows + penalty * model.weights.ravel()
        on_no_skill = residual @ train.no_skill / windows + penalty * model.no_skill / 100**2
        assert np.abs([*slope, on_no_skill, residual.mean()]).max() < 1e-4


def test_ten_times_the_columns_cost_a_logistic_model_at_most_ten_times_as_much():
    def seconds(features):
        train, start = sample(400, features), time.process_time()
        linear_models(train, LOGISTIC, 20, [0.1])
        return time.process_time() - start

    assert seconds(500) < 10 * seconds(50)


def test_a_linear_model_holds_few_wide_windows_at_once():
    scored, model = sample(3000, 500), Linear(np.ones((20, 500)))
    tracemalloc.start()
    model(scored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20 * 500 * 4


def job_of(augment, changes):
    return jobs_of("arm", sn.Network(augment=augment), updated(Config(), changes))[0]


def test_only_an_arm_with_noise_needs_room_for_it(monkeypatch):
    def check(augment, features, changes):
        job = job_of(augment, changes)
        memory.needs_of(job.recipe(features, ()), job.plan, 1000).most_per_device("window")

    monkeypatch.setattr(memory, "free_memory", lambda: 4e9)
    for augment in (None, "protected", "paper"):
        check(augment, 1000, {"window": 24})
    long = {"window": 1000, "model.hidden": 1, "model.layers": 1}
    check(None, 100, long)
    with pytest.raises(InputError, match="one network needs"):
        check("time", 100, long)


def test_folds_of_unlike_size_each_keep_their_own_covariance():
    rng = np.random.default_rng(0)
    windows = [rng.normal(size=(count, 2, 520)) for count in (5, 9)]
    folds = [lambda x=x: TrainingSet(x, x, list) for x in windows]
    fitted = job_of("joint", {"window": 2}).recipe(520, ()).fit_augmentation(folds)
    for factor, own in zip(fitted.shaped.joint_factor, windows, strict=True):
        np.testing.assert_allclose(factor @ factor.T, np.cov(own.reshape(-1, 1040).T), atol=1e-4)
