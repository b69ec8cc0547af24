"""How a run's arms and settings are named."""

from collections.abc import Mapping
from typing import Any

from smartnoise_jax.experiment.arms import Network, known_arms
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.looks import Look, coloured
from smartnoise_jax.tasks import metric_named
from smartnoise_jax.wording import printable

_LONGEST_NAME = 18
# These three tables give a label, and what it stands for. A name that they lack is its own label.
_BASELINES = {
    "majority": ("Training average", "Always forecasts the mean label of the training period."),
    "no_skill": ("No-skill rule", "What persistence, seasons and averages give, with no model."),
    "glm": ("Linear model", "A penalised linear or logistic regression on the window."),
    "ridge": ("Ridge regression", "A penalised linear regression on the window."),
    "random_forest": ("Random forest", "An average of many decision trees."),
    "boosted_trees": ("Boosted trees", "Decision trees that correct one another in turn."),
    "reversal": ("Reversal", "Ranks the recent losers highest."),
    "momentum": ("Momentum", "Ranks the winners of the last months highest."),
    "ewma": ("EWMA", "A fading average of squared returns."),
    "har": ("HAR", "A regression on the variance of the last day, week and months."),
    "garch": ("GARCH", "A variance that follows shocks and returns to its usual level."),
    "wavelet_rule": ("Wavelet rule", "Forecasts the smoothed value, with no model."),
    "wavelet_rule_leaky": ("Wavelet rule", "Forecasts the smoothed value, with no model."),
}
_MODELS = {
    "linear": ("DLinear", "A linear network"),
    "mlp": ("MLP", "A dense network"),
    "cnn": ("CNN", "A convolutional network"),
    "rnn": ("RNN", "A plain recurrent network"),
    "gru": ("GRU", "A gated recurrent network"),
    "lstm": ("LSTM", "A recurrent network with memory"),
    "transformer": ("Transformer", "An attention network"),
    "patch": ("PatchTST", "An attention network on patches of the window"),
}
_REGULARISERS = {
    "white": ("white noise", "independent noise on every input"),
    "paper": ("correlated noise", "fading noise that is correlated like the data"),
    "constant": ("constant noise", "noise that is correlated like the data, and does not fade"),
    "joint": ("joint noise", "noise that has the covariance of whole windows"),
    "time": ("noise along time", "noise that is correlated over time"),
    "feature": ("noise across features", "noise that is correlated between features"),
    "redraw": ("protected noise", "noise that spares what predicts the target"),
    "protected": (
        "protected noise + offset",
        "noise that spares what predicts the target, on top of simple models (the offset)",
    ),
    "residual": ("offset", "simple models (the offset) as its starting point"),
    "carried": ("carried noise", "noise from other windows, which moves the target too"),
    "freq_mask": ("frequency masking", "some frequencies removed"),
    "freq_mix": ("frequency mixing", "some frequencies taken from another example"),
    "dominant_shuffle": ("dominant shuffle", "the strongest frequencies changing places"),
    "patch_shuffle": ("patch shuffle", "stretches of time changing places"),
    "warp": ("time warps", "smooth random changes of speed"),
    "slice": ("slicing", "random parts stretched to full length"),
    "mixup": ("mixup", "blends of two examples"),
    "dropout": ("dropout", "units switched off at random"),
    "weight_decay": ("weight decay", "a penalty on large weights"),
    "sam": ("SAM", "an optimiser that seeks flat minima"),
    "adversarial": ("adversarial steps", "inputs moved in their worst direction"),
}


def looks_of(run: Run) -> dict[str, Look]:
    known, looks = known_arms(run.config.models), {}
    for name, entry in run.results["arms"].items():
        arm = known.get(name)
        if not entry["is_network"]:
            look = Look(*_BASELINES.get(name, (name, "")))
        elif isinstance(arm, Network) and (arm.options or "model_sample" not in entry):
            look = _network_look(arm, run.config.model.kind)
        else:
            look = Look(name, "A network of the experimenter's own.")
        if entry["leaky"]:
            look = Look(f"{look.label} (leaky)", f"{look.about} It sees the future, on purpose.")
        looks[name] = look
    return coloured(looks)


def _network_look(arm: Network, default_model: str) -> Look:
    model = arm.options or str(arm.model or default_model)
    label, about = _MODELS.get(model, (model, "A network"))
    if arm.denoising != "none":
        label = f"Wavelet + {'autoencoder + ' if arm.encoder else ''}{label}"
        about += ", on smoothed and compressed inputs" if arm.encoder else ", on smoothed inputs"
    if isinstance(arm.augment, str):
        name, what = _REGULARISERS.get(arm.augment, (arm.augment, arm.augment))
        label, about = f"{label} + {name}", f"{about}, trained with {what}"
    return Look(label, f"{about}.")


def arm_name(run: Run, name: str) -> str:
    """As it is typed, for the terminal and CSV files."""
    return printable(name) + (" (leaky)" if run.arm(name)["leaky"] else "")


def setting_label(setting: Mapping[str, Any]) -> str:
    return printable(", ".join(f"{key}={value}" for key, value in setting.items()) or "default")


def metric_label(metric: str) -> str:
    return printable(metric_named(metric).label)


def loss_label(run: Run) -> str:
    return metric_label(run.results["loss"])


def loss_word(run: Run) -> str:
    return "score" if run.task.deciding.higher_is_better else "loss"


def curve_label(run: Run) -> str:
    """Networks minimise a loss, also where a gain decides."""
    return "loss" if run.task.deciding.higher_is_better else loss_label(run)


def short_name(name: object) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"
