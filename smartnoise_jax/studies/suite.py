"""Groups of tasks on which all arms get the same data, model and number of tries."""

import pandas as pd

from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL, Pair
from smartnoise_jax.experiment.arms import Network, known_arms
from smartnoise_jax.studies.class_tasks import CLASSES
from smartnoise_jax.studies.forecast_tasks import FORECASTING, HORIZONS
from smartnoise_jax.studies.table_tasks import TABLES
from smartnoise_jax.studies.trial import Scored

GROUPS = {"tables": TABLES, "forecasting": FORECASTING, "classes": CLASSES, "horizons": HORIZONS}
DEFAULT_ARM = "lstm_carried"
# The default is judged against each of these.
_DEFAULT_RIVALS = ("lstm_paper", "lstm", "glm", NO_SKILL, "lstm_protected")


def gains(scores: pd.DataFrame) -> pd.DataFrame:
    """For each row with a plain model: the share of that model's loss that it saves.

    Only some augmentations have 0 among their strengths. "optional" gives every one that way out.
    """
    by_arm = scores.set_index(["task", "arm"])["validation_loss"]
    scores = scores.dropna(subset="plain_loss")
    plain = by_arm.reindex(pd.MultiIndex.from_frame(scores[["task", "plain"]])).to_numpy(float)
    always = 1 - scores["loss"] / scores["plain_loss"]
    optional = always.where(scores["validation_loss"].astype(float) < plain, 0.0)
    return pd.DataFrame({"always": always, "optional": optional})


def score_rows(group: str, task: str, scored: Scored) -> pd.DataFrame:
    """One row an arm: its loss, and its verdicts against no_skill and its plain model."""
    known, plain, methods = known_arms({}), {}, {}
    for name in scored.arms:
        arm = known.get(name)
        if isinstance(arm, Network) and arm.regulariser().augmenter and not arm.use.has_offset:
            plain[name], methods[name] = str(arm.model or "lstm"), str(arm.augment)

    def outcomes(pairs: list[Pair]) -> dict[Pair, str]:
        pairs = [pair for pair in pairs if len(set(pair) & set(scored.arms)) == 2]
        found = scored.compare(pairs=pairs).differences if pairs else []
        return {(one.arm, one.against): one.outcome for one in found if one.decides}

    against_no_skill = outcomes([(arm, NO_SKILL) for arm in scored.arms])
    of_default = outcomes([(DEFAULT_ARM, rival) for rival in _DEFAULT_RIVALS])
    # Each by itself, so that a harm is found as readily as it would be in a run of the two.
    against_plain = {pair[0]: outcomes([pair]).get(pair, "") for pair in plain.items()}
    scores = scored.compare(pairs=[]).scores
    losses = {arm: next(iter(own.values())) for arm, own in scores.items()}
    return pd.DataFrame(
        {
            "stage": scored.stage,
            "task": task,
            "arm": arm,
            "loss": losses.get(arm),
            "against_no_skill": against_no_skill.get((arm, NO_SKILL), ""),
            "default_against_it": of_default.get((DEFAULT_ARM, arm), ""),
            "group": group,
            "accuracy": scores.get(arm, {}).get("accuracy"),
            "augmentation": methods.get(arm),
            "plain": plain.get(arm),
            "plain_loss": losses.get(plain.get(arm, "")),
            "against_plain": against_plain.get(arm, ""),
            "validation_loss": scored.validation.get(arm),
        }
        for arm in scored.arms
    )
