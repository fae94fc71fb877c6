"""The passes through the blocks. Training and inference share the forward one."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from inkveil.mpc.graph.program import PASS_EFFORT, even_runs
from inkveil.mpc.kernels.dot import to_panels
from inkveil.mpc.learning.bounds import ACTIVATION_FRACTION, WEIGHT_FRACTION, Errors, Stage, bits_of, units
from inkveil.mpc.learning.network import Block, Network
from inkveil.mpc.learning.plan import Mask
from inkveil.mpc.ops.gradients import Products, products, unpool
from inkveil.mpc.ops.norms import clip_norms
from inkveil.mpc.ops.pooling import largest_product
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step, local, together


class Weights(NamedTuple):
    panels: Secret
    """Prepared for training, or loaded for inference."""
    bias: Secret


class Trace(NamedTuple):
    """What the backward pass needs of a block's forward pass."""

    input: Secret
    mask: Mask
    products: Products
    signs: list[Secret]
    """Of each level of the pool, and then of the ReLU."""


def matrices(flat: Secret, blocks: Sequence[Block]) -> list[Secret]:
    ends = np.cumsum([block.weight_count for block in blocks]).tolist()
    return [
        flat[end - b.weight_count : end].reshape(-1, b.filters) for b, end in zip(blocks, ends, strict=True)
    ]


def _is_one_sum(block: Block) -> bool:
    """The kernel works on 16 filters and 4 rows at once, nearly all of which would be padding."""
    return block.filters == 1 and not block.windows


def _one_sum(x: Ring, weights: Ring) -> Ring:
    sums: Ring = np.einsum("ij,j->i", x, weights)[None, :, None]
    return sums


def panels(block: Block, matrix: Secret) -> Secret:
    if _is_one_sum(block):
        return matrix[:-1, 0].linear(np.copy)
    return matrix.linear(lambda part: to_panels(part[None, :-1]))


def row_effort(blocks: Sequence[Block]) -> int:
    return sum(block.values for block in blocks)


def passes(rows: int, effort: int) -> list[range]:
    """So that memory does not grow with the rows, each of this `effort`."""
    return even_runs(rows, max(1, PASS_EFFORT // effort))


def channels_last(network: Network, windows: Secret) -> Secret:
    return windows.reshape(-1, *network.input_shape).linear(lambda part: np.moveaxis(part, 1, -1))


def forward(
    p: Protocol, stages: Sequence[Stage], weights: Sequence[Weights], x: Secret, masks: Sequence[Mask] | None
) -> Step[tuple[Secret, list[Trace]]]:
    """The scores, with ACTIVATION_FRACTION. Training gives its dropout `masks`, and inference None."""
    rows, traces = x.shape[0], []
    signs: list[Secret] | None
    for index, (stage, (factors, bias)) in enumerate(zip(stages, weights, strict=True)):
        block, bits = stage.block, stage.output_bits + stage.shift
        x = x.reshape(rows, *block.input_shape)
        maps = products(x.shape, block.windows, block.pool, block.filters)
        product = _one_sum if _is_one_sum(block) else maps.sums
        if masks:
            x, signs = (yield from p.prepare(_dropped(x, masks[index]))), list[Secret]()
            traces.append(Trace(x, masks[index], maps, signs))
            sums = yield from p.multiply_prepared(x, factors, product)
        else:
            (sums,), signs = (yield from p.weigh(x, [factors], product)), None
        # The members of a pool have the same bias, so it can wait until only the winner is left.
        sums = yield from largest_product(p, sums, stage.shift, bits + 1, signs)
        sums += bias * (1 << stage.input_fraction)
        if block.relu and signs is not None:
            y, found = yield from p.rectify_signed(sums, stage.shift, bits)
            signs.append(found)
        else:
            y = yield from (p.rectify if block.relu else p.truncate)(sums, stage.shift, bits)
        x = yield from _clip_rows(p, y, stage.limit, stage.norm, ACTIVATION_FRACTION)
    return x, traces


def backward(
    p: Protocol,
    stages: Sequence[Stage],
    formats: Sequence[Errors],
    prepared: Sequence[Secret],
    traces: list[Trace],
    errors: Secret,
) -> Step[list[Secret]]:
    """Each matrix's gradient summed over the rows, as a product. It uses up the `traces`."""
    gradients: list[Secret] = []
    for index in reversed(range(len(stages))):
        stage, own, trace = stages[index], formats[index], traces.pop()
        errors = errors.reshape(-1, *stage.block.output_shape)
        if stage.block.relu:
            errors = yield from p.keep(trace.signs.pop(), (yield from p.prepare(errors)))
        by_bias = errors.linear(lambda part: np.einsum("ij->j", part.reshape(-1, part.shape[-1]))[None])
        at_sums = yield from unpool(p, (yield from p.prepare(errors)), trace.signs)
        by_weights, by_input = yield from together(
            p.multiply_prepared(trace.input, at_sums, trace.products.weight_gradient),
            p.multiply_prepared(at_sums, prepared[index][:-1], trace.products.input_gradient)
            if index
            else local(None),
        )
        gradients.append(concatenate([by_weights, by_bias * (1 << stage.input_fraction)], 0))
        if index:
            below, fraction = formats[index - 1], own.fraction + WEIGHT_FRACTION
            errors = yield from p.truncate(by_input, fraction - below.fraction, bits_of(below.norm, fraction))
            errors = yield from _clip_rows(
                p, _dropped(errors, trace.mask), below.limit, below.norm, below.fraction
            )
    return gradients[::-1]


def _dropped(x: Secret, mask: Mask) -> Secret:
    return x if mask is None else x * mask.astype(np.int64)


def _clip_rows(p: Protocol, x: Secret, limit: float, bound: float, fraction: int) -> Step[Secret]:
    if limit >= bound:
        return x
    rows = x.reshape(x.shape[0], prod(x.shape[1:]))
    return (yield from clip_norms(p, rows, 1, int(limit * 2**fraction), units(bound, fraction))).reshape(
        *x.shape
    )
