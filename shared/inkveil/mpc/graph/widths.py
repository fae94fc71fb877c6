"""How many low bits of each node's result are read. Where the top ones are not, there are cheaper ways to make it."""

from collections.abc import Iterable, Sequence
from math import inf

from inkveil.mpc.graph.instructions import Bias, MaxPool, Move, Rectify, Times, Truncate
from inkveil.mpc.graph.nodes import Node
from inkveil.mpc.protocol import MAX_PRODUCT_BITS


def rounded_at(nodes: Sequence[Node], outputs: Iterable[int]) -> dict[int, int]:
    """`Scope.rounded_at` of each node that has one, by its number, counting from 1."""
    read: dict[int, float] = dict.fromkeys(outputs, inf)
    for number, node in reversed(list(enumerate(nodes, 1))):
        bits = read.setdefault(number, 0)
        match instruction := node.instruction:
            case Truncate() | Rectify():
                bits = instruction.bits
            case MaxPool():
                bits = max(bits, instruction.bits - 1)
            case Move() | Bias() | Times():
                pass
            case _:
                bits = inf
        for operand in node.operands:
            read[operand] = max(read.get(operand, 0), bits)
    return {number: int(bits) for number, bits in read.items() if bits <= MAX_PRODUCT_BITS}
