"""The curves that a config's runs logged while they trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from despur.conclusions.history import History
from despur.search.selection import Proposal
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store

Points = Sequence[tuple[int, float]]


@dataclass(frozen=True)
class Curves:
    proposal: Proposal
    curves: Mapping[str, Mapping[int, Points]]
    """By name, then by seed. A run logs no test metric."""


def history(store: Store, search_key: SearchKey) -> Curves | None:
    """The winner's confirm runs. Until there are any, the leading config's search runs."""
    search = History(store, search_key)
    if choice := search.choice():
        proposal, confirming = choice.winner, choice.look.seeds
    else:
        leader = search.leader()
        proposal, confirming = leader.proposal if leader else None, range(0)
    if proposal is None:
        return None
    for seeds in (confirming, store.manifest.seeds):
        curves: dict[str, dict[int, Points]] = {}
        for seed in seeds:
            record = store.whole_record(RunKey(proposal.config_id, seed))
            if record and record.status == "ok":
                for name, points in record.curves.items():
                    curves.setdefault(name, {})[seed] = points
        if curves:
            return Curves(proposal, curves)
    return None
