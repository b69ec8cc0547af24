"""The models that `sn.fit` has by name, at their default sizes, in PyTorch's own layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from contenders import pytorch, workload
from contenders.workload import FEATURES, HORIZON, Case, Mark, Outcome


class Paths(nn.Module):
    """Each column's path from its own window, by `body`."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Any, y: Any) -> Any:
        paths = self.body(x.mT.flatten(0, 1)).unflatten(0, (len(x), -1))
        return nn.functional.mse_loss(paths.mT.float(), y)


class Directions(Paths):
    def forward(self, x: Any, y: Any) -> Any:
        return nn.functional.binary_cross_entropy_with_logits(self.body(x)[:, 0].float(), y)


class DLinear(nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.head = nn.Linear(2 * window, HORIZON)
        # As a product, which is faster than pooling.
        padded = nn.functional.pad(torch.eye(window), (12, 12), "replicate")
        self.register_buffer("average", nn.functional.avg_pool1d(padded, 25, 1))

    def forward(self, series: Any) -> Any:
        trend = series @ self.average
        return self.head(torch.hstack([trend, series - trend]))


class Patch(nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        patches = window // 8 - 1
        self.embedding, self.position = nn.Linear(16, 16), nn.Parameter(torch.randn(patches, 16))
        self.layer = nn.TransformerEncoderLayer(
            16, 2, 32, dropout=0, activation="gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Linear(16 * patches, HORIZON)

    def forward(self, series: Any) -> Any:
        tokens = self.embedding(series.unfold(1, 16, 8)) + self.position
        return self.head(self.layer(tokens).flatten(1))


class CNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.head = nn.Sequential(), nn.Linear(96, 1)
        for depth, inputs in enumerate((FEATURES, 32, 32)):
            self.layers.append(nn.ZeroPad1d((6 * 2**depth, 0)))
            self.layers.extend([nn.Conv1d(inputs, 32, 7, dilation=2**depth), nn.ReLU()])

    def forward(self, windows: Any) -> Any:
        x = self.layers(windows.mT)
        return self.head(torch.hstack([x.mean(2), x.amax(2), x[..., -1]]))


class GRU(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.head = nn.GRU(FEATURES, 32, 3), nn.Linear(32, 1)

    def forward(self, windows: Any) -> Any:
        return self.head(self.layers(windows.transpose(0, 1))[0][-1])


TWINS = {
    "linear": lambda window: Paths(DLinear(window)),
    "mlp": lambda window: Paths(
        nn.Sequential(nn.Linear(window, 256), nn.ReLU(), nn.Linear(256, HORIZON))
    ),
    "patch": lambda window: Paths(Patch(window)),
    "cnn": lambda _: Directions(CNN()),
    "gru": lambda _: Directions(GRU()),
}


def train(case: Case, seeds: Sequence[int], variant: str, mark: Mark) -> Outcome:
    x, y = (torch.tensor(array, device=pytorch.DEVICE) for array in workload.examples(case))
    models = [TWINS[case.model](case.window) for _ in seeds]
    outcome = pytorch.take_steps(case, models, lambda at, _: (x[at], y[at]), variant, mark)
    return outcome._replace(check=sum(own.numel() for own in models[0].parameters()))
