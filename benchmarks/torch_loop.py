"""A tight PyTorch loop for ConfDiff-ABS: resident tensors, fused Adam, and no host round trips."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn.functional import relu, softplus


def mlp(inputs: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for width in (inputs, 300, 300):
        layers += [nn.Linear(width, 300, bias=False), nn.BatchNorm1d(300), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(300, 1))


def _conv_norm(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = (
            _conv_norm(inputs, outputs, 3, stride),
            _conv_norm(outputs, outputs),
        )
        self.shortcut = nn.Identity() if stride == 1 else _conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return relu(self.shortcut(x) + self.second(relu(self.first(x), inplace=True)), inplace=True)


def resnet32() -> nn.Module:
    widths = [16] * 6 + [32] * 5 + [64] * 5
    blocks = map(_Block, widths, widths[1:])
    head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 1))
    network = nn.Sequential(_conv_norm(3, 16), nn.ReLU(), *blocks, *head)
    return network.to(memory_format=torch.channels_last)


def epoch_of(
    model_name: str,
    items: np.ndarray,
    rows: np.ndarray,
    c: np.ndarray,
    test_rows: np.ndarray,
    batch_size: int,
) -> Callable[[], None]:
    """Returns a function that trains one seed for an epoch and tests it."""
    model = mlp(items[0].size) if model_name == "mlp" else resnet32()
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-5, fused=True)
    x, sides, differences = torch.tensor(items).float() / 255, torch.tensor(rows.T), torch.tensor(c)
    x = x.flatten(1) if model_name == "mlp" else x.permute(0, 3, 1, 2)
    test_items = x[test_rows]

    def epoch() -> None:
        model.train()
        for batch in torch.randperm(len(differences)).split(batch_size):
            g1, g2 = model(x[sides[:, batch].reshape(-1)]).view(2, -1)
            d = differences[batch]
            weights = 0.5 + torch.stack([-d, -d, d, d])
            terms = (weights * softplus(torch.stack([-g1, g2, -g2, g1]))).mean(1) / 2
            optimiser.zero_grad()
            terms.abs().sum().backward()
            optimiser.step()
        model.eval()
        with torch.inference_mode():
            float(sum((model(part) >= 0).sum() for part in test_items.split(512)))

    return epoch
