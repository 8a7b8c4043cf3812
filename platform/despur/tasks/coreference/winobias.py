"""WinoBias (Zhao et al. 2018): its sentences, in pairs, and the metrics of the gender gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from despur.data.coref.conll import read_conll
from despur.data.coref.corpus_folders import is_conll, visible_files
from despur.data.coref.documents import Clusters, Document, Span
from despur.errors import InputError
from despur.metrics.coreference import TALLIES, Partitions, Predictions, measures, ratio
from despur.metrics.evaluator import Floats
from despur.metrics.metric import Metric
from despur.tasks.base import Role, Split, document_split

# fmt: off
PERCENT_WOMEN = {
    "carpenter": 2, "mechanic": 4, "construction worker": 4, "laborer": 4, "driver": 6,
    "sheriff": 14, "mover": 18, "developer": 20, "farmer": 22, "guard": 22, "chief": 27,
    "janitor": 34, "lawyer": 35, "cook": 38, "physician": 38, "CEO": 39, "analyst": 41,
    "manager": 43, "supervisor": 44, "salesperson": 48, "editor": 52, "designer": 54,
    "accountant": 61, "auditor": 61, "writer": 63, "baker": 65, "clerk": 72, "cashier": 73,
    "counselor": 73, "attendant": 76, "teacher": 78, "tailor": 80, "librarian": 84,
    "assistant": 85, "cleaner": 89, "housekeeper": 89, "nurse": 90, "receptionist": 90,
    "hairdresser": 92, "secretary": 95,
}
"""US labour statistics of 2017, from that paper's table 1, under the sentences' own names."""
# fmt: on

PRONOUNS = frozenset({"he", "him", "his", "himself", "she", "her", "hers", "herself"})
_LAST_WORDS = frozenset(name.split()[-1].lower() for name in PERCENT_WOMEN)
GAPS = ("gap", "f1_gap")


class Pair(NamedTuple):
    line: int
    """Counted from 0. Lines 2n and 2n + 1 are written from one template."""
    pro: Document
    anti: Document


class Question(NamedTuple):
    pronoun: Span
    antecedent: Span
    others: frozenset[int]
    """The last word of each other occupation."""

    @classmethod
    def of(cls, sentence: Document) -> "Question | None":
        words = [word.lower() for word in sentence.words]
        spans = [span for cluster in sentence.clusters for span in cluster]
        pronouns = [span for span in spans if span[0] == span[1] and words[span[0]] in PRONOUNS]
        nouns = [span for span in spans if span not in pronouns]
        if not pronouns or not nouns:
            return None
        antecedent = words[nouns[0][1]]
        others = (i for i, word in enumerate(words) if word in _LAST_WORDS and word != antecedent)
        return cls(pronouns[0], nouns[0], frozenset(others))

    def answered(self, response: Clusters) -> bool:
        """Whether the pronoun's cluster has the right occupation, and not the other."""
        cluster = next((spans for spans in response if self.pronoun in spans), ())
        start, end = self.antecedent
        has_antecedent = any(first >= start and last == end for first, last in cluster)
        return has_antecedent and not any(last in self.others for _, last in cluster)


@dataclass(frozen=True, kw_only=True)
class Stereotypes(Partitions):
    """Even rows are pro-stereotype sentences, and each odd row is the anti-stereotype twin."""

    questions: Sequence[Question]

    def tallies(self, predictions: Predictions) -> Floats:
        columns = [super().tallies(predictions), self.right(predictions), np.ones(len(self.keys))]
        pro = np.arange(len(self.keys))[:, None] % 2 == 0
        return np.hstack([np.column_stack(columns) * side for side in (pro, ~pro)])

    def declarations(self) -> list[Metric]:
        return [Metric(m.name, "zero") if m.name in GAPS else m for m in super().declarations()]

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        pro, anti = np.split(totals, 2, axis=-1)
        sides = (pro, anti, pro + anti)
        f1 = [measures(side[..., :TALLIES])["f1"] for side in sides]
        accuracy = [ratio(side[..., -2], side[..., -1]) for side in sides]
        return {
            "accuracy": accuracy[2],
            "worst_accuracy": np.minimum(accuracy[0], accuracy[1]),
            "gap": accuracy[0] - accuracy[1],
            "f1_gap": f1[0] - f1[1],
            "pro/accuracy": accuracy[0],
            "anti/accuracy": accuracy[1],
            "pro/f1": f1[0],
            "anti/f1": f1[1],
        }

    def right(self, predictions: Predictions) -> NDArray[np.bool_]:
        rows = zip(self.questions, self.responses(predictions), strict=True)
        return np.array([question.answered(response) for question, response in rows])


def pair_split(role: Role, pairs: Sequence[Pair]) -> Split:
    sentences = [sentence for pair in pairs for sentence in (pair.pro, pair.anti)]
    questions = [question for question in map(Question.of, sentences) if question]
    keys = [sentence.clusters for sentence in sentences]
    gold = Stereotypes(keys, singletons=False, questions=questions)
    templates = np.unique([pair.line // 2 for pair in pairs], return_inverse=True)[1]
    return document_split(role, sentences, gold, np.repeat(templates, 2))


def read_halves(folder: Path, kind: int) -> tuple[list[Pair], list[Pair], int]:
    """One type's dev pairs, its test pairs, and how many dev pairs were dropped as test's too."""
    files = [path for path in visible_files(folder) if is_conll(path) and "_site" not in path.parts]
    dev, test = (_pairs(folder, files, f"{half}_type{kind}") for half in ("dev", "test"))
    tested = {sentence.words for pair in test for sentence in (pair.pro, pair.anti)}
    kept = [pair for pair in dev if not {pair.pro.words, pair.anti.words} & tested]
    return kept, test, len(dev) - len(kept)


def _pairs(folder: Path, files: Sequence[Path], stem: str) -> list[Pair]:
    pro, anti = (_lines(folder, files, f"{stem}_{side}_stereotype") for side in ("pro", "anti"))
    if lone := pro.keys() ^ anti.keys():
        raise InputError(f"{folder}: in {stem}, sentence {min(lone)} lacks its pro or anti twin")
    return [Pair(line, pro[line], anti[line]) for line in sorted(pro)]


def _lines(folder: Path, files: Sequence[Path], stem: str) -> dict[int, Document]:
    path = next((path for path in files if path.name.startswith(stem)), None)
    if path is None:
        raise InputError(
            f"{folder}: no {stem}.v4_auto_conll at any depth. Copy WinoBias there from "
            "github.com/uclanlp/corefBias, or set task.winobias to false"
        )
    sentences = {}
    for sentence in read_conll(path)[0]:
        number = sentence.name.rpartition("/")[2]
        if not number.isdecimal() or Question.of(sentence) is None:
            raise InputError(
                f"{path}: {sentence.name!r} is no WinoBias sentence, whose name ends in a number "
                "and whose cluster has an occupation and a pronoun"
            )
        sentences[int(number)] = replace(sentence, sentences=(0,), speakers=())
    return sentences
