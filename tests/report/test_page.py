import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data import synthetic

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
NOISE_FIGURES = {"covariance_features", "covariance_steps", "noisy_windows"}

# Frames give exact widths, where a headless window has a least width.
FRAMES = """<body><script>
onload = () => document.body.textContent = JSON.stringify([0, 1].map(n => {
  const page = frames[n].document, images = [...page.images];
  page.querySelectorAll("details").forEach(folded => folded.open = true);
  return {
    headline: page.querySelector("h1").innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: images.filter(image => image.naturalWidth > 0).length,
    narrowest: Math.min(...images.map(image => image.width)),
    text: page.body.innerText,
  };
}));
</script><iframe src="report.html" width=1280></iframe><iframe src="report.html" width=375></iframe>
"""


def page_of(run):
    return (run.folder / "report.html").read_text("utf-8")


def figures_of(run):
    pdf, svg = ({p.stem for p in run.folder.glob(f"figures/*.{kind}")} for kind in ("pdf", "svg"))
    assert pdf == svg
    assert page_of(run).count("<figcaption>") == len(svg)
    return svg


def test_a_grid_has_every_figure_and_needs_no_other_file(grid_run):
    assert figures_of(grid_run) == NOISE_FIGURES | {
        *("forest_log_loss", "forest_accuracy", "forest_last_log_loss", "curves", "over_time"),
        *("verdict", "calibration", "grid_lstm_white", "convergence_lstm_white"),
    }
    page = page_of(grid_run)
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    assert page.index("<h1>") < page.index("<figure>") < page.index('id="arms"')
    assert "evaluate.max_windows=0 gives one" in page
    assert ">test<" in (grid_run.folder / "figures/curves.svg").read_text("utf-8")


def test_a_leaky_arm_is_marked_wherever_it_is_shown(price_run):
    with_arms = {"forest_mse", "forest_accuracy", "over_time", "calibration", "equity", "verdict"}
    with_arms |= {"costs", "delays"}
    assert figures_of(price_run) == with_arms
    files = [f"figures/{name}.svg" for name in with_arms]
    files += [f"tables/{n}.csv" for n in ("arms", "differences", "prices", "backtest", "symbols")]
    files += ["tables/ranking.csv", "tables/arms.tex", "report.html"]
    for file in files:
        text = (price_run.folder / file).read_text("utf-8")
        name = "wavelet_rule_leaky" if file.endswith(".csv") else "Wavelet rule"
        assert text.count(name) == text.count(f"{name} (leaky)") > 0
    assert "Leaky wavelet: Look-ahead:" in page_of(price_run)


def test_the_users_text_stays_text(price_run, awkward_names):
    folder = price_run.folder
    assert "<b>A&" not in page_of(price_run)
    assert "&lt;b&gt;A&amp;B&lt;/b&gt;" in page_of(price_run)
    assert set(pd.read_csv(folder / "tables/symbols.csv")["symbol"]) == {"<b>A&B</b>", "'=1+1"}
    assert "A\\&B" in (folder / "tables/symbols.tex").read_text("utf-8")
    assert html.escape(awkward_names["column"]) in page_of(price_run)


def test_the_first_screen_answers_both_questions_in_labels(noise_run):
    first, _, rest = page_of(noise_run).partition("<body>")[2].partition("</header>")
    assert first.count("<figure>") == 1
    assert "Does the best network beat the best simple method? <b>" in first
    assert "Does training with noise help? <b>" in first
    assert "The error (log loss) of MLP + white noise was" in first
    assert "_" not in re.sub(r'src="[^"]*"', "", first)
    assert re.search('<details><summary>Every pair(.(?!</details>))*id="differences"', rest, re.S)


def test_one_arm_whose_one_seed_diverged(tmp_path, capsys):
    settings = {"arms": ["lstm"], "label.kind": "reconstruction", "seeds": 1, "window": 4}
    settings |= {"model": {"hidden": 2, "layers": 1}, "train": {"epochs": 1, "learning_rate": 1e9}}
    run = sn.run(data=synthetic.random_walk(500), out=tmp_path, settings=settings, report=False)
    main(["report", f"--run={tmp_path}"])
    assert figures_of(run) == {"curves"}
    for text in (capsys.readouterr().out, page_of(run)):
        assert "There is one arm, so nothing to compare." in text
        assert "lstm diverged, and its means omit seed 0." in text.lower()


def test_too_little_data_gives_marks_without_bars(tmp_path):
    settings = {"arms": ["no_skill", "glm"], "window": 5, "split.test_share": 0.035}
    run = sn.run(data=synthetic.random_walk(500), out=tmp_path, settings=settings)
    assert "<h1>There is too little data for a verdict.</h1>" in page_of(run)
    assert "A mark with no bar had too little data." in page_of(run)


def test_the_command_refuses_a_folder_with_no_run(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", f"--run={tmp_path}"])
    assert "holds no finished run" in capsys.readouterr().err


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium")
def test_chromium_draws_the_page_at_laptop_and_phone_widths(price_run, awkward_names, tmp_path):
    shutil.copy(price_run.folder / "report.html", tmp_path)  # alone, as a colleague gets it
    (tmp_path / "frames.html").write_text(FRAMES)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    laptop, phone = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    for seen in (laptop, phone):
        assert seen["headline"] == "Nothing beats No-skill rule."
        assert seen["overflow"] == 0
        assert seen["drawn"] == len(figures_of(price_run))
        assert seen["narrowest"] > 300
        assert awkward_names["symbols"][0] in seen["text"]


def test_the_command_also_writes_the_null_runs_report(trend_run, monkeypatch):
    written = []
    monkeypatch.setattr("smartnoise_jax.cli.report.write_report", written.append)
    main(["report", f"--run={trend_run.folder}"])
    assert [run.results["data"]["is_null"] for run in written] == [False, True]
