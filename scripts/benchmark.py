"""Times the same many-seed training in smartnoise_jax, PyTorch and stock Flax, side by side.

    python scripts/benchmark.py            # 25 seeds at 32 and 64 units
    python scripts/benchmark.py --all      # also other seed counts, sizes and the autoencoder

It uses a GPU where there is one, and needs only jax, flax, optax and torch. Every contender runs
in fresh processes, so a whole command's time holds its imports and its compilation.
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

from contenders.workload import Case

ALL = flags.DEFINE_bool("all", False, "time every case, not only the two headline ones")
ONLY = flags.DEFINE_list("only", [], "time only the contenders whose names hold one of these")
CASE = flags.DEFINE_multi_string("case", [], 'a case of your own, as JSON: {"hidden": 128}')
WORKER = flags.DEFINE_string("worker", None, "internal: the work of one process")

# The peers free and reallocate large buffers at each step. Telling glibc to keep that memory saves
# them the page faults.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}

HEADLINE = [Case(hidden=32, steps=12, epochs=4), Case(hidden=64, steps=8, epochs=4)]
OTHERS = [
    Case(seeds=1, steps=50, epochs=2),
    Case(seeds=200, hidden=32, steps=1, epochs=2),
    Case(hidden=128, steps=2, epochs=2),
    Case(window=10, steps=8, epochs=2),
    Case(window=100, steps=1, epochs=2),
    Case("autoencoder", steps=2, epochs=2),
]


class Contender(NamedTuple):
    name: str
    module: str
    variant: str = "float32"
    per_core: bool = False  # one process a core, each with one thread and a share of the seeds
    keeps_memory: bool = True  # runs under KEEP_MEMORY


class Timing(NamedTuple):
    windows_per_second: float  # after the first epoch, which holds the compilation
    command_seconds: float
    peak_gigabytes: float  # of host memory, summed over the processes
    loss: float


def contenders(on_gpu: bool) -> list[Contender]:
    everywhere = [
        Contender("ours", "ours", keeps_memory=False),
        Contender("ours, no noise", "ours", "no_noise", keeps_memory=False),
        Contender("PyTorch, seeds in turn, as installed", "pytorch", keeps_memory=False),
        Contender("PyTorch, seeds in turn", "pytorch"),
        Contender("stock Flax, vmapped", "stock_flax"),
    ]
    if on_gpu:
        return [
            *everywhere,
            Contender("PyTorch, graphs and streams", "pytorch", "graphs"),
            Contender("PyTorch bfloat16", "pytorch", "bfloat16"),
        ]
    return [
        *everywhere,
        Contender("PyTorch, a process a core", "pytorch", per_core=True),
        Contender("PyTorch bfloat16, a process a core", "pytorch", "bfloat16", per_core=True),
    ]


def measure(contender: Contender, case: Case) -> Timing:
    processes = min(os.cpu_count() or 1, case.seeds) if contender.per_core else 1
    environment = {"OMP_NUM_THREADS": "1"} if processes > 1 else {}
    environment |= KEEP_MEMORY if contender.keeps_memory else {}
    shares = np.array_split(np.arange(case.seeds), processes)
    start = time.perf_counter()
    reports = in_processes([[contender, case, share.tolist()] for share in shares], environment)
    seconds = time.perf_counter() - start
    epoch = max(report["epoch_seconds"] for report in reports)
    memory = sum(report["peak_bytes"] for report in reports)
    return Timing(case.seeds * case.windows / epoch, seconds, memory / 1e9, reports[0]["loss"])


def in_processes(tasks: list[Any], environment: dict[str, str]) -> list[dict[str, Any]]:
    commands = [[sys.executable, __file__, f"--worker={json.dumps(task)}"] for task in tasks]
    env = os.environ | environment
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, env=env) for command in commands]
    outputs = [process.communicate()[0] for process in running]
    if any(process.returncode for process in running):
        sys.exit(f"failed: {tasks[0]}")
    return [json.loads(output.splitlines()[-1]) for output in outputs]


def work(contender: Contender, case: Case, seeds: list[int]) -> dict[str, Any]:
    module = importlib.import_module(f"contenders.{contender.module}")
    rounds = [
        (time.perf_counter(), *done) for done in module.epochs(case, seeds, contender.variant)
    ]
    marks, trained, losses = zip(*rounds, strict=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "epoch_seconds": (marks[-1] - marks[0]) * len(seeds) / sum(trained[1:]),
        "loss": losses[-1]() if case.sd == 0 else 0.0,
        "peak_bytes": peak * (1 if sys.platform == "darwin" else 1024),
    }


def matrix_rate() -> dict[str, Any]:
    """The best float32 rate of large square products on all cores, or on the GPU."""
    import jax

    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    on_gpu, rates = jax.default_backend() != "cpu", []
    product = jax.pmap(lambda a: jax.numpy.matmul(a, a, precision="highest"))
    for size in (8192,) if on_gpu else (1024, 2048):
        a = product(np.zeros((jax.local_device_count(), size, size), np.float32)) + 1
        for _ in range(10):
            start = time.perf_counter()
            product(a).block_until_ready()
            rates.append(2 * len(a) * size**3 / (time.perf_counter() - start))
    return {"flops": max(rates), "on_gpu": on_gpu, "device": jax.devices()[0].device_kind}


def check_losses(chosen: list[Contender], model: str) -> None:
    """From the same weights, five steps without noise must reach the same loss."""
    case = Case(model, seeds=1, hidden=32, steps=1, epochs=5, sd=0.0)
    distinct = {(c.module, c.variant): c for c in chosen if c.variant in ("float32", "graphs")}
    losses = {contender.name: measure(contender, case).loss for contender in distinct.values()}
    print(f"{model} losses after five steps:", {k: round(v, 6) for k, v in losses.items()})
    if np.ptp(list(losses.values())) > 1e-4:
        sys.exit("The contenders do not train the same model.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    if WORKER.value:
        task = json.loads(WORKER.value)
        report = work(Contender(*task[0]), Case(*task[1]), task[2]) if task else matrix_rate()
        print(json.dumps(report))
        return
    (machine,) = in_processes([None], {})
    print(f"{machine['device']}, {os.cpu_count()} cores: {machine['flops'] / 1e9:,.0f} GFLOP/s")
    cases = [Case(**json.loads(text)) for text in CASE.value] or HEADLINE + OTHERS * ALL.value
    chosen = [
        contender
        for contender in contenders(machine["on_gpu"])
        if any(word in contender.name for word in ONLY.value or [""])
    ]
    for model in sorted({case.model for case in cases}):
        check_losses(chosen, model)
    for case in cases:
        print(
            f"\n{case}\n\n| Contender | Windows/s | Ours is | Command, s | Peak GB | Matrix rate |"
        )
        print("|---|---|---|---|---|---|")
        timings: list[Timing] = []
        for contender in chosen:
            if contender.variant == "no_noise" and case in OTHERS:
                continue
            timings.append(measure(contender, case))
            rate, seconds, memory, _loss = timings[-1]
            print(
                f"| {contender.name} | {rate:,.0f} | {timings[0].windows_per_second / rate:.2f}x "
                f"| {seconds:.0f} | {memory:.1f} "
                f"| {rate * case.flops_per_window / machine['flops']:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    app.run(main)
