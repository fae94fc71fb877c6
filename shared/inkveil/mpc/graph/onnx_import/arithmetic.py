"""Elementwise operators, linear layers and ranking."""

from dataclasses import replace

import numpy as np

from inkveil.mpc.graph import layers
from inkveil.mpc.graph.instructions import Add, Take
from inkveil.mpc.graph.onnx_import.values import Call, Constant, Traced, Unsupported, known, secret, weights


def _plus(left: Traced | Constant | None, right: Traced | Constant | None) -> Traced:
    x, other = (left, right) if isinstance(left, Traced) else (secret(right), left)
    if isinstance(other, Traced):
        x = x.ranked(other.rank)
        return x.holding(layers.move(Add(), x.layer, x.joined_by(other.ranked(x.rank))))
    x = x.ranked(known(other).ndim)
    return x.holding(layers.offset(x.layer, x.beside(known(other))))


def _times(x: Traced, factor: Constant) -> Traced:
    x = x.ranked(factor.ndim)
    return x.holding(layers.scale(x.layer, x.beside(factor)))


def _negated(x: Traced | Constant | None) -> Traced | Constant:
    if isinstance(x, Traced):
        return x.holding(layers.Layer(layers.Negation(), (x.layer,), x.layer.shape))
    return -known(x)


def add(call: Call) -> Traced:
    return _plus(*call.operands)


def subtract(call: Call) -> Traced:
    return _plus(call.operands[0], _negated(call.operands[1]))


def negate(call: Call) -> Traced:
    return secret(_negated(call.x))


def multiply(call: Call) -> Traced:
    left, right = call.operands
    return _times(left, known(right)) if isinstance(left, Traced) else _times(secret(right), known(left))


def divide(call: Call) -> Traced:
    if call.x.integer:
        raise Unsupported("it divides integers")
    return _times(call.x, 1 / weights(call.operands[1]))


def batch_norm(call: Call) -> Traced:
    if call.attributes.get("training_mode"):
        raise Unsupported("it is in training mode; call eval() before exporting")
    gain, bias, mean, variance = (weights(v).reshape(-1, *[1] * (call.x.rank - 2)) for v in call.operands[1:])
    factor = gain / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return _plus(_times(call.x, factor), bias - mean * factor)


def relu(call: Call) -> Traced:
    return call.x.holding(layers.relu(call.x.layer))


def _dense(x: Traced, matrix: Constant) -> Traced:
    if matrix.ndim != 2 or len(matrix) != x.shape[-1]:
        raise Unsupported(f"it multiplies {list(x.shape)} by {list(matrix.shape)}")
    x = x.with_last(-1)
    return x.holding(layers.convolve(x.layer, (), matrix[None]))


def matmul(call: Call) -> Traced:
    return _dense(call.x, weights(call.operands[1]))


def gemm(call: Call) -> Traced:
    if call.attributes.get("transA"):
        raise Unsupported("transA works across the batch")
    matrix = weights(call.operands[1]) * call.attributes.get("alpha", 1.0)
    result = _dense(call.x, matrix.T if call.attributes.get("transB") else matrix)
    bias = call.operand(2)
    return result if bias is None else _plus(result, weights(bias) * call.attributes.get("beta", 1.0))


def softmax(call: Call, log: bool = False) -> Traced:
    def along(x: Traced, axis: int) -> Traced:
        x = x.with_last(axis)
        return x.holding(layers.Layer(layers.Normalization(log), (x.layer,), x.layer.shape))

    if call.opset >= 13:
        return along(call.x, call.attributes.get("axis", -1))
    # Before opset 13 it ran over all axes from `axis` on.
    shape, axis = call.x.shape, call.attributes.get("axis", 1)
    return along(call.x.reshaped((*shape[:axis], int(np.prod(shape[axis:])))), -1).reshaped(shape)


def _largest(x: Traced, axis: int, k: int) -> tuple[Traced, Traced]:
    x = x.with_last(axis)
    if not 1 <= k <= x.layer.shape[-1]:
        raise Unsupported(f"it asks for {k} of {x.layer.shape[-1]} values")
    both = layers.rank(x.layer, k)
    values, indices = (
        x.holding(layers.reshape(layers.move(Take(axis=-2, indices=(half,)), both), (*x.layer.shape[:-1], k)))
        for half in (0, 1)
    )
    return values, replace(indices, integer=True)


def top_k(call: Call) -> tuple[Traced, Traced]:
    (k,), axis = call.integers("k", 1) or [0], call.attributes.get("axis", -1)
    if call.attributes.get("largest", 1):
        return _largest(call.x, axis, k)
    values, indices = _largest(secret(_negated(call.x)), axis, k)
    return secret(_negated(values)), indices


def argmax(call: Call) -> Traced:
    if call.attributes.get("select_last_index"):
        raise Unsupported("select_last_index is set")
    x, axis = call.x, call.attributes.get("axis", 0)
    if isinstance(x.layer.action, layers.Normalization) and x.axis(axis) == -1:
        x = x.holding(x.layer.operands[0])
    _, indices = _largest(x, axis, 1)
    return indices if call.attributes.get("keepdims", 1) else indices.without([axis])
