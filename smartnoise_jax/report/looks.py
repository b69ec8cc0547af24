"""How an arm appears in every sentence, table and figure: one label, colour and mark."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL
from smartnoise_jax.wording import printable

GREY = "#555555"
# From the colour-blind safe palettes of Okabe and Ito, and of Tol. Marks repeat what colours say.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#332288", "#56B4E9", "#882255"),
    *("#999933", "#AA4499", "#117733"),
)
_MARKS = "os^Dvph"


class Look(NamedTuple):
    label: str
    about: str = ""  # what the arm is, for a reader from outside
    colour: str = GREY
    mark: str = "X"


def coloured(looks: Mapping[str, Look]) -> dict[str, Look]:
    """Each in its own colour, in order, and `no_skill` in grey. No two have the same label."""
    styles = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKS))
    labels, found = [look.label for look in looks.values()], {}
    for name, look in looks.items():
        label = look.label if labels.count(look.label) == 1 else f"{look.label} ({name})"
        style = (GREY, "X") if name == NO_SKILL else next(styles)
        found[name] = Look(printable(label), look.about, *style)
    return found
