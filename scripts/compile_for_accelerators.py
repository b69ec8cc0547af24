"""Compiles a run's whole epoch for an H100, and lowers it for a TPU, on a machine with neither.

    make accelerators

It fails if a training step takes too many launches, if a loop's length is not fixed, or if the
memory estimate is far from the compiler's. It needs JAX's CUDA plugin and NVIDIA's assembler.
"""

import re
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

from smartnoise_jax.augment.augmentation import TrainingSet
from smartnoise_jax.experiment.arms import Network
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.jobs import jobs_of
from smartnoise_jax.training import backend
from smartnoise_jax.training.examples import CURVE_EXAMPLES, Examples, Subset
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.memory import needs_of
from smartnoise_jax.training.recipe import members_of
from smartnoise_jax.training.trainer import init_state

MOST_LAUNCHES, FEATURES, VALIDATION = 300, 16, 10_000
H100 = """
gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84978434048
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 minor: 0 }
}
platform_name: "CUDA" dnn_version_info { major: 9 minor: 10 }
device_description_str: "NVIDIA H100 80GB HBM3"
"""


class Case(NamedTuple):
    name: str
    settings: dict[str, Any]
    windows: int = 20_480


HEADLINE = Case("64 units", {"window": 30, "model.hidden": 64, "train.batch_size": 256})
CASES = [
    HEADLINE,
    Case("the defaults", {}),
    Case("window 100, 256 units", {"window": 100, "model.hidden": 256}),
    Case("20 million windows", {}, 20_000_000),
]


def epoch_of(case: Case, seeds: int = 25) -> tuple[Any, Any, int]:
    """The epoch of the arm lstm_paper on one device, its arguments' shapes, and our estimate."""
    config = updated(Config(), case.settings | {"train.precision": "float32"})
    (job,) = jobs_of("lstm_paper", Network(augment="paper"), config)
    recipe, plan = job.recipe(FEATURES, ()), job.plan._replace(precision="bfloat16")
    x = np.random.default_rng(0).normal(size=(256, *recipe.window)).astype(np.float32)

    def shaped(*shape: int, dtype: Any = np.float32) -> Any:
        return jax.ShapeDtypeStruct(shape, dtype)

    def part(count: int) -> Subset:
        return Subset(shaped(1, count, dtype=np.int32), shaped(1, dtype=np.int32))

    count = case.windows + VALIDATION
    examples = Examples(
        rows=shaped(count + plan.window, FEATURES),
        ends=shaped(count, dtype=np.int32),
        target=shaped(count),
        offset=shaped(count),
        train=part(case.windows),
        curves={"train": part(CURVE_EXAMPLES), "validation": part(VALIDATION)},
        scored=part(VALIDATION),
        per_fold=recipe.fit_augmentation([lambda: TrainingSet(x, x[:, 0, 0], list)]),  # type: ignore[arg-type, list-item]
    )
    members, learner = members_of(seeds, job.numbers), recipe.learner()
    start = jax.vmap(lambda *own: init_state(learner, plan, *own), (0, None))
    group = jax.eval_shape(start, members, examples), members
    epoch = jax.jit(Trainer(learner, plan).epoch_mapper(1).on_device)
    estimate = seeds * needs_of(recipe, plan, case.windows).on_device
    return epoch, (group, np.ones(seeds, bool), examples), estimate


def loops(program: str) -> Iterator[tuple[int | None, int]]:
    """For each loop, its number of rounds if that is fixed, and the launches of one round."""
    bodies = dict(re.findall(r"^%?([\w.\-]+) \(.*?\{$(.*?)^\}", program, re.M | re.S))

    def launches(name: str) -> int:
        own = re.findall(r" (?:fusion|custom-call|copy|copy-start|sort)\(", bodies[name])
        called = re.findall(r" call\(.*to_apply=%([\w.\-]+)", bodies[name])
        inner = sum((rounds or 1) * count for rounds, count in within(bodies[name]))
        return len(own) + sum(map(launches, called)) + inner

    def within(text: str) -> Iterator[tuple[int | None, int]]:
        for body, rest in re.findall(r" while\(.*body=%([\w.\-]+)(.*)", text):
            rounds = re.search(r'known_trip_count":\{"n":"(\d+)', rest)
            yield int(rounds[1]) if rounds else None, launches(body)

    return within(program)


def problems_on_h100(case: Case) -> Iterator[str]:
    (h100,) = topologies.get_topology_desc(
        "h100", "cuda", target_config=H100, topology="1x1x1"
    ).devices
    epoch, arguments, estimate = epoch_of(case)
    there = jax.NamedSharding(jax.sharding.Mesh([h100], "one"), jax.P())
    shapes = jax.tree.map(
        lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=there), arguments
    )
    start = time.perf_counter()
    program = epoch.lower(*shapes).compile()
    seconds, needed = time.perf_counter() - start, backend.working_bytes(program)
    found = list(loops(program.as_text()))
    steps = -(-case.windows // case.settings.get("train.batch_size", Config().train.batch_size))
    (launches,) = (count for rounds, count in found if rounds == steps)
    megabytes = f"{needed / 25e6:,.0f} | {estimate / 25e6:,.0f}"
    print(f"| {case.name} | {launches:,} | {seconds:.0f} | {megabytes} |")
    if case is HEADLINE and launches > MOST_LAUNCHES:
        yield f"a step takes {launches} launches"
    if any(rounds is None for rounds, _ in found):
        yield "a loop's length is not fixed"
    if not 0.5 <= estimate / needed <= 2:
        yield "the memory estimate is more than 2x from the compiler's"


@mock.patch("smartnoise_jax.core.devices.on_cpu", lambda: False)
@mock.patch("smartnoise_jax.models.kernels.lstm.has_bfloat16", lambda: True)
def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.devices()  # loads the plugins
    print(f"jax {jax.__version__}, 25 seeds\n")
    print("| Case | Launches a step | Compilation, s | Compiler's MB a seed | Estimate |")
    print("|---|---|---|---|---|")
    problems = [f"{case.name}: {text}" for case in CASES for text in problems_on_h100(case)]
    epoch, arguments, _ = epoch_of(HEADLINE)
    exported = jax.export.export(epoch, platforms=["tpu"])(*arguments)
    print(f"\nFor a TPU: {len(exported.mlir_module_serialized) / 1e3:,.0f} kB of StableHLO.")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
