"""Hate speech from a white supremacist forum, where naming an identity goes with hate.

The labels are by the annotators of de Gibert et al. (2018). The attribute and the splits are
despur's: the makers publish no split of the whole data set.
"""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from despur.errors import InputError, describe
from despur.tasks.own_files.attributes import from_words
from despur.tasks.public.downloads import files_in, find_download
from despur.tasks.public.with_groups import GroupTask, Rows
from despur.text.copies import codes

_NOUNS = ("black", "jew", "muslim", "asian", "african", "arab", "mexican", "gay", "homosexual")
IDENTITIES = (
    *(noun + ending for noun in (*_NOUNS, "immigrant") for ending in ("", "s")),
    "jewish",
    "islam",
    "islamic",
)

_DOWNLOADS = tuple(
    f"hate-speech-dataset{ending}"
    for ending in (".tar.gz", "", "-master.zip", "-master.tar.gz", "-master")
)
_LABELS = "annotations_metadata.csv"


@dataclass(frozen=True, kw_only=True)
class Stormfront(GroupTask):
    classes = ("noHate", "hate")
    keeps_rows = False

    def read(self, folder: Path | None) -> Rows:
        origin = "https://github.com/Vicomtech/hate-speech-dataset"
        download = find_download(folder, "stormfront", _DOWNLOADS, origin)
        files = files_in(download, _is_read)
        kept: dict[str, tuple[str, str]] = {}
        try:
            listed = list(csv.DictReader(files[_LABELS].decode().splitlines()))
            for row in (row for row in listed if row["label"] in self.classes):
                text = files[f"{row['file_id']}.txt"].decode().strip()
                kept.setdefault(text, (row["file_id"].partition("_")[0], row["label"]))
        except (KeyError, UnicodeError, csv.Error) as error:
            raise InputError(f"{download}: not the makers' files ({describe(error)})") from None
        texts, posts = list(kept), [post for post, _ in kept.values()]
        note = f"{len(listed) - len(kept):,} sentences are left out as repeats or as unlabelled."
        return Rows(
            str(download),
            (texts,),
            np.array([self.classes.index(label) for _, label in kept.values()], dtype=np.int64),
            from_words(IDENTITIES, [texts], "mentions an identity", "an identity word"),
            np.digitize([_twentieth(post) for post in posts], [11, 14]),
            codes(posts),
            (note,),
        )


def _is_read(path: PurePath) -> bool:
    return path.name == _LABELS or (path.parent.name == "all_files" and path.suffix == ".txt")


def _twentieth(post: str) -> int:
    return int(hashlib.sha256(post.encode()).hexdigest(), 16) % 20


TASK = Stormfront
