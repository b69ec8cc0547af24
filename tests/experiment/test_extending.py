"""Tasks, metrics, models and augmentations from outside the package; and classes on a table."""

import sys
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.evaluation.verdict import default_pairs
from smartnoise_jax.experiment.arms import known_arms
from smartnoise_jax.experiment.jobs import jobs_of

RNG = np.random.default_rng(0)
DAYS = pd.date_range("2000", periods=1500)
QUICK = {"window": 3, "seeds": 4, "train.epochs": 8, "train.learning_rate": 0.05}


class LastStep(nn.Module):
    outputs: tuple

    @nn.compact
    def __call__(self, windows):
        return nn.Dense(1)(windows[:, -1])


class Stretch(NamedTuple):
    spread: float
    strength: float = 1.0

    def __call__(self, key, x, y, epoch=0):
        return x, y + self.strength * self.spread * jax.random.normal(key, y.shape)


def test_a_toy_task_metric_model_and_augmentation_reach_the_report(monkeypatch, tmp_path):
    miss = sn.Metric("miss", "<absolute> miss", lambda f, truth: np.abs(f - truth.target))
    near = sn.Metric("near", "near hits", lambda f, t: np.abs(f - t.target) < 0.5, True, True)
    size = sn.Task(
        "size",
        loss=lambda output, target: jnp.abs(jnp.exp(output) - target),
        metrics=(miss, near),
        label=lambda series: np.abs(series.later() - series.level),
        link=jnp.exp,
    )
    stretch = sn.Augmenter(lambda training: Stretch(training.targets.std()), (0.1, 100.0))
    monkeypatch.setitem(sn.TASKS, "size", size)
    monkeypatch.setitem(sn.MODELS, "last", LastStep)
    monkeypatch.setitem(sn.AUGMENTATIONS, "stretch", stretch)
    wind = RNG.normal(size=1500)
    moves = np.exp(np.roll(wind, 1)) * RNG.choice([-1, 1], 1500) * RNG.uniform(0.5, 1.5, 1500)
    frame = pd.DataFrame({"date": DAYS, "y": moves.cumsum(), "wind": wind})
    settings = QUICK | {"label.kind": "size", "data.target": "y"}
    settings["arms"] = ["no_skill", "last", "last_stretch"]

    run = sn.run("series", frame, tmp_path, settings=settings)
    verdict, windows = run.results["verdict"], run.windows()
    assert verdict["headline"].startswith("last and last_stretch beat no_skill; last_stretch")
    outcomes = {d["metric"]: d["outcome"] for d in verdict["differences"][:2]}
    assert outcomes == {"miss": "better", "near": "better"}
    assert run.arm("last_stretch")["chosen"] == [0]
    mean_size = run.windows("train")["target"].mean()
    by_hand = np.abs(windows["target"] - mean_size).mean()
    assert run.arm("no_skill")["test"]["miss"] == pytest.approx(by_hand, 1e-5)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Differences in &lt;absolute&gt; miss" in page and "<absolute>" not in page
    again = windows.merge(sn.predict(run, frame, arm="last"))["forecast"]
    np.testing.assert_allclose(again, run.forecasts("last").mean(axis=0), 1e-4)

    monkeypatch.delitem(sn.TASKS, "size")
    assert sn.load_run(tmp_path).forecasts("last").shape == (4, len(windows))


OWN_MODULE = """
import flax.linen as nn

class Net(nn.Module):
    outputs: tuple
    width: int = 4

    @nn.compact
    def __call__(self, windows, training=False):
        x = nn.BatchNorm(not training, momentum=0.8)(nn.Dense(self.width)(windows[:, -1]))
        return nn.Dense(self.outputs[0])(nn.Dropout(0.1, deterministic=not training)(x))
"""


def test_the_command_line_classifies_with_a_model_from_a_file(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_net.py").write_text(OWN_MODULE)
    (tmp_path / "mine.toml").write_text(
        'arms = ["no_skill", "glm", "mine", "mine_joint"]\nwindow = 3\nseeds = 4\n'
        'models.mine = "own_net:Net"\nmodel.options.mine.width = 6\nfeatures.kind = "columns"\n'
        'data = { kind = "series", target = "state" }\nlabel = { kind = "class", horizon = 1 }\n'
        "train = { epochs = 6, learning_rate = 0.05 }\nnoise.sd = 0.1\n"
    )
    drive = RNG.normal(size=1500)
    state = np.digitize(np.roll(drive, 1) + RNG.normal(0, 0.7, 1500), [-0.5, 0.5])
    pd.DataFrame({"date": DAYS, "state": state, "drive": drive}).to_csv("data.csv", index=False)
    main(["run", "--config=mine.toml", "--data=data.csv", "--out=run"])
    run = sn.load_run("run")
    assert run.results["verdict"]["headline"].startswith("glm, mine and mine_joint beat no_skill; ")
    assert run.arm("no_skill")["test"]["log_loss"] == pytest.approx(np.log(3), abs=0.02)

    capsys.readouterr()
    main(["predict", "--run=run", "--data=data.csv", "--arm=mine"])
    (tmp_path / "out.csv").write_text(capsys.readouterr().out)
    chances = pd.read_csv("out.csv").pivot(index="timestamp", columns="class", values="forecast")
    scored = run.forecasts("mine").mean(axis=0)
    np.testing.assert_allclose(chances[-len(scored) - 1 : -1], scored, atol=1e-5)


def test_no_skill_knows_that_classes_persist(simple_run):
    state = np.cumsum(RNG.random(1500) < 0.1) % 3
    frame = pd.DataFrame({"date": DAYS, "state": state})
    run = simple_run("series", frame, {"label.kind": "class", "arms": ["majority", "no_skill"]})
    entropy = -0.1 * np.log(0.1) - 0.9 * np.log(0.9)
    assert run.arm("no_skill")["test"]["log_loss"] == pytest.approx(entropy, abs=0.1)
    assert run.arm("majority")["test"]["log_loss"] > 1


def test_no_skill_knows_a_season_of_classes_and_each_symbols_own_shares(simple_run):
    weekly = np.where(RNG.random(1500) < 0.8, np.arange(1500) % 7 < 2, RNG.integers(2, size=1500))
    frame, changes = pd.DataFrame({"date": DAYS, "y": weekly}), {"label.kind": "class"}
    run = simple_run("series", frame, changes | {"label.season": 7, "window": 8})
    assert run.arm("no_skill")["test"]["accuracy"] > 0.85
    panel = pd.concat(
        frame.assign(symbol=f"S{p}", y=1 * (RNG.random(1500) < p)) for p in (0.2, 0.8)
    )
    entropy = -0.2 * np.log(0.2) - 0.8 * np.log(0.8)
    found = simple_run("series", panel, changes).arm("no_skill")["test"]["log_loss"]
    assert found == pytest.approx(entropy, abs=0.04)
    with pytest.raises(sn.InputError, match="3 values from 0 to 777"):
        simple_run("series", frame.assign(y=np.r_[weekly[:-1], 777]), changes)
    with pytest.raises(sn.InputError, match="a class has none"):
        simple_run("series", frame, changes | {"evaluate.null": True})


def test_two_names_for_one_class_keep_their_own_options():
    changes = [f"models.{name}=smartnoise_jax.models.mlp:MLP" for name in ("small", "big")]
    config = sn.load_config("demo", [*changes, "model.options.big.hidden=99"])
    arms = known_arms(config.models)
    jobs = [jobs_of(name, arms[name], config)[0] for name in ("small", "big_paper", "mlp")]
    assert [job.recipe(3, ()).model.module.hidden for job in jobs] == [32, 99, 32]


def test_an_own_arm_may_have_the_name_of_a_built_in_model(bars, tiny, tmp_path):
    own = {"mlp": sn.Network(model=lambda _: LastStep(()), against="majority")}
    settings = tiny | {"arms": ["no_skill", "majority"]}
    run = sn.run("demo", bars, tmp_path, settings=settings, arms=own, report=False)
    assert ("mlp", "majority") in {
        (d["arm"], d["against"]) for d in run.results["verdict"]["differences"]
    }
    assert len(sn.predict(run, bars, arms=own))
    with pytest.raises(sn.InputError, match="not the one that was trained"):
        sn.predict(run, bars)


def test_each_arm_is_judged_against_its_own_plain_model():
    arms = ["no_skill", "gru", "mlp", "gru_white", "gru_paper", "mlp_mixup"]
    assert [pair for pair in default_pairs(arms) if pair[1] != "no_skill"] == [
        ("gru_white", "gru"),
        ("gru_paper", "gru"),
        ("mlp_mixup", "mlp"),
        ("gru_paper", "gru_white"),
    ]
