"""The paper's CNN, and the leaner network that is hardened and served."""

import copy
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

from inkveil.defense.series import STEPS, XY


class Design(NamedTuple):
    channels: int
    convolutions: tuple[tuple[int, int], ...]
    """Filters and kernel of each."""
    pooled: bool
    """Whether each halves the length with a max-pool, or with a stride."""
    hidden: int
    dropout: float
    centred: bool
    """Whether it first subtracts the mean point. An attacker can move the bounding box by moving two points."""


PAPER = Design(
    XY, ((64, 3), (128, 3), (128, 3), (128, 3)), pooled=True, hidden=512, dropout=0.5, centred=False
)
# It runs once for each view, and five views must not double the time of a request.
LEAN = Design(
    XY + 1, ((64, 7), (128, 5), (160, 3), (192, 3)), pooled=False, hidden=320, dropout=0.0, centred=True
)


class Block(nn.Module):
    """Convolution, BatchNorm, ReLU and halving, on (batch, channels, 1, steps) in channels-last form."""

    def __init__(self, inputs: int, filters: int, kernel: int, pooled: bool) -> None:
        super().__init__()
        # Held as a matrix, the only shape that the Muon optimiser takes.
        self.taps = nn.Linear(kernel * inputs, filters, bias=False)
        self.norm = nn.BatchNorm2d(filters)
        self.kernel, self.pooled, self.stride = kernel, pooled, 1 if pooled else 2

    @property
    def weight(self) -> Tensor:
        return self.taps.weight.view(self.taps.out_features, 1, self.kernel, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(conv2d(x, self.weight, None, (1, self.stride), (0, self.kernel // 2)))
        return (max_pool2d(x, (1, 2)) if self.pooled else x).relu()


class Classifier(nn.Module):
    def __init__(self, design: Design, classes: int) -> None:
        super().__init__()
        self.channels, self.centred = design.channels, design.centred
        self.blocks = nn.Sequential()
        inputs, steps = design.channels, STEPS
        for filters, kernel in design.convolutions:
            self.blocks.append(Block(inputs, filters, kernel, design.pooled))
            inputs, steps = filters, (steps + (not design.pooled)) // 2
        self.hidden = nn.Linear(inputs * steps, design.hidden)
        self.dropout = nn.Dropout(design.dropout)
        self.head = nn.Linear(design.hidden, classes)

    def forward(self, series: Tensor) -> Tensor:
        series = series[:, : self.channels]
        if self.centred:
            series = series - series.mean(2, keepdim=True)
        # bfloat16 nearly doubles the speed where the processor has it, and is far slower where it does not.
        with torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            x = self.blocks(series.unsqueeze(2).contiguous(memory_format=torch.channels_last))
            scores: Tensor = self.head(self.dropout(self.hidden(x.flatten(1)).relu()))
        return scores.float()

    def narrowed(self, classes: list[int]) -> Self:
        """A copy that scores only these classes."""
        network = copy.deepcopy(self)
        network.head = nn.Linear(self.head.in_features, len(classes))
        network.head.load_state_dict({name: rows[classes] for name, rows in self.head.state_dict().items()})
        return network
