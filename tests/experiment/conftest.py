import pytest

from smartnoise_jax.data.synthetic import random_walk


@pytest.fixture(scope="session")
def bars():
    return random_walk(900, 2)


@pytest.fixture(scope="session")
def tiny():
    """Settings under which a network arm costs little more than its compilation."""
    return {
        "seeds": 3,
        "window": 5,
        "model.hidden": 4,
        "model.layers": 1,
        "train.epochs": 3,
        "train.batch_size": 64,
        "tune.protected": [0, 2],
    }
