"""Restaurant reviews' opinion of the food, which in `train` goes with their opinion of the service.

CEBaB's labels and edits are by crowd workers (Abraham et al. 2022). `train` holds only original
reviews. `dev` and `test` also hold edits that change one opinion, which break the link.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from despur.errors import InputError, describe
from despur.metrics.attribute import Attribute
from despur.tasks.public.downloads import files_in, find_download
from despur.tasks.public.with_groups import GroupTask, Rows
from despur.text.copies import codes

_FILES = ("train_observational.json", "dev.json", "test.json")
_OPINIONS = ("Negative", "Positive")
_ASPECTS = ("food_aspect_majority", "service_aspect_majority")


@dataclass(frozen=True, kw_only=True)
class Cebab(GroupTask):
    classes = ("negative", "positive")

    def read(self, folder: Path | None) -> Rows:
        origin = "https://github.com/CEBaBing/CEBaB"
        download = find_download(folder, "cebab", ["CEBaB-v1.1.zip", "CEBaB-v1.1"], origin)
        files = files_in(download, lambda path: path.name in _FILES)
        try:
            listed = [(i, row) for i, name in enumerate(_FILES) for row in json.loads(files[name])]
            kept = [(i, row) for i, row in listed if all(row[a] in _OPINIONS for a in _ASPECTS)]
            food_n, service_n = (
                np.array([_OPINIONS.index(row[aspect]) for _, row in kept]) for aspect in _ASPECTS
            )
            texts = [row["description"].strip() for _, row in kept]
            reviews_n = codes([row["original_id"] for _, row in kept])
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{download}: not the makers' files ({describe(error)})") from None
        note = (
            f"{len(listed) - len(kept):,} reviews lack a clear opinion of the food or the service."
        )
        return Rows(
            str(download),
            (texts,),
            food_n,
            Attribute("service", self.classes, service_n),
            np.array([split for split, _ in kept]),
            reviews_n,
            (f"{note} They are left out.",),
        )


TASK = Cebab
