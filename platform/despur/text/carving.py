"""Deals one file's rows to several splits, keeping together the rows that aren't independent."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.attribute import ROWS_A_VALUE, Attribute
from despur.metrics.groups import LEAST_ROWS
from despur.text.copies import codes, families


def group_split(
    texts: Sequence[Sequence[str]],
    plain: Sequence[str],
    labels: Integers,
    clusters: Integers | None,
    shares: Sequence[float],
    attributes: Sequence[Attribute] = (),
) -> Integers:
    """Each row's part: 0 to stay in train, or else 1 more than its share's position.

    Parts get each label in proportion, as far as families allow, and every label stays in train.
    Each part then gets some rows of every group of the attributes, if there are enough to share.
    The order of the rows makes no difference. `plain` holds the texts' `plain_rows`.
    """
    family = codes(plain) if clusters is None else families(codes(plain), clusters)
    members: list[list[int]] = [[] for _ in range(family.max() + 1)]
    for row, number in enumerate(family.tolist()):
        members[number].append(row)
    classes, large = labels.tolist(), max(1, len(plain) // 100)

    def order(rows: list[int]) -> tuple[int, int, bytes]:
        counts = Counter(classes[row] for row in rows)
        drawn = hashlib.sha256(min(_lot(texts, row) for row in rows).encode()).digest()
        return (
            -len(rows) if len(rows) > large else 0,
            max(sorted(counts), key=counts.__getitem__),
            drawn,
        )

    parts, trained = np.zeros(len(plain), dtype=np.int64), set[int]()
    room = [share * len(plain) for share in (1 - sum(shares), *shares)]
    members.sort(key=order)
    # Large families go first, while the small can still make up for them.
    for group in ([m for m in members if len(m) > large], [m for m in members if len(m) <= large]):
        total = sum(max(0.0, rows) for rows in room) or 1.0
        rates, owed = [max(0.0, rows) / total for rows in room], [0.0] * len(room)
        for rows in group:
            owed = [debt + rate * len(rows) for debt, rate in zip(owed, rates, strict=True)]
            group_classes = {classes[row] for row in rows}
            part = owed.index(max(owed)) if group_classes <= trained else 0
            if part == 0:
                trained |= group_classes
            parts[rows] = part
            owed[part] -= len(rows)
            room[part] -= len(rows)
    places = np.argsort([family[rows[0]] for rows in members])[family]
    for in_group_n in _groups_to_keep(attributes, labels, min(shares)):
        having = [members[place] for place in np.unique(places[in_group_n])[::-1]]
        _top_up(parts, in_group_n, having, len(room))
    return parts


def _groups_to_keep(
    attributes: Sequence[Attribute], labels: Integers, share: float
) -> Iterator[NDArray[np.bool_]]:
    """Those of the values that won't be pooled as rare. The smallest come last, to be sure of."""
    groups = []
    for attribute in attributes:
        sizes_v = attribute.sizes()
        common_v = (sizes_v * share >= ROWS_A_VALUE / 2) | (sizes_v >= np.sort(sizes_v)[-2:][0])
        cells_n = attribute.values_n * (labels.max() + 1)
        if attribute.crossed:
            cells_n = cells_n + labels
        cells, sizes = np.unique(cells_n[common_v[attribute.values_n]], return_counts=True)
        groups += [(size, cell, cells_n) for cell, size in zip(cells, sizes, strict=True)]
    for _, cell, cells_n in sorted(groups, key=lambda group: -group[0]):
        yield cells_n == cell


def _top_up(
    parts: Integers, in_group_n: NDArray[np.bool_], having: Sequence[list[int]], count: int
) -> None:
    """Moves families from the part that has most of a group to those that have too little."""
    wanted = max(1, min(LEAST_ROWS, in_group_n.sum() // count))
    sizes_p = np.bincount(parts[in_group_n], minlength=count)
    if sizes_p.min() >= wanted:
        return
    # Train comes first, and then test, which is the last.
    for part in (0, *range(count - 1, 0, -1)):
        for rows in having:
            source, size = parts[rows[0]], in_group_n[rows].sum()
            left = sizes_p[source] - size
            outranks = source != 0 and (part == 0 or source < part)
            if sizes_p[part] < wanted and (left >= wanted or (outranks and not sizes_p[part])):
                parts[rows] = part
                sizes_p[source], sizes_p[part] = sizes_p[source] - size, sizes_p[part] + size


def _lot(texts: Sequence[Sequence[str]], row: int) -> str:
    """What a row's place is drawn from. Stored studies' splits depend on its exact form."""
    return " ".join("".join(column[row].casefold().split()) for column in texts)
