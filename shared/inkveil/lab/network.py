"""The recognisers' network, shaped by what is cheap under MPC: few ReLUs, and strides in place of pools."""

import copy
from typing import Self

import torch
from torch import Tensor, nn

from inkveil.ink.features import CHANNELS
from inkveil.lab.layers import Layers, convolutions, narrowed_head

LAYERS: Layers = ((64, 5, 1), (112, 5, 2), (128, 3, 1), (176, 3, 2), (192, 3, 1), (288, 3, 2))
DROPOUT = 0.15


class Network(nn.Module):
    """Convolutions along the pen's path, each with BatchNorm and ReLU; a mean; a linear layer."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.body = convolutions(len(CHANNELS), LAYERS)
        self.dropout = nn.Dropout(DROPOUT)
        self.head = nn.Linear(LAYERS[-1][0], classes)
        self.to(memory_format=torch.channels_last)

    def forward(self, ink: Tensor) -> Tensor:
        steps = self.body(ink.unsqueeze(2).contiguous(memory_format=torch.channels_last))
        scores: Tensor = self.head(self.dropout(steps.mean((2, 3))))
        return scores

    def narrowed(self, classes: list[int]) -> Self:
        """A copy that scores only these classes."""
        network = copy.deepcopy(self)
        network.head = narrowed_head(self.head, classes)
        return network
