"""Decides what a study may claim.

Identical arms get `better` or `worse`, in any row of the table, in at most 5% of studies. That 5%
is divided between a gain on the headline, a loss on it, a loss on the ordinary metric, and all the
other metrics. An arm that differs on the headline has each of its other rows tested at the
headline's level. Each share is spread over all arms and conditions, and over the looks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from despur.conclusions.rows import RANKS_NO_BETTER, WITHIN_NOISE, Evidence, Row, row_of
from despur.metrics.groups import WORST_PAIR
from despur.metrics.measures import OF_GROUPS
from despur.metrics.metric import parts
from despur.stats import power
from despur.stats.intervals import LEVEL
from despur.stats.leads import Lead
from despur.stats.multiplicity import NOT_PASSED, Outcome, Test, all_of, fallback

GAIN, LOSS, OTHERS = 0.04, 0.0045, 0.001

Place = tuple[int, str]
"""A condition's number, and an arm."""


def judge(
    conditions: Sequence[Evidence],
    baseline: str,
    headline: str | None,
    comparisons: int,
    ordinary: str | None = None,
    *,
    two_sided: bool = False,
) -> list[list[Row]]:
    """Each condition's rows. `comparisons` is the planned count of other arms × conditions.

    `two_sided` treats a gain and a loss on the headline alike, as any arm may be the baseline.
    """
    names = dict.fromkeys(name for evidence in conditions for name in evidence.scores)
    leads = {name: _leads(conditions, name, baseline) for name in names}
    other_level = OTHERS / max(1, sum(map(bool, leads.values())))
    rows: list[dict[tuple[str, str], Row]] = [{} for _ in conditions]
    differing: set[Place] = set()
    for name in sorted(names, key=lambda name: name != headline):
        gains, losses = _tests(conditions, name, leads)
        if name == headline and not two_sided:
            outcomes, level = _one_sided(conditions, name, gains, losses, comparisons), 2 * GAIN
        else:
            outcomes, level = _two_sided(gains, losses, comparisons), GAIN
        if name == headline:
            differing = {place for place, outcome in outcomes.items() if outcome.passed}
        for number, evidence in enumerate(conditions):
            for arm in evidence.scores.get(name, ()):
                row, place = row_of(evidence, name, arm, baseline), (number, arm)
                outcome = outcomes.get(place)
                if outcome and name != headline and place not in differing:
                    is_cost = name == ordinary and row.gain < 0
                    needed = 2 * LOSS if is_cost else other_level
                    outcome = outcome._replace(passed=outcome.p < needed)
                rows[number][name, arm] = with_outcome(row, leads[name].get(place), outcome, level)
    return [_in_order(*pair) for pair in zip(conditions, rows, strict=True)]


def witness_of(evidence: Evidence, name: str) -> str:
    """The ranking metric that a real gain on this one would raise too, or else this one itself."""
    split, metric = parts(name)
    kind, slash, attribute = metric.partition("/")
    witness = name
    if kind in OF_GROUPS:
        witness = f"{split}/{WORST_PAIR}{slash}{attribute}"
    elif kind in ("fpr", "recall"):
        witness = f"{split}/{WORST_PAIR if slash else 'auroc'}"
    return witness if witness in evidence.scores else name


def with_outcome(row: Row, lead: Lead | None, outcome: Outcome | None, level: float) -> Row:
    """`level` is that of the row's family of tests, as a two-sided p."""
    if row.difference is None or row.verdict:
        return row
    if lead is None or outcome is None:
        return replace(row, verdict=_verdict(row, proven=False))
    proven = outcome.passed and lead.difference.mean * row.difference.mean > 0
    low, high = lead.bounds(level, outcome.weight)
    # A later step proves a sign, and nothing of the size (Strassburger and Bretz 2008).
    if proven:
        low, high = (max(0, low), high) if row.difference.mean > 0 else (low, min(0, high))
    return replace(
        row,
        verdict=_verdict(row, proven=proven),
        p_corrected=outcome.p,
        adjusted=row.declared.possible_difference(low, high),
        detectable=power.detectable(row.difference, level * outcome.weight * lead.share),
        levels=tuple(level * outcome.weight * share for share in lead.shares),
    )


def _leads(conditions: Sequence[Evidence], name: str, baseline: str) -> dict[Place, Lead]:
    return {
        (number, arm): lead
        for number, evidence in enumerate(conditions)
        for arm, lead in evidence.leads(name, baseline).items()
    }


def _tests(
    conditions: Sequence[Evidence], name: str, leads: Mapping[str, Mapping[Place, Lead]]
) -> tuple[dict[Place, Test], dict[Place, Test]]:
    """Those of a gain, and those of a loss."""
    gains, losses = {}, {}
    for place, lead in leads[name].items():
        evidence = conditions[place[0]]
        sign = evidence.metric(name).sign
        gains[place], losses[place] = lead.above(sign), lead.above(-sign)
        if _rewards_reversal(name):
            witness = witness_of(evidence, name)
            ranked = leads[witness].get(place) if witness != name else None
            gains[place] = all_of([gains[place], ranked.above(1) if ranked else NOT_PASSED])
    return gains, losses


def _one_sided(
    conditions: Sequence[Evidence],
    name: str,
    gains: Mapping[Place, Test],
    losses: Mapping[Place, Test],
    planned: int,
) -> dict[Place, Outcome]:
    places, favour = list(gains), 0.0
    if len(conditions) == 1:
        [evidence] = conditions
        arms, favour = evidence.order(name, witness_of(evidence, name), [arm for _, arm in places])
        places = [(0, arm) for arm in arms]
    gained = fallback([gains[place] for place in places], planned, GAIN, favour)
    lost = fallback([losses[place] for place in places], planned, LOSS)
    outcomes = {}
    for place, gain, loss in zip(places, gained, lost, strict=True):
        is_behind = losses[place].p < gains[place].p
        outcomes[place] = loss._replace(weight=gain.weight) if is_behind else gain
    return outcomes


def _two_sided(
    gains: Mapping[Place, Test], losses: Mapping[Place, Test], planned: int
) -> dict[Place, Outcome]:
    nearer = (min(gains[place], losses[place]) for place in gains)
    tests = [Test(2 * test.p, 2 * test.unpooled_p) for test in nearer]
    return dict(zip(gains, fallback(tests, planned, GAIN), strict=True))


def _rewards_reversal(name: str) -> bool:
    """BPSN AUC rises on as rows with the attribute score lower, long after the shortcut is gone."""
    return parts(name)[1].partition("/")[0] == "bpsn_auc"


def _in_order(evidence: Evidence, rows: Mapping[tuple[str, str], Row]) -> list[Row]:
    """That of the evidence. A row that only a reversed shortcut may have raised says so."""
    ordered = []
    for name, by_arm in evidence.scores.items():
        for arm in by_arm:
            row = rows[name, arm]
            if row.verdict == "looks better" and _rewards_reversal(name):
                witness = rows.get((witness_of(evidence, name), arm))
                if witness and not witness.is_ahead:
                    row = replace(row, verdict=RANKS_NO_BETTER)
            ordered.append(row)
    return ordered


def _verdict(row: Row, *, proven: bool) -> str:
    assert row.difference
    side = "better" if row.gain > 0 else "worse"
    if proven:
        return side
    if row.p is None:
        return "one seed can't tell"
    if row.p == 1 or (row.p >= LEVEL and not row.difference.flat):
        return WITHIN_NOISE
    return f"looks {side}"
