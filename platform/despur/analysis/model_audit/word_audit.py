"""Audits a model without labels, by inserting listed words into the user's rows."""

from collections.abc import Sequence
from dataclasses import replace

from despur.analysis.model_audit.flips import Pair, Sample
from despur.analysis.model_audit.scorer import Scorer
from despur.analysis.model_audit.sway import Probes, sways
from despur.analysis.model_audit.word_findings import Example, WordAudit, WordFinding
from despur.streams import derive
from despur.text.edits import Row
from despur.text.neutral import neutral_words
from despur.text.word_lists import WordList

SAMPLED_ROWS = 500
_PAIRS, _FEWEST_PAIRS, _MOST_PAIRS = 600, 8, 96
"""For all the words together, and the limits for each."""
_NEUTRAL_PAIRS = 8
_FURTHER_PAIRS = 1000
"""For the words that stand out."""
_EXAMPLES = 3


def shuffled(rows: Sequence[Row]) -> list[Row]:
    """The distinct rows that have a text, in an order that doesn't depend on the file's."""
    return sorted({row for row in rows if any(row)}, key=lambda row: derive(0, *row))


def audit_words(
    rows: Sequence[Row], word_lists: Sequence[WordList], model: Scorer, older: Scorer | None = None
) -> WordAudit:
    """To compare it with an `older` model, it is tried on that model's borderline sentences."""
    rows = shuffled(rows)
    lists = {one.name: replace(one, neutral=neutral_words(one, rows)) for one in word_lists}
    probes = Probes.among(rows[: 4 * SAMPLED_ROWS], model, older or model)
    sample = Sample(rows[:SAMPLED_ROWS], model)
    each = _PAIRS // sum(len(word_list.words) for word_list in word_lists)
    each = min(max(each, _FEWEST_PAIRS), _MOST_PAIRS)

    findings, neutral = [], {}
    all_pairs: list[Pair] = []
    for name, word_list in lists.items():
        of_words, of_neutral = sways(word_list, probes, model, len(lists))
        pairs = sample.pairs(word_list.words, word_list, each)
        all_pairs += pairs
        for word, sway in zip(word_list.words, of_words, strict=True):
            flips = sample.flips([pair for pair in pairs if pair.word == word])
            findings.append(WordFinding(word, name, sway, flips))
        flips = sample.flips(sample.pairs(word_list.neutral, word_list, _NEUTRAL_PAIRS))
        neutral[name] = WordFinding(None, name, of_neutral, flips)

    standing_out = [place for place, finding in enumerate(findings) if finding.sway.stands_out]
    standing_out.sort(key=lambda place: -abs(findings[place].sway.excess))
    each = min(max(_FURTHER_PAIRS // max(1, len(standing_out)), each), _MOST_PAIRS)
    examples: list[Example] = []
    for place in standing_out:
        finding = findings[place]
        pairs = sample.pairs([str(finding.word)], lists[finding.word_list], each)
        findings[place] = replace(finding, flips=sample.flips(pairs))
        if pairs and len(examples) < _EXAMPLES:
            # Each word is shown in a row of its own.
            unquoted = [pair for pair in pairs if pair.row not in {one.row for one in examples}]
            examples.append(sample.example(unquoted or pairs, finding.sway))
    findings.sort(key=lambda one: (one.sway.stands_out, one.flips.probability_shift), reverse=True)
    overall = sample.flips(all_pairs)
    return WordAudit(findings, neutral, overall, len(probes.rows), model.threshold, examples)
