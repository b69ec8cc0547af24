"""A few small real runs, shared by the report's tests."""

import pytest

import smartnoise_jax as sn
from smartnoise_jax.data import synthetic

TINY = {"seeds": 2, "train.epochs": 2, "model.hidden": 4, "model.layers": 1, "window": 5}


@pytest.fixture(scope="session")
def awkward_names():
    """Text that HTML, a spreadsheet, LaTeX, mathtext, rich or a terminal would act on."""
    return {"symbols": ["<b>A&B</b>", "=1+1"], "column": "$\\x{$ [/b]_%", "folder": "[b]\x1b[2J"}


@pytest.fixture(scope="session")
def grid_run(tmp_path_factory):
    """Direction, capped, with test curves and a list grid whose last setting diverges."""
    grid = [
        {"noise.sd": 0.5, "train.learning_rate": 0.01},
        {"noise.sd": 2.0, "train.learning_rate": 0.01},
        {"noise.sd": 2.0, "train.learning_rate": 1e6},
    ]
    settings = TINY | {"arms": ["no_skill", "lstm_white"], "grid": grid}
    settings |= {"evaluate.test_curves": True, "evaluate.max_windows": 300}
    out = tmp_path_factory.mktemp("grid")
    return sn.run(data=synthetic.random_walk(900, 2), out=out, settings=settings)


@pytest.fixture(scope="session")
def price_run(tmp_path_factory, awkward_names):
    """Baselines only, one of them leaky, that walk forward with each symbol's own models."""
    bars = synthetic.random_walk(500, 2)
    bars["symbol"] = bars["symbol"].astype("category")
    bars["symbol"] = bars["symbol"].cat.rename_categories(awkward_names["symbols"])
    bars[awkward_names["column"]] = bars["close"].diff().fillna(0)
    settings = {
        "arms": ["no_skill", "glm", "wavelet_rule_leaky"],
        "window": 5,
        "label": {"kind": "value", "horizon": 1},
        "split": {"folds": 2, "per_symbol": True},
        "features.kind": "columns",
        "data.features": [awkward_names["column"]],
    }
    out = tmp_path_factory.mktemp("prices") / awkward_names["folder"]
    return sn.run(data=bars, out=out, settings=settings)


@pytest.fixture(scope="session")
def trend_run(tmp_path_factory):
    """The trend label on a random walk, with a null run. No report has been written."""
    settings = {"arms": ["majority", "no_skill", "glm"], "window": 5, "evaluate.null": True}
    out = tmp_path_factory.mktemp("trend")
    return sn.run(data=synthetic.random_walk(3000, 4), out=out, settings=settings, report=False)


@pytest.fixture(scope="session")
def noise_run(tmp_path_factory):
    """Both primary questions, and a noise that is not the default's."""
    settings = TINY | {"arms": ["no_skill", "glm", "mlp", "mlp_white"], "tune.noise": [0.4]}
    out = tmp_path_factory.mktemp("noise")
    return sn.run(data=synthetic.random_walk(900, 2), out=out, settings=settings)
