import dataclasses
import gc
import shutil

import filelock
import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import smartnoise_jax as sn
from smartnoise_jax.experiment.networks import NetworkJob
from smartnoise_jax.experiment.store import checkpoint
from smartnoise_jax.training import memory
from smartnoise_jax.training.loop import Trainer

PRICES = ["open", "high", "low", "close"]


@pytest.fixture(scope="module")
def settings(tiny):
    dates = {"split.validation": "2001-05-01", "split.test": "2001-10-01"}
    return tiny | dates | {"arms": ["no_skill", "glm", "lstm_paper", "lstm_protected"]}


@pytest.fixture(scope="module")
def run(bars, settings, tmp_path_factory):
    return sn.run("demo", bars, tmp_path_factory.mktemp("run"), settings=settings, report=False)


@pytest.fixture
def again(run, bars, settings, tmp_path):
    """Runs the same experiment, with changes, in a copy of the finished folder or a new one."""

    def again(changes=None, data=bars, fresh=False, **options):
        if not fresh:
            shutil.copytree(run.folder, tmp_path, dirs_exist_ok=True)
        own = settings | (changes or {})
        return sn.run("demo", data, tmp_path, settings=own, report=False, **options)

    return again


def test_results_are_the_means_over_seeds_of_scikit_learns_metrics(run):
    target = run.windows()["target"]
    for name, arm in run.results["arms"].items():
        seeds = run.forecasts(name)
        losses = [metrics.log_loss(target, seed) for seed in seeds]
        hits = [metrics.accuracy_score(target, seed > 0.5) for seed in seeds]
        assert arm["test"] == pytest.approx(
            {"log_loss": np.mean(losses), "accuracy": np.mean(hits)}, abs=1e-5
        )


def test_results_have_every_axis(run):
    arm = run.results["arms"]["lstm_protected"]
    assert np.shape(arm["scores"]["last"]["train"]["accuracy"]) == (2, 1, 3)
    assert not pd.read_parquet(run.folder / "predictions.parquet").isna().any(axis=None)


def test_later_rows_do_not_reach_the_copula_the_noise_or_the_weights(run, bars, again):
    changed = bars.copy()
    changed.loc[changed["timestamp"] >= "2001-05-01", [*PRICES, "volume"]] *= 1000
    other = again({"arms": ["lstm_paper"]}, changed, fresh=True)
    saved = [checkpoint.Checkpoint(own.folder, "lstm_paper", 0).load() for own in (run, other)]
    fitted = [name for name in saved[0] if name.startswith(("fold.scaler", "state.params"))]
    assert len(fitted) == 6
    for name in fitted:
        np.testing.assert_array_equal(saved[0][name], saved[1][name])


@pytest.mark.parametrize("arm", ["lstm_paper", "lstm_protected"])
def test_predict_gives_the_stored_forecasts_and_the_latest_bar(run, bars, arm):
    found = sn.predict(run.folder, bars, arm=arm)
    seeds = run.forecasts(arm)
    stored = run.windows().assign(mean=seeds.mean(0), sd=seeds.std(0, ddof=1)).merge(found, "left")
    np.testing.assert_allclose(stored[["forecast", "spread"]], stored[["mean", "sd"]], atol=1e-5)
    assert found["timestamp"].iloc[-1] == bars["timestamp"].max()


def test_predict_needs_the_documented_history_and_every_column(run, bars):
    (shortest,) = sn.predict(run, bars[-105:])["forecast"]
    assert shortest == pytest.approx(sn.predict(run, bars[-600:])["forecast"].iloc[-1], abs=0.002)
    with pytest.raises(sn.InputError, match="needs 105 rows"):
        sn.predict(run, bars[-104:])
    remark = sn.predict(run, bars[:950]).attrs["remarks"][0]
    assert remark == "No forecast for S0001: it has fewer than 105 rows."
    with pytest.raises(sn.InputError, match="trained with volume"):
        sn.predict(run, bars.drop(columns="volume"))


def test_more_seeds_train_only_the_new_ones_and_equal_a_fresh_run(run, again, monkeypatch):
    started, start = [], Trainer.start
    monkeypatch.setattr(
        Trainer, "start", lambda *args: started.append(set(args[1].seed)) or start(*args)
    )
    more = again({"seeds": 25})
    assert started == [set(range(3, 25))] * 2
    np.testing.assert_array_equal(
        more.forecasts("lstm_protected", setting=1)[:3], run.forecasts("lstm_protected", setting=1)
    )
    resumed = more.forecasts("lstm_paper")
    shutil.rmtree(more.folder)
    fresh = again({"seeds": 25, "arms": ["lstm_paper"]}, fresh=True)
    np.testing.assert_allclose(fresh.forecasts("lstm_paper"), resumed, atol=1e-5)


@pytest.mark.parametrize("seeds", [2, 3])
def test_finished_arms_are_not_redone(run, again, monkeypatch, seeds):
    monkeypatch.setattr(NetworkJob, "__init__", None)
    found = again({"seeds": seeds}).forecasts("lstm_paper")
    np.testing.assert_array_equal(found, run.forecasts("lstm_paper")[:seeds])


def test_an_interrupt_and_a_full_disk_lose_nothing(run, again, monkeypatch, tmp_path):
    def interrupt(text, share):
        if text == "lstm_paper" and share > 0.5:
            raise KeyboardInterrupt

    def epochs_saved():
        return set(checkpoint.Checkpoint(tmp_path, "lstm_paper", 0).load()["state.epoch"])

    def full_disk(*_):
        raise ValueError("RESOURCE_EXHAUSTED: No space left on device")

    alone = {"arms": ["lstm_paper"]}
    with pytest.raises(KeyboardInterrupt):
        again(alone, fresh=True, progress=interrupt)
    assert epochs_saved() == {2}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpoint.ocp.Checkpointer, "save", full_disk)
        again(alone, fresh=True)
    usage = shutil.disk_usage(tmp_path)._replace(free=10_000)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space for a checkpoint"):
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        again(alone, fresh=True)
    assert epochs_saved() == {2}
    found = again(alone, fresh=True).forecasts("lstm_paper")
    np.testing.assert_array_equal(found, run.forecasts("lstm_paper"))


def test_a_folder_that_holds_something_else_is_not_touched(run, bars, again, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(sn.InputError, match="holds other files"):
        again(fresh=True)
    with pytest.raises(sn.InputError, match=r"different run \(noise.sd was 1.25\)"):
        again({"noise.sd": 1})
    with pytest.raises(sn.InputError, match="the data differs"):
        again(data=bars[1:])
    assert sn.load_run(tmp_path) == dataclasses.replace(run, folder=tmp_path)


def test_two_runs_cannot_write_to_one_folder(again, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(sn.InputError, match="another run"):
        again(fresh=True)


def test_a_newer_format_is_refused(again, tmp_path):
    (tmp_path / "results.json").write_text('{"format_version": 99}')
    with pytest.raises(sn.InputError, match="format version 99"):
        sn.load_run(tmp_path)


def test_a_run_that_cannot_fit_is_refused_early(again, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "free_memory", lambda: 8e9)
    with pytest.raises(sn.InputError, match=r"GB is free; lower .*model\.hidden"):
        again({"model.hidden": 4096, "model.layers": 8}, fresh=True)
    assert not any(tmp_path.iterdir())


def test_a_seed_that_diverges_is_named_and_in_no_mean(again):
    def poison(key, windows, epoch):
        is_unlucky = (key == _augment_key(seed=1, step=0)).all()
        return jax.numpy.where(is_unlucky, np.nan, windows)

    found = again({"arms": ["no_skill"]}, fresh=True, arms={"lstm_mine": sn.Network(noise=poison)})
    arm = found.results["arms"]["lstm_mine"]
    assert arm["diverged"] == [{"setting": 0, "seed": 1, "fold": 0}]
    first, lost, third = arm["scores"]["stopped"]["test"]["log_loss"][0][0]
    assert (lost, arm["test"]["log_loss"]) == (None, pytest.approx((first + third) / 2))
    assert found.results["verdict"]["diverged"] == {"lstm_mine": [1]}


def _augment_key(seed, step):
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), 2), step)


def test_a_finished_job_releases_its_compiled_programs(again):
    live = {}

    def count(text, share):
        gc.collect()
        live[text] = len(jax.devices()[0].client.live_executables())

    again({"arms": ["lstm"]}, fresh=True, progress=count)
    assert live["judging"] < live["lstm"] - 3


def test_fewer_scored_symbols_leave_room_for_more_dates(again):
    caps = {"evaluate.max_windows": 100, "evaluate.max_symbols": 1}
    windows = again({"arms": ["no_skill"]} | caps, fresh=True).windows()
    assert windows[["symbol", "timestamp"]].nunique().tolist() == [1, 100]


def test_a_cap_samples_whole_dates_and_says_so(again):
    found = again({"arms": ["no_skill"], "evaluate.max_windows": 100}, fresh=True)
    assert found.windows().groupby("timestamp").size().tolist() == [2] * 50
    assert found.results["data"]["windows"]["test"]["sampled"]
