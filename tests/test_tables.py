"""The checks that every entry of the tables of tasks, models and augmentations must pass."""

import functools

import jax
import jax.numpy as jnp
import jaxtyping
import numpy as np
import optax
import pytest
from flax import serialization

import smartnoise_jax as sn
from smartnoise_jax.augment.augmentation import Schedule, TrainingSet
from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.models.model import Model, build_module, options_of
from smartnoise_jax.tasks.metrics import Truth

KEY, OTHER_KEY = jax.random.split(jax.random.key(0))
RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 6, 3)).astype(np.float32)
PATHS = np.float32(X[:, -2:] + 0.1 * RNG.normal(size=(64, 2, 3)))
OUTPUTS = {"number": (), "classes": (4,), "paths": (5, 3), "other paths": (5, 2), "window": (6, 3)}
LABELS = {
    "trend": X[:, -1, 0] > 0,
    "direction": X[:, -1, 0] > 0,
    "value": 100 + 10 * X[:, -1, 0],
    "class": X[:, -1].argmax(axis=1),
    "forecast": PATHS,
    "reconstruction": X,
    "ranking": X[:, -1, 0],
    "excess": X[:, -1, 0],
    "volatility": 1e-4 * np.exp(X[:, -1, 0]),
}
close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


def model_of(name, outputs, normalises=False):
    kind = sn.MODELS[name]
    small = {
        key: size for key, size in {"hidden": 4, "layers": 1}.items() if key in options_of(kind)
    }
    code = 2 if outputs == X.shape[1:] else 0
    return Model(build_module(kind, outputs, small, code), outputs, normalises)


def stirred(model, seed=0):
    """Weights that are not zero, as a last layer's first ones are."""
    shapes = jax.eval_shape(model.init, KEY, X)
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: jnp.array(0.5 * rng.normal(size=leaf.shape)), shapes)


@pytest.mark.parametrize("name", sn.MODELS)
class TestModel:
    @pytest.mark.parametrize("outputs", OUTPUTS.values(), ids=OUTPUTS)
    def test_it_gives_any_outputs_from_any_window(self, name, outputs):
        model = model_of(name, outputs)
        for window in [X.shape[1:]] + [(1, 3), (50, 3)] * (outputs == (5, 3)):
            x = jax.ShapeDtypeStruct((7, *window), jnp.float32)
            found = jax.eval_shape(lambda x: model.apply(model.init(KEY, x), x, KEY, 0.1)[0], x)
            assert (found.shape, found.dtype) == ((7, *outputs), jnp.float32)

    def test_its_seed_decides_its_first_weights_which_say_nothing(self, name):
        model = model_of(name, (5, 3))

        @jax.jit
        def first(key, x):
            variables = model.init(key, x)
            return optax.tree.sum(variables), model.apply(variables, x)[0]

        assert first(KEY, X)[0] == first(KEY, X)[0]
        assert not first(KEY, X)[1].any()

    def test_seeds_under_vmap_equal_each_alone_and_no_window_sees_another(self, name):
        model = model_of(name, (5, 3))
        apply = jax.jit(lambda variables, x: model.apply(variables, x)[0])
        seeds = [stirred(model, seed) for seed in range(2)]
        together = jax.vmap(apply, (0, None))(jax.tree.map(lambda *w: np.stack(w), *seeds), X)
        close(together, [apply(own, X) for own in seeds], atol=1e-4)
        saved = serialization.from_bytes(seeds[1], serialization.to_bytes(seeds[0]))
        changed = apply(saved, np.concatenate([X[:1] + 1, X[1:]]))
        close(changed[1:], together[0, 1:], atol=1e-4)
        assert not np.allclose(changed[0], together[0, 0])

    def test_normalised_its_paths_follow_each_columns_level_and_unit(self, name):
        model, unit, level = (
            model_of(name, (5, 2), normalises=True),
            np.r_[3, 10, 2],
            np.r_[5, -7, 1],
        )
        apply = jax.jit(lambda x: model.apply(stirred(model), x)[0])
        close(apply(np.float32(unit * X + level)), unit[:2] * apply(X) + level[:2], atol=0.02)


def fitted_augmentation(name):
    if name == "chain":
        return sn.chain(sn.fit_redraw(X), sn.Mixup(), lambda key, x, y: (-x, -y))
    training = TrainingSet(X, PATHS, lambda: sn.find_signal(X, PATHS), "forecast")
    return sn.AUGMENTATIONS[name].fit(training)


def at_its_strongest(name, fitted):
    if name == "chain":
        return fitted
    augmenter = sn.AUGMENTATIONS[name]
    return augmenter.at(fitted, max(augmenter.strengths), Schedule())


@pytest.mark.parametrize("name", [*sn.AUGMENTATIONS, "chain"])
class TestAugmentation:
    @pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float16])
    def test_it_keeps_shapes_and_dtypes(self, name, dtype):
        augment = at_its_strongest(name, fitted_augmentation(name))
        batch = tuple(jax.ShapeDtypeStruct((5, *own.shape[1:]), dtype) for own in (X, PATHS))
        found = jax.eval_shape(lambda *batch: augment(KEY, *batch), *batch)
        assert [(own.shape, own.dtype) for own in found] == [(b.shape, dtype) for b in batch]

    def test_its_key_decides_under_jit_and_vmap_and_after_saving(self, name):
        fitted = fitted_augmentation(name)
        call = jax.jit(lambda fitted, key: at_its_strongest(name, fitted)(key, X, PATHS, 3))
        x, y = call(fitted, KEY)
        assert not np.allclose(x, X)
        both = jax.vmap(call, (None, 0))(fitted, jnp.array([KEY, OTHER_KEY]))
        close(both[0][0], x), close(both[1][0], y)
        assert not np.allclose(*both[0])
        blank = jax.tree.map(np.zeros_like, fitted)
        close(call(serialization.from_bytes(blank, serialization.to_bytes(fitted)), KEY)[0], x)


@pytest.mark.parametrize("name", sn.AUGMENTATIONS)
def test_an_augmentations_strength_may_be_traced_and_at_zero_changes_nothing(name):
    augmenter, fitted = sn.AUGMENTATIONS[name], fitted_augmentation(name)
    at = jax.jit(lambda strength: augmenter.at(fitted, strength, Schedule())(KEY, X, PATHS, 0)[0])
    # Mixup at 0 may give each example's partner in its place.
    close(np.sort(at(0.0), axis=0), np.sort(X, axis=0))
    assert not np.allclose(at(max(augmenter.strengths)), X)


@pytest.mark.parametrize("name", sn.TASKS)
class TestTask:
    def test_training_minimises_the_metric_that_decides(self, name):
        task, labels = sn.TASKS[name], LABELS[name]
        sections = CrossSections(np.arange(len(X)) % 4)
        if task.within_date:  # a forecast with no loss has the best score there is
            learned = task.within_date(sections, labels)
            close(task.scores(learned, Truth(labels, sections=sections))["rank_ic"], np.ones(4))
            return
        targets = jnp.array(task.targets(labels), float)
        outputs = RNG.normal(size=(2, *targets.shape)).astype(np.float32)
        losses = jax.jit(jax.vmap(task.loss, (0, None)))(outputs, targets)
        kept = np.asarray(jax.jit(lambda own: task.kept(task.link(own), targets))(outputs[0]))
        scores = task.scores(kept, Truth(LABELS[name], now=np.zeros(len(X))))
        assert list(scores) == [metric.name for metric in task.metrics]
        assert {own.shape for own in scores.values()} == {(len(X),)}
        close(losses[0], scores[task.deciding.name])

    def test_it_is_learned_the_same_way_twice_and_survives_its_file(self, name, tmp_path):
        options = {"task": name, "epochs": 20, "learning_rate": 0.02, "normalise": False}
        fitted = sn.fit("linear", (X, LABELS[name]), seeds=2, **options)
        forecasts = fitted.predict(X)
        assert forecasts.shape == (2, *fitted.task.targets(LABELS[name]).shape)
        assert (fitted.validation_loss < 0.9 * fitted.curves["validation"][:, 0]).all()
        close(sn.fit("linear", (X, LABELS[name]), seeds=1, **options).predict(X), forecasts[:1])
        fitted.save(tmp_path / "fitted")
        np.testing.assert_array_equal(sn.load_fitted(tmp_path / "fitted").predict(X), forecasts)


def test_shape_annotations_are_enforced():
    with pytest.raises(jaxtyping.TypeCheckError):
        model_of("mlp", ()).init(KEY, jnp.zeros((4, 6)))
