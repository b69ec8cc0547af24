"""PyTorch's nn.LSTM (oneDNN on a CPU, cuDNN on a GPU) with fused Adam."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from contenders import workload
from contenders.workload import Case, Mark, Outcome

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Network(torch.nn.Module):
    def __init__(self, case: Case, seed: int) -> None:
        super().__init__()
        self.stacks, self.denses = torch.nn.ModuleList(), torch.nn.ModuleList()
        for name, layer in workload.weights(case, seed).items():
            kernel, bias = torch.tensor(layer["kernel"].T), torch.tensor(layer["bias"])
            if name.startswith("dense"):
                self.denses.append(torch.nn.Linear(*layer["kernel"].shape))
                self.denses[-1].load_state_dict({"weight": kernel, "bias": bias})
                continue
            if name.endswith("0"):
                inputs = kernel.shape[1] - case.hidden
                self.stacks.append(torch.nn.LSTM(inputs, case.hidden, workload.LAYERS))
            own = {"weight_ih": kernel[:, : -case.hidden], "weight_hh": kernel[:, -case.hidden :]}
            for part, values in (own | {"bias_ih": bias, "bias_hh": bias}).items():
                parameter = getattr(self.stacks[-1], f"{part}_l{name[-1]}")
                # A second trained bias would make Adam move the gates twice as fast.
                parameter.requires_grad_(part != "bias_hh").data.copy_(values)

    def forward(self, inputs: Any, clean: Any, label: Any) -> Any:
        """The mean loss. Windows are time-major."""
        output = self.denses[0](self.stacks[0](inputs)[0][-1])
        if len(self.stacks) == 1:
            return torch.nn.functional.binary_cross_entropy_with_logits(output[:, 0].float(), label)
        steps = self.stacks[1](output.expand(len(inputs), -1, -1))[0]
        return torch.nn.functional.mse_loss(self.denses[1](steps).flip(0).float(), clean)


class Batched(torch.nn.Module):
    """All seeds' classifiers at once, by batched products and CUDA's fused cell."""

    def __init__(self, case: Case, seeds: Sequence[int]) -> None:
        super().__init__()
        by_seed = [workload.weights(case, seed) for seed in seeds]
        self.kernels, self.biases = (
            torch.nn.ParameterList(
                torch.stack([torch.tensor(own[name][part]) for own in by_seed])
                for name in by_seed[0]
            )
            for part in ("kernel", "bias")
        )

    def forward(self, inputs: Any, clean: Any, label: Any) -> Any:
        """The sum of the seeds' mean losses. The seeds' batches lie end to end."""
        *layers, (weights, shift) = zip(self.kernels, self.biases, strict=True)
        (length, rows, _), (seeds, units, _) = inputs.shape, weights.shape
        steps = inputs.unflatten(1, (seeds, -1)).transpose(0, 1)
        for kernel, bias in layers:
            driven = torch.baddbmm(bias[:, None], steps.flatten(1, 2), kernel[:, :-units])
            on_hidden, outputs = kernel[:, -units:].to(driven.dtype), []
            hidden = memory = driven.new_zeros(rows, units)
            for drive in driven.unflatten(1, (length, -1)).transpose(0, 1).flatten(1, 2):
                recurrent = (hidden.view(seeds, -1, units) @ on_hidden).flatten(0, 1)
                hidden, memory, _ = torch.ops.aten._thnn_fused_lstm_cell(drive, recurrent, memory)
                outputs.append(hidden.view(seeds, -1, units))
            steps = torch.stack(outputs, dim=1)
        logits = torch.baddbmm(shift[:, None], outputs[-1], weights).flatten().float()
        return seeds * torch.nn.functional.binary_cross_entropy_with_logits(logits, label)


def train(case: Case, seeds: Sequence[int], variant: str, mark: Mark) -> Outcome:
    """The variant may hold "bfloat16", "graphs" (and a stream a model), and "batched"."""
    arrays = (workload.windows(case), workload.data(case)[2], *workload.noise_factors(case))
    x, labels, by_step, by_feature, amplitude = (torch.tensor(a, device=DEVICE) for a in arrays)
    together = len(seeds) if "batched" in variant else 1
    models = [Batched(case, seeds)] if "batched" in variant else [Network(case, s) for s in seeds]

    def arguments(index: Any, epoch: Any) -> tuple[Any, ...]:
        clean = x[index].transpose(0, 1)
        draws = torch.randn(clean.shape, device=DEVICE) @ by_step.mT
        scale = amplitude[:, None] * workload.ALPHA**epoch
        noise = torch.einsum("sbf,fts->tbf", draws, by_feature) * scale
        return (clean + noise).contiguous(), clean, labels[index]

    outcome = take_steps(case, models, arguments, variant, mark, together)
    first = arguments(torch.arange(workload.BATCH).repeat(together), 0)
    return outcome._replace(check=models[0](*first).item() / together)


def take_steps(
    case: Case,
    models: Sequence[Any],
    arguments: Callable[[Any, Any], tuple[Any, ...]],
    variant: str,
    mark: Mark,
    together: int = 1,
) -> Outcome:
    """Each model holds `together` seeds, and gives its loss at `arguments(index, epoch)`."""
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True  # as cuDNN does by default
    epoch, is_bfloat16 = torch.zeros((), device=DEVICE), "bfloat16" in variant

    def stepper(model: Any) -> Callable[[Any], None]:
        trained = [own for own in model.to(DEVICE).parameters() if own.requires_grad]
        adam = torch.optim.Adam(
            trained, workload.LEARNING_RATE, fused=True, capturable="graphs" in variant
        )

        def step(index: Any) -> None:
            given = arguments(index, epoch)
            adam.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16, enabled=is_bfloat16, cache_enabled=False):
                loss = model(*given)
            loss.backward()
            adam.step()

        return _graphed(step) if "graphs" in variant else step

    def batches() -> Any:
        orders = torch.rand(together, case.windows, device=DEVICE).argsort()
        return orders.view(together, case.steps, -1).transpose(0, 1).flatten(1)

    steps = [stepper(model) for model in models]
    for _ in range(case.epochs):
        orders = [batches() for _ in steps]
        turns = [(model, number) for model in range(len(steps)) for number in range(case.steps)]
        # Streams overlap only if all have work, whereas a CPU keeps one model in its cache.
        for model, number in sorted(turns, key=lambda turn: turn["graphs" in variant]):
            steps[model](orders[model][number])
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        epoch += 1
        mark(len(models) * together)
    device, single = ("cpu", "float32") if DEVICE == "cpu" else ("gpu", "TF32")
    return Outcome(device, _half_type(models[0]) if is_bfloat16 else single, 0.0)


def _half_type(model: Any) -> str:
    """Under autocast, cuDNN's recurrent layers may take float16 whatever is asked."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.RNNBase) and DEVICE == "cuda":
            with torch.autocast(DEVICE, torch.bfloat16):
                outputs = layer(torch.zeros(1, 1, layer.input_size, device=DEVICE))[0]
            return str(outputs.dtype).removeprefix("torch.")
    return "bfloat16"


def _graphed(step: Callable[[Any], None]) -> Callable[[Any], None]:
    """Runs `step` on a stream of its own: once as it is, then as a captured graph."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    held: list[Any] = []

    def replay(index: Any) -> None:
        stream.wait_stream(torch.cuda.default_stream())
        with torch.cuda.stream(stream):
            if held:
                held[0].copy_(index)
                graph.replay()
                return
            held.append(index.clone())
            step(index)
        with torch.cuda.graph(graph, stream=stream):
            step(held[0])

    return replay
