"""Compares each arm's winner with the baseline's. No other run's test metric is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from despur.conclusions import notes, search_review
from despur.conclusions.answer import answer
from despur.conclusions.controls import against_controls, controls_of
from despur.conclusions.evidence import StudyEvidence, study_evidence
from despur.conclusions.findings import Findings, Question
from despur.conclusions.history import Looks
from despur.conclusions.remarks import ConditionRuns, condition_runs, remarks
from despur.conclusions.rows import Evidence, Row
from despur.conclusions.search_review import ArmSearch, OrdinaryChoice, Winner
from despur.conclusions.verdicts import judge
from despur.errors import check_known
from despur.metrics.groups import Group
from despur.metrics.measures import ON_REQUEST
from despur.metrics.metric import Metric, is_detail, parts
from despur.storage.store import SearchKey, Store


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
    """The methods' rows on the headline, and then on its witness, against the best control."""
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
    study, arms = study_evidence(store, manifest.conditions), len(manifest.budgets)
    as_planned = baseline == manifest.baseline
    pairs = arms - 1 if as_planned else arms * (arms - 1) // 2
    comparisons = pairs * len(manifest.conditions)
    confirmed = manifest.confirm_seeds > 0
    question = Question(baseline, study.headline, study.ordinary, confirmed, study.on_dev)
    judged = judge(
        study.conditions,
        baseline,
        study.headline,
        comparisons,
        study.ordinary,
        two_sided=not as_planned,
    )

    results, findings, histories = [], [], []
    for facts, runs, evidence, rows in zip(
        manifest.conditions, study.runs, study.conditions, judged, strict=True
    ):
        history = condition_runs(store, facts, runs)
        result, of_condition = _condition(store, history, evidence, rows, question)
        if as_planned and not brief:
            result = _with_ordinary_choice(store, result, study)
        if detail:
            keys = (SearchKey(facts.name, arm) for arm in manifest.budgets)
            searches = [search_review.review(store, key, study.ordinary_dev) for key in keys]
            result = replace(result, searches=searches)
        results.append(result)
        findings.append(of_condition)
        histories.append(history)

    damaged = dict.fromkeys(store.damaged)
    cautions = [f"{name} is damaged; `despur run STUDY` replaces it." for name in damaged]
    on_the_method = notes.on_the_method(
        manifest, baseline, study.headline, comparisons, study.names
    )
    return Comparison(
        name=manifest.name,
        answer=answer(findings, question, remarks(histories)).text,
        select=manifest.select,
        headline=study.headline,
        ordinary=study.ordinary,
        baseline=baseline,
        comparisons=comparisons,
        confirmed=confirmed,
        complete=all(history.complete for history in histories),
        conditions=results,
        notes=[*on_the_method, *cautions],
        cautions=cautions,
        objective=manifest.objective,
    )


def _condition(
    store: Store, history: ConditionRuns, evidence: Evidence, rows: list[Row], question: Question
) -> tuple[ConditionResult, Findings]:
    facts, split = history.condition, parts(question.headline or "")[0]
    headline_rows = [row for row in rows if row.name == question.headline]
    fitted = notes.fitted_on_dev(store.manifest, facts)
    cautions = [
        *notes.on_the_rows(facts, split),
        *notes.on_the_runs(store, facts.name, history.runs, headline_rows),
        *notes.on_the_predictions(evidence),
        *notes.on_fits_to_dev(fitted),
    ]
    control, leads = None, list[Row]()
    manifest, controls = store.manifest, controls_of(store.manifest)
    if question.baseline == manifest.baseline:
        planned = (len(manifest.budgets) - len(controls) - 1) * len(manifest.conditions)
        control, leads = against_controls(evidence, headline_rows, controls, planned)
        cautions += notes.on_the_cost(store, rows)
    findings = Findings(
        facts.name, rows, leads, classes=evidence.classes, fitted_on_dev=fitted, controls=controls
    )
    if tested := facts.splits.get(split):
        findings = replace(findings, groups=tested.groups, split_rows=tested.rows)
    said = answer([findings], question, remarks([history]))
    cautions += said.cautions
    result = ConditionResult(
        name=facts.name,
        looks=Looks(store, facts.name).current.number,
        winners=list(search_review.winners(store, facts.name)),
        rows=rows,
        notes=[*notes.on_the_winners(store, facts, history.runs), *cautions],
        cautions=cautions,
        answer=said.text,
        control=control,
        against_control=leads,
        groups=findings.groups,
    )
    return result, findings


def _with_ordinary_choice(
    store: Store, result: ConditionResult, study: StudyEvidence
) -> ConditionResult:
    manifest = store.manifest
    choice = search_review.ordinary_choice(store, store.baseline(result.name), study.ordinary_dev)
    if choice is None:
        return result
    note = choice.note(manifest.baseline, manifest.objective, raced=bool(manifest.search.racing))
    return replace(result, notes=[*result.notes, note], ordinary_baseline=choice)
