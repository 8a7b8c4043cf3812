"""Collects logged values on the device, and brings them to the host only between steps."""

import torch
from torch import Tensor

Curves = dict[str, list[tuple[int, float]]]
"""Each curve's points, as (steps taken, value)."""


class Logbook:
    def __init__(self) -> None:
        self.curves: Curves = {}
        self._pending: dict[str, list[Tensor]] = {}

    def log(self, name: str, value: Tensor) -> None:
        self._pending.setdefault(name, []).append(value.detach().float())

    def add(self, name: str, step: int, value: float) -> None:
        self.curves.setdefault(name, []).append((step, value))

    def since(self, step: int) -> Curves:
        return {
            name: [point for point in points if point[0] > step]
            for name, points in self.curves.items()
        }

    def flush(self, step: int) -> dict[str, float]:
        """Adds the mean of each value logged since the last flush to its curve."""
        means = torch.stack([torch.stack(values).mean() for values in self._pending.values()])
        point = dict(zip(self._pending, means.tolist(), strict=True))
        for name, value in point.items():
            self.add(name, step, value)
        self._pending.clear()
        return point
