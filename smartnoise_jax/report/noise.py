"""The noise that a run's arms were trained with, beside the data that shaped it."""

import textwrap
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.experiment.store.files import NOISE_SAMPLE
from smartnoise_jax.experiment.store.migrations import noise_of_format_1
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, panels
from smartnoise_jax.report.labels import short_name
from smartnoise_jax.report.looks import Look


def noise_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    with run.file(NOISE_SAMPLE) as path, path.open("rb") as file, np.load(file) as archive:
        saved = {key: np.nan_to_num(archive[key]).astype(np.float32) for key in archive}
    if "windows" in saved:
        saved = noise_of_format_1(saved, looks)
    saved = {key.removeprefix("arm "): own for key, own in saved.items()}
    # Validation may have turned an arm's noise off.
    pairs = {looks[arm]: own for arm, own in saved.items() if (own[0] != own[1]).any()}
    if not pairs:
        return
    windows = next(iter(pairs.values()))[0]
    features = run.results["data"]["features"][: windows.shape[2]]
    names = [short_name(name.removeprefix("column ")) for name in features]
    yield _windows_chart(pairs, names)
    samples = {"the data": windows}
    samples |= {
        look.label: noisy - clean
        for look, (clean, noisy) in pairs.items()
        if clean.shape[1:] == windows.shape[1:]
    }
    every = 5 if windows.shape[1] > 10 else 1
    steps = [str(step) if step % every == 0 else "" for step in range(1 - windows.shape[1], 1)]
    if len(names) > 1:
        yield _covariance_chart(samples, 2, names, "features", "At the same step")
    yield _covariance_chart(samples, 1, steps, "steps", "Of the same feature (0 is the last step)")


def covariance(windows: NDArray, axis: int) -> NDArray:
    """Along one axis of [window, time, feature], averaged over the other; mean variance 1."""
    rows = np.moveaxis(windows - windows.mean(axis=0), axis, -1).reshape(-1, windows.shape[axis])
    products = rows.T @ rows
    return products / (products.diagonal().mean() or 1)


def _covariance_chart(
    samples: dict[str, NDArray], axis: int, labels: list[str], what: str, where: str
) -> Chart:
    height = 1.7 + 0.025 * max(map(len, labels))
    figure, axes = panels(len(samples), height, 2)
    ticks = {place: label for place, label in enumerate(labels) if label}
    for number, (panel, (title, sample)) in enumerate(zip(axes, samples.items(), strict=True)):
        image = panel.imshow(
            covariance(sample, axis), "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
        )
        left, below = (ticks if own else {} for own in (number % 2 == 0, number >= len(axes) - 2))
        panel.set_yticks(list(left), left.values(), size=7)
        panel.set_xticks(list(below), below.values(), size=7, rotation=90 * (what == "features"))
        panel.set_title(textwrap.fill(title, 24), size=8.5)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, ticks=[-1, 0, 1], shrink=0.6, pad=0.02)
    caption = (
        f"{where}, in training windows and in what each arm's noise changed of them, each divided "
        "by its mean variance. Noise that is shaped like the data repeats the first panel; white "
        "noise has only a diagonal."
    )
    return Chart(f"covariance_{what}", f"Covariance between {what}", caption, figure)


def _windows_chart(pairs: dict[Look, NDArray], names: list[str]) -> Chart:
    figure, axes = panels(len(pairs), 1.15, sharex=True)
    for panel, (look, own) in zip(axes, pairs.items(), strict=True):
        changed = (own[0] != own[1])[:, :, 0].any(axis=1).argmax()
        clean, noisy = own[:, changed, :, 0]
        steps = np.arange(1 - len(clean), 1)
        panel.plot(steps, clean, ".-", color="black")
        panel.plot(steps, noisy, "--", marker=look.mark, color=look.colour, lw=1)
        panel.set_title(look.label)
        panel.locator_params(axis="x", nbins=4, integer=True)
    axes[-1].set_xlabel("steps before the forecast")
    figure.supylabel(names[0], size="medium")
    caption = (
        "One feature of a training window, in scaled units: clean in black, and in colour as the "
        "network sees it in the first epoch, at the strength that validation chose. Arms that "
        "differ only in their model share a panel."
    )
    return Chart("noisy_windows", "A window with and without noise", caption, figure)
