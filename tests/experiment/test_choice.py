import numpy as np
import pandas as pd
import pytest
from scipy import stats

from smartnoise_jax import AUGMENTATIONS, TASKS
from smartnoise_jax.experiment.scores import score_arm
from smartnoise_jax.experiment.store.predictions import ArmForecasts
from smartnoise_jax.training.choice import Caution

SPLITS = ["train", "validation", "test"]
WINDOWS = pd.DataFrame(
    {
        "timestamp": pd.date_range("2020", periods=300),
        "label_timestamp": pd.date_range("2020-01-02", periods=300),
        "fold": 0,
        "split": pd.Categorical(np.repeat(SPLITS, 100), SPLITS),
        "now": 0.0,
        "target": 0.0,
    }
)
# Ten blocks of ten dates, at +1 and -1 in turn: their mean has a standard error of 1/3.
SWING = np.tile(np.repeat([1.0, -1.0], 10), 15)


def chosen(*losses, prefers=None, noise="redraw"):
    """An autoencoder's forecast is its loss, so each setting's losses can be given outright."""
    by_setting = [np.broadcast_to(loss, (2, 300))[:, None].astype(float) for loss in losses]
    caution = None if prefers is None else Caution(prefers, AUGMENTATIONS[noise].margin, False)
    entry = score_arm(TASKS["reconstruction"], WINDOWS, ArmForecasts(by_setting, {}), caution)
    return entry["chosen"].item()


def test_validation_alone_chooses_the_lowest_loss():
    assert chosen(np.repeat([1, 3, 1], 100), np.repeat([5, 2.9, 5], 100) + SWING) == 1


@pytest.mark.parametrize(("behind", "expected"), [(0.32, 1), (0.34, 0)])
def test_a_stronger_setting_is_kept_within_one_standard_error(behind, expected):
    assert chosen(2, 2 + behind + SWING, 9, prefers=np.array([0, 1, 4])) == expected


@pytest.mark.parametrize(("behind", "expected"), [(0.45, 1), (0.48, 0)])
def test_weaker_carried_noise_has_to_win_a_t_test_at_ten_percent(behind, expected):
    assert chosen(2, 2 + behind + SWING, prefers=np.array([0, 5]), noise="carried") == expected
    freedom = np.arange(1, 10)
    margins = AUGMENTATIONS["carried"].margin(freedom)
    np.testing.assert_allclose(stats.t.sf(margins, freedom), 0.1, atol=0.02)


@pytest.mark.parametrize(
    ("is_log_loss", "size", "expected"),
    [(False, 0.005, 1), (False, 0.05, 0), (True, 0.05, 1), (True, 0.5, 0)],
)
def test_a_large_gap_decides_though_two_blocks_cannot_prove_it(is_log_loss, size, expected):
    losses = {0: np.full(100, 0.01), 1: 0.01 + size * np.repeat([0.5, 1.5], 50)}
    caution = Caution(np.array([0, 5]), AUGMENTATIONS["carried"].margin, is_log_loss)
    assert caution.choose(losses, np.arange(100), overlap=24) == expected


def test_the_best_of_the_equally_strong_is_chosen():
    assert chosen(2, 2.2 + SWING, 2.1 + SWING, prefers=np.array([0, 4, 4])) == 2


@pytest.mark.parametrize("prefers", [None, np.array([0, 4])])
def test_a_setting_that_loses_a_seed_does_not_win_on_its_survivor(prefers):
    assert chosen(2, [[1], [np.nan]], prefers=prefers) == 0
    assert chosen(np.nan, np.nan, prefers=prefers) == 0
