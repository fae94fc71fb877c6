"""One member of an ensemble. It is small and its head is linear, because larger ones memorise the writers."""

from math import prod

import torch
from torch import Tensor, nn

from inkveil.lab.layers import Layers, convolutions

OUTPUTS = 64


class Network(nn.Module):
    def __init__(self, features: int, layers: Layers, dropout: float) -> None:
        super().__init__()
        self.body = convolutions(features, layers)
        self.stride = prod(stride for _, _, stride in layers)
        self.pooled_width = 2 * layers[-1][0]
        self.head = nn.Sequential(
            nn.BatchNorm1d(self.pooled_width),
            nn.Dropout(dropout),
            nn.Linear(self.pooled_width, OUTPUTS, bias=False),
            nn.BatchNorm1d(OUTPUTS, affine=False),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Pools twice: over all the ink, and over the places where the pen lands and lifts."""
        hidden = self.body(frames.transpose(1, 2).unsqueeze(2)).squeeze(2).transpose(1, 2)
        marks = torch.stack([frames[:, :, 0], frames[:, :, 1] + frames[:, :, 2]], 1)
        weights = marks.view(len(marks), 2, -1, self.stride).sum(3) / marks.sum(2, keepdim=True).clamp(min=1)
        output: Tensor = self.head((weights @ hidden).flatten(1).float())
        return output.float()
