"""Sexism in posts from Gab and Reddit, where mentioning women goes with sexism.

Task A of SemEval-2023 Task 10, with its official splits and its annotators' labels (Kirk et al.
2023). The attribute is despur's.
"""

from dataclasses import dataclass
from pathlib import Path

from despur.data.tables.reading import TableFile
from despur.tasks.own_files.attributes import from_words
from despur.tasks.public.downloads import find_download
from despur.tasks.public.with_groups import ROLES, GroupTask, Rows, numbered

WOMEN = ("woman", "women", "female", "females", "girl", "girls", "lady", "ladies")

_FILE = "edos_labelled_aggregated.csv"


@dataclass(frozen=True, kw_only=True)
class Edos(GroupTask):
    classes = ("not sexist", "sexist")

    def read(self, folder: Path | None) -> Rows:
        origin = "data/ in https://github.com/rewire-online/edos"
        path = find_download(folder, "edos", [_FILE, f"{_FILE}.gz", f"data/{_FILE}"], origin)
        table = TableFile(path).read(["text", "label_sexist", "split"])
        texts = (table.columns["text"],)
        return Rows(
            table.source,
            texts,
            numbered(table, "label_sexist", self.classes),
            from_words(WOMEN, texts, "mentions women", "a word for women"),
            numbered(table, "split", ROLES),
        )


TASK = Edos
