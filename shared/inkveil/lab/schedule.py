"""The learning rate over a training."""

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def rise_and_fall(optimizer: Optimizer, steps: float, warm_up: float) -> LambdaLR:
    """Rises over the first `warm_up` share of the steps, to meet a line that falls to zero at the last."""
    return LambdaLR(optimizer, lambda step: min((step + 1) / (warm_up * steps), 1 - step / steps))
