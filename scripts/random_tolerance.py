"""Decides whether outputs equal LiteRT's, with a tolerance of its own for each float.

LiteRT also runs copies of the model in which the last bits of every float are disturbed. An element may be off by a few
times the most that those draws move it. So a sum that cancels gets room, and a neighbour of a huge value gets none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# More draws only widen a tolerance, so they are made only while an element is outside its own.
MOST_DRAWS = 48
MARGIN = 4
# The root of the smallest normal float. No kernel keeps its relative accuracy where it underflows.
UNDERFLOW = 1.1e-19


def distance(first: Array, second: Array) -> Array:
    """NaN and each infinity are infinitely far from everything but themselves."""
    is_same = (first == second) | (np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore"):
        gap = np.abs(first.astype(np.float64) - second)
    return np.where(is_same, 0, np.where(np.isnan(gap), np.inf, gap))


def tolerances(got: Array, expected: Array, answer_in_draw: Callable[[int], Array]) -> Array:
    """The error that each element may have. Integers may have none."""
    if expected.dtype != np.float32:
        return np.zeros(expected.shape)
    error = distance(got, expected)
    allowed = np.full(expected.shape, UNDERFLOW)
    for draw in range(1, MOST_DRAWS + 1):
        if (error <= allowed).all():
            break
        allowed = np.maximum(allowed, MARGIN * distance(answer_in_draw(draw), expected))
    return allowed
