"""`smartnoise run` as a real process: its folder, a kill, and bad input."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.studies.suite import gains


def test_a_run_writes_its_folder_and_predict_prints_csv(runs, capsys):
    reference, data = runs.unbroken(), runs.data
    names = {path.name for path in reference.folder.iterdir()}
    assert names > {"config.toml", "results.json", "predictions.parquet", "report.html"}
    main(["predict", f"--run={reference.folder}", f"--data={data}"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(printed) == ["timestamp", "symbol", "forecast", "spread"]
    assert len(printed) == 2 * (900 - 104)


def test_a_killed_run_resumes_on_four_devices_to_the_same_result(runs, tmp_path):
    killed = runs.start(tmp_path, "--checkpoint_seconds=0")
    runs.wait_for_checkpoint(tmp_path, killed)
    killed.kill()
    killed.wait()
    assert not (tmp_path / "results.json").exists()
    runs.finish(runs.start(tmp_path, devices=4))
    runs.assert_same_as_unbroken(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set=sedes=3"], "did you mean 'seeds'"),
        (["run", "--data=nowhere.csv"], "nowhere.csv"),
        (["run", "--config=series"], "--data"),
        (["run", "--config=nothing"], "no preset"),
        (["run", "--hosts=2"], "go together"),
        (["run", "--coordinator=127.0.0.1", "--hosts=2", "--host=1"], "HOST:PORT"),
        (["run", "--colour"], "colour"),
        (["predict", "--run=.", "--data=x"], "no finished run"),
        (["suite", "--tasks=chess"], "unknown task"),
        (["walk"], "unknown command"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("smartnoise: ")
    assert message in last
    assert not any(tmp_path.iterdir())


def test_help_loads_no_numerical_library():
    program = (
        "import sys; from smartnoise_jax.cli.main import COMMANDS, main\n"
        "for name in COMMANDS: main([name, '--help'])\n"
        "sys.exit(bool({'jax', 'numpy'} & set(sys.modules)))"
    )
    assert "--checkpoint_seconds" in subprocess.check_output(
        [sys.executable, "-c", program], text=True
    )


def test_the_suite_prints_arms_by_tasks_and_leaves_the_test_period_alone(tmp_path, capsys):
    main(["suite", "--tasks=lorenz,ett", "--set=arms=no_skill,glm", f"--out={tmp_path}"])
    printed = capsys.readouterr()
    assert "ett is skipped" in printed.err
    (glm,) = [line for line in printed.out.splitlines() if line.startswith("| glm")]
    assert glm.split("|")[2].strip() == "1.0"
    assert glm.endswith("+ |")
    assert sn.load_run(tmp_path / "development/lorenz").windows()["timestamp"].max().year == 2020


def test_the_suites_forecasts_and_classes_develop_without_their_test_data(tmp_path, capsys):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"date": pd.date_range("2002", periods=1000, freq="W")})
    rows.assign(ill=rng.normal(size=1000)).to_csv(tmp_path / "national_illness.csv", index=False)
    lines = [
        f"{','.join(map(str, rng.normal(3 * (n % 2), 1, 5)))}:{'ab'[n % 2]}" for n in range(60)
    ]
    (tmp_path / "GunPoint_TRAIN.ts").write_text("\n".join(["@data", *lines]))  # and no test set
    flags = ["suite", f"--benchmarks={tmp_path}", f"--ucr={tmp_path}", f"--out={tmp_path}/out"]
    for stage in ([], ["--test"]):
        main([*flags, *stage, "--tasks=illness_few", "--set=arms=no_skill"])
    early, late = (sn.load_run(tmp_path / f"out/{n}/illness_few") for n in ("development", "test"))
    assert (early.windows()["label_timestamp"].max(), late.windows()["timestamp"].min()) == (
        799,
        799,
    )
    assert len(late.windows("train")) == 32  # a batch, where 5% are fewer

    changes = ["--set=arms=linear,linear_carried", "--set=seeds=1", "--set=train.epochs=40"]
    main([*flags, "--tasks=GunPoint", *changes])
    scores = pd.read_csv(tmp_path / "out/development/scores.csv", index_col="arm")
    assert scores["accuracy"]["linear_carried"] > 0.9
    assert scores["plain_loss"]["linear_carried"] == scores["loss"]["linear"]
    assert 0 < scores["validation_loss"]["linear"] < np.log(2)
    assert "| carried " in capsys.readouterr().out


def test_an_optional_augmentation_counts_only_where_validation_prefers_it():
    scores = pd.DataFrame(
        [
            ("a", "mlp", None, 2.0, None, 1.0),
            ("a", "mlp_warp", "mlp", 3.0, 2.0, 1.1),
            ("a", "mlp_slice", "mlp", 1.0, 2.0, 1.1),
            ("b", "mlp", None, 4.0, None, 5.0),
            ("b", "mlp_warp", "mlp", 3.0, 4.0, 4.9),
            ("b", "mlp_slice", "mlp", 5.0, 4.0, 4.9),
        ],
        columns=["task", "arm", "plain", "loss", "plain_loss", "validation_loss"],
    )
    assert gains(scores).to_dict("list") == {
        "always": [-0.5, 0.5, 0.25, -0.25],
        "optional": [0.0, 0.0, 0.25, -0.25],
    }
