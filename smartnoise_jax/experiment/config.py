"""An experiment's settings: their types, their defaults, and how they are loaded."""

import datetime
import difflib
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.errors import InputError

Count = Annotated[int, Meta(ge=1, le=10**9)]
Cap = Annotated[int, Meta(ge=0, le=10**9)]  # 0: none
Size = Annotated[int, Meta(ge=1, le=4096)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
OpenShare = Annotated[float, Meta(gt=0, lt=1)]
Candidates = Annotated[tuple[Amount, ...], Meta(min_length=1)]
Sizes = Annotated[tuple[Size, ...], Meta(min_length=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/reference/configuration.md explains every key."""


class Label(Section, frozen=True):
    kind: str = "trend"  # a name in TASKS
    horizon: Size = 10
    average: Size = 10
    season: Cap = 0
    relative: bool = True


class Features(Section, frozen=True):
    kind: Literal["indicators", "variances", "columns"] = "indicators"
    within_date: Literal["none", "rank", "standard"] = "none"
    scaler: Literal["copula", "standard", "minmax"] = "copula"
    min_turnover: Amount = 0.0
    known_ahead: tuple[str, ...] = ()


class Split(Section, frozen=True):
    validation: str = ""
    test: str = ""
    end: str = ""
    validation_share: OpenShare = 0.15
    test_share: OpenShare = 0.25
    folds: Size = 1
    fold_months: Cap = 0
    train_months: Cap = 0
    per_symbol: bool = False


class Model(Section, frozen=True):
    kind: str = "lstm"  # a name in MODELS, or module:Name
    hidden: Size = 32
    layers: Annotated[int, Meta(ge=1, le=64)] = 3
    code: Size = 16
    normalise: bool = False
    options: dict[str, dict[str, Any]] = {}  # by model


class Train(Section, frozen=True):
    epochs: Annotated[int, Meta(ge=1, le=100_000)] = 50
    patience: Count = 10
    batch_size: Count = 128
    max_windows: Cap = 20_480
    learning_rate: Annotated[float, Meta(gt=0)] = 0.003
    final_rate: Share = 1.0
    average_epochs: Amount = 1.0
    precision: Literal["float32", "bfloat16"] = "bfloat16"


class Noise(Section, frozen=True):
    sd: Amount = 1.25
    alpha: Share = 0.99
    beta: Share = 0.99
    white: bool = False
    per_batch: bool = False


class Tune(Section, frozen=True):
    """An empty list stands for the regulariser's own strengths."""

    noise: Candidates = (1.0,)
    protected: tuple[Amount, ...] = ()
    carried: tuple[Amount, ...] = ()
    dropout: tuple[Annotated[float, Meta(ge=0, lt=1)], ...] = ()
    weight_decay: tuple[Amount, ...] = ()
    mixup: tuple[Amount, ...] = ()
    sam: tuple[Amount, ...] = ()
    adversarial: tuple[Amount, ...] = ()
    ridge: Candidates = (0.0001, 0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
    glm: Candidates = (0.0001, 0.003, 0.1)
    boosting: Sizes = (2, 4, 8)
    reversal: Sizes = (1, 5, 21)
    momentum: Sizes = (63, 126, 252)


class Evaluate(Section, frozen=True):
    max_windows: Cap = 100_000
    max_symbols: Cap = 0
    max_validation_windows: Cap = 10_000
    null: bool = False
    test_curves: bool = False


class Wavelet(Section, frozen=True):
    name: str = "haar"
    level: Annotated[int, Meta(ge=1, le=10)] = 2
    passes: Annotated[int, Meta(ge=1, le=2)] = 2
    columns: Literal["all", "close"] = "all"


class Encoder(Section, frozen=True):
    units: Size = 10
    layers: Annotated[int, Meta(ge=1, le=64)] = 4
    epochs: Annotated[int, Meta(ge=1, le=100_000)] = 30
    learning_rate: Annotated[float, Meta(gt=0)] = 0.02
    joint: bool = False
    weight_decay: Amount = 1e-5
    sparsity: Amount = 1e-3


class Backtest(Section, frozen=True):
    rule: Literal["long_short", "long_flat", "market_neutral", "long_only"] = "long_short"
    top: Cap = 0
    quantiles: Annotated[int, Meta(ge=2, le=100)] = 5
    hold: Cap = 1  # 0: label.horizon
    fill: Literal["next_open", "close"] = "next_open"
    futures: bool = False
    cost: Share = 0.0001
    hold_costs: tuple[Share, Share] = (0.0001, 0.0001)
    compound: bool = True


class Config(Section, frozen=True):
    """An experiment's settings, frozen. docs/reference/configuration.md explains the keys.

    The constructor does not check values; `load_config` and `run` do.

    Attributes:
        seeds: How many times each network is trained.
        arms: The names of the baselines and networks to compare.
        window: Rows in a window.
        data: How to read the source.
        label, features: What is forecast, and from what.
        split: The training, validation and test periods, and the folds.
        model, train: The network, and how it is trained.
        models: A name for each model of your own, given as `"module:Name"`.
        noise, tune: The noise, and the strengths that validation chooses among.
        evaluate, backtest: Which windows are scored, and how forecasts are traded.
        wavelet, encoder: Wavelet denoising and the stacked autoencoder, for arms that use them.
        grid: Dotted keys to vary: a table of lists for their product, or a list of settings.

    >>> config = Config(seeds=4, arms=("no_skill", "lstm"))
    >>> config.seeds, config.label.kind, config.train.epochs
    (4, 'trend', 50)
    """

    seeds: Annotated[int, Meta(ge=1, le=10_000)] = 10
    arms: Annotated[tuple[str, ...], Meta(min_length=1)] = (
        "majority",
        "no_skill",
        "glm",
        "random_forest",
        "lstm",
        "lstm_white",
        "lstm_paper",
        "lstm_protected",
    )
    window: Size = 20
    data: ReadOptions = ReadOptions()
    label: Label = Label()
    features: Features = Features()
    split: Split = Split()
    model: Model = Model()
    models: dict[str, str] = {}  # a name for each module:Name
    train: Train = Train()
    noise: Noise = Noise()
    tune: Tune = Tune()
    evaluate: Evaluate = Evaluate()
    wavelet: Wavelet = Wavelet()
    encoder: Encoder = Encoder()
    backtest: Backtest = Backtest()
    # Dotted keys: a table of lists is a product, a list of tables is a list of settings.
    grid: dict[str, Any] | list[dict[str, Any]] = {}


def load_config(preset_or_file: str | Path = "demo", overrides: Sequence[str] = ()) -> Config:
    """Reads a preset or a TOML file, then applies `KEY=VALUE` overrides.

    Args:
        preset_or_file: A preset's name, such as "demo" or "series", or the path of a TOML file.
        overrides: Dotted keys with values in TOML syntax. Text and lists of names need no quotes.

    Returns:
        A checked `Config`. Keys that neither gives keep their defaults.

    Raises:
        InputError: There is no such preset or file, or a key or a value is not valid.

    >>> config = load_config("demo", ["noise.sd=0.5", "arms=no_skill,lstm"])
    >>> config.noise.sd, config.arms
    (0.5, ('no_skill', 'lstm'))
    """
    changes = dict(flatten(_read_toml(str(preset_or_file))))
    for key, value in parse_overrides(overrides):
        changes.pop(key, None)  # so that the last word on a key is also applied last
        changes[key] = value
    return updated(Config(), changes)


def parse_overrides(overrides: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for override in overrides:
        key, separator, text = map(str.strip, override.partition("="))
        if not separator:
            raise InputError(f"a change to the config is KEY=VALUE, not {override!r}.")
        yield key, _parse_value(key, text)


def updated(config: Config, changes: Mapping[str, Any]) -> Config:
    """A checked copy of `config` with the dotted keys of `changes` set."""
    tree = msgspec.to_builtins(config)
    for key, value in changes.items():
        _assign(tree, key, value)
    try:
        return msgspec.convert(tree, Config)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise InputError(f"bad value for {place.rstrip('`') or 'a key'}: {problem}.") from None


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys and values of nested tables."""
    for name, value in tree.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def presets() -> dict[str, str]:
    """Each preset's name and text."""
    files = resources.files("smartnoise_jax").joinpath("configs").iterdir()
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files}


def nearest(name: str, choices: Sequence[str]) -> str:
    """The choice that a mistyped name most likely meant."""
    same_ending = [choice for choice in choices if choice.endswith(f".{name}")]
    return difflib.get_close_matches(name, same_ending or choices, n=1, cutoff=0)[0]


_DEFAULTS = dict(flatten(msgspec.to_builtins(Config())))
_STARTS = ("split.validation", "split.test", "split.end")  # dates, or steps


def _read_toml(name: str) -> dict[str, Any]:
    known = presets()
    if name not in known and not Path(name).is_file():
        raise InputError(f"{name!r} is no file and no preset ({', '.join(sorted(known))}).")
    try:
        return tomllib.loads(known[name] if name in known else Path(name).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None


def _parse_value(key: str, text: str) -> Any:
    """TOML syntax, except that text needs no quotes, which shells strip, nor a list brackets."""
    default = "" if key.startswith("models.") else _DEFAULTS.get(key)
    is_quoted = '"' in text or "'" in text
    is_list = key == "data.target" and text.startswith("[") and text.endswith("]")
    if isinstance(default, str) and not text.startswith(('"', "'")) and not is_list:
        return text
    is_names = is_list or key == "arms" or (default == () and not key.startswith("tune."))
    if is_names and not is_quoted:
        return [item.strip() for item in text.strip("[]").split(",") if item.strip()]
    if key.startswith("tune.") and not text.startswith("["):
        text = f"[{text}]"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return [text] if key.startswith("tune.") else text


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    section, _, name = key.partition(".")
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, float) and not math.isfinite(item):
            raise InputError(f"bad value for {key}: it must be finite.")
    if section == "grid" and name:
        product = tree["grid"] if isinstance(tree["grid"], dict) else {}
        tree["grid"] = {**product, name: value}
    elif key in _DEFAULTS:
        if isinstance(value, datetime.date) or (key in _STARTS and type(value) is int):
            value = value.isoformat() if isinstance(value, datetime.date) else str(value)
        (tree[section] if name else tree)[name or section] = value
    elif key.startswith(("models.", "model.options.")):
        *tables, last = key.split(".")
        for table in tables:
            tree = tree.setdefault(table, {})
            if not isinstance(tree, dict):
                raise InputError(f"unknown key {key!r}.")
        tree[last] = value
    elif isinstance(value, Mapping) and key in tree:
        for inner_key, inner_value in flatten(value, f"{key}."):
            _assign(tree, inner_key, inner_value)
    else:
        raise InputError(f"unknown key {key!r}; did you mean {nearest(key, list(_DEFAULTS))!r}?")
