"""Joins words into lists, and clauses into sentences."""

from collections.abc import Sequence


def listed(names: Sequence[str]) -> str:
    """Of more than four, the first three and a count."""
    *first, last = names if len(names) < 5 else [*names[:3], f"{len(names) - 3} others"]
    return f"{', '.join(first)} and {last}" if first else last


def sentences(first: Sequence[str], *others: Sequence[str]) -> str:
    """Each is some clauses. The first may open with an arm's name, which keeps its letter case."""
    later = ("; ".join(clauses) for clauses in others if clauses)
    return " ".join(f"{s}." for s in ["; ".join(first), *(s[0].upper() + s[1:] for s in later)])
