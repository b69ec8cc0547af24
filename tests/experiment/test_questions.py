"""Which pairs a run takes as primary."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.experiment.arms import Network, known_arms
from smartnoise_jax.experiment.questions import primary_questions
from smartnoise_jax.tasks.value import VALUE

ARMS = known_arms({}) | {"mine": Network(noise=lambda key, x, epoch: x)}


def asked(losses, with_offset=("lstm_protected", "lstm_residual")):
    """`losses` has each arm's validation loss by fold. Fold 1 validates on fold 0's test."""
    entries = {
        name: {
            "scores": {"stopped": {"validation": {"mse": np.reshape([own] * 2, (2, -1, 1))}}},
            "chosen": [int(name in with_offset)] * np.size(own),
            "has_offset": [name == "lstm_residual", name in ("lstm_protected", "lstm_residual")],
            "leaky": "leaky" in name,
        }
        for name, own in losses.items()
    }
    windows = pd.DataFrame(
        {"fold": fold, "split": split, "timestamp": time, "label_timestamp": time + 1}
        for fold in range(np.size(next(iter(losses.values()))))
        for split, time in (("validation", 10 * fold), ("test", 10 * fold + 10))
    )
    return primary_questions({name: ARMS[name] for name in losses}, entries, windows, VALUE)


def test_the_best_sound_network_meets_the_best_sound_baseline():
    losses = {"no_skill": 3, "glm": 1, "wavelet_rule_leaky": 0, "wlstm_leaky": 0}
    assert asked(losses) == {}
    assert asked(losses | {"lstm": 4, "gru": 2, "mlp": np.nan}) == {"model": ("gru", "glm")}
    assert asked({"lstm": 4, "gru": 2}) == {}


def test_a_later_folds_validation_is_test_data_and_has_no_say():
    losses = {"no_skill": [1, 9], "glm": [2, 0], "lstm": [1, 9], "gru": [2, 0]}
    assert asked(losses) == {"model": ("lstm", "no_skill")}


@pytest.mark.parametrize(
    ("arms", "pair"),
    [
        ("lstm lstm_white lstm_paper lstm_protected lstm_redraw", ("lstm_redraw", "lstm")),
        ("lstm lstm_residual lstm_paper lstm_protected", ("lstm_protected", "lstm_residual")),
        ("lstm lstm_white lstm_paper lstm_protected", ("lstm_paper", "lstm")),
        ("lstm lstm_paper lstm_redraw lstm_carried", ("lstm_carried", "lstm")),
        ("lstm lstm_dropout mine", ("mine", "lstm")),
        ("gru mlp mlp_paper gru_paper", ("mlp_paper", "mlp")),
        ("lstm lstm_protected", None),
        ("lstm gru_paper lstm_sam", None),
    ],
)
def test_a_noise_meets_the_same_model_with_the_same_offset(arms, pair):
    assert asked({name: place for place, name in enumerate(arms.split())}).get("noise") == pair


def test_protected_noise_meets_the_plain_model_if_validation_turned_its_offset_down():
    losses = {"lstm": 1, "lstm_protected": 1}
    assert asked(losses, with_offset=()) == {"noise": ("lstm_protected", "lstm")}
    assert asked({name: [1, 1] for name in losses}, with_offset=()) == {}
