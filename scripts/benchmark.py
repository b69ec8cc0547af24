"""Times the same many-seed training in smartnoise_jax, PyTorch and stock Flax, side by side.

    python scripts/benchmark.py              # 25 seeds at 32 and 64 units
    python scripts/benchmark.py --sizes      # other seed counts and sizes, and the autoencoder
    python scripts/benchmark.py --models     # the other models, through sn.fit

All contenders use the device that JAX finds. Each runs in fresh processes, so a whole command's
time holds its imports and its compilation.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import time
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags, logging

from contenders.workload import PATH_MODELS, Case, Outcome
from peak_memory import peak_gigabytes
from smartnoise_jax.limits import usable_cores

SIZES = flags.DEFINE_bool("sizes", False, "time the LSTM at other sizes")
MODELS = flags.DEFINE_bool("models", False, "time the other models")
ONLY = flags.DEFINE_list("only", [], "time only the contenders whose names hold one of these")
CASE = flags.DEFINE_multi_string("case", [], 'a case of your own, as JSON: {"hidden": 128}')
REPEATS = flags.DEFINE_integer("repeats", 3, "times that each contender runs", lower_bound=1)
CHECK = flags.DEFINE_bool("check", True, "first check that all train the same LSTM")
WORKER = flags.DEFINE_string("worker", None, "internal: the work of one process")

# The peers free and reallocate large buffers at each step. Telling glibc to keep that memory saves
# them the page faults.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}

HEADLINE = [Case(hidden=32, steps=12, epochs=4), Case(hidden=64, steps=8, epochs=4)]
OTHER_SIZES = [
    Case(seeds=1, steps=50),
    Case(seeds=200, hidden=32, steps=2),
    Case(hidden=128, steps=2),
    Case(window=10, steps=12),
    Case(window=100, steps=2),
    Case("autoencoder", steps=3),
]
OTHER_MODELS = [Case(name, 10, window=96, steps=16) for name in PATH_MODELS]
OTHER_MODELS += [Case(name, 10, steps=16) for name in ("cnn", "gru")]
GPU_STEPS = 80  # the epoch of a run on 20,480 windows, which is the default


class Contender(NamedTuple):
    name: str
    module: str
    variant: str = "float32"
    per_core: bool = False  # one process a core, each with one thread and a share of the seeds


class Timing(NamedTuple):
    windows_per_second: float  # after the first round, which holds the compilation
    command_seconds: float
    peak_gigabytes: float  # of host memory, summed over the processes
    outcome: Outcome


def contenders(case: Case, device: str) -> list[Contender]:
    peer = "pytorch" if case.is_lstm else "twins"
    found = [Contender("Ours", "ours" if case.is_lstm else "our_fit", "bfloat16")]
    found += [Contender("Ours", "ours")] if case.is_lstm else []
    found += [Contender("PyTorch, seeds in turn", peer)]
    for precision in ("float32", "bfloat16"):
        if device == "cpu":
            found += [Contender("PyTorch, a process a core", peer, precision, per_core=True)]
            continue
        found += [Contender("PyTorch, a graph and a stream a seed", peer, f"graphs {precision}")]
        if case.model == "classifier":
            name = "PyTorch, seeds batched in one graph"
            found += [Contender(name, peer, f"batched graphs {precision}")]
    found += [Contender("Stock Flax, vmapped", "stock_flax")] if case.is_lstm else []
    labels = {own: f"{own.name} {own.variant}" for own in found}
    return [own for own in found if any(word in labels[own] for word in ONLY.value or [""])]


def measure(contender: Contender, case: Case, device: str) -> Timing:
    processes = min(usable_cores(), case.seeds) if contender.per_core else 1
    environment = {"OMP_NUM_THREADS": "1"} if processes > 1 else {}
    environment |= {} if contender.name == "Ours" else KEEP_MEMORY
    environment |= {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    shares = np.array_split(np.arange(case.seeds), processes)
    start = time.perf_counter()
    reports = in_processes([[contender, case, share.tolist()] for share in shares], environment)
    seconds, outcome = time.perf_counter() - start, Outcome(*reports[0]["outcome"])
    if outcome.device != device:
        sys.exit(
            f"{contender.name} ran on the {outcome.device} and JAX has the {device}. Install a "
            "PyTorch that can use it, or set JAX_PLATFORMS=cpu."
        )
    epoch = max(report["epoch_seconds"] for report in reports)
    memory = sum(report["peak"] for report in reports)
    return Timing(case.seeds * case.windows / epoch, seconds, memory, outcome)


def in_processes(tasks: list[Any], environment: dict[str, str]) -> list[dict[str, Any]]:
    commands = [[sys.executable, __file__, f"--worker={json.dumps(task)}"] for task in tasks]
    env = os.environ | environment
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, env=env) for command in commands]
    outputs = [process.communicate()[0] for process in running]
    if any(process.returncode for process in running):
        sys.exit(f"failed: {tasks[0]}")
    return [json.loads(output.splitlines()[-1]) for output in outputs]


def work(contender: Contender, case: Case, seeds: list[int]) -> dict[str, Any]:
    rounds: list[tuple[float, float]] = []
    outcome = importlib.import_module(f"contenders.{contender.module}").train(
        case, seeds, contender.variant, lambda epochs: rounds.append((time.perf_counter(), epochs))
    )
    marks, trained = zip(*rounds, strict=True)
    return {
        "epoch_seconds": (marks[-1] - marks[0]) * len(seeds) / sum(trained[1:]),
        "outcome": outcome,
        "peak": peak_gigabytes(resource.getrusage(resource.RUSAGE_SELF)),
    }


def machine() -> dict[str, Any]:
    import jax

    return {"device": jax.default_backend(), "kind": jax.devices()[0].device_kind}


def check_losses(model: str, device: str) -> None:
    """From the same weights, five steps without noise must reach the same loss."""
    case, losses = Case(model, seeds=1, hidden=32, steps=1, epochs=5, sd=0.0), {}
    for contender in {(own.module, own.variant): own for own in contenders(case, device)}.values():
        outcome = measure(contender, case, device).outcome
        losses[f"{contender.name} in {outcome.precision}"] = round(outcome.check, 5)
    print(f"The {model}'s losses after five steps: {losses}")
    exact = [loss for name, loss in losses.items() if name.endswith("float32")] or [0.0]
    if np.ptp(exact) > 1e-4 or np.ptp(list(losses.values())) > 2e-3:
        sys.exit("The contenders do not train the same model.")


def best_of(timings: tuple[Timing, ...]) -> Timing:
    rates, seconds, memories, outcomes = zip(*timings, strict=True)
    return Timing(max(rates), min(seconds), max(memories), outcomes[0])


def show(case: Case, device: str) -> None:
    print(f"\n{case}\n\n| Contender | Precision | Windows/s | Ours is | Command, s | Peak GB |")
    print("|---|---|---|---|---|---|")
    field = contenders(case, device)
    # A busy neighbour only ever slows a run. So all take turns, and each keeps its best.
    runs = [[measure(own, case, device) for own in field] for _ in range(REPEATS.value)]
    timings = [best_of(own) for own in zip(*runs, strict=True)]
    for contender, (rate, seconds, memory, outcome) in zip(field, timings, strict=True):
        print(
            f"| {contender.name} | {outcome.precision} | {rate:,.0f} "
            f"| {timings[0].windows_per_second / rate:.2f}x | {seconds:.0f} | {memory:.1f} |",
            flush=True,
        )
    # Flax's GRU has one bias where PyTorch's has two.
    weights = [] if case.is_lstm else [own.outcome.check for own in timings]
    if weights and np.ptp(weights) > 0.02 * weights[0]:
        sys.exit(f"The twins differ in their numbers of weights: {weights}.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    if WORKER.value:
        task = json.loads(WORKER.value)
        report = work(Contender(*task[0]), Case(*task[1]), task[2]) if task else machine()
        print(json.dumps(report))
        return
    (found,) = in_processes([None], {})
    device = found["device"]
    print(f"{found['kind']}, {usable_cores()} cores")
    cases = [*(OTHER_SIZES if SIZES.value else []), *(OTHER_MODELS if MODELS.value else [])]
    cases = [own if device == "cpu" else own._replace(steps=GPU_STEPS) for own in cases or HEADLINE]
    cases = [Case(**json.loads(text)) for text in CASE.value] or cases
    for model in sorted({case.model for case in cases if case.is_lstm and CHECK.value}):
        check_losses(model, device)
    for case in cases:
        show(case, device)


if __name__ == "__main__":
    app.run(main)
