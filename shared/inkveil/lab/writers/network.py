"""One member of an ensemble. It is small and its head is linear, because larger ones memorise the writers."""

import torch
from torch import Tensor, nn

OUTPUTS = 64

Layers = tuple[tuple[int, int, int], ...]
"""The filters, kernel and stride of each convolution."""


class Network(nn.Module):
    def __init__(self, features: int, layers: Layers, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential()
        self.stride = 1
        for filters, kernel, stride in layers:
            # 2-D and channels-last, which is the fast path on a processor.
            convolution = nn.Conv2d(features, filters, (1, kernel), (1, stride), (0, kernel // 2), bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)])
            features, self.stride = filters, self.stride * stride
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * features),
            nn.Dropout(dropout),
            nn.Linear(2 * features, OUTPUTS, bias=False),
            nn.BatchNorm1d(OUTPUTS, affine=False),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Pools twice: over all the ink, and over the places where the pen lands and lifts."""
        hidden = self.body(frames.transpose(1, 2).unsqueeze(2)).squeeze(2).transpose(1, 2)
        marks = torch.stack([frames[:, :, 0], frames[:, :, 1] + frames[:, :, 2]], 1)
        weights = marks.view(len(marks), 2, -1, self.stride).sum(3) / marks.sum(2, keepdim=True).clamp(min=1)
        output: Tensor = self.head((weights @ hidden).flatten(1).float())
        return output.float()
