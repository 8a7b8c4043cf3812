"""Reads the scores of a condition's winners from a study. Of other runs it reads only dev."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from despur.conclusions.findings import headline_metric, ordinary_metric
from despur.conclusions.history import History, Looks
from despur.conclusions.rows import Evidence
from despur.metrics.groups import WORST_PAIR, Group, minima, pairs, per_attribute, value_metric
from despur.metrics.measures import withheld
from despur.metrics.metric import parts
from despur.metrics.pairs import FLIP_RATE, PROBABILITY_SHIFT
from despur.stats.collapsing import far_below
from despur.stats.scores import Collapses, Scores
from despur.storage.manifest import ConditionFacts
from despur.storage.predictions import read_influence
from despur.storage.records import Record
from despur.storage.store import SearchKey, Store

ByMetric = dict[str, dict[str, Scores]]
"""By SPLIT/METRIC, then by arm."""

_SKEWED = (FLIP_RATE.name, PROBABILITY_SHIFT.name)
_FAR = 0.1
"""The least fall in a share on dev that counts as a collapse."""
_FEWEST_FOR_A_SPREAD = 5
_UNKNOWN_CLUSTERS = 10
"""Of a group that no run ever got wrong, in a study that didn't store its size."""


@dataclass(frozen=True)
class WinnersRuns:
    """Those of one arm's winner that have ended."""

    reported: Sequence[Record]
    ordered: int
    """How many are to be reported."""
    searched: Sequence[Record]
    """Its search runs that ended well, unless they are the reported ones."""
    collapsed: Mapping[int, str]
    """How, by seed."""

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.reported if record.status == "ok"]

    @property
    def known(self) -> int:
        """How many runs could have shown a collapse."""
        return len(self.finished) + len(self.searched)


@dataclass(frozen=True)
class StudyEvidence:
    runs: list[dict[str, WinnersRuns]]
    """For each condition, by arm."""
    conditions: list[Evidence]
    names: list[str]
    """Every SPLIT/METRIC."""
    headline: str | None
    ordinary: str | None
    ordinary_dev: str | None
    on_dev: bool
    """Whether the headline chose some arm's config, and so flatters it."""


def study_evidence(
    store: Store, conditions: Sequence[ConditionFacts], most_seeds: int | None = None
) -> StudyEvidence:
    manifest = store.manifest
    runs = [winners_runs(store, facts.name, most_seeds) for facts in conditions]
    gathered = [evidence_of(store, *pair) for pair in zip(conditions, runs, strict=True)]
    names = list(dict.fromkeys(name for evidence in gathered for name in evidence.scores))
    roles = {split: role for evidence in gathered for split, role in evidence.roles.items()}
    headline = headline_metric(manifest.job.headline, manifest.select, names, roles)
    flattered = set()
    if headline == manifest.select:
        flattered = {key.arm for key in store.search_keys() if store.proposals(key)[1:]}
    return StudyEvidence(
        runs,
        [replace(evidence, settled=set(evidence.settled) - flattered) for evidence in gathered],
        names,
        headline,
        ordinary=ordinary_metric(names, roles, "test"),
        ordinary_dev=manifest.search.ordinary or ordinary_metric(names, roles, "dev"),
        on_dev=bool(flattered),
    )


def winners_runs(store: Store, condition: str, most: int | None = None) -> dict[str, WinnersRuns]:
    """With `most`, as they were when no arm had more confirm seeds than that."""
    by_arm = {}
    for arm in store.manifest.budgets:
        history = History(store, SearchKey(condition, arm))
        if (winner := history.winner()) is None:
            continue
        seeds = (history.confirm_seeds() or store.manifest.seeds)[:most]
        reported = history.records(winner, seeds)
        others = [seed for seed in store.manifest.seeds if seed not in seeds]
        searched = [record for record in history.records(winner, others) if record.status == "ok"]
        collapsed = _collapsed(store, [r for r in [*reported, *searched] if r.status == "ok"])
        by_arm[arm] = WinnersRuns(reported, len(seeds), searched, collapsed)
    return by_arm


def evidence_of(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns]
) -> Evidence:
    scores: ByMetric = {}
    for arm, arm_runs in runs.items():
        for name, arm_scores in _scores(store, arm_runs):
            scores.setdefault(name, {})[arm] = arm_scores
    # Runs that an earlier release stored lack the metrics that were added since.
    records = [record for of_arm in runs.values() for record in of_arm.finished]
    for name in list(scores):
        split, metric = parts(name)
        if any(metric not in record.splits[split].metrics for record in records):
            del scores[name]
    unjudged = set()
    for split, facts in condition.splits.items():
        scores = with_groups(scores, split, facts.groups, facts.fewest_clusters)
        unjudged |= {f"{split}/{metric}" for metric in withheld(facts.groups)}
    tested_seeds = Looks(store, condition.name).tested_seeds()
    return Evidence(
        scores,
        roles={name: split.role for name, split in condition.splits.items()},
        settled=set(runs) if tested_seeds else set(),
        ended={arm: len(arm_runs.reported) for arm, arm_runs in runs.items()},
        declared={name: store.manifest.metric(name) for name in scores},
        tested_seeds=tested_seeds,
        withheld=unjudged,
        dev_scores=_dev_scores(store, condition, runs, list(scores)),
        classes=len(condition.labels),
    )


def _dev_scores(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns], names: Sequence[str]
) -> dict[str, dict[str, float]]:
    """None until every search has ended, since a later winner could change the arms' order."""
    manifest, dev = store.manifest, parts(store.manifest.select)[0]
    searches = {arm: History(store, SearchKey(condition.name, arm)) for arm in manifest.budgets}
    if len(manifest.conditions) > 1 or not all(search.choice() for search in searches.values()):
        return {}
    dev_scores: dict[str, dict[str, float]] = {}
    for name in names:
        split, metric = parts(name)
        if split == dev or split.replace("test", "dev") != dev:
            continue
        for arm, of_arm in runs.items():
            values = [r.splits[dev].metrics.get(metric, math.nan) for r in of_arm.searched]
            if not values or not all(map(math.isfinite, values)):
                continue
            score = fmean(map(manifest.metric(name).size, values))
            # The winner's luck is in its mean, and more so in an arm that tried more configs.
            if f"{dev}/{metric}" == manifest.select and (winner := searches[arm].winner()):
                sign = manifest.objective.sign
                score = sign * searches[arm].estimates().get(winner.trial, sign * score)
            dev_scores.setdefault(name, {})[arm] = score
    return dev_scores


def _collapsed(store: Store, records: Sequence[Record]) -> dict[int, str]:
    reasons = {record.key.seed: f"to {record.collapse}" for record in records if record.collapsed}
    select = store.manifest.objective
    scores = {r.key.seed: s for r in records if math.isfinite(s := r.dev_score(select) or 0.0)}
    if select.is_share and len(scores) >= _FEWEST_FOR_A_SPREAD:
        for seed, is_far in zip(scores, far_below(list(scores.values()), _FAR), strict=True):
            if is_far:
                reasons.setdefault(seed, "far below the others")
    return reasons


def _scores(store: Store, runs: WinnersRuns) -> Iterator[tuple[str, Scores]]:
    influence = {r.key.seed: read_influence(store.folder.path, r.key) or {} for r in runs.finished}
    values: dict[tuple[str, str], dict[int, float]] = {}
    for record in runs.finished:
        for split, result in record.splits.items():
            for metric, value in result.metrics.items():
                if math.isfinite(value):
                    values.setdefault((split, metric), {})[record.key.seed] = value
    for name, by_seed in values.items():
        influences = {seed: influence[seed][name] for seed in by_seed if name in influence[seed]}
        collapses = _collapses(store, runs, *name) if runs.collapsed else None
        yield "/".join(name), Scores(by_seed, influences, collapses=collapses)


def _collapses(store: Store, runs: WinnersRuns, split: str, metric: str) -> Collapses:
    """A search run's test score is never read, so the matching dev metric stands in for it."""
    records = [*runs.finished, *runs.searched]
    dev = {name: s.metrics for name, s in records[0].splits.items() if s.role == "dev"}
    twins = (split.replace("test", "dev"), parts(store.manifest.select)[0])
    twin = next((name for name in twins if metric in dev.get(name, ())), None)
    twin, metric = (twin, metric) if twin else parts(store.manifest.select)
    bad, sound = (
        [r.splits[twin].metrics[metric] for r in records if (r.key.seed in runs.collapsed) == which]
        for which in (True, False)
    )
    shift = fmean(bad) - fmean(sound) if sound else 0.0
    in_search = sum(record.key.seed in runs.collapsed for record in runs.searched)
    shift = shift if math.isfinite(shift) else 0.0
    return Collapses(frozenset(runs.collapsed), in_search, len(runs.searched), shift)


def with_groups(
    scores: ByMetric, split: str, groups: Sequence[Group], fewest: Mapping[str, int]
) -> ByMetric:
    """Tells each of a split's metrics how few clusters it rests on, and an extreme its parts."""
    scores = dict(scores)

    def update(metric: str, **fields: Any) -> None:
        if by_arm := scores.get(name := f"{split}/{metric}"):
            scores[name] = {arm: replace(of_arm, **fields) for arm, of_arm in by_arm.items()}

    for metric, clusters in fewest.items():
        update(metric, fewest=clusters, is_skewed=metric.partition("/")[0] in _SKEWED)
    for group in groups:
        of_arms = scores.get(f"{split}/{group.metric}", {}).values()
        moved = [np.count_nonzero(row) for s in of_arms for row in s.influence.values()]
        unmoved = fewest.get(group.metric) or group.rows or _UNKNOWN_CLUSTERS
        update(group.metric, clusters=int(max(moved, default=0)) or unmoved)
    known = {parts(name)[1] for name in scores if parts(name)[0] == split}
    for metric, among, spans in _extremes(groups, known):
        if metric in known and among and known.issuperset(among):
            name = f"{split}/{metric}"
            scores[name] = dict(scores[name])
            for arm, plain in scores[name].items():
                of_arm = {part: scores[f"{split}/{part}"][arm] for part in among}
                lowest = min(of_arm.values(), key=lambda part: sum(part.by_seed.values()))
                rests_on = plain.fewest or lowest.fewest
                scores[name][arm] = replace(plain, groups=of_arm, spans=spans, fewest=rests_on)
    return scores


def _extremes(
    groups: Sequence[Group], known: Collection[str]
) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each metric that is the worst of several, with those, and for a gap its `Scores.spans`."""
    for metric, among in minima(groups).items():
        yield metric, [group.metric for group in among], []
    for metric, among in per_attribute(WORST_PAIR, groups).items():
        yield metric, list(pairs(among)), []
    several = len({group.attribute for group in groups}) > 1
    for metric, among in per_attribute("bpsn_auc", groups).items():
        names = dict.fromkeys(value_metric("bpsn", g.attribute, g.value, several) for g in among)
        yield metric, [name for name in names if name in known], []
    for gap, rate, of_positives in (("fpr_gap", "fpr", False), ("fnr_gap", "recall", True)):
        for metric, among in per_attribute(gap, groups).items():
            spans: dict[str, dict[str, str]] = {}
            for group in (g for g in among if g.counts and g.is_positive == of_positives):
                name = value_metric(rate, group.attribute, group.value, several)
                # Earlier releases stored no rates. With two classes, the accuracies span as much.
                if name not in known and group.value not in spans.get(group.attribute, ()):
                    name = group.metric
                spans.setdefault(group.attribute, {})[group.value] = name
            lists = [list(span.values()) for span in spans.values() if len(span) > 1]
            yield metric, [name for span in lists for name in span], lists
