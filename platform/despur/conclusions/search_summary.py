"""What a search has found, for tables and figures. It holds dev scores only."""

from despur.search.leaderboard import Leaderboard
from despur.search.selection import Outcome, unbeaten
from despur.storage.store import SearchKey, Store


def estimates(store: Store, search_key: SearchKey) -> dict[int, float]:
    """Each trial's `select` score as the sampler is told it, without the luck of few seeds.

    A trial with a run that ended badly has none, and neither have most of a very long search's.
    """
    manifest = store.manifest
    if not manifest.search.racing:
        return {
            o.proposal.trial: o.score for o in store.outcomes(search_key) if o.score is not None
        }
    field = Leaderboard(
        manifest.space(search_key.arm),
        store.outcomes(search_key),
        store.results(search_key),
        latest=False,
    )
    return {trial: field.score(trial) for trial in field.alive}


def front(store: Store, search_key: SearchKey, ordinary: str | None = None) -> list[Outcome]:
    """The configs with every seed that no other beats on both metrics, by falling `select` score.

    `ordinary` is any dev metric; the job's `search.ordinary` by default.
    """
    outcomes = {o.proposal.trial: o for o in store.outcomes(search_key, ordinary)}
    points: dict[int, tuple[float, float]] = {
        trial: (o.score, o.ordinary)
        for trial, o in outcomes.items()
        if o.score is not None and o.ordinary is not None
    }
    return [outcomes[trial] for trial in unbeaten(points)]


def is_too_costly(store: Store, search_key: SearchKey) -> bool:
    """For a search that ended without a winner: whether the constraint is why."""
    ended_well = any(outcome.mean is not None for outcome in store.outcomes(search_key))
    return store.floor(search_key) is not None and ended_well


def why_no_winner(store: Store, search_key: SearchKey) -> str:
    search = store.manifest.search
    if is_too_costly(store, search_key):
        return f"no config costs at most {search.max_cost:g} point(s) of {search.ordinary}"
    constrained = search.max_cost is not None and search_key != store.baseline(search_key.condition)
    if constrained and store.floor(search_key) is None:
        return "the baseline has none to measure the cost against"
    return "no config finished all its seeds"
