"""Finds a winner's settings that sit at an end of their range."""

import math

from despur.config.space import Choices, Dimension, Space, Value, Values

_NEAR = 0.05


def at_edges(space: Space, values: Values) -> dict[str, str]:
    """Each such setting's end, "low" or "high"."""
    ends = {key: _end(space[key], value) for key, value in values.items() if key in space}
    return {key: end for key, end in ends.items() if end}


def _end(dimension: Dimension, value: Value) -> str | None:
    # Of two values, either is an end.
    if not isinstance(value, int | float) or dimension.size() < 3:
        return None
    if isinstance(dimension, Choices):
        numbers = [number for number in dimension.values if isinstance(number, int | float)]
        if len(numbers) < 3:
            return None
        low, place = min(numbers), {min(numbers): 0.0, max(numbers): 1.0}.get(value, 0.5)
    else:
        low, scale = dimension.low, math.log if dimension.log else float
        place = (scale(value) - scale(low)) / (scale(dimension.high) - scale(low) or math.nan)
    # No setting goes below zero.
    if place <= _NEAR and low != 0:
        return "low"
    return "high" if place >= 1 - _NEAR else None
