"""Joins words into lists, and clauses into sentences."""

from collections.abc import Sequence

from despur.metrics.metric import Metric

_ROUGH = 0.03
"""Scores that are this far apart need no decimals."""


def listed(names: Sequence[str]) -> str:
    """Of more than four, the first three and a count."""
    *first, last = names if len(names) < 5 else [*names[:3], f"{len(names) - 3} others"]
    return f"{', '.join(first)} and {last}" if first else last


def sentence(*clauses: str) -> str:
    """The first clause mustn't open with an arm's name, which has to keep its letter case."""
    *first, last = clauses
    text = f"{', '.join(first)}, and {last}" if first else last
    return f"{text[0].upper()}{text[1:]}."


def side_by_side(metric: Metric, before: float, after: float) -> tuple[str, str]:
    """Two scores, with no more digits than it takes to tell them apart."""
    if metric.is_share and abs(after - before) >= _ROUGH:
        return f"{before:z.0%}", f"{after:z.0%}"
    return metric.score(before), metric.score(after)


def percent(share: float) -> str:
    """As exact as a reader needs: a share near 0 or 1 keeps a decimal."""
    is_near_an_end = 0 < share < 0.0995 or 0.99 < share < 1
    return f"{share:.1%}" if is_near_an_end else f"{share:.0%}"
