"""`smartnoise run` as real processes: devices, kills and hosts."""

import io
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data.synthetic import random_walk

SETTINGS = ["arms=no_skill,lstm_paper", "seeds=3", "window=5", "model.hidden=4", "model.layers=1"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "bars.csv"
    random_walk(900, 2).to_csv(path, index=False)
    return path


@pytest.fixture
def start(data):
    started = []

    def start(out, *flags, devices=1):
        command = [sys.executable, "-m", "smartnoise_jax", "run", f"--data={data}", f"--out={out}"]
        command += [f"--set={one}" for one in (*SETTINGS, "train.epochs=12", "train.patience=12")]
        env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([*command, *flags], env=env, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def reference(start, data):
    """The uninterrupted run on one device, made once."""
    folder = data.parent / "reference"
    if not folder.exists():
        assert "Nothing beats no_skill" in finish(start(folder))
    return sn.load_run(folder)


def finish(process):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
    return output


def wait_for_checkpoint(folder, process):
    while not any(folder.glob("checkpoints/lstm_paper/0/state-*")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def start_hosts(start, out):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"
    return [
        start(out, address, "--hosts=2", f"--host={n}", "--checkpoint_seconds=0") for n in (0, 1)
    ]


def assert_same(folder, reference):
    for weights in ("stopped", "last"):
        found = sn.load_run(folder).forecasts("lstm_paper", weights=weights)
        expected = reference.forecasts("lstm_paper", weights=weights)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_run_writes_its_folder_and_predict_prints_csv(reference, data, capsys):
    names = {path.name for path in reference.folder.iterdir()}
    assert names > {"config.toml", "results.json", "predictions.parquet", "report.html"}
    main(["predict", f"--run={reference.folder}", f"--data={data}"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(printed) == ["timestamp", "symbol", "forecast", "spread"]
    assert len(printed) == 2 * (900 - 104)


def test_a_killed_run_resumes_on_four_devices_to_the_same_result(start, reference, tmp_path):
    killed = start(tmp_path, "--checkpoint_seconds=0")
    wait_for_checkpoint(tmp_path, killed)
    killed.kill()
    killed.wait()
    assert not (tmp_path / "results.json").exists()
    finish(start(tmp_path, devices=4))
    assert_same(tmp_path, reference)


def test_a_lost_host_stops_the_other_and_two_hosts_equal_one(start, reference, tmp_path):
    first, second = start_hosts(start, tmp_path)
    wait_for_checkpoint(tmp_path, first)
    second.kill()
    assert "another host of this run has stopped" in first.communicate(timeout=120)[0]
    assert first.returncode == 3
    outputs = [finish(host) for host in start_hosts(start, tmp_path)]
    assert ["Run folder" in output for output in outputs] == [True, False]
    assert_same(tmp_path, reference)


def test_when_host_0_dies_the_other_stops_and_one_host_resumes(start, reference, tmp_path):
    first, second = start_hosts(start, tmp_path)
    wait_for_checkpoint(tmp_path, first)
    first.kill()
    output = second.communicate(timeout=120)[0]
    # JAX's own watchdog may end the process first.
    assert "another host of this run has stopped" in output or "another task died" in output
    assert second.returncode != 0
    finish(start(tmp_path))
    assert_same(tmp_path, reference)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set=sedes=3"], "did you mean 'seeds'"),
        (["run", "--data=nowhere.csv"], "nowhere.csv"),
        (["run", "--config=series"], "--data"),
        (["run", "--config=nothing"], "no preset"),
        (["run", "--hosts=2"], "go together"),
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
