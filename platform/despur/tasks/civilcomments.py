"""Toxic comments, with WILDS's splits and its 16 overlapping groups: eight identities × the label.

The labels are by crowd workers (Borkan et al. 2019; Koh et al. 2021). A comment is toxic, or
mentions an identity, if at least half of them said so. Methods need one group for each row, so
their attribute is whether a comment mentions any of the eight.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from despur.data.tables.columns import Table
from despur.data.tables.reading import TableFile
from despur.metrics.attribute import Attribute
from despur.tasks.own_files.classes import as_number
from despur.tasks.public.downloads import find_download
from despur.tasks.public.with_groups import GroupTask, Rows, numbered

IDENTITIES = ("male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white")

_FILE = "all_data_with_identities.csv"


@dataclass(frozen=True, kw_only=True)
class CivilComments(GroupTask):
    classes = ("non-toxic", "toxic")

    def read(self, folder: Path | None) -> Rows:
        names = [_FILE, f"{_FILE}.gz", f"civilcomments_v1.0/{_FILE}"]
        origin = "WILDS (https://wilds.stanford.edu), as civilcomments_v1.0"
        path = find_download(folder, "civilcomments", names, origin)
        table = TableFile(path).read(["comment_text", "toxicity", "split", *IDENTITIES])
        mentions = {name: _by_majority(table, name) for name in IDENTITIES}
        any_n = np.any([*mentions.values()], 0).astype(np.int64)
        attribute = replace(
            Attribute.yes_or_no("mentions an identity", any_n, "an identity"),
            phrases={name: f"that mention the identity {name!r}" for name in IDENTITIES},
            overlapping={name: np.flatnonzero(has_n) for name, has_n in mentions.items()},
        )
        return Rows(
            table.source,
            (table.columns["comment_text"],),
            _by_majority(table, "toxicity").astype(np.int64),
            attribute,
            numbered(table, "split", ("train", "val", "test")),
        )


def _by_majority(table: Table, column: str) -> NDArray[np.bool_]:
    shares = table.parsed(column, as_number, lambda cell: f"{column!r} is {cell!r}, not a share")
    return np.array(shares) >= 0.5


TASK = CivilComments
