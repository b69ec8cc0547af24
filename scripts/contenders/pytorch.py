"""PyTorch's nn.LSTM (oneDNN on a CPU, cuDNN on a GPU) with fused Adam."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from contenders import workload
from contenders.workload import Case, Round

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


def epochs(case: Case, seeds: Sequence[int], variant: str) -> Iterator[Round]:
    """Variants: "float32", "bfloat16", and "graphs" (a CUDA graph and a stream for each seed)."""
    torch.set_flush_denormal(True)
    torch.backends.cudnn.allow_tf32 = False
    arrays = (workload.windows(case), workload.data(case)[2], *workload.noise_factors(case))
    x, labels, by_step, by_feature, amplitude = (torch.tensor(a, device=DEVICE) for a in arrays)
    models = [Network(case, seed).to(DEVICE) for seed in seeds]
    decay = torch.ones((), device=DEVICE)

    def stepper(model: Any) -> Callable[[Any], None]:
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        adam = torch.optim.Adam(
            trained, workload.LEARNING_RATE, fused=True, capturable=variant == "graphs"
        )

        def step(index: Any) -> None:
            clean = x[index].transpose(0, 1)
            draws = torch.randn(clean.shape, device=DEVICE) @ by_step.mT
            noise = torch.einsum("sbf,fts->tbf", draws, by_feature) * (amplitude[:, None] * decay)
            adam.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16, enabled=variant == "bfloat16"):
                loss = model((clean + noise).contiguous(), clean, labels[index])
            loss.backward()
            adam.step()

        return _graphed(step) if variant == "graphs" else step

    def first_loss() -> float:
        clean = x[: workload.BATCH].transpose(0, 1)
        return models[0](clean, clean, labels[: workload.BATCH]).item()

    steps = [stepper(model) for model in models]
    for epoch in range(case.epochs):
        decay.fill_(workload.ALPHA**epoch)
        orders = [torch.randperm(case.windows, device=DEVICE) for _ in steps]
        for step, order in zip(steps, orders, strict=True):
            for index in order.split(workload.BATCH):
                step(index)
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        yield len(seeds), first_loss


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
