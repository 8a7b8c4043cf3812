"""Successive halving inside a run: where its rungs are, and the bar at each."""

import math
import statistics
from collections.abc import Sequence

from despur.search.selection import Bars, Result

_LEAST_PEERS = 3


def shares(grace: float) -> list[float]:
    """The first rung ends the grace period, and each later one is twice as far into the run."""
    return [grace * 2**rung for rung in range(math.ceil(math.log2(1 / grace) - 1e-9))]


def rung_steps(grace: float, total_steps: int) -> list[int]:
    """A very short run lacks the last rungs."""
    steps = [0]
    for share in shares(grace):
        steps.append(max(steps[-1] + 1, math.ceil(share * total_steps - 1e-9)))
    return [step for step in steps[1:] if step < total_steps]


def bars(grace: float, peers: Sequence[Result]) -> Bars:
    """The median of the earlier configs' first runs that reached each rung."""
    reached = (
        [peer.rungs[rung] for peer in peers if len(peer.rungs) > rung]
        for rung in range(len(shares(grace)))
    )
    return tuple(statistics.median(s) if len(s) >= _LEAST_PEERS else None for s in reached)
