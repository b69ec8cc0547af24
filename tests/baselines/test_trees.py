import numpy as np
import pytest

from smartnoise_jax.baselines import trees
from smartnoise_jax.baselines.family import GAMMA, GAUSSIAN, LOGISTIC
from smartnoise_jax.baselines.sample import Sample

ROWS = np.random.default_rng(0).normal(size=(3000, 4)).round(1).astype(np.float32)
Y = ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2]


@pytest.mark.parametrize(
    ("family", "target"), [(GAUSSIAN, Y), (LOGISTIC, Y > 0), (GAMMA, np.exp(Y / 3))]
)
def test_the_stored_trees_forecast_as_scikit_learn_does(family, target):
    sample = Sample(ROWS, np.arange(len(ROWS)), None, np.zeros(len(ROWS)))
    forest = family.forest(n_estimators=40, min_samples_leaf=3).fit(ROWS[:500], target[:500])
    boosting = family.boosting(max_iter=20).fit(ROWS[:500], target[:500])
    ours = trees.of_forest(forest)(sample), family.expected(trees.of_boosting(boosting, 1)(sample))
    for model, found in zip((forest, boosting), ours, strict=True):
        known = model.predict_proba(ROWS)[:, 1] if family is LOGISTIC else model.predict(ROWS)
        np.testing.assert_allclose(found, known, rtol=1e-6, atol=1e-9)
