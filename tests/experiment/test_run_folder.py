"""No run changes another, takes its work for its own, or harms the user's files."""

import importlib.metadata
import shutil
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.data.synthetic import random_walk
from smartnoise_jax.models.kernels.lstm import has_bfloat16
from smartnoise_jax.report.page import write_report
from smartnoise_jax.report.terminal import print_run

BARS = random_walk(400, 1)
SETTINGS = {
    "arms": ["no_skill"],
    "seeds": 2,
    "window": 3,
    "model": {"kind": "lstm", "hidden": 2, "layers": 1},
    "train.epochs": 2,
}
NETWORK = {"arms": ["no_skill", "rnn"]}
SCALE = 1.0


class Stop(Exception):
    pass


class Linear(nn.Module):
    frozen: bool = False

    @nn.compact
    def __call__(self, windows):
        output = nn.Dense(1)(windows[:, -1])[:, 0]
        return jax.lax.stop_gradient(output) if self.frozen else output


def run(out=None, changes=None, data=BARS, **options):
    return sn.run("demo", data, out, settings=SETTINGS | (changes or {}), report=False, **options)


def stop_at(step, after=0.0):
    def progress(text, share):
        if text == step and share >= after:
            raise Stop

    return progress


def jitter(sd):
    def noise(key, windows, epoch):
        return windows + SCALE * sd * jax.random.normal(key, windows.shape)

    return {"mine": sn.Network(noise=noise, model=lambda config: Linear())}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def truncate(path):
    """Halves a file, or the largest of a checkpoint's files of arrays."""
    file = max(path.glob("ocdbt*/d/*"), key=lambda one: one.stat().st_size, default=path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def pretend_version(monkeypatch, name, version):
    real = importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda n: version if n == name else real(n))


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="module")
def compiled_once():
    """The runner frees its programs after each job; these many small runs would recompile them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "clear_caches", lambda: None)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run(tmp_path_factory.mktemp("trained"), NETWORK)


@pytest.fixture
def folder(trained, tmp_path):
    """A copy of a finished run with one network."""
    return shutil.copytree(trained.folder, tmp_path / "copy")


def test_a_changed_own_arm_is_another_run_and_the_same_one_is_trained_afresh():
    first = run(arms=jitter(0.1))
    forecasts, files = first.forecasts("mine"), contents(first.folder)
    second = run(arms=jitter(3.0))
    assert first.folder != second.folder
    assert not np.array_equal(second.forecasts("mine"), forecasts)
    with pytest.raises(sn.InputError, match="the arm mine differs"):
        run(first.folder, arms=jitter(3.0))
    with pytest.raises(sn.InputError, match="the arm mine differs"):
        run(first.folder)
    with pytest.raises(Stop):  # only training reports a share beyond the arm's start
        run(arms=jitter(0.1), progress=stop_at("mine", 0.5), checkpoint_seconds=0)
    assert contents(first.folder) == files
    again = run(arms=jitter(0.1))
    assert again.folder == first.folder
    np.testing.assert_array_equal(again.forecasts("mine"), forecasts)


def test_own_arms_are_told_apart_by_what_they_compute(monkeypatch):
    def is_new(arms):
        before = set(Path().glob("runs/*"))
        with pytest.raises(Stop):
            run(arms=arms, progress=stop_at("no_skill"))
        return set(Path().glob("runs/*")) != before

    def outside_jax(key, windows, epoch):
        return jax.pure_callback(np.flip, windows, windows)

    large = np.zeros((128, 3, 13), np.float32)
    assert is_new(jitter(large))
    assert not is_new(jitter(large.copy()))
    large[60, 1, 7] = 1e-7
    assert is_new(jitter(large))
    assert is_new({"other": jitter(large)["mine"]})
    for size in (0, 1):  # inside a function that is itself compiled
        inner = jax.jit(lambda key, windows, epoch, size=size: windows + jnp.asarray(large + size))
        assert is_new({"mine": sn.Network(noise=inner)})
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert is_new(jitter(large))
    for frozen in (False, True):
        assert is_new({"mine": sn.Network(model=lambda _, frozen=frozen: Linear(frozen))})
    assert all(is_new({"mine": sn.Network(noise=outside_jax)}) for _ in range(2))


def test_an_unfinished_run_takes_a_mended_arm_and_a_new_folder_takes_finished_work(folder):
    with pytest.raises(Stop):
        run("out", arms=jitter(1.0), progress=stop_at("mine"))
    assert list(run("out").results["arms"]) == ["no_skill"]
    with pytest.raises(Stop):
        run(None, NETWORK, progress=stop_at("no_skill"))
    (plain,) = Path("runs").iterdir()
    shutil.copytree(folder, plain, dirs_exist_ok=True)
    with pytest.raises(Stop):
        run(None, NETWORK, arms=jitter(1.0), progress=stop_at("no_skill"))
    (other,) = set(Path("runs").iterdir()) - {plain}
    copied, done = (list(contents(own / "checkpoints").values()) for own in (other, plain))
    assert sorted(copied) == sorted(done)


def test_a_run_in_hand_refuses_a_folder_that_went_to_another():
    first = run("out")
    shutil.rmtree("out")
    run("out", {"noise.sd": 2})
    for use in (first.windows, lambda: first.forecasts("no_skill"), lambda: write_report(first)):
        with pytest.raises(sn.InputError, match="now holds another run"):
            use()


def test_a_null_run_is_not_resumed_on_the_real_data():
    run("out", {"evaluate.null": True})
    with pytest.raises(sn.InputError, match="the data differs"):
        run("out/null")
    with pytest.raises(Stop):
        run("out", {"evaluate.null": True}, progress=stop_at("no_skill", 0.5))
    assert [variant["folder"] for variant in sn.load_run("out").results["variants"]] == ["null"]


def test_another_seed_count_leaves_nothing_stale(folder):
    two = sn.load_run(folder)
    write_report(two)
    (folder / "figures/mine.svg").write_text("mine")
    results = (folder / "results.json").read_bytes()
    assert run(folder, NETWORK).results == two.results
    assert (folder / "report.html").exists()
    one = run(folder, NETWORK | {"seeds": 1})
    assert not (folder / "report.html").exists()
    assert [path.name for path in folder.glob("[ft]*s/*")] == ["mine.svg"]
    with pytest.raises(sn.InputError, match="fewer seeds"):
        two.forecasts("rnn")
    run(folder, NETWORK)
    np.testing.assert_array_equal(one.forecasts("rnn"), two.forecasts("rnn")[:1])
    with pytest.raises(sn.InputError, match="another seed count"):
        write_report(one)
    assert (folder / "results.json").read_bytes() == results


def test_tables_that_a_kill_left_ahead_of_the_results_are_not_reported(folder):
    run(folder, NETWORK | {"seeds": 1})
    results = (folder / "results.json").read_bytes()
    run(folder, NETWORK)
    (folder / "results.json").write_bytes(results)
    with pytest.raises(sn.InputError, match=r"curves\.parquet .* another seed count"):
        write_report(sn.load_run(folder))


def test_another_release_gets_another_folder(monkeypatch):
    old = run()
    files = contents(old.folder)
    pretend_version(monkeypatch, "smartnoise_jax", "9.0")
    assert run().folder != old.folder
    with pytest.raises(sn.InputError, match=r"and this is smartnoise_jax 9\.0"):
        run(old.folder)
    assert contents(old.folder) == files
    assert len(sn.load_run(old.folder).forecasts("no_skill")) == 1


def test_a_folder_of_format_1_is_not_resumed():
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-1/value.tar.xz")
    files = contents(Path("run"))
    with pytest.raises(sn.InputError, match=r"the work of smartnoise_jax 0\.1\.0"):
        sn.run("run/config.toml", "data.csv", "run", report=False)
    assert contents(Path("run")) == files


def test_every_device_that_trained_is_named_and_no_other(folder, trained, monkeypatch, capsys):
    (first,) = trained.results["hardware"]
    assert first["precision"] in ("float32", "TF32")  # only an LSTM rounds to bfloat16
    lstm = run(changes={"arms": ["lstm"], "train.epochs": 1}).results["hardware"]
    assert lstm == [first | {"precision": "bfloat16" if has_bfloat16() else "float32"}]
    monkeypatch.setattr("smartnoise_jax.experiment.runner.device_name", lambda: "Abacus")
    assert run(folder, NETWORK).results["hardware"] == [first]
    print_run(run(folder, NETWORK | {"seeds": 3}))
    used = f"{first['device']} in {first['precision']} and Abacus in {first['precision']}."
    assert used in " ".join(capsys.readouterr().out.split())
    assert run().results["hardware"] == []  # it has no network


def test_every_library_version_that_had_a_hand_is_named(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        pretend_version(patch, "optax", "0.0.1")
        assert not run().results.get("later_versions")
    with monkeypatch.context() as patch, pytest.raises(Stop):
        pretend_version(patch, "optax", "0.0.2")
        run(progress=stop_at("judging"))
    found, today = run(), importlib.metadata.version("optax")
    assert found.results["versions"]["optax"] == "0.0.1"
    assert found.results["later_versions"] == {"optax": ["0.0.2", today]}
    print_run(found)
    for text in (capsys.readouterr().out, write_report(found).read_text("utf-8")):
        assert f"optax 0.0.1 then 0.0.2 then {today}" in " ".join(text.split())


@pytest.mark.parametrize("text", ["window = 2", ""])
def test_an_edited_config_changes_nothing(trained, folder, text):
    (folder / "config.toml").write_text(text)
    assert sn.load_run(folder).config == trained.config
    pd.testing.assert_frame_equal(sn.predict(folder, BARS), sn.predict(trained, BARS))


def test_the_users_files_are_kept(folder):
    job = folder / "checkpoints/rnn/0"
    shutil.copytree(job / "state-0", job / "state-0 copy")
    (job / ".draft").mkdir()
    names = [".config.toml", ".run.json", ".results.json", ".predictions.parquet", ".lock"]
    mine = [folder / name for name in names] + [job / ".results.npz", job / ".draft/notes"]
    for path in mine:
        path.write_text("mine")
    assert len(run(folder, NETWORK | {"seeds": 3}).forecasts("rnn")) == 3
    assert {path.read_text() for path in mine} == {"mine"}
    assert any((job / "state-0 copy").iterdir())


def test_a_dotfile_is_no_draft():
    Path(".notes").write_text("mine")
    with replacing(Path("notes")) as draft:
        draft.write_text("new")
    assert {path.name: text for path, text in contents(Path()).items()} == {
        ".notes": b"mine",
        "notes": b"new",
    }


def test_what_a_kill_left_is_removed(folder):
    before, job = set(folder.rglob("*")), folder / "checkpoints/rnn/0"
    (job / "state-0").rename(job / "state-1")
    for name in ("state-0", ".state-2.smartnoise-draft"):
        shutil.copytree(job / "state-1", job / name)
    (folder / ".report.html.smartnoise-draft").touch()
    run(folder, NETWORK)
    (job / "state-1").rename(job / "state-0")
    assert set(folder.rglob("*")) == before


TABLES = ["predictions.parquet", "curves.parquet", "equity.parquet", "noise_sample.npz"]


@pytest.mark.parametrize("name", [*TABLES, "results.json", "run.json"])
def test_report_names_a_truncated_file(folder, capsys, name):
    truncate(folder / name)
    assert f"{folder / name} is damaged" in refusal(capsys, "report", f"--run={folder}")


@pytest.mark.parametrize("record", ["results.json", "run.json"])
def test_truncated_files_are_rebuilt(trained, folder, caplog, record):
    forecasts = folder / "checkpoints/rnn/0/results.npz"
    for name in (record, *TABLES, forecasts):
        truncate(folder / name)
    (folder / "config.toml").write_text("")
    run(folder, NETWORK)
    assert f"{forecasts} is damaged, and is being rebuilt." in caplog.messages
    for name in (record, *TABLES, "config.toml"):
        assert (folder / name).read_bytes() == (trained.folder / name).read_bytes()


def test_a_truncated_checkpoint_is_named_and_trained_again(trained, folder, capfd, caplog):
    state = folder / "checkpoints/rnn/0/state-0"
    truncate(state)
    BARS.to_csv("bars.csv", index=False)
    assert f"{state} is damaged" in refusal(capfd, "predict", f"--run={folder}", "--data=bars.csv")
    assert run(folder, NETWORK).results == trained.results
    assert f"{state} is damaged, and is being rebuilt." in caplog.messages
    pd.testing.assert_frame_equal(sn.predict(folder, BARS), sn.predict(trained, BARS))


def test_predict_takes_no_weights_that_are_half_rebuilt_or_another_runs(folder, monkeypatch):
    monkeypatch.setattr("smartnoise_jax.training.backend.epochs_of_call", lambda *_: 1)
    held = sn.load_run(folder)
    shutil.rmtree(folder / "checkpoints/rnn")
    with pytest.raises(Stop):
        run(folder, NETWORK, progress=stop_at("rnn", 0.5))
    with pytest.raises(sn.InputError, match="lost the trained weights of rnn"):
        sn.predict(folder, BARS)
    shutil.rmtree(folder)
    with pytest.raises(Stop):
        run(folder, NETWORK | {"noise.sd": 2}, progress=stop_at("judging"))
    with pytest.raises(sn.InputError, match="now holds another run"):
        sn.predict(held, BARS)


def test_a_folder_with_a_damaged_record_goes_to_no_other_run(folder):
    truncate(folder / "run.json")
    files = contents(folder)
    with pytest.raises(sn.InputError, match=r"run\.json is damaged"):
        run(folder)
    assert contents(folder) == files


def test_futures_are_set_aside_only_when_asked():
    pair = random_walk(400, 2)
    pair["symbol"] = np.where(pair["symbol"] == pair["symbol"].iloc[0], "Gold", "Gold futures")
    assert run(data=pair).results["data"]["symbols"] == ["Gold", "Gold futures"]
    assert run(None, {"backtest.futures": True}, pair).results["data"]["symbols"] == ["Gold"]
