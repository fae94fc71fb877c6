"""What the bundled networks have in common."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Layers = tuple[tuple[int, int, int], ...]
"""The filters, kernel and stride of each convolution."""


def convolutions(inputs: int, layers: Layers) -> nn.Sequential:
    """Each with BatchNorm and ReLU. They are 2-D with a height of 1, as only that has a fast channels-last form."""
    body = nn.Sequential()
    for filters, kernel, stride in layers:
        convolution = nn.Conv2d(inputs, filters, (1, kernel), (1, stride), (0, kernel // 2), bias=False)
        body.extend([convolution, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)])
        inputs = filters
    return body


def folded(body: nn.Sequential) -> Iterator[tuple[Tensor, Tensor, int]]:
    """The 1-D weight, the bias and the stride of each of `convolutions`, with its BatchNorm folded in."""
    plain = [layer for layer in body if isinstance(layer, nn.Conv2d)]
    norms = [layer for layer in body if isinstance(layer, nn.BatchNorm2d)]
    for convolution, norm in zip(plain, norms, strict=True):
        fused = fuse_conv_bn_eval(convolution, norm)
        assert fused.bias is not None
        yield fused.weight.detach().squeeze(2), fused.bias.detach(), fused.stride[1]


def narrowed_head(head: nn.Linear, classes: list[int]) -> nn.Linear:
    narrow = nn.Linear(head.in_features, len(classes))
    narrow.load_state_dict({name: rows[classes] for name, rows in head.state_dict().items()})
    return narrow
