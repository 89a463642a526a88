"""Fitting a network of one hidden layer by Adam, step for step as scikit-learn does."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy import float32

from ...shared.compiled import kernel, routine, step
from ...shared.vectors import add_scaled, decay

_MOMENTUM, _SMOOTHING, _EPSILON = 0.9, 0.999, 1e-8
_TOLERANCE, _PATIENCE = 1e-4, 10
_NEGLIGIBLE = float32(1e-15)  # no slope is smaller, since subnormal floats are slow
_GROUP = 4  # inputs handled in one pass; spare ones are 0

# Sums can only be vectorised if their terms may be taken in another order.
_ANY_ORDER: Any = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


class _Weights(NamedTuple):
    """Flat. Each unit has its inputs' weights, its bias, spare places, and its output's weight.
    The last entry of all is the output's bias.
    """

    values: np.ndarray
    decays: np.ndarray  # the L2 penalty of each, which is 0 for a bias
    slopes: np.ndarray
    means: np.ndarray
    squares: np.ndarray


class _Batch(NamedTuple):
    """The last axis of each is the rows."""

    inputs: np.ndarray
    units: np.ndarray
    errors: np.ndarray
    signs: np.ndarray


def descend(
    points: np.ndarray,
    is_attack: np.ndarray,
    start: tuple[np.ndarray, np.ndarray],
    orders: np.ndarray,
    epochs: int,
    batch_rows: int,
    rate: float,
    l2: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden and the output layer, as `Network` has them. Epochs take the `orders` in turn."""
    (hidden, output), bias = start, len(points)
    units, width = hidden.shape[1], -(-len(hidden) // _GROUP) * _GROUP
    weights = _Weights(*np.zeros((5, units * (width + 1) + 1), float32))
    values, decays = (each[:-1].reshape(units, -1) for each in weights[:2])
    values[:, : bias + 1], values[:, -1], weights.values[-1] = hidden.T, output[:-1], output[-1]
    decays[:, :bias] = decays[:, -1] = l2
    size = min(batch_rows, len(is_attack))
    batch = _Batch(*(np.zeros((*rest, size), float32) for rest in ([width], [units], [], [])))
    batch.inputs[bias] = 1
    _epochs(points, is_attack, orders, epochs, rate, weights, batch)
    return values[:, : bias + 1].T.copy(), np.append(values[:, -1], weights.values[-1])


@kernel
def _epochs(
    points: np.ndarray,
    is_attack: np.ndarray,
    orders: np.ndarray,
    epochs: int,
    rate: float,
    weights: _Weights,
    batch: _Batch,
) -> None:
    best, stalled, steps = math.inf, 0, 0
    for epoch in range(epochs):
        order, loss = orders[epoch % len(orders)], 0.0
        for start in range(0, len(order), len(batch.errors)):
            chosen = order[start : start + len(batch.errors)]
            _gather(points, is_attack, chosen, batch)
            _forward(weights.values, batch, len(chosen))
            loss += _errors(batch, len(chosen))
            _backward(weights, batch, len(chosen))
            steps += 1
            pace = rate * math.sqrt(1 - _SMOOTHING**steps) / (1 - _MOMENTUM**steps)
            loss += _update(weights, float32(pace), float32(1 / len(chosen)))
        loss /= len(order)
        stalled = stalled + 1 if loss > best - _TOLERANCE else 0
        best = min(best, loss)
        if stalled > _PATIENCE:
            return


@step
def _gather(points: np.ndarray, is_attack: np.ndarray, chosen: np.ndarray, batch: _Batch) -> None:
    for axis in range(len(points)):
        for row in range(len(chosen)):
            batch.inputs[axis, row] = points[axis, chosen[row]]
    for row in range(len(chosen)):
        batch.signs[row] = 1 if is_attack[chosen[row]] else -1


@register_jitable(**_ANY_ORDER)
def _forward(values: np.ndarray, batch: _Batch, size: int) -> None:
    """Leaves the log-odds in `batch.errors`."""
    inputs, width, margins = batch.inputs, len(batch.inputs), batch.errors[:size]
    for row in range(size):
        margins[row] = values[-1]
    for unit in range(len(batch.units)):
        own, sums = values[unit * (width + 1) :], batch.units[unit]
        for row in range(size):
            sums[row] = 0
        for axis in range(0, width, _GROUP):
            a, b, c, d = inputs[axis], inputs[axis + 1], inputs[axis + 2], inputs[axis + 3]
            p, q, r, s = own[axis], own[axis + 1], own[axis + 2], own[axis + 3]
            for row in range(size):
                sums[row] += p * a[row] + q * b[row] + r * c[row] + s * d[row]
        for row in range(size):
            sums[row] = sums[row] if sums[row] > float32(0) else float32(0)
        add_scaled(margins, own[width], sums)


@routine
def _errors(batch: _Batch, size: int) -> float:
    """Turn the log-odds into the slope of the mean loss, and return the summed loss."""
    loss, product = 0.0, 1.0
    for row in range(size):
        margin = batch.signs[row] * batch.errors[row]
        odds = decay(abs(margin))
        loss += max(-margin, 0)
        product *= 1 + odds
        if product > 1e300:
            loss, product = loss + math.log(product), 1.0
        batch.errors[row] = -batch.signs[row] * (odds if margin > 0 else 1) / ((1 + odds) * size)
    return loss + math.log(product)


@register_jitable(**_ANY_ORDER)
def _backward(weights: _Weights, batch: _Batch, size: int) -> None:
    inputs, width, errors = batch.inputs, len(batch.inputs), batch.errors
    weights.slopes[-1] = 0
    for row in range(size):
        weights.slopes[-1] += errors[row]
    for unit in range(len(batch.units)):
        own, passed = weights.slopes[unit * (width + 1) :], batch.units[unit]
        outward, slope = weights.values[unit * (width + 1) + width], float32(0)
        for row in range(size):
            slope += errors[row] * passed[row]
            passed[row] = errors[row] * outward * float32(passed[row] > float32(0))
        own[width] = slope
        for axis in range(0, width, _GROUP):
            a, b, c, d = inputs[axis], inputs[axis + 1], inputs[axis + 2], inputs[axis + 3]
            p = q = r = s = float32(0)
            for row in range(size):
                error = passed[row]
                p, q = p + error * a[row], q + error * b[row]
                r, s = r + error * c[row], s + error * d[row]
            own[axis], own[axis + 1], own[axis + 2], own[axis + 3] = p, q, r, s


@register_jitable(**_ANY_ORDER)
def _update(weights: _Weights, pace: float32, per_row: float32) -> float32:
    """Take one step, and return the penalty of the weights before it."""
    values, decays, slopes, means, squares = weights
    penalty = float32(0)
    for index in range(len(values)):
        pull = decays[index] * values[index]
        penalty += pull * values[index]
        slope = slopes[index] + pull * per_row
        slopes[index] = slope if abs(slope) > _NEGLIGIBLE else _NEGLIGIBLE
    for index in range(len(values)):
        slope = slopes[index]
        means[index] += float32(1 - _MOMENTUM) * (slope - means[index])
        squares[index] += float32(1 - _SMOOTHING) * (slope * slope - squares[index])
    for index in range(len(values)):
        values[index] -= pace * means[index] / (np.sqrt(squares[index]) + float32(_EPSILON))
    return penalty / float32(2)
