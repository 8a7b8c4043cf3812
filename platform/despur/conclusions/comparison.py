"""Compares each arm's winner with the baseline's. No other run's test metric is read."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from despur.conclusions import groups, interim, method_notes, remarks, search_review
from despur.conclusions import headline as naming
from despur.conclusions.answer import Findings, answer
from despur.conclusions.controls import against_control
from despur.conclusions.evidence import WinnersRuns, evidence_of, winners_runs
from despur.conclusions.history import History, Looks
from despur.conclusions.search_review import ArmSearch, OrdinaryChoice
from despur.conclusions.verdicts import Evidence, Row, judge
from despur.config.space import Values
from despur.errors import check_known
from despur.metrics.groups import Group
from despur.metrics.measures import ON_REQUEST
from despur.metrics.metric import Metric, is_detail, parts
from despur.storage.manifest import ConditionFacts
from despur.storage.records import Record
from despur.storage.store import SearchKey, Store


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


@dataclass(frozen=True)
class ConditionResult:
    name: str
    looks: int
    winners: list[Winner]
    rows: list[Row]
    notes: list[str]
    cautions: list[str]
    """Those of the notes that bear on how far the figures can be trusted."""
    answer: str = ""
    ordinary_baseline: OrdinaryChoice | None = None
    """The baseline as the ordinary dev metric would have chosen it, if another metric chose."""
    searches: list[ArmSearch] = field(default_factory=list)
    """Only with `detail`, since it takes reading every run."""
    control: str | None = None
    """Of the arms that only move the threshold or balance the classes, the best on the headline."""
    against_control: list[Row] = field(default_factory=list)
    """The headline's rows for the other methods, with that arm in the baseline's place."""
    groups: Sequence[Group] = ()
    """Those of the headline's split."""

    def shown_rows(self, *, detail: bool, headline: str | None) -> list[Row]:
        return [
            row
            for row in self.rows
            if detail
            or row.name == headline
            or not (is_detail(row.metric) or row.metric in ON_REQUEST)
        ]


@dataclass(frozen=True)
class Comparison:
    name: str
    answer: str
    select: str
    headline: str | None
    """The SPLIT/METRIC that the answer is judged on."""
    ordinary: str | None
    """The SPLIT/METRIC that the cost is read from."""
    baseline: str
    comparisons: int
    """What the tests are corrected for: other arms × conditions, or pairs of arms × conditions."""
    confirmed: bool
    complete: bool
    conditions: list[ConditionResult]
    notes: list[str]
    cautions: list[str]
    objective: Metric
    """`select`, as its task declares it."""


def compare(
    store: Store, *, detail: bool = False, brief: bool = False, against: str | None = None
) -> Comparison:
    """`against` names the arm that takes the baseline's place.

    `brief` leaves out the baseline's ordinary choice, which takes reading its whole search.
    """
    manifest = store.manifest
    baseline = manifest.baseline if against is None else against
    check_known("--against", [baseline], manifest.budgets, "arm")
    as_planned, conditions = baseline == manifest.baseline, manifest.conditions
    runs = [winners_runs(store, facts.name) for facts in conditions]
    gathered = [evidence_of(store, *pair) for pair in zip(conditions, runs, strict=True)]
    names = list(dict.fromkeys(name for found in gathered for name in found.scores))
    roles = {split: role for found in gathered for split, role in found.roles.items()}
    headline = naming.headline(manifest.job.headline, manifest.select, names, roles)
    ordinary = naming.ordinary(names, roles, "test")
    ordinary_dev = manifest.search.ordinary or naming.ordinary(names, roles, "dev")
    arms = len(manifest.budgets)
    comparisons = (arms - 1 if as_planned else math.comb(arms, 2)) * len(conditions)
    flattered = _flattered(store, headline)
    evidence = [replace(found, settled=set(found.settled) - flattered) for found in gathered]
    judged = judge(evidence, baseline, headline, comparisons, ordinary)

    results, findings = [], []
    for facts, own, found, rows in zip(conditions, runs, evidence, judged, strict=True):
        result = _described(store, facts, own, found, rows, headline)
        if as_planned:
            searched = store.baseline(facts.name)
            other = None if brief else search_review.ordinary_choice(store, searched, ordinary_dev)
            raced, costly = bool(manifest.search.racing), _over_the_limit(store, rows)
            said = [other.note(baseline, manifest.objective, raced=raced)] if other else []
            control, beside = against_control(manifest, found, headline)
            result = replace(
                result,
                notes=[*result.notes, *said, *costly],
                cautions=result.cautions + costly,
                ordinary_baseline=other,
                control=control,
                against_control=beside,
            )
        searches = (SearchKey(facts.name, arm) for arm in manifest.budgets if detail)
        reviews = [search_review.review(store, key, ordinary_dev) for key in searches]
        results.append(replace(result, searches=reviews))
        findings.append(
            Findings(facts.name, rows, result.control, result.against_control, result.groups)
        )
    condition_runs = [
        remarks.condition_runs(store, facts, by_arm, rows)
        for facts, by_arm, rows in zip(conditions, runs, judged, strict=True)
    ]

    def answer_for(part: slice) -> str:
        return answer(
            findings[part],
            baseline=baseline,
            headline=headline,
            ordinary=ordinary,
            confirmed=manifest.confirm_seeds > 0,
            complete=all(one.complete for one in condition_runs[part]),
            comparisons=comparisons,
            on_dev=bool(flattered),
            remarks=remarks.remarks(condition_runs[part], headline),
        )

    cautions = [
        f"{name} is damaged; `despur run STUDY` replaces it."
        for name in dict.fromkeys(store.damaged)
    ]
    notes = method_notes.notes(manifest, baseline, headline, comparisons, names)
    return Comparison(
        name=manifest.name,
        answer=answer_for(slice(None)),
        select=manifest.select,
        headline=headline,
        ordinary=ordinary,
        baseline=baseline,
        comparisons=comparisons,
        confirmed=manifest.confirm_seeds > 0,
        complete=all(one.complete for one in condition_runs),
        conditions=[replace(r, answer=answer_for(slice(i, i + 1))) for i, r in enumerate(results)],
        notes=notes + cautions,
        cautions=cautions,
        objective=manifest.objective,
    )


def open_arms(store: Store, condition: str, seeds: int) -> list[str]:
    """Those that need more than this many confirm seeds. Later runs have no say in it."""
    manifest = store.manifest
    facts = next(facts for facts in manifest.conditions if facts.name == condition)
    runs = winners_runs(store, condition, seeds)
    evidence = evidence_of(store, facts, runs)
    named, counts = manifest.job.headline, [*map(len, evidence.tested_seeds)]
    headline = naming.headline(named, manifest.select, list(evidence.scores), evidence.roles)
    evidence = replace(evidence, settled=set(runs) - _flattered(store, headline))
    comparisons = (len(manifest.budgets) - 1) * len(manifest.conditions)
    found = interim.still_open(evidence, manifest.baseline, str(headline), comparisons, counts)
    found = [arm for arm in found if runs[arm].ordered == seeds]
    return [manifest.baseline, *found] if found else []


def _flattered(store: Store, headline: str | None) -> set[str]:
    """Without a test split, the headline flatters every config that was chosen on it."""
    keys = store.search_keys() if headline == store.manifest.select else ()
    return {search_key.arm for search_key in keys if store.proposals(search_key)[1:]}


def _over_the_limit(store: Store, rows: list[Row]) -> list[str]:
    """A winner may have met the constraint by luck."""
    search = store.manifest.search
    return [
        f"{row.arm}: on the confirm seeds it costs {-100 * row.gain:.1f} points of {row.name}, "
        f"over the limit of {search.max_cost:g}."
        for row in rows
        if row.name == search.ordinary
        and search.max_cost is not None
        and round(-100 * row.gain, 9) > search.max_cost
    ]


def _described(
    store: Store,
    condition: ConditionFacts,
    runs: Mapping[str, WinnersRuns],
    evidence: Evidence,
    rows: list[Row],
    headline: str | None,
) -> ConditionResult:
    """The winners, and what a reader should know of how they were found."""
    manifest, looks = store.manifest, Looks(store, condition.name)
    winners, notes, cautions = [], list(condition.notes), []
    left_out = [f"{s.copies:,} of {name}" for name, s in condition.splits.items() if s.copies]
    if left_out:
        cautions.append(f"Rows left out as copies of an earlier split's: {', '.join(left_out)}.")
    split = parts(headline or "")[0]
    its_groups = condition.splits[split].groups if split in condition.splits else ()
    cautions += groups.cautions(its_groups, split)
    for arm in manifest.budgets:
        search_key = SearchKey(condition.name, arm)
        if (choice := History(store, search_key).choice()) is None:
            cautions.append(f"{arm}: the search hasn't ended, so there is no winner yet.")
        elif (won := choice.winner) is None:
            why = search_review.why_no_winner(store, search_key)
            cautions.append(f"{arm}: no winner, since {why}.")
        else:
            edges, score = search_review.at_edges(manifest.space(arm), won.values), choice.score
            winners.append(
                Winner(arm, won.trial, won.config_id, won.values, manifest.as_select(score), edges)
            )
            notes += [
                f"{arm}: the winner's {key} is at the {end} end of its range; a better value may "
                "lie beyond."
                for key, end in edges.items()
            ]
            cautions += [f"{arm}: {note}" for note in _about(runs[arm].reported, runs[arm].ordered)]
    if (searches := looks.searches_shown()) > 1:
        notes.append(
            f"This is look {searches} at the test splits: the search was extended after its "
            "results were known, and each such look has its own 5% chance of a false claim."
        )
    devices = sorted({record.device for own in runs.values() for record in own.finished})
    if len(devices) > 1:
        notes.append(f"These runs were on different kinds of device: {', '.join(devices)}.")
    first = next(iter(evidence.scores.values()), {})
    lacking = sum(len(scores.by_seed) - len(scores.influence) for scores in first.values())
    if looks.current.seeds and lacking:
        cautions.append(
            f"The study lacks the predictions of {lacking} run(s), so their arms' intervals leave "
            "out the rows' noise."
        )
    notes += cautions
    return ConditionResult(
        condition.name, looks.current.number, winners, rows, notes, cautions, groups=its_groups
    )


def _about(records: Sequence[Record], planned: int) -> list[str]:
    notes = []
    if len(records) < planned:
        notes.append(f"only {len(records)} of {planned} seeds have run so far.")
    notes += [f"seed {r.key.seed} {r.status} ({r.error})." for r in records if r.status != "ok"]
    warnings = Counter(warning for record in records for warning in record.warnings)
    return notes + [f"in {count} run(s), {warning}." for warning, count in warnings.items()]
