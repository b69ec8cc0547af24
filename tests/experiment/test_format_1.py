"""Run folders that release 0.1.0 wrote open, report and predict as they did then."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.report.page import write_report
from smartnoise_jax.report.tables import all_tables

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(params=["direction", "value", "autoencoder", "wavelet"])
def folder(request, tmp_path):
    """An unpacked run, whose stored files the test must leave as they are."""
    shutil.unpack_archive(FIXTURES / f"{request.param}.tar.xz", tmp_path)
    stored = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    yield tmp_path / "run"
    assert {path: path.read_bytes() for path in stored} == stored


def test_it_opens_and_predicts_what_it_gave_then(folder):
    before, run = set(folder.rglob("*")), sn.load_run(folder)
    assert (run.results["format_version"], run.config.backtest.fill) == (1, "close")
    stored = pd.read_parquet(folder / "predictions.parquet").query("split == 'test'")
    np.testing.assert_array_equal(run.windows()["target"], stored["target"])
    for name, arm in run.results["arms"].items():
        np.testing.assert_array_equal(
            run.forecasts(name, setting=0)[0], stored[f"{name}/0/stopped/0"]
        )
        if arm["is_network"]:
            then = pd.read_csv(folder.parent / f"{name}.csv", parse_dates=["timestamp"])
            now = sn.predict(folder, folder.parent / "data.csv", arm=name)
            assert now["timestamp"].tolist() == then["timestamp"].tolist()
            numbers = ["forecast", "spread"]
            np.testing.assert_allclose(now[numbers], then[numbers], rtol=1e-5, atol=1e-5)
    assert set(folder.rglob("*")) == before


def test_it_reports(folder, capsys, monkeypatch):
    run, pages = sn.load_run(folder), []
    headline = run.results["verdict"]["headline"]
    monkeypatch.setattr(
        "smartnoise_jax.cli.report.write_report", lambda run: pages.append(write_report(run))
    )
    main(["report", f"--run={folder}"])
    assert headline in " ".join(capsys.readouterr().out.split())
    assert pages == [folder / "report.html"]
    assert "smartnoise_jax 0.1.0" in pages[0].read_text("utf-8")
    assert (folder / "figures" / "curves.svg").is_file()
    assert len(all_tables(run)["arms"].frame) == len(run.results["arms"])


@pytest.mark.parametrize("folder", ["direction"], indirect=True)
def test_an_update_gives_its_baselines_the_fit_that_they_lacked(folder):
    data = folder.parent / "data.csv"
    with pytest.raises(sn.InputError, match="did not store glm"):
        sn.predict(folder, data, arm="glm")
    sn.update(folder, data)
    forecasts = sn.predict(folder, data, arm="glm")
    assert forecasts["timestamp"].nunique() == 1
    assert "stored no baseline" in " ".join(forecasts.attrs["remarks"])
