"""The paper's CNN, and the leaner network that is hardened and served."""

import copy
from itertools import pairwise
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

from inkveil.defense.series import STEPS, XY
from inkveil.lab.layers import narrowed_head
from inkveil.lab.precision import halved_if_fast


class Convolution(NamedTuple):
    filters: int
    kernel: int
    stride: int = 1
    padding: int = 1


class Design(NamedTuple):
    channels: int
    convolutions: tuple[Convolution, ...]
    pooled: bool
    """Whether BatchNorm and a max-pool follow each convolution."""
    hidden: tuple[int, ...]
    dropout: float
    centred: bool
    """Whether it first subtracts the mean point. An attacker can move the bounding box by moving two points."""


PAPER = Design(
    XY,
    (Convolution(64, 3), Convolution(128, 3), Convolution(128, 3), Convolution(128, 3)),
    pooled=True,
    hidden=(512,),
    dropout=0.5,
    centred=False,
)
# It runs once for each view, and five views must not double the time of a request. So it shortens the series
# early, and keeps most of its weights in dense layers, where each costs one multiply-add.
LEAN = Design(
    XY + 1,
    (Convolution(64, 9, stride=3, padding=2), Convolution(128, 4, stride=2), Convolution(160, 4, stride=2)),
    pooled=False,
    hidden=(448, 384),
    dropout=0.0,
    centred=True,
)


class _Relu(torch.autograd.Function):
    """In bfloat16, torch's own gradient of a ReLU takes several times as long as this one."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        result = x.relu()
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> Tensor:
        result: Tensor = context.saved_tensors[0]
        return result.sign().mul_(slopes[0])


def _relu(x: Tensor) -> Tensor:
    result: Tensor = _Relu.apply(x)
    return result


class Block(nn.Module):
    """A convolution and its ReLU, on (batch, channels, 1, steps) in channels-last form."""

    def __init__(self, inputs: int, shape: Convolution, pooled: bool) -> None:
        super().__init__()
        self.shape = shape
        # Held as a matrix, the only shape that the Muon optimiser takes.
        self.taps = nn.Linear(shape.kernel * inputs, shape.filters, bias=not pooled)
        self.norm = nn.BatchNorm2d(shape.filters) if pooled else None

    @property
    def weight(self) -> Tensor:
        return self.taps.weight.view(self.shape.filters, 1, self.shape.kernel, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = conv2d(x, self.weight, self.taps.bias, (1, self.shape.stride), (0, self.shape.padding))
        return _relu(x) if self.norm is None else max_pool2d(self.norm(x), (1, 2)).relu()


class Classifier(nn.Module):
    def __init__(self, design: Design, classes: int) -> None:
        super().__init__()
        self.channels, self.centred = design.channels, design.centred
        self.blocks = nn.Sequential()
        inputs, steps = design.channels, STEPS
        for shape in design.convolutions:
            self.blocks.append(Block(inputs, shape, design.pooled))
            inputs, steps = shape.filters, (steps + 2 * shape.padding - shape.kernel) // shape.stride + 1
            steps //= 2 if design.pooled else 1
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((inputs * steps, *design.hidden)))
        if not design.pooled:
            # Without BatchNorm, torch's default weights would let the signal fade from layer to layer.
            for layer in self.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.kaiming_normal_(layer.weight)
        self.dropout = nn.Dropout(design.dropout)
        self.head = nn.Linear(design.hidden[-1], classes)

    def forward(self, series: Tensor) -> Tensor:
        series = series[:, : self.channels]
        if self.centred:
            series = series - series.mean(2, keepdim=True)
        with halved_if_fast():
            x = self.blocks(series.unsqueeze(2).contiguous(memory_format=torch.channels_last)).flatten(1)
            for layer in self.hidden:
                x = _relu(layer(x))
            scores: Tensor = self.head(self.dropout(x))
        return scores.float()

    def narrowed(self, classes: list[int]) -> Self:
        """A copy that scores only these classes."""
        network = copy.deepcopy(self)
        network.head = narrowed_head(self.head, classes)
        return network
