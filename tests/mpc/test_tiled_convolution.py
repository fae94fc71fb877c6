"""Convolutions in Toom-Cook tiles."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inkveil.mpc.graph import instructions as ins
from inkveil.mpc.graph.nodes import Node
from inkveil.mpc.graph.program import Program
from inkveil.mpc.kernels.dot import dot, to_panels
from inkveil.mpc.kernels.toom_cook import LOST_BITS
from inkveil.mpc.ops.convolution import patches
from inkveil.mpc.ops.tiled_convolution import MAX_TILED_BITS, TILED_AXES, Tiling
from inkveil.mpc.ops.windows import Window
from inkveil.mpc.plain import Plain, finish
from inkveil.mpc.randomness import Stream
from tests.support.parties import RUNNERS, inference

CONVOLVE = ins.Convolve(weight=(1, 5 * 40, 40), windows=(Window(5, 48, before=2),))


def words(*shape):
    return Stream(b"test", str(shape)).draw(int(np.prod(shape))).reshape(shape)


@given(*(st.integers(*ends) for ends in [(1, 9), (1, 70), (8, 20), (8, 20), (3, 23), (0, 25), (1, 80)]))
def test_tiles_give_the_direct_sums_in_all_but_the_top_bits(
    rows, length, channels, filters, size, before, positions
):
    window = Window(size, positions, before=before)
    x, weights = words(rows, length, channels), words(1, size * channels, filters)
    layout, tiling = patches(x.shape, (window,), 1), Tiling.of(window, filters)
    direct = dot(layout.pad(x), layout.starts, layout.offsets, to_panels(weights), filters)
    tiled = tiling.product(x, tiling.panels(weights))
    assert np.array_equal(tiled << LOST_BITS, direct.reshape(rows, positions, filters) << LOST_BITS)


@pytest.mark.parametrize(
    ("after", "is_tiled"),
    [
        ([ins.Rectify(shift=20, bits=MAX_TILED_BITS)], True),
        ([ins.Bias(weight=(40,)), ins.Truncate(shift=20, bits=MAX_TILED_BITS)], True),
        ([ins.Bias(weight=(40,)), ins.Truncate(shift=20, bits=MAX_TILED_BITS + 1)], False),
        (
            [ins.MaxPool(axis=-2, window=Window(2, 9), shift=20, bits=60), ins.Rectify(shift=20, bits=58)],
            False,
        ),
        (
            [ins.MaxPool(axis=-2, window=Window(2, 9), shift=20, bits=59), ins.Rectify(shift=20, bits=59)],
            False,
        ),
        (
            [ins.MaxPool(axis=-2, window=Window(2, 9), shift=20, bits=59), ins.Rectify(shift=20, bits=58)],
            True,
        ),
        ([ins.Bias(weight=(40,))], False),
    ],
)
def test_a_product_whose_top_bits_are_read_is_not_tiled(after, is_tiled):
    nodes = [Node(instruction=each, operands=(number,)) for number, each in enumerate([CONVOLVE, *after])]
    program = Program(input_shape=(48, 40), input_limit=1, nodes=nodes, outputs=(len(nodes),), vote=None)
    loaded = finish(program.load(Plain(), np.zeros(program.weight_count, np.int64)))
    assert (len(loaded[1].shape) == TILED_AXES) == is_tiled


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_tiled_layer_is_right_up_to_the_largest_values_that_it_may_have(runner, rng):
    limit, largest = 1 << 25, (1 << MAX_TILED_BITS - 25) // 200
    last = Node(instruction=ins.Truncate(shift=20, bits=MAX_TILED_BITS), operands=(1,))
    nodes = Node(instruction=CONVOLVE, operands=(0,)), last
    program = Program(input_shape=(48, 40), input_limit=limit, nodes=nodes, outputs=(2,), vote=None)
    x, weights = rng.integers(-limit, limit, (3, 48, 40)), rng.integers(-largest, largest, (5, 40, 40))
    x[0], x[1], weights[..., 0] = limit, -limit, largest
    exact = torch.conv1d(torch.tensor(x).transpose(1, 2), torch.tensor(weights).permute(2, 1, 0), padding=2)
    found = RUNNERS[runner](inference(program), weights.ravel(), x.reshape(3, -1)).value[:, 1:]
    assert np.isin(found - (exact.transpose(1, 2).reshape(3, -1).numpy() >> 20), (0, 1)).all()
