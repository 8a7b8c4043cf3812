"""What a reader should know of how a study's winners, figures and verdicts were made."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from despur.conclusions import groups, search_review
from despur.conclusions.evidence import WinnersRuns
from despur.conclusions.history import History, Looks
from despur.conclusions.rows import Evidence, Row
from despur.conclusions.verdicts import GAIN, LOSS, OTHERS
from despur.conclusions.wording import listed
from despur.errors import how_many
from despur.metrics.metric import parts
from despur.storage.manifest import ConditionFacts, Manifest
from despur.storage.store import SearchKey, Store

_RARE_COLLAPSE = 0.1


def on_the_winners(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns]
) -> Iterator[str]:
    yield from condition.notes
    for winner in search_review.winners(store, condition.name):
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
            f"The study lacks the predictions of {how_many(lacking, 'run')}, so the intervals of "
            "any arm that lacks some leave out the rows' noise."
        )


def fitted_on_dev(manifest: Manifest, condition: ConditionFacts) -> dict[str, int]:
    """The arms whose last layer is fitted on dev, each with the rows that it is fitted on."""
    if (dev := condition.splits.get(parts(manifest.select)[0])) is None:
        return {}
    fitted = {}
    for name, arm in manifest.job.arms.items():
        shift = arm.method.get("threshold", {}).get("shift")
        has_shift = shift is not None or "method.threshold.shift" in manifest.space(name)
        if "dfr" in arm.method or ("threshold" in arm.method and not has_shift):
            fitted[name] = dev.rows
    return fitted


def on_fits_to_dev(fitted: Mapping[str, int]) -> Iterator[str]:
    """Dev is such an arm's training set, and no interval covers another training set."""
    if fitted:
        yield (
            f"The figures of {listed(list(fitted))} hold for a fit to these dev rows, which is "
            "what `export` writes. Other dev rows may move the scores by more than the seeds do."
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


def on_the_method(
    manifest: Manifest, baseline: str, headline: str | None, comparisons: int, names: Sequence[str]
) -> Iterator[str]:
    yield _source_of_the_figures(manifest)
    if headline and comparisons and (seeds := manifest.seed_counts[0]):
        sides = f"better needs a one-sided p < {GAIN} and worse one < {LOSS}"
        if baseline != manifest.baseline:
            sides = f"a claim needs p < {GAIN}"
        yield (
            f"On the headline, {headline}, {sides}. Each p is corrected for "
            f"{how_many(comparisons, 'comparison')} by a weighted form of Holm's method, and for "
            f"adding seeds. After a claim there, another row needs p < {GAIN}. Without one, a loss "
            f"of ordinary accuracy needs p < {2 * LOSS}, and any other row p < {OTHERS} after "
            "correcting for every metric too. Looks better and looks worse mean only that the "
            "interval leaves out zero."
        )
        yield (
            "A claim is about an arm's typical run: one that doesn't collapse, which is what "
            "`export` writes. The mean of all its runs may still be worse. An arm that collapses "
            f"in {_RARE_COLLAPSE:.0%} of runs gets through {how_many(seeds, 'seed')} unseen "
            f"{(1 - _RARE_COLLAPSE) ** seeds:.0%} of the time."
        )
    declared = list(map(manifest.metric, names))
    if any(metric.direction == "zero" for metric in declared):
        yield (
            "For a gap or a bias, nearer zero is better, and a difference is that of the runs' "
            "distances from zero."
        )
    lower = (parts(metric.name)[1] for metric in declared if metric.direction == "lower")
    if kinds := dict.fromkeys(name.partition("/")[0] for name in lower):
        yield f"Lower is better for {', '.join(kinds)}."
    if baseline != manifest.baseline:
        yield (
            f"{baseline} stands in for {manifest.baseline}. Any arm could have been picked for "
            "that, so the tests are corrected for every pair of arms."
        )


def _source_of_the_figures(manifest: Manifest) -> str:
    first, *later = manifest.seed_counts
    kind = "fresh seed" if manifest.seeds else "seed"
    seeds = f"{first} to {later[-1]} {kind}s" if later else how_many(first, kind)
    if not manifest.seeds:
        return f"The job fixes each arm's config, and each ran {seeds}."
    chosen = search_review.how_chosen(manifest)
    if not first:
        return (
            f"{chosen} UNCONFIRMED: the figures are from the winners' own search runs, and so are "
            "biased upward."
        )
    return (
        f"{chosen} The figures are from {seeds} that the search never used. "
        "Differences are paired by seed and by row."
    )


def _of_a_winner(runs: WinnersRuns, headline: Row | None) -> Iterator[str]:
    if len(runs.reported) < runs.ordered:
        yield f"only {len(runs.reported)} of {runs.ordered} seeds have run so far"
    for record in runs.reported:
        if record.status != "ok":
            yield f"seed {record.key.seed} {record.status} ({record.error})"
    warnings = Counter(warning for record in runs.reported for warning in record.warnings)
    for warning, count in warnings.items():
        yield f"in {how_many(count, 'run')}, {warning}"
    if runs.collapsed:
        how = " or ".join(sorted(set(runs.collapsed.values()), reverse=True))
        text = f"{len(runs.collapsed)} of {runs.known} runs collapsed {how} on dev"
        if headline and headline.sound_mean is not None:
            text += f"; its other confirm runs score {headline.declared.score(headline.sound_mean)}"
        yield text
