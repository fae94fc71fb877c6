"""Programs that no compiler makes. The servers take a program from its owner, and must check it themselves."""

import pytest

from inkveil.errors import BadInput
from inkveil.mpc.graph import instructions as op
from inkveil.mpc.graph.nodes import Node, Vote
from inkveil.mpc.graph.program import Program
from inkveil.mpc.ops.windows import Window
from inkveil.wire.jobs import parse_program

ONE_VALUE = op.Zeros(shape=(1,))


def pool(axis, *window):
    return op.MaxPool(axis=axis, window=Window(*window), shift=0, bits=30)


def text(input_shape, steps, vote=None):
    """A step is an instruction on the node before it, or one with its operands."""
    pairs = [step if isinstance(step, tuple) else (step, (number,)) for number, step in enumerate(steps)]
    nodes = tuple(Node(instruction=instruction, operands=operands) for instruction, operands in pairs)
    fields = {"input_shape": input_shape, "input_limit": 1 << 20, "outputs": (len(nodes),), "vote": vote}
    return Program.model_construct(nodes=nodes, **fields).model_dump_json()


FORGED = {
    "rows added to every row": ((2,), [op.Zeros(shape=(3, 2)), (op.Add(), (1, 0))], "differ in rank"),
    "rows multiplied by every row": (
        (2,),
        [op.Zeros(shape=(3, 2)), (op.Multiply(), (1, 0))],
        "differ in rank",
    ),
    "a sum over rows": (
        (1,),
        [op.Reshape(shape=()), op.Limit(limit_bits=9, of="sum", bits=30)],
        "over the rows",
    ),
    "a softmax over rows": ((1,), [op.Reshape(shape=()), op.Softmax(log=False, bits=30)], "does not fit"),
    "pools that only grow": (
        (1, 1),
        [*(pool(axis, 1, 2 << n, 1, 1, 1 << n) for axis in (-1, -2) for n in range(16)), ONE_VALUE],
        "secret values",
    ),
    "a large pool of nothing": (
        (1, 1),
        [op.Take(axis=-2, indices=()), pool(-1, 1 << 16, 1 << 16), ONE_VALUE],
        "gives no values",
    ),
    "hours of multiplying": (
        (1, 1),
        [op.Convolve(weight=(1, 1 << 20, 1), windows=(Window(1 << 20, 1 << 20),)), ONE_VALUE],
        "secret values",
    ),
    "a sum that is mostly padding": (
        (1024, 1),
        [op.SumPool(axis=-1, window=Window(1, 1, before=1 << 25))],
        "secret values",
    ),
    "many copies of a large tensor": (
        (1,),
        [op.Zeros(shape=(1 << 25,)), *[(op.Take(axis=-1, indices=(0,)), (1,))] * 100],
        "secret values",
    ),
    "weights that are mostly padding": (
        (1, 1),
        [op.Convolve(weight=(1, 1 << 23, 1), windows=(Window(1 << 23, 1),))],
        "padded",
    ),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_program_cannot_mix_clients_rows_or_understate_its_work(name):
    input_shape, steps, cause = FORGED[name]
    with pytest.raises(BadInput, match=cause):
        parse_program(text(input_shape, steps))


def test_a_vote_counts_its_ranking_and_ranks_no_more_than_its_classes():
    def voting(k):
        vote = Vote(scores=0, bits=30, k=k, confidences=True)
        return parse_program(text((4096,), [ONE_VALUE], vote))

    assert voting(4096).row_effort(2) > voting(1).row_effort(2) + 4096 * 4000
    with pytest.raises(BadInput, match="fewer classes"):
        voting(4097)


def test_an_honest_sum_is_taken():
    assert parse_program(text((3, 2), [op.Zeros(shape=(1, 2)), (op.Add(), (1, 0))])).output_size == 6
