"""The content of results.json. docs/reference/run-folder.md says what each key means."""

from typing import Any, Literal, NotRequired, TypedDict

VerdictKey = Literal["verdict", "verdict_last"]
Scores = dict[str, Any]  # by metric; None where every seed diverged


class Summary(TypedDict):
    train: Scores
    validation: Scores
    test: Scores
    test_spread: Scores


class ArmScores(Summary):
    chosen: Any  # by fold: the number of a setting
    scores: dict[str, Any]  # [weights][split][metric][setting][fold][seed]
    diverged: list[dict[str, int]]
    last: NotRequired[Summary]
    best_epoch: NotRequired[Any]  # [setting][fold][seed]


class ArmEntry(ArmScores):
    is_network: bool
    leaky: bool
    settings: list[dict[str, Any]]
    # Where each setting's weights are: the job, the place in it, and its count of settings.
    stored: list[list[int]]
    has_offset: NotRequired[list[bool]]  # by setting
    untrained_forecast: NotRequired[list[str]]  # by setting, in words
    untrained_folds: NotRequired[list[int]]
    model_sample: NotRequired[list[float]]
    mse_by_step: NotRequired[Any]


class WindowCounts(TypedDict):
    available: int
    used: int
    scored: int
    sampled: bool


class DataEntry(TypedDict):
    source: str
    hash: str
    is_null: bool
    rows: int
    symbols: list[str]
    span: list[str]
    clocks: NotRequired[list[list[int]]]  # by symbol: its first and last microsecond, and its ticks
    counts_steps: bool
    bar_seconds: NotRequired[float]
    target: str
    targets: list[str]
    extras: list[str]
    columns: list[str]
    features: list[str]
    outputs: list[int]
    units: NotRequired[list[Any]]  # of paths: [fold][target]
    notes: list[str]
    rows_left_out: dict[str, int]
    windows_left_out: dict[str, int]
    windows: dict[str, WindowCounts]
    folds: list[dict[str, str]]


class Hardware(TypedDict):
    device: str
    precision: str


class Results(TypedDict):
    format_version: int
    task: str
    loss: str
    axes: list[str]
    seeds: int
    setting: dict[str, Any]
    data: DataEntry
    audit: dict[str, str]
    arms: dict[str, ArmEntry]
    questions: dict[str, Any]  # "model" and "noise": the pair that answers it
    verdict: dict[str, Any] | None  # `dataclasses.asdict` of a `Verdict`
    verdict_last: dict[str, Any] | None
    backtest: dict[str, dict[str, dict[str, Any]]]
    factors: dict[str, dict[str, Any]]  # of a ranking, by arm
    # Added when the run is finished.
    identity: NotRequired[str]
    versions: NotRequired[dict[str, str]]
    later_versions: NotRequired[dict[str, list[str]]]
    hardware: NotRequired[list[Hardware]]
    checksums: NotRequired[dict[str, str]]
    variants: NotRequired[list[dict[str, Any]]]
