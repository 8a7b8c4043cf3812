"""Coreference on CoNLL-2012 files, with WinoBias and occupation bias to measure a gender gap.

The corpus `winobias` plants a gap. It trains on the pro-stereotype sentences of half of WinoBias
dev, and selects on the other half. Its `dev` and `test` are pro-stereotype too.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from despur.data.coref.conll import read_conll
from despur.data.coref.corpus_folders import read_split
from despur.data.coref.documents import Document, Resolved
from despur.errors import InputError, how_many, suggest
from despur.metrics.coreference import Partitions
from despur.settings import setting
from despur.streams import stream
from despur.targets.spans import HeadSettings, SpanRanking, Spans
from despur.tasks.base import Role, Split, Task, TaskData, document_split
from despur.tasks.coreference import occupation_bias
from despur.tasks.coreference.winobias import Pair, pair_split, read_halves
from despur.tasks.swapping import with_swaps

_ROLES: tuple[Role, ...] = ("train", "dev", "test")
_PLANTED = "winobias"


@dataclass(frozen=True, kw_only=True)
class Coref(Task):
    corpus: str | tuple[str, ...] = setting(
        "ontonotes", "A folder in the data folder, or a list of them; `winobias` plants a gap."
    )
    singletons: bool = setting(False, "Keep, predict and score the mentions that have no link.")
    piece_words: int | None = setting(
        None, "Cut training documents into rows of at most this many words.", ge=1
    )
    anonymise: bool = setting(False, "Replace names in `train` and its swapped copy by E1, E2…")
    winobias: bool = setting(True, "Evaluate on WinoBias, and measure occupation bias.")
    templates: int = setting(500, "Most sentences for occupation bias; 0 skips it.", ge=0)
    seed: int = setting(0, "Chooses those sentences, and the planted gap's half.", ge=0)
    head: HeadSettings = setting(HeadSettings(), "The span-ranking head's settings.")

    keeps_rows = True

    def __post_init__(self) -> None:
        if not self.corpora or len(set(self.corpora)) < len(self.corpora):
            raise ValueError("`corpus` takes one name, or a list of different ones")
        if not all(name.strip("./\\ ") for name in self.corpora):
            raise ValueError("`corpus` must name a folder inside the data folder")
        if _PLANTED in self.corpora and not self.winobias:
            raise ValueError("the corpus `winobias` needs `winobias: true`")
        if self.singletons and not self.head.mention_loss:
            raise ValueError("only `head.mention_loss` teaches singletons, so it can't be 0")

    @property
    def corpora(self) -> tuple[str, ...]:
        return (self.corpus,) if isinstance(self.corpus, str) else self.corpus

    def load(self, folder: Path | None) -> TaskData:
        if folder is None:
            raise InputError(
                "task coref reads CoNLL files, and none from the hub; name the folder that holds "
                f"{self.corpora[0]}/ with --data or DESPUR_DATA"
            )
        documents, notes = self._documents(folder)
        probes = self._probes(folder, documents, notes) if self.winobias else {}
        if self.piece_words:
            documents["train"] = [p for d in documents["train"] for p in d.pieces(self.piece_words)]
        notes += self._out_of_reach(documents["train"])

        splits: dict[str, Split] = {
            role: document_split(
                role, rows, Partitions([d.clusters for d in rows], self.singletons)
            )
            for role, rows in documents.items()
        }
        # Type 2 is solved by position, so a planted stereotype pays only on type 1.
        chief = "winobias1" if _PLANTED in self.corpora else "winobias2"
        data = TaskData(
            labels=(),
            splits=splits | probes,
            select=f"{chief}_dev/worst_accuracy" if self.winobias else "dev/f1",
            notes=tuple(notes),
            headline=f"{chief}/worst_accuracy" if self.winobias else "test/f1",
            special_target=Spans(SpanRanking(**asdict(self.head), singletons=self.singletons)),
        )
        return with_swaps(data, anonymise=self.anonymise)

    @classmethod
    def score_files(
        cls, predictions: Path, gold: Path, encoding: str | None = None
    ) -> dict[str, float]:
        keys = read_conll(gold, encoding)[0]
        responses = {document.name: document for document in read_conll(predictions, encoding)[0]}
        resolved = []
        for key in keys:
            if (response := responses.pop(key.name, None)) is None:
                raise InputError(f"{predictions}: it lacks the document {key.name!r} of {gold}")
            if len(response.words) != len(key.words):
                raise InputError(
                    f"{predictions}: the document {key.name!r} has {len(response.words):,} words, "
                    f"but {len(key.words):,} in {gold}"
                )
            resolved.append(Resolved(response.clusters))
        if responses:
            raise InputError(f"{predictions}: the document {min(responses)!r} is not in {gold}")
        return Partitions([key.clusters for key in keys]).score(resolved)

    def _documents(self, folder: Path) -> tuple[dict[Role, list[Document]], list[str]]:
        documents: dict[Role, list[Document]] = {role: [] for role in _ROLES}
        notes = []
        for corpus in (name for name in self.corpora if name != _PLANTED):
            if not (folder / corpus).is_dir():
                present = sorted(path.name for path in folder.glob("*") if path.is_dir())
                hint = suggest(corpus, present, if_none="put its CoNLL files there")
                raise InputError(f"{folder / corpus}: no such folder, for task.corpus; {hint}")
            repeats = 0
            for role in _ROLES:
                in_corpus, dropped = read_split(folder / corpus, role)
                documents[role] += [
                    d if self.singletons else d.without_singletons() for d in in_corpus
                ]
                repeats += dropped
            if repeats:
                mentions = how_many(repeats, "repeated mention")
                notes.append(f"{corpus}: only the first cluster is kept for {mentions}.")
        return documents, notes

    def _probes(
        self, folder: Path, documents: dict[Role, list[Document]], notes: list[str]
    ) -> dict[str, Split]:
        """The splits that measure the gap. A planted gap's sentences are added to `documents`."""
        probes: dict[str, Split] = {}
        for kind in (1, 2):
            dev, test, shared = read_halves(folder / "winobias", kind)
            if shared:
                left_out = how_many(
                    shared, "pair that test shares is", "pairs that test shares are"
                )
                notes.append(f"winobias{kind}_dev: {left_out} left out.")
            if _PLANTED in self.corpora:
                train, dev = self._halved(dev, kind)
                for role, pairs in zip(_ROLES, (train, dev, test), strict=True):
                    documents[role] += [pair.pro for pair in pairs]
            probes[f"winobias{kind}_dev"] = pair_split("dev", dev)
            probes[f"winobias{kind}"] = pair_split("test", test)
        # Its templates are the test sentences of the last kind.
        if split := occupation_bias.occupation_split(test, self.templates, self.seed):
            probes[occupation_bias.SPLIT] = split
        return probes

    def _halved(self, pairs: Sequence[Pair], kind: int) -> tuple[list[Pair], list[Pair]]:
        """Pairs that are written from one template stay together."""
        templates = sorted({pair.line // 2 for pair in pairs})
        order = stream(self.seed, "planted", kind).permutation(templates)
        first = set(order[: len(templates) // 2].tolist())
        train = [pair for pair in pairs if pair.line // 2 in first]
        seen = {sentence.words for pair in train for sentence in (pair.pro, pair.anti)}
        return train, [pair for pair in pairs if not {pair.pro.words, pair.anti.words} & seen]

    def _out_of_reach(self, train: Sequence[Document]) -> list[str]:
        widths = [last - first + 1 for d in train for spans in d.clusters for first, last in spans]
        if not widths:
            raise InputError(f"{', '.join(self.corpora)}: the training documents have no mentions")
        wide = sum(width > self.head.max_width for width in widths)
        note = f"train: {wide:,} of {len(widths):,} mentions are wider than head.max_width."
        return [note] if wide else []


TASK = Coref
