import msgspec
import pytest
import tomli_w

import smartnoise_jax as sn
from smartnoise_jax.experiment.arms import choose_arms, known_arms
from smartnoise_jax.experiment.config import Config, flatten, presets
from smartnoise_jax.experiment.grid import settings_of, variants_of
from smartnoise_jax.experiment.jobs import jobs_of


@pytest.mark.parametrize("preset", presets())
def test_a_preset_survives_a_trip_through_its_resolved_file(preset, tmp_path):
    config = sn.load_config(preset, ["data.symbols=NA,TRUE,ON"])
    (tmp_path / "config.toml").write_text(tomli_w.dumps(msgspec.to_builtins(config)))
    again = sn.load_config(tmp_path / "config.toml")
    assert again.data.symbols == ("NA", "TRUE", "ON")
    assert variants_of(again) == variants_of(config)
    assert list(choose_arms(again.arms, {}, {}, sn.TASKS[again.label.kind])) == list(config.arms)


@pytest.mark.parametrize("text", ['["lstm", "glm"]', "[lstm,glm]", "lstm, glm"])
def test_names_need_no_quotes(text):
    assert sn.load_config("demo", [f"arms={text}"]).arms == ("lstm", "glm")


@pytest.mark.parametrize(("text", "expected"), [("[0,2]", (0, 2)), ("0, 2", (0, 2)), ("2", (2,))])
def test_strengths_need_no_brackets(text, expected):
    assert sn.load_config("demo", [f"tune.carried={text}"]).tune.carried == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "did you mean 'train.epochs'"),
        ("hidden=3", "did you mean 'model.hidden'"),
        ("seeds=0", "seeds.*>= 1"),
        ("seeds=2.5", "seeds.*int"),
        ("noise.alpha=1.5", "noise.alpha"),
        ("noise.sd=inf", "finite"),
        ("noise.sd=nan", "finite"),
        ("window", "KEY=VALUE"),
        ("arms=lstm_papr", "did you mean 'lstm_paper'"),
        ("arms=[]", "arms"),
        ("split.test=yesterday", "split.test"),
        ("split.test_share=0.9", "nothing to train on"),
        ("grid.noise.s=[1]", "did you mean 'noise.sd'"),
        ("grid.noise.sd=[-1]", "noise.sd"),
        ("grid.noise.sd=1", "expected a list"),
        ("label.kind=valeu", "label.kind must be one of"),
        ("arms=ridge", "cannot serve a direction, whose baselines are: majority"),
        ("models.lstm=mine:Net", "needs a new name"),
        ("data.target=[a, b]", "of one column"),
        ("wavelet.name=hair", "wavelet.name"),
        ("label.kind=reconstruction", "cannot serve"),
    ],
)
def test_a_bad_key_or_value_is_refused_before_any_work(override, message, tmp_path):
    with pytest.raises(sn.InputError, match=message):
        sn.run(sn.load_config("demo", [override]), tmp_path / "no such file", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_noise_settings_share_a_job_and_reach_only_the_noisy_arms():
    config = sn.load_config("demo", ["grid={noise.sd=[1,2,3], model.hidden=[4,8]}"])
    assert len(settings_of(config)) == 6
    arms, names = known_arms({}), ("no_skill", "lstm", "lstm_paper")
    sizes = [[len(job.settings) for job in jobs_of(name, arms[name], config)] for name in names]
    assert sizes == [[1], [1, 1], [3, 3]]


def test_a_grid_over_the_label_gives_separate_runs():
    config = sn.load_config("demo", ["grid={label.horizon=[1,5], noise.sd=[1,2]}"])
    variants = [variant for _, variant in variants_of(config)]
    assert [variant.label.horizon for variant in variants] == [1, 5]
    assert settings_of(variants[1]) == [{"noise.sd": 1}, {"noise.sd": 2}]


def test_the_docs_name_every_key_and_arm(pytestconfig):
    text = "".join(
        page.read_text("utf-8") for page in (pytestconfig.rootpath / "docs").rglob("*.md")
    )
    keys = [key for key, _ in flatten(msgspec.to_builtins(Config())) if not key.startswith("data.")]
    arms = [
        name.removeprefix("lstm_")
        for name, arm in known_arms({}).items()
        if not getattr(arm, "model", None)
    ]
    assert [name for name in (*keys, *arms, *sn.MODELS, *sn.TASKS) if f"`{name}`" not in text] == []
