"""What an arm's search shows: its winner, and the configs around it. It holds dev scores only."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from despur.conclusions.history import History
from despur.config.space import Choices, Dimension, Space, Value, Values, brief
from despur.errors import how_many
from despur.metrics.metric import Metric
from despur.search.estimates import MOST_ESTIMATED, estimate
from despur.search.importance import importances
from despur.search.selection import Trial, pareto_front
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey, Store

_NEAR_AN_END = 0.05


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
class ArmSearch:
    arm: str
    ordinary: str | None
    """The ordinary dev SPLIT/METRIC."""
    tried: list[Trial]
    expected_best: list[float]
    """The best score to expect of 1, 2, 3... of these configs, drawn at random."""
    importance: dict[str, float]
    front: list[int]
    """Of the trials with every seed, those that no other beats on both metrics."""
    floor: float | None
    """The least `ordinary` that the job's constraint allows a winner."""


@dataclass(frozen=True)
class OrdinaryChoice:
    """What choosing by the ordinary dev metric would have given."""

    metric: str
    chosen: Trial
    winner: Trial
    """Over the seeds that `chosen` ran, which racing may have kept to few."""

    def note(self, arm: str, select: Metric, *, raced: bool) -> str:
        would = "would probably" if raced else "would"
        opening = f"{arm}: {self.metric} {would} have chosen"
        if self.chosen.number == self.winner.number:
            return f"{opening} the same config as {select.name} did."

        def scores(trial: Trial) -> str:
            return f"{100 * (trial.ordinary or 0):.1f} and {select.shown(trial.value or 0)}"

        return (
            f"{opening} {brief(self.chosen.settings)}. Over "
            f"{how_many(self.chosen.seeds, 'search seed')}, that scored {scores(self.chosen)} on "
            f"{self.metric} and {select.name}, against the winner's {scores(self.winner)}."
        )


def winners(store: Store, condition: str) -> Iterator[Winner]:
    manifest = store.manifest
    for arm in manifest.budgets:
        choice = History(store, SearchKey(condition, arm)).choice()
        if choice and (won := choice.winner):
            edges = at_edges(manifest.space(arm), won.values)
            score = manifest.as_select(choice.score)
            yield Winner(arm, won.trial, won.config_id, won.values, score, edges)


def review(store: Store, search_key: SearchKey, ordinary: str | None) -> ArmSearch:
    manifest, history = store.manifest, History(store, search_key)
    trials, estimates = history.trials(ordinary), history.estimates()
    likely = _failures_as_worst([estimates.get(trial.number, trial.score) for trial in trials])
    observed = [trial.score for trial in trials]
    if manifest.search.racing:
        # Racing gives the lucky more seeds, and its estimates borrow from the very neighbours that
        # importance predicts from. The first seed is the same test for all.
        observed = [trial.scores[0] for trial in trials]
    space, configs = manifest.space(search_key.arm), [trial.settings for trial in trials]
    return ArmSearch(
        arm=search_key.arm,
        ordinary=ordinary,
        tried=trials,
        expected_best=[manifest.objective.sign * best for best in expected_best(likely)],
        importance=importances(space, configs, _failures_as_worst(observed)),
        front=front(trials) if ordinary and ordinary != manifest.select else [],
        floor=history.floor(),
    )


def front(trials: Sequence[Trial]) -> list[int]:
    """The complete trials that no other beats on both metrics, by falling score."""
    points = {
        trial.number: (trial.score, trial.ordinary)
        for trial in trials
        if trial.complete and trial.score is not None and trial.ordinary is not None
    }
    return pareto_front(points)


def ordinary_choice(
    store: Store, search_key: SearchKey, ordinary: str | None
) -> OrdinaryChoice | None:
    history = History(store, search_key)
    if not ordinary or ordinary == store.manifest.select or (won := history.winner()) is None:
        return None
    trials = [trial for trial in history.trials(ordinary) if trial.ordinary is not None]
    winner = next((trial for trial in trials if trial.number == won.trial), None)
    if winner is None or len(trials) < 2:
        return None
    chosen = _likeliest(store.manifest.space(search_key.arm), trials)
    return OrdinaryChoice(ordinary, chosen, winner.first(chosen.seeds))


def _likeliest(space: Space, trials: Sequence[Trial]) -> Trial:
    """The trial that is probably best on the ordinary metric."""
    ranked = sorted(trials, key=lambda trial: (-trial.seeds, -(trial.ordinary or 0)))
    if ranked[0].seeds == ranked[-1].seeds:
        return ranked[0]
    # Means over different seeds can't be compared, and the best of single runs is mostly luck.
    ranked = ranked[:MOST_ESTIMATED]
    estimates = estimate(space, [t.settings for t in ranked], [t.ordinary_scores for t in ranked])
    return ranked[int(estimates.argmax())]


def how_chosen(manifest: Manifest) -> str:
    """For a methods section."""
    seeds = how_many(manifest.job.seeds, "seed")
    text = f"Winners were chosen by {manifest.chosen_by}, as a mean over {seeds}."
    if max(manifest.budgets.values()) == 1:
        return text
    if manifest.chooses_by_estimate:
        text = (
            f"Winners were chosen by {manifest.chosen_by}, as estimated by a warped Gaussian "
            f"process from {manifest.seeds_to_win} to {manifest.job.seeds} seeds for each config."
        )
    if manifest.search.sampler == "kg":
        text += (
            " The search began with a maximin Latin hypercube, and went on by knowledge gradient."
        )
    return text


def why_no_winner(store: Store, search_key: SearchKey) -> str:
    search, history = store.manifest.search, History(store, search_key)
    if search.max_cost is not None and history.is_too_costly():
        return f"no config costs at most {how_many(search.max_cost, 'point')} of {search.ordinary}"
    constrained = search.max_cost is not None and search_key != store.baseline(search_key.condition)
    if constrained and history.floor() is None:
        return "the baseline has none to measure the cost against"
    return "no config finished all its seeds"


def expected_best(scores: Sequence[float]) -> list[float]:
    """For each k, the mean of the greatest score over all subsets of k."""
    ranked, expected = np.sort(scores), []
    below = np.arange(len(ranked))
    # The chance that each score is the greatest of k is C(below, k − 1) / C(n, k).
    weights = np.ones(len(ranked))
    for k in range(1, len(ranked) + 1):
        weights /= weights.sum()
        expected.append(float(weights @ ranked))
        weights *= np.maximum(0, below - k + 1)
    return expected


def _failures_as_worst(scores: Sequence[float | None]) -> list[float]:
    """A config that ended badly used up its part of the budget too."""
    worst = min((score for score in scores if score is not None), default=None)
    return [] if worst is None else [worst if score is None else score for score in scores]


def at_edges(space: Space, values: Values) -> dict[str, str]:
    """The settings that sit at an end of their range, and that end: "low" or "high"."""
    ends = {key: _end(space[key], value) for key, value in values.items() if key in space}
    return {key: end for key, end in ends.items() if end}


def _end(dimension: Dimension, value: Value) -> str | None:
    # Of two values, either is an end.
    if not isinstance(value, int | float) or dimension.size() < 3:
        return None
    if isinstance(dimension, Choices):
        numbers = [number for number in dimension.values if isinstance(number, int | float)]
        if len(numbers) < 3:
            return None
        low, place = min(numbers), {min(numbers): 0.0, max(numbers): 1.0}.get(value, 0.5)
    else:
        low, scale = dimension.low, math.log if dimension.log else float
        place = (scale(value) - scale(low)) / (scale(dimension.high) - scale(low) or math.nan)
    # No setting goes below zero.
    if place <= _NEAR_AN_END and low != 0:
        return "low"
    return "high" if place >= 1 - _NEAR_AN_END else None
