"""The trials of a search, by any metric."""

from despur.conclusions.history import History, metrics_by_split, split_role
from despur.search.selection import Trial
from despur.storage.store import SearchKey, Store

__all__ = ["metrics_by_split", "split_role", "trials"]


def trials(store: Store, search_key: SearchKey, name: str) -> list[Trial]:
    return History(store, search_key).trials_by(name)
