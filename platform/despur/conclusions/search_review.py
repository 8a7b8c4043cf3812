"""What an arm's search shows beyond its winner. It holds dev scores only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from despur.conclusions import search_summary
from despur.config.space import Space, Values, brief
from despur.metrics.metric import Metric
from despur.search.estimates import MOST_ESTIMATED, estimate
from despur.search.importance import importances
from despur.search.selection import Outcome, Proposal, Result
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class Tried:
    trial: int
    settings: Values
    seeds: int
    """How many it ran. Racing gives a config that can't win fewer."""
    score: float | None
    """The mean `select` metric, or None if a run diverged, failed or was stopped."""
    ordinary: float | None
    """The mean of the ordinary dev metric."""


@dataclass(frozen=True)
class ArmSearch:
    arm: str
    ordinary: str | None
    """The ordinary dev SPLIT/METRIC."""
    tried: list[Tried]
    expected_best: list[float]
    """The best score to expect of 1, 2, 3... of these configs, drawn at random."""
    importance: dict[str, float]
    front: list[int]
    """Of the trials with every seed, those that no other beats on both `score` and `ordinary`."""
    floor: float | None
    """The least `ordinary` that the job's constraint allows a winner."""


@dataclass(frozen=True)
class OrdinaryChoice:
    metric: str
    chosen: Tried
    winner: Tried
    """Over the seeds that `chosen` ran, which racing may have kept to few."""

    def note(self, arm: str, select: Metric, *, raced: bool) -> str:
        would = f"{arm}: {self.metric} would {'probably ' * raced}have chosen"
        if self.chosen.trial == self.winner.trial:
            return f"{would} the same config as {select.name} did."

        def scores(config: Tried) -> str:
            return f"{100 * (config.ordinary or 0):.1f} and {select.shown(config.score or 0)}"

        return (
            f"{would} {brief(self.chosen.settings)}. Over "
            f"{self.chosen.seeds} search seed(s), that scored {scores(self.chosen)} on "
            f"{self.metric} and {select.name}, against the winner's {scores(self.winner)}."
        )


def search_records(store: Store, proposal: Proposal) -> list[Record]:
    keys = (RunKey(proposal.config_id, seed) for seed in store.manifest.seeds)
    return [record for key in keys if (record := store.record(key))]


def tried(store: Store, search_key: SearchKey, ordinary: str | None) -> list[Tried]:
    return [_tried(store, outcome) for outcome in store.outcomes(search_key, ordinary)]


def own_records(store: Store, search_key: SearchKey) -> dict[int, list[Record]]:
    """By trial, the runs of the configs that this search saw end well.

    Another arm may have run more seeds of a config, or run to its end one that this arm stopped.
    """
    proposals = store.proposals(search_key)
    return {
        trial: search_records(store, proposals[trial])[: len(results)]
        for trial, results in store.results(search_key).items()
        if all(result.score is not None for result in results)
    }


def review(store: Store, search_key: SearchKey, ordinary: str | None) -> ArmSearch:
    configs = tried(store, search_key, ordinary)
    estimates = search_summary.estimates(store, search_key) if configs else {}
    observed = [outcome.mean for outcome in store.outcomes(search_key)]
    likely = [estimates.get(c.trial, score) for c, score in zip(configs, observed, strict=True)]
    sign = store.manifest.objective.sign
    if store.manifest.search.racing:
        # Racing gives the lucky more seeds, and its estimates borrow from the very neighbours that
        # importance predicts from. The first seed is the same test for all.
        results = store.results(search_key)
        observed = [results[config.trial][0].score for config in configs]
    both = ordinary and ordinary != store.manifest.select
    return ArmSearch(
        arm=search_key.arm,
        ordinary=ordinary,
        tried=configs,
        expected_best=[sign * best for best in expected_best(_failures_as_worst(likely))],
        importance=importances([c.settings for c in configs], _failures_as_worst(observed)),
        front=[o.proposal.trial for o in search_summary.front(store, search_key, ordinary) if both],
        floor=store.floor(search_key),
    )


def ordinary_choice(
    store: Store, search_key: SearchKey, ordinary: str | None
) -> OrdinaryChoice | None:
    choice = store.choice(search_key)
    if not (ordinary and choice and choice.winner) or ordinary == store.manifest.select:
        return None
    configs = {c.trial: c for c in tried(store, search_key, ordinary) if c.ordinary is not None}
    if len(configs) < 2 or choice.winner.trial not in configs:
        return None
    results = store.results(search_key, ordinary)
    ranked = sorted(configs.values(), key=lambda config: -(config.ordinary or 0))
    chosen = ranked[0]
    if len({config.seeds for config in ranked}) > 1:
        chosen = _likeliest(store.manifest.space(search_key.arm), ranked, results)
    shared = results[choice.winner.trial][: chosen.seeds]
    winner = _tried(store, Outcome.so_far(choice.winner, shared, len(store.manifest.seeds)))
    return OrdinaryChoice(ordinary, chosen, winner)


def _likeliest(space: Space, configs: list[Tried], results: Mapping[int, list[Result]]) -> Tried:
    """Means over different seeds can't be compared, and the best of single runs is mostly luck."""
    configs = sorted(configs, key=lambda config: -config.seeds)[:MOST_ESTIMATED]
    scores = [[result.ordinary for result in results[config.trial]] for config in configs]
    return configs[int(estimate(space, [c.settings for c in configs], scores).means.argmax())]


def _tried(store: Store, found: Outcome) -> Tried:
    proposal, score = found.proposal, store.manifest.as_select(found.mean)
    return Tried(proposal.trial, proposal.values, found.seeds, score, found.ordinary)


def expected_best(scores: Sequence[float]) -> list[float]:
    """For each k, the mean of the greatest score over all subsets of k."""
    ranked, found = np.sort(scores), []
    below = np.arange(len(ranked))
    # The chance that each score is the greatest of k is C(below, k − 1) / C(n, k).
    weights = np.ones(len(ranked))
    for k in range(1, len(ranked) + 1):
        weights /= weights.sum()
        found.append(float(weights @ ranked))
        weights *= np.maximum(0, below - k + 1)
    return found


def _failures_as_worst(scores: Sequence[float | None]) -> list[float]:
    """A config that ended badly used up its part of the budget too."""
    worst = min((score for score in scores if score is not None), default=None)
    return [] if worst is None else [worst if score is None else score for score in scores]
