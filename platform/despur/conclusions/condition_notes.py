"""A condition's winners, and what a reader should know of how they were found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from despur.conclusions import groups, search_review
from despur.conclusions.evidence import WinnersRuns
from despur.conclusions.history import History, Looks
from despur.conclusions.rows import Evidence, Row
from despur.conclusions.wording import listed
from despur.config.space import Values
from despur.metrics.metric import parts
from despur.storage.manifest import ConditionFacts, Manifest
from despur.storage.store import SearchKey, Store

_FIT_ON_DEV = {"threshold", "dfr"}


@dataclass(frozen=True)
class Winner:
    arm: str
    trial: int
    config_id: str
    settings: Values
    search_score: float | None
    """Biased upward, since it won."""
    edges: dict[str, str] = field(default_factory=dict)
    """The settings that sit at an end of their range: "low" or "high"."""


def winners(store: Store, condition: str) -> Iterator[Winner]:
    manifest = store.manifest
    for arm in manifest.budgets:
        choice = History(store, SearchKey(condition, arm)).choice()
        if choice and (won := choice.winner):
            edges = search_review.at_edges(manifest.space(arm), won.values)
            score = manifest.as_select(choice.score)
            yield Winner(arm, won.trial, won.config_id, won.values, score, edges)


def notes(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns]
) -> Iterator[str]:
    yield from condition.notes
    for winner in winners(store, condition.name):
        for key, end in winner.edges.items():
            yield (
                f"{winner.arm}: the winner's {key} is at the {end} end of its range; a better "
                "value may lie beyond."
            )
    if (searches := Looks(store, condition.name).searches_shown()) > 1:
        yield (
            f"This is look {searches} at the test splits: the search was extended after its "
            "results were known, and each such look has its own 5% chance of a false claim."
        )
    devices = sorted({record.device for of_arm in runs.values() for record in of_arm.finished})
    if len(devices) > 1:
        yield f"These runs were on different kinds of device: {', '.join(devices)}."


def on_the_rows(condition: ConditionFacts, headline_split: str) -> Iterator[str]:
    splits = condition.splits
    if left_out := [f"{s.copies:,} of {name}" for name, s in splits.items() if s.copies]:
        yield f"Rows left out as copies of an earlier split's: {', '.join(left_out)}."
    if headline_split in splits:
        yield from groups.cautions(splits[headline_split].groups, headline_split)


def on_the_runs(
    store: Store, condition: str, runs: Mapping[str, WinnersRuns], headline_rows: Sequence[Row]
) -> Iterator[str]:
    for arm in store.manifest.budgets:
        search_key = SearchKey(condition, arm)
        if arm in runs:
            row = next((row for row in headline_rows if row.arm == arm), None)
            yield from (f"{arm}: {caution}." for caution in _of_a_winner(runs[arm], row))
        elif History(store, search_key).choice() is None:
            yield f"{arm}: the search hasn't ended, so there is no winner yet."
        else:
            yield f"{arm}: no winner, since {search_review.why_no_winner(store, search_key)}."


def on_the_predictions(evidence: Evidence) -> Iterator[str]:
    by_arm = next(iter(evidence.scores.values()), {})
    lacking = sum(len(scores.by_seed) - len(scores.influence) for scores in by_arm.values())
    if evidence.tested_seeds and lacking:
        yield (
            f"The study lacks the predictions of {lacking} run(s), so their arms' intervals leave "
            "out the rows' noise."
        )


def on_fits_to_dev(manifest: Manifest, condition: ConditionFacts) -> Iterator[str]:
    """Dev is such an arm's training set, and no interval covers another training set."""
    fitted = [name for name, arm in manifest.job.arms.items() if _FIT_ON_DEV & set(arm.method)]
    if fitted and (dev := condition.splits.get(parts(manifest.select)[0])):
        yield (
            f"The last layer of {listed(fitted)} is fitted on {dev.rows:,} dev rows. The intervals "
            "hold for the models that these rows gave, which `export` writes. Other dev rows may "
            "move the scores by more than the seeds do."
        )


def on_the_cost(store: Store, rows: Sequence[Row]) -> Iterator[str]:
    """A winner may have met the constraint by luck."""
    search = store.manifest.search
    if search.max_cost is None:
        return
    for row in rows:
        if row.name == search.ordinary and round(-100 * row.gain, 9) > search.max_cost:
            yield (
                f"{row.arm}: on the confirm seeds it costs {-100 * row.gain:.1f} points of "
                f"{row.name}, over the limit of {search.max_cost:g}."
            )


def _of_a_winner(runs: WinnersRuns, headline: Row | None) -> Iterator[str]:
    if len(runs.reported) < runs.ordered:
        yield f"only {len(runs.reported)} of {runs.ordered} seeds have run so far"
    for record in runs.reported:
        if record.status != "ok":
            yield f"seed {record.key.seed} {record.status} ({record.error})"
    warnings = Counter(warning for record in runs.reported for warning in record.warnings)
    for warning, count in warnings.items():
        yield f"in {count} run(s), {warning}"
    if runs.collapsed:
        how = " or ".join(sorted(set(runs.collapsed.values()), reverse=True))
        text = f"{len(runs.collapsed)} of {runs.known} runs collapsed {how} on dev"
        if headline and headline.sound_mean is not None:
            text += f"; its other confirm runs score {headline.declared.score(headline.sound_mean)}"
        yield text
