"""Compile an ONNX model, so that it opens only what its owner declares."""

from math import prod
from typing import NamedTuple

import numpy as np
import onnx
from pydantic import ValidationError

from inkveil.errors import BadInput, first_cause
from inkveil.mpc.graph import layers
from inkveil.mpc.graph.fixed_point import plan
from inkveil.mpc.graph.instructions import Move, Reshape, Take, Transpose
from inkveil.mpc.graph.nodes import Vote
from inkveil.mpc.graph.onnx_import.reader import Network, read_network
from inkveil.mpc.graph.onnx_import.values import Traced
from inkveil.mpc.graph.program import Program
from inkveil.mpc.graph.signature import Output, OutputKind, Reveal, Signature
from inkveil.mpc.ring import Floats, Ring

MAX_INPUT_RANGE = 2.0**32


class Compiled(NamedTuple):
    signature: Signature
    program: Program
    weights: Ring


def compile_model(
    model: onnx.ModelProto, reveal: Reveal, input_range: float, top_k: int = 5, tta: bool = False
) -> Compiled:
    """`tta` lets clients rank sums of probabilities, from which views of their own choice can tell each term."""
    if not 0 < input_range <= MAX_INPUT_RANGE:
        raise BadInput("invalid_range", f"the input range must be above 0 and at most {MAX_INPUT_RANGE:,.0f}")
    network = read_network(model)
    first = next(iter(network.outputs.values()))
    scores, top_k, normalized = _class_scores(first, top_k)
    all_revealed = reveal == "scores" and not _ranking_behind(first.layer)
    confidences, voting = reveal == "top-k" or all_revealed, tta or all_revealed
    k = min(top_k, scores.shape[0]) if scores and confidences else 1
    ranked = _ranked(scores, k, confidences, normalized) if scores else []
    outputs = [_declared(*entry) for entry in network.outputs.items()] if reveal == "scores" else ranked
    if not outputs:
        detail = f"revealing the {reveal} needs one list of two or more class scores a sample; reveal scores instead"
        raise BadInput("not_a_classifier", detail)
    vote = Vote(scores=0, bits=0, k=k, confidences=confidences, normalized=normalized)
    try:
        program, weights = plan(
            network.source,
            input_range,
            [layer for _, layer in outputs],
            (scores, vote) if scores and voting else None,
        )
    except ValidationError as error:
        raise BadInput("model_too_large", first_cause(error)) from None
    signature = Signature(
        input=network.input,
        input_range=input_range,
        channels_first=_slides_along_last_axis(network),
        reveal=reveal,
        classes=None if scores is None else scores.shape[0],
        outputs=tuple(output for output, _ in outputs),
        voted=tuple(output for output, _ in ranked if voting),
    )
    return Compiled(signature, program, weights)


def _unshaped(layer: layers.Layer) -> layers.Layer:
    while isinstance(layer.action, Reshape | Transpose):
        layer = layer.operands[0]
    return layer


def _ranking_behind(layer: layers.Layer) -> tuple[layers.Ranking, layers.Layer] | None:
    """The ranking that `layer` is the values or the indices of, and what it ranks."""
    while isinstance(layer.action, Reshape | Transpose | Take):
        layer = layer.operands[0]
    return (layer.action, layer.operands[0]) if isinstance(layer.action, layers.Ranking) else None


def _class_scores(output: Traced, top_k: int) -> tuple[layers.Layer | None, int, bool]:
    """The flat scores behind a model's own softmax, argmax or top-k, how many may be ranked, and whether they
    are probabilities already."""
    layer, wants_softmax = output.layer, False
    if behind := _ranking_behind(layer):
        ranking, layer = behind
        top_k, wants_softmax = min(top_k, ranking.k), ranking.probabilities
    while isinstance((inner := _unshaped(layer)).action, layers.Normalization) and inner.shape[-1] > 1:
        if inner.shape[-1] != prod(layer.shape):
            return None, top_k, False
        layer, wants_softmax = inner.operands[0], True
    count = prod(layer.shape)
    if count == 1 or count != max(layer.shape) or (behind is None and output.integer):
        return None, top_k, False
    return layers.reshape(layer, (count,)), top_k, not wants_softmax and _is_soft_vote(layer)


def _is_soft_vote(output: layers.Layer) -> bool:
    """Whether it is a weighted mean of softmaxes: a linear map of them that keeps random ones a distribution."""
    linear = Move | layers.Scaling | layers.Division | layers.Multiple | layers.Offset
    rng = np.random.default_rng(0)
    values: dict[layers.Layer, Floats] = {}
    for layer in layers.ancestry([output], lambda layer: isinstance(layer.action, linear)):
        if layer.action == layers.Normalization(log=False):
            values[layer] = rng.dirichlet(np.full(layer.shape[-1], 0.1), (8, *layer.shape[:-1]))
            continue
        if not isinstance(layer.action, linear):
            return False
        x, *others = (values[operand] for operand in layer.operands)
        match layer.action:
            case Move() as move:
                values[layer] = move.apply(x, *others)
            case layers.Division(counts, axis):
                values[layer] = x / np.reshape(counts, (-1, *[1] * (-axis - 1)))
            case layers.Scaling(factor) | layers.Multiple(factor):
                values[layer] = x * factor
            case layers.Offset(amount):
                values[layer] = x + amount
    means = values[output].reshape(8, -1)
    return bool(means.min() >= 0 and np.abs(means.sum(1) - 1).max() < 1e-3)


def _ranked(
    scores: layers.Layer, k: int, confidences: bool, normalized: bool
) -> list[tuple[Output, layers.Layer]]:
    scores = scores if confidences else layers.in_same_order(scores)
    ranking = layers.rank(scores, k, probabilities=confidences and not normalized)
    values, indices = (layers.move(Take(axis=-2, indices=(half,)), ranking) for half in (0, 1))
    if not confidences:
        return [(Output(name="label", shape=(), kind="indices"), indices)]
    return [
        (Output(name="labels", shape=(k,), kind="indices"), indices),
        (Output(name="confidences", shape=(k,), kind="probabilities"), values),
    ]


def _declared(name: str, value: Traced) -> tuple[Output, layers.Layer]:
    action, behind = _unshaped(value.layer).action, _ranking_behind(value.layer)
    normalized = action == layers.Normalization(log=False) or (behind is not None and behind[0].probabilities)
    normalized = normalized or _is_soft_vote(value.layer)
    kind: OutputKind = "indices" if value.integer else "probabilities" if normalized else "scores"
    shape = value.sample_shape[1:] if value.sample_shape[:1] == (1,) else value.sample_shape
    return Output(name=name, shape=shape, kind=kind), value.stored_as(range(value.rank)).layer


def _slides_along_last_axis(network: Network) -> bool:
    """Whether the input has its channels moved last: for a 1-D convolution of it, or else first of all."""
    source = network.source
    moved = [
        layer
        for layer in layers.ancestry([value.layer for value in network.outputs.values()])
        if isinstance(layer.action, Transpose | layers.Convolution)
    ]
    convolved = [
        operand
        for layer in moved
        if isinstance(layer.action, layers.Convolution) and layer.action.windows
        for operand in layer.operands
        if source in (operand, *operand.operands) and isinstance(operand.action, Transpose | layers.Input)
    ]
    first = [layer.action for layer in (convolved or moved)[:1]]
    return len(network.input.shape) == 2 and first == [Transpose(axes=(-3, -1, -2))]
