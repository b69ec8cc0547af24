import numpy as np
import pytest

import smartnoise_jax as sn
from smartnoise_jax.augment.signal import find_terms
from smartnoise_jax.baselines.blend import fit_offset
from smartnoise_jax.baselines.family import GAUSSIAN, LOGISTIC
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.core.windows import gather_windows
from smartnoise_jax.data.synthetic import null_series
from smartnoise_jax.experiment.baseline_arms import BASELINES
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.experiment.jobs import jobs_by_arm
from smartnoise_jax.experiment.runner import Runner

RNG = np.random.default_rng(0)
ROWS, ENDS = RNG.normal(size=(9003, 3)).astype(np.float32), np.arange(3, 9003)
X, KNOWN = gather_windows(ROWS, ENDS, 4), RNG.normal(size=9000)
SIGNALS = {
    "none": 0 * KNOWN,
    "product and square": 0.5 * X[:, 3, 0] * X[:, 1, 2] + 0.3 * X[:, 2, 1] ** 2,
    "thin and linear": 0.1 * X.sum(axis=(1, 2)),
}


def inputs_of(frame, config):
    runner = Runner(
        config, sn.read_table(frame, config.data), jobs_by_arm({"glm": BASELINES["glm"]}, config)
    )
    return runner.inputs(runner.jobs[0].view)[0]


def fitted(target, is_direction):
    sample = Sample(ROWS, ENDS, target, KNOWN)
    expected = 1 / (1 + np.exp(-KNOWN)) if is_direction else KNOWN
    terms = find_terms(X[:6000], (target - expected)[:6000])
    parts = sample.part(slice(6000)), sample.part(slice(6000, None))
    return fit_offset(
        *parts, terms, LOGISTIC if is_direction else GAUSSIAN, 4, Config().tune.glm, ENDS[6000:]
    ), sample


@pytest.mark.parametrize("is_direction", [False, True])
@pytest.mark.parametrize("signal", SIGNALS)
def test_the_offset_recovers_a_known_signal_on_top_of_the_no_skill_output(signal, is_direction):
    truth, rng = KNOWN + SIGNALS[signal], np.random.default_rng(1)
    target = np.float32(rng.logistic(size=9000) < truth) if is_direction else rng.normal(truth, 1.0)
    offset, sample = fitted(target, is_direction)
    # Twice or more what fitting 14 weights on 6,000 windows costs; the signals are far larger.
    assert np.mean((offset(sample) - truth) ** 2) < (0.025 if is_direction else 0.01)


def test_without_a_signal_a_short_validation_period_seldom_moves_the_offset():
    def harm(seed):
        sample = Sample(ROWS, ENDS, np.random.default_rng(seed).normal(KNOWN), KNOWN)
        terms = find_terms(X[:200], sample.target[:200] - KNOWN[:200])
        parts = sample.part(slice(200)), sample.part(slice(200, 240))
        return np.mean(
            (fit_offset(*parts, terms, GAUSSIAN, 4, Config().tune.glm, ENDS[:40])(sample) - KNOWN)
            ** 2
        )

    assert np.median([harm(seed) for seed in range(15)]) == 0


def test_inputs_far_out_of_range_move_the_offset_by_a_bounded_amount():
    offset, sample = fitted(KNOWN + 0.2 * X[:, 3, 0] ** 3, False)
    assert np.abs(offset(sample._replace(rows=1e6 * ROWS)) - KNOWN).max() < 10


def test_with_overlapping_labels_on_like_symbols_the_offset_is_seldom_trusted():
    def is_trusted(seed):
        frame = null_series(700, 1, symbols=10, together=0.9, seed=seed)
        config = sn.load_config("series", ["label.horizon=10", "window=5"])
        inputs = inputs_of(frame, config)
        return inputs.offset.linear.weights.any() or inputs.terms.degrees.any()

    assert sum(map(is_trusted, range(40))) <= 4


def test_noise_spares_the_level_that_no_skill_draws_on():
    config = sn.load_config("series", ["window=5"])
    inputs = inputs_of(null_series(900, 0), config)
    assert inputs.terms.directions((5, 2))[:, -1, 0].any()
