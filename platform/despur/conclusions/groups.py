"""What an audit, a study and a model card say about groups."""

from collections.abc import Iterator, Sequence

from despur.conclusions.rows import Row
from despur.conclusions.wording import listed, side_by_side
from despur.errors import how_many
from despur.metrics.groups import LEAST_ROWS, Group

HARMFUL_FALL = 0.05
"""A group that falls this far is named, even if the rows are too few to prove it."""
_ROWS_FOR_TEN_POINTS = 100


def by_group(groups: Sequence[Group], rows: Sequence[Row]) -> dict[Group, Row]:
    """Each group's accuracy among `rows`, which are those of one arm and one split."""
    by_metric = {row.metric: row for row in rows}
    return {group: by_metric[group.metric] for group in groups if group.metric in by_metric}


def worst(groups: Sequence[Group], rows: Sequence[Row]) -> tuple[Group, Row] | None:
    counted = by_group([group for group in groups if group.counts], rows)
    return min(counted.items(), key=lambda pair: pair[1].estimate.mean, default=None)


def harm(groups: Sequence[Group], rows: Sequence[Row]) -> str | None:
    """The groups on which an arm falls behind the baseline: for each attribute, the furthest."""
    falls: dict[str, str] = {}
    counted = by_group([group for group in groups if group.counts], rows)
    for group, row in sorted(counted.items(), key=lambda pair: pair[1].gain):
        if row.gain <= -HARMFUL_FALL or row.verdict == "worse":
            score = row.estimate.mean
            before, after = side_by_side(row.declared, score - row.gain, score)
            fall = f"the {group.description} falls from {before} to {after}"
            falls.setdefault(group.attribute, fall)
    return f"accuracy on {', and on '.join(falls.values())}" if falls else None


def too_few(missing: Sequence[Group]) -> str:
    """Such as "no 'spam' rows with 'win' and too few 'ham' rows without 'win' (2)"."""
    return listed(
        [
            f"too few {group.description} ({group.rows})"
            if group.rows
            else f"no {group.description}"
            for group in missing
        ]
    )


def cautions(groups: Sequence[Group], where: str) -> Iterator[str]:
    """On the groups of `where` that are missing, set aside or small."""
    if missing := [group for group in groups if group.is_missing]:
        yield f"{where} has {too_few(missing)}. A group needs {LEAST_ROWS} rows to be judged."
    if aside := [group for group in groups if not (group.counts or group.is_missing)]:
        yield f"{where} has {too_few(aside)}. These are set aside, and count only in the totals."
    counted = [group for group in groups if group.counts and group.rows]
    smallest = min(counted, key=lambda group: group.rows, default=None)
    if smallest and smallest.rows < _ROWS_FOR_TEN_POINTS:
        size = how_many(smallest.rows, "row")
        yield (
            f"The smallest group that counts has {size}: the {smallest.description}. "
            f"Its accuracy may be off by {100 / smallest.rows**0.5:.0f} points. With "
            f"{_ROWS_FOR_TEN_POINTS} rows that would be 10, and with {4 * _ROWS_FOR_TEN_POINTS} "
            "it would be 5."
        )
