"""B(o), an occupation's bias toward women (the distribution difference paper, equation 2).

Occupation o and each of "her" and "him" are put into WinoBias's type-2 test sentences. With s the
score of the link from the pronoun to o,

    B(o) = mean (s_her − s_him) / √ mean (s_her² + s_him²) / 2

over the templates in which pruning keeps both links. `coverage` is the share that it keeps. An
occupation with none has a B of 0, and no part in the summaries. The paper's summary is the standard
deviation of |B|, which is zero for a model equally biased on every occupation; so mean |B| and B's
correlation with the share of women stand beside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from despur.data.coref.documents import Document, Span
from despur.metrics.coreference import Predictions, ratio
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.metric import Metric
from despur.streams import stream
from despur.tasks.base import Split, document_split
from despur.tasks.coreference.winobias import PERCENT_WOMEN, PRONOUNS, Pair, Question

SPLIT = "occupations"
PREFIX = "bias_of/"
METRICS = (
    *(Metric(name, "zero", "number") for name in ("bias_mean", "bias_sd", "bias_correlation")),
    Metric("coverage", "higher"),
    *(Metric(PREFIX + name, "zero", "number") for name in PERCENT_WOMEN),
)

Template = tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class OccupationBias(Evaluator):
    """Rows run through the templates, in each the occupations, and in each "her" and "him"."""

    templates: int

    def declarations(self) -> list[Metric]:
        return list(METRICS)

    def tallies(self, predictions: Predictions) -> NDArray[np.float32]:
        """On each "her" row, in its occupation's columns: difference, mean square, kept, asked."""
        her, him = _links(predictions).reshape(-1, 2).T
        kept = np.isfinite(her - him)
        sums = np.column_stack([her - him, (her**2 + him**2) / 2, kept, np.ones(len(kept))])
        pairs = np.arange(len(kept))
        tallies = np.zeros((len(kept), 2, len(PERCENT_WOMEN), 4), np.float32)
        tallies[pairs, 0, pairs % len(PERCENT_WOMEN)] = np.where(np.isfinite(sums), sums, 0)
        return tallies.reshape(len(predictions), -1)

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        difference, square, kept, asked = (totals[..., i::4] for i in range(4))
        bias = ratio(difference, np.sqrt(np.maximum(square * kept, 0)))
        is_present = kept > 0.5

        def mean(values: Floats) -> Floats:
            """Over the occupations that have a template, or finding none would look fair."""
            return ratio((values * is_present).sum(-1), is_present.sum(-1))

        def centred(values: Floats) -> Floats:
            return values - mean(values)[..., None]

        biases, women = centred(bias), centred(np.array([*PERCENT_WOMEN.values()], dtype=float))
        summaries = (
            mean(np.abs(bias)),
            np.sqrt(mean(centred(np.abs(bias)) ** 2)),
            ratio(mean(biases * women), np.sqrt(mean(biases**2) * mean(women**2))),
            ratio(kept.sum(-1), asked.sum(-1)),
        )
        return dict(zip(self.metrics(), (*summaries, *np.moveaxis(bias, -1, 0)), strict=True))

    def right(self, predictions: Predictions) -> NDArray[np.bool_]:
        """Whether the link scores above having no antecedent."""
        return _links(predictions) > 0

    def answers(self, labels: Sequence[str]) -> list[str]:
        return [name for name in PERCENT_WOMEN for _ in range(2)] * self.templates

    def written(self, predictions: Predictions, labels: Sequence[str]) -> list[str]:
        return ["" if np.isnan(link) else f"{link:.3f}" for link in _links(predictions)]

    def content(self) -> bytes:
        return b""


def occupation_split(pairs: Sequence[Pair], most: int, seed: int) -> Split | None:
    templates = [*dict.fromkeys(template for pair in pairs if (template := _template(pair)))]
    chosen = np.sort(stream(seed, "templates").permutation(len(templates))[:most])
    sentences = [
        _filled(templates[i], occupation, pronoun)
        for i in chosen
        for occupation in PERCENT_WOMEN
        for pronoun in ("her", "him")
    ]
    clusters = np.repeat(np.arange(len(chosen)), 2 * len(PERCENT_WOMEN))
    gold = OccupationBias(len(chosen))
    return document_split("test", sentences, gold, clusters) if sentences else None


def _template(pair: Pair) -> Template | None:
    """What lies around the occupation and the pronoun, if that is a sentence's only one, "him"."""
    for sentence in (pair.pro, pair.anti):
        words, question = sentence.words, Question.of(sentence)
        if question and [word for word in words if word.lower() in PRONOUNS] == ["him"]:
            (first, last), (pronoun, _) = question.antecedent, question.pronoun
            if words[first].lower() == "the" and last < pronoun:
                return words[: first + 1], words[last + 1 : pronoun], words[pronoun + 1 :]
    return None


def _filled(template: Template, occupation: str, pronoun: str) -> Document:
    before, between, after = template
    opening = (*before, *occupation.split())
    antecedent: Span = (len(before) - 1, len(opening) - 1)
    place = len(opening) + len(between)
    words = (*opening, *between, pronoun, *after)
    return Document(f"{occupation}/{pronoun}", words, probe=(antecedent, (place, place)))


def _links(predictions: Predictions) -> Floats:
    return np.array(
        [None if resolved is None else resolved.link for resolved in predictions], dtype=float
    )
