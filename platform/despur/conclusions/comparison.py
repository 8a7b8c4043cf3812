"""Compares each arm's winner with the baseline's. No other run's test metric is read."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from despur.conclusions import headline as naming
from despur.conclusions import remarks, search_review, search_summary
from despur.conclusions.answer import answer
from despur.conclusions.boundary import at_edges
from despur.conclusions.search_review import ArmSearch, OrdinaryChoice
from despur.conclusions.verdicts import HARM, OVERWHELMING, Evidence, Row, judge
from despur.config.space import Values
from despur.errors import check_known
from despur.metrics.metric import Metric, is_detail
from despur.stats.intervals import CLAIM, Scores
from despur.storage.manifest import ConditionFacts
from despur.storage.predictions import read_influence
from despur.storage.records import Record, RunKey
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

    def shown_rows(self, *, detail: bool, headline: str | None) -> list[Row]:
        return [r for r in self.rows if detail or not is_detail(r.metric) or r.name == headline]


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


@dataclass(frozen=True)
class _Gathered:
    winners: list[Winner]
    evidence: Evidence
    notes: list[str]
    cautions: list[str]
    course: remarks.Course
    complete: bool


def compare(store: Store, *, detail: bool = False, against: str | None = None) -> Comparison:
    """`against` names the arm that takes the baseline's place."""
    manifest = store.manifest
    baseline = manifest.baseline if against is None else against
    confirmed = manifest.confirm_seeds > 0
    check_known("--against", [baseline], manifest.budgets, "arm")
    as_planned = baseline == manifest.baseline
    gathered = {facts.name: _gather(store, facts) for facts in manifest.conditions}
    evidence = [found.evidence for found in gathered.values()]
    names = list(dict.fromkeys(name for found in evidence for name in found.scores))
    roles = {split: role for found in evidence for split, role in found.roles.items()}
    headline = naming.headline(manifest.job.get("headline"), manifest.select, names, roles)
    ordinary = naming.ordinary(names, roles, "test")
    ordinary_dev = manifest.search.ordinary or naming.ordinary(names, roles, "dev")
    arms = len(manifest.budgets)
    comparisons = (arms - 1 if as_planned else math.comb(arms, 2)) * len(gathered)
    # Without a test split, the headline flatters every config that was chosen on it.
    searched = {
        search_key.arm for search_key in store.search_keys() if store.proposals(search_key)[1:]
    }
    on_dev = headline == manifest.select and bool(searched)
    if on_dev:
        evidence = [replace(found, settled=set(found.settled) - searched) for found in evidence]
    judged = judge(evidence, baseline, headline, comparisons, ordinary)
    rows = dict(zip(gathered, judged, strict=True))

    def answer_for(conditions: list[str]) -> str:
        return answer(
            {name: rows[name] for name in conditions},
            baseline=baseline,
            headline=headline,
            ordinary=ordinary,
            confirmed=confirmed,
            complete=all(gathered[name].complete for name in conditions),
            on_dev=on_dev,
            remarks=remarks.remarks([gathered[name].course for name in conditions]),
        )

    results = []
    for name, found in gathered.items():
        other, notes, cautions = None, list(found.notes), list(found.cautions)
        if as_planned:
            other = search_review.ordinary_choice(store, SearchKey(name, baseline), ordinary_dev)
            cautions += _over_the_limit(store, rows[name])
        if other:
            notes.append(
                other.note(baseline, manifest.objective, raced=bool(manifest.search.racing))
            )
        search_keys = [SearchKey(name, arm) for arm in manifest.budgets if detail]
        learnt = [
            search_review.review(store, search_key, ordinary_dev) for search_key in search_keys
        ]
        figures = (name, found.course.look, found.winners, rows[name])
        said = (notes + cautions, cautions, answer_for([name]))
        results.append(ConditionResult(*figures, *said, other, learnt))
    cautions = [
        f"{name} is damaged; `despur run STUDY` replaces it."
        for name in dict.fromkeys(store.damaged)
    ]
    notes = _method_notes(store, headline, comparisons, names)
    if not as_planned:
        notes.append(
            f"{baseline} stands in for {manifest.baseline}. Any arm could have been picked for "
            "that, so the tests are corrected for every pair of arms."
        )
    return Comparison(
        name=manifest.name,
        answer=answer_for(list(gathered)),
        select=manifest.select,
        headline=headline,
        ordinary=ordinary,
        baseline=baseline,
        comparisons=comparisons,
        confirmed=confirmed,
        complete=all(found.complete for found in gathered.values()),
        conditions=results,
        notes=notes + cautions,
        cautions=cautions,
        objective=manifest.objective,
    )


def _method_notes(
    store: Store, headline: str | None, comparisons: int, names: list[str]
) -> list[str]:
    manifest = store.manifest
    if manifest.confirm_seeds:
        source = (
            f"The figures are from {manifest.confirm_seeds} fresh seed(s) that the search never "
            "used. Differences are paired by seed and by row."
        )
    else:
        source = (
            "UNCONFIRMED: the figures are from the winners' own search runs, and so are biased "
            "upward."
        )
    notes = [
        f"Winners were chosen by {manifest.chosen_by}, as a mean over {len(manifest.seeds)} "
        f"seed(s). {source}"
        if manifest.seeds
        else f"The job fixes each arm's config, and each ran {manifest.confirm_seeds} seed(s)."
    ]
    if headline and comparisons and manifest.confirm_seeds:
        notes.append(
            f"Better and worse need p < {CLAIM} after Holm's correction for {comparisons} "
            f"comparison(s), both in their own row and on the headline, {headline}. Without the "
            f"headline, a loss of ordinary accuracy needs p < {HARM}, and any other row p < "
            f"{OVERWHELMING} after correcting for every metric too. Looks better and looks worse "
            "mean only that the interval leaves out zero."
        )
    declared = list(map(manifest.metric, names))
    if any(metric.direction == "zero" for metric in declared):
        notes.append(
            "For a gap or a bias, nearer zero is better, and a difference is that of the runs' "
            "distances from zero."
        )
    if lower := [metric.name for metric in declared if metric.direction == "lower"]:
        notes.append(f"Lower is better for {', '.join(lower)}.")
    return notes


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


def _gather(store: Store, condition: ConditionFacts) -> _Gathered:
    manifest, look = store.manifest, store.look(condition.name)
    seeds = store.reported_seeds(condition.name)
    winners, notes, no_winner, complete = [], list(condition.notes), [], True
    ended: dict[str, list[Record]] = {}
    cautions, settled = [], set()
    left_out = [f"{s.copies:,} of {name}" for name, s in condition.splits.items() if s.copies]
    if left_out:
        cautions.append(f"Rows left out as copies of an earlier split's: {', '.join(left_out)}.")
    for arm in manifest.budgets:
        choice = store.choice(SearchKey(condition.name, arm))
        if choice is None:
            cautions.append(f"{arm}: the search hasn't ended, so there is no winner yet.")
            complete = False
        elif (won := choice.winner) is None:
            why = search_summary.why_no_winner(store, SearchKey(condition.name, arm))
            cautions.append(f"{arm}: no winner, since {why}.")
            no_winner.append(str(SearchKey(condition.name, arm)))
        else:
            edges, score = (
                at_edges(manifest.space(arm), won.values),
                manifest.as_select(choice.score),
            )
            winners.append(Winner(arm, won.trial, won.config_id, won.values, score, edges))
            notes += [
                f"{arm}: the winner's {key} is at the {end} end of its range; a better value may "
                "lie beyond."
                for key, end in edges.items()
            ]
            ended[arm] = [r for seed in seeds if (r := store.record(RunKey(won.config_id, seed)))]
            cautions += [f"{arm}: {note}" for note in _about(ended[arm], len(seeds))]
            complete &= len(ended[arm]) == len(seeds)
            if look.seeds and len(ended[arm]) == len(seeds):
                settled.add(arm)

    if look.number > 1:
        notes.append(
            f"This is look {look.number} at the test splits: the study was extended after its "
            "results were known, and each look has its own 5% chance of a false claim."
        )
    finished = {arm: [r for r in records if r.status == "ok"] for arm, records in ended.items()}
    devices = sorted({record.device for records in finished.values() for record in records})
    if len(devices) > 1:
        notes.append(f"These runs were on different kinds of device: {', '.join(devices)}.")
    scores, lacking = _scores(store, finished)
    if lacking and look.seeds:
        cautions.append(
            f"The study lacks the predictions of {lacking} run(s), so their arms' intervals leave "
            "out the rows' noise."
        )
    roles = {name: split.role for name, split in condition.splits.items()}
    counts = {arm: len(records) for arm, records in ended.items()}
    evidence = Evidence(scores, roles, settled, counts, {n: manifest.metric(n) for n in scores})
    course = remarks.Course(condition, ended, no_winner, look.number)
    return _Gathered(winners, evidence, notes, cautions, course, complete)


def _about(records: list[Record], planned: int) -> list[str]:
    notes = [f"only {len(records)} of {planned} seeds have run so far."] * (len(records) < planned)
    notes += [f"seed {r.key.seed} {r.status} ({r.error})." for r in records if r.status != "ok"]
    warnings = Counter(warning for record in records for warning in record.warnings)
    return notes + [f"in {count} run(s), {warning}." for warning, count in warnings.items()]


def _scores(
    store: Store, finished: dict[str, list[Record]]
) -> tuple[dict[str, dict[str, Scores]], int]:
    """Also how many runs lack their rows' influence."""
    found: dict[str, dict[str, Scores]] = {}
    lacking = set()
    for arm, records in finished.items():
        influence = {r.key: read_influence(store.folder.path, r.key) or {} for r in records}
        lacking |= {key for key, stored in influence.items() if not stored}
        values: dict[tuple[str, str], dict[RunKey, float]] = {}
        for record in records:
            for split, result in record.splits.items():
                for metric, value in result.metrics.items():
                    if math.isfinite(value):
                        values.setdefault((split, metric), {})[record.key] = value
        for name, by_run in values.items():
            found.setdefault("/".join(name), {})[arm] = Scores(
                {key.seed: value for key, value in by_run.items()},
                {key.seed: influence[key][name] for key in by_run if name in influence[key]},
            )
    return found, len(lacking)
