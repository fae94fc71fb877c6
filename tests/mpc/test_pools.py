"""The three ways in which a program's max-pool runs: whole, as a product, and merged with its ReLU."""

import numpy as np
import pytest

from inkveil.mpc.graph import instructions as ins
from inkveil.mpc.graph.curves import fitted
from inkveil.mpc.graph.nodes import Node
from inkveil.mpc.graph.program import Program
from inkveil.mpc.ops.windows import Window
from inkveil.mpc.ring import ONE, decode
from tests.support.parties import additive, inference

LENGTH, LIMIT = 60, 1 << 20
RELU = ins.Rectify(shift=0, bits=21)


def pooled(size, *after, outputs=None):
    pool = ins.MaxPool(axis=-1, window=Window(size, LENGTH // size, size), shift=0, bits=22)
    nodes = [Node(instruction=each, operands=(number,)) for number, each in enumerate([pool, *after])]
    outputs = outputs or (len(nodes),)
    return inference(
        Program(input_shape=(LENGTH,), input_limit=LIMIT, nodes=nodes, outputs=outputs, vote=None)
    )


@pytest.fixture
def x(rng):
    return np.vstack([rng.integers(-LIMIT, LIMIT, (4, LENGTH)), rng.choice([-LIMIT, 0, LIMIT], (4, LENGTH))])


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_pool_is_exact_however_it_is_read(run, x, size):
    largest, none = x.reshape(len(x), -1, size).max(2), np.zeros(0)
    wider = ins.Times(factors=(1 << 30,), axis=-1), ins.Truncate(shift=0, bits=51)
    for computation, expected in [
        (pooled(size), largest),
        (pooled(size, RELU), largest.clip(0)),
        (pooled(size, *wider), largest << 30),
        (pooled(size, RELU, outputs=(1, 2)), np.hstack([largest, largest.clip(0)])),
    ]:
        assert np.array_equal(run(computation, none, x).value[:, 1:], expected)


def test_a_relu_after_a_pool_of_few_values_takes_no_round(x):
    alone, both = (additive(2)(pooled(12, *after), np.zeros(0), x).rounds for after in ([], [RELU]))
    assert both == alone


def test_a_pool_of_the_widest_products_runs_before_a_curve(run):
    limit = (1 << 30) + (1 << 28)
    steps = [
        (ins.Multiply(), (0, 0)),
        (ins.MaxPool(axis=-1, window=Window(2, 2, 2), shift=16, bits=62), (1,)),
        (ins.Curve(spline=fitted("sigmoid").spline, shift=16, bits=62), (2,)),
    ]
    nodes = [Node(instruction=instruction, operands=operands) for instruction, operands in steps]
    program = Program(input_shape=(4,), input_limit=limit, nodes=nodes, outputs=(3,), vote=None)
    found = run(inference(program), np.zeros(0), [[-limit, 0, 0, ONE]]).value[0, 1:]
    assert np.allclose(decode(found), [1, 0.731], atol=1e-3)
