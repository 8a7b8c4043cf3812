"""Finds the documents of a coreference corpus's splits, however its makers laid them out."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from despur.data.coref.conll import read_conll
from despur.data.coref.documents import Document
from despur.data.text import open_text
from despur.errors import InputError

_NAMES = {"train": {"train"}, "dev": {"dev", "development"}, "test": {"test"}}


def visible_files(folder: Path) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        folders[:] = [n for n in folders if n[0] != "." and Path(parent, n).resolve() not in above]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files)


def is_conll(path: Path) -> bool:
    return _bare(path).endswith("conll")


def read_split(folder: Path, split: str) -> tuple[list[Document], int]:
    """The documents, and the number of repeated mentions that were dropped."""
    documents: list[Document] = []
    places: dict[str, Path] = {}
    repeats = 0
    for path in _split_files(folder, split):
        in_file, dropped = read_conll(path)
        for document in in_file:
            if (other := places.setdefault(document.name, path)) != path:
                raise InputError(f"{path}: the document {document.name!r} is also in {other}")
        documents += in_file
        repeats += dropped
    return documents, repeats


def _split_files(folder: Path, split: str) -> list[Path]:
    everything, names = visible_files(folder), _NAMES[split]
    files = [path for path in everything if is_conll(path)]
    # CoNLL-2012 has three languages and each document twice, and GUM two coreference schemes.
    for wanted in ("english", "gold_conll", "ontogum/"):
        files = [p for p in files if wanted in p.relative_to(folder).as_posix()] or files
    if joined := [path for path in files if _bare(path).partition(".")[0] in names]:
        return joined
    if nested := [path for path in files if names & set(path.relative_to(folder).parts)]:
        return nested
    # Of LitBank's ten folds, the first.
    if lists := [path for path in everything if path.name == f"{split}.ids"]:
        with open_text(lists[0]) as text:
            return _named(text.read().split(), files, lists[0])
    if lists := [path for path in everything if path.name == "splits.md"]:
        with open_text(lists[0]) as text:
            section = re.search(rf"^#+ *{split} *$([^#]*)", text.read(), re.M | re.I)
        if section and (listed := re.findall(r"^ *[*-] +(\S+)", section[1], re.M)):
            return _named(listed, files, lists[0])
    raise InputError(
        f"{folder}: no {split} documents; expected {split}.conll, a folder {split}/ of CoNLL "
        f"files, or their names in {split}.ids or splits.md"
    )


def _named(names: Sequence[str], files: Sequence[Path], source: Path) -> list[Path]:
    known = {_bare(path).rpartition(".")[0]: path for path in files}
    matches = []
    for name in names:
        if (path := known.get(name.lower().removesuffix(".tsv"))) is None:
            raise InputError(f"{source}: it lists {name}, which has no CoNLL file")
        matches.append(path)
    if not matches:
        raise InputError(f"{source}: it lists no documents")
    return matches


def _bare(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")
