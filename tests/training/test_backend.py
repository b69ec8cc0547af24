"""How the work is laid out on cores and on accelerators."""

import logging
import types

import jax
import numpy as np
import pytest

import smartnoise_jax as sn
from smartnoise_jax.core.devices import share
from smartnoise_jax.core.seeds import MemberMapper
from smartnoise_jax.models.lstm import LSTM
from smartnoise_jax.models.model import Model
from smartnoise_jax.training import backend, hardware
from smartnoise_jax.training.examples import Examples, subset
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.memory import needs_of
from smartnoise_jax.training.recipe import Recipe, members_of
from smartnoise_jax.training.regularisers import Regulariser
from smartnoise_jax.training.trainer import Plan

RECIPE = Recipe(Model(LSTM(hidden=5, layers=2), ()), sn.TASKS["value"], Regulariser(), (3, 2))
PLAN = Plan(window=3, epochs=5, patience=2, batch_size=64)
# The second stops early, as it learns nothing.
SETTINGS = [{"strength": 1, "learning_rate": rate} for rate in (0.02, 0)]
on_a_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="about CPU cores")


@pytest.fixture(scope="module")
def examples():
    rows = np.random.default_rng(0).normal(size=(402, 2))
    train = subset([np.arange(300), np.arange(70)])  # folds of five steps and of two
    held_out, y = subset([np.arange(300, 400), np.arange(300, 330)]), rows[2:, 0]
    return share(
        Examples(rows, np.arange(2, 402), y, 0 * y, train, {"validation": held_out}, train)
    )


@pytest.fixture
def accelerator(monkeypatch):
    return lambda: monkeypatch.setattr("smartnoise_jax.core.devices.on_cpu", lambda: False)


@pytest.fixture
def compiled():
    """The names of the programs that are compiled, or fetched from the disk."""
    names = []

    def note(event, _, **facts):
        if event.endswith("backend_compile_duration"):
            names.append(facts["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(note)
    yield names
    jax.monitoring.unregister_event_duration_listener(note)


def test_an_accelerator_compiles_once_keeps_its_state_and_agrees(examples, accelerator, compiled):
    members = members_of(3, SETTINGS, folds=2)
    expected = Trainer(RECIPE.learner(), PLAN).train(members, examples)
    assert set(expected.epoch) == {2, 5}
    accelerator()
    compiled.clear()
    trainer = Trainer(RECIPE.learner(), PLAN, most_per_device=2)
    trainer.compile(members, examples)
    states = list(trainer.epochs(members, examples, trainer.start(members, examples)))
    assert compiled.count("jit(on_device)") == 2  # the start and the epoch
    assert [state.epoch.max() for state in states] == [0, 1, 5]
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, 1e-3, 1e-5), states[-1], expected)


@pytest.mark.parametrize(
    ("total", "room", "size"),
    [(25, 1e9, 25), (300, 1e9, 150), (300, 100, 100), (25, 10, 9), (5, 0.1, 1)],
)
def test_groups_are_equal_and_fit_by_the_compilers_figures(
    total, room, size, accelerator, monkeypatch
):
    def program(size):
        figures = types.SimpleNamespace(temp_size_in_bytes=size, output_size_in_bytes=0)
        return types.SimpleNamespace(memory_analysis=lambda: figures)

    accelerator()
    monkeypatch.setattr(backend, "device_count", lambda: 1)
    monkeypatch.setattr(backend, "accelerator_room", lambda: room)
    assert backend.group_size(total, 1000, 256, program) == size


@on_a_cpu
def test_cores_that_share_a_seed_give_the_same_bits(examples, monkeypatch):
    members, trainer = members_of(1, SETTINGS[:1]), Trainer(RECIPE.learner(), PLAN)
    alone = trainer.train(members, examples)
    monkeypatch.setattr(backend, "_LEAST_PRODUCTS", 1)
    assert backend.team_size(1, PLAN.batch_size, 1) == 2
    jax.tree.map(np.testing.assert_array_equal, trainer.train(members, examples), alone)


@on_a_cpu
@pytest.mark.parametrize(
    ("members", "batch", "products", "team"),
    [(1, 128, 10**6, 4), (2, 128, 10**6, 2), (3, 128, 10**6, 1), (1, 96, 10**6, 1), (1, 128, 9, 1)],
)
def test_spare_cores_join_a_seed_that_has_work_for_them(members, batch, products, team):
    assert backend.team_size(members, batch, products) == team


@on_a_cpu
def test_a_core_with_no_member_does_no_work():
    seen = []
    MemberMapper(lambda member, _: jax.debug.callback(seen.append, member) or member)(np.arange(5))
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2, 3, 4]


def test_the_memory_estimate_is_within_a_factor_of_two_of_the_compilers(examples):
    recipe = Recipe(Model(LSTM(hidden=64), ()), RECIPE.task, Regulariser(), (3, 2))
    members, trainer = members_of(1, SETTINGS[:1]), Trainer(recipe.learner(), PLAN)
    pair = trainer.start(members, examples), members
    needed = backend.working_bytes(trainer.epoch_mapper(1).compiled(pair, examples, 1))
    assert 0.5 < needs_of(recipe, PLAN, 300).on_device / needed < 2


def test_bfloat16_changes_the_training_a_little_and_forecasts_stay_in_float32():
    x = np.random.default_rng(0).normal(size=(200, 3, 2))
    data, sizes = (x[:150], x[:150, -1, 0]), {"hidden": 5, "layers": 1}
    options = {"validation": (x[150:], x[150:, -1, 0]), "seeds": 1, "epochs": 3, "options": sizes}
    single, usual = (
        sn.fit("lstm", data, precision=own, **options) for own in ("float32", "bfloat16")
    )
    change = np.abs(usual.predict(x) - single.predict(x)).max()
    assert 0 < change < 0.01 if hardware.has_bfloat16() else change == 0
    with jax.default_matmul_precision("bfloat16"):
        errors = (usual.predict(x[150:])[0] - x[150:, -1, 0]) / usual.units.width
    np.testing.assert_allclose(np.mean(errors**2), usual.validation_loss, 1e-5)
    with pytest.raises(sn.InputError, match="precision is"):
        sn.fit("lstm", data, precision="float16")


@on_a_cpu
@pytest.mark.parametrize(
    ("driver", "visible", "is_told"),
    [("echo H9", "0", True), ("exit 9", "0", False), ("echo H9", "", False)],
)
def test_a_gpu_that_jax_cannot_use_is_named(
    driver, visible, is_told, tmp_path, monkeypatch, caplog
):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    with caplog.at_level(logging.WARNING):
        hardware.warn_of_idle_gpu.__wrapped__()
    assert ("cannot use this machine's H9" in caplog.text) == is_told
