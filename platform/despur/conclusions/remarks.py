"""Finds what went wrong on the way to a study's answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from despur.conclusions.evidence import WinnersRuns
from despur.conclusions.findings import Remarks
from despur.conclusions.history import History, Looks
from despur.conclusions.wording import listed
from despur.storage.manifest import ConditionFacts
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class ConditionRuns:
    """How one condition's runs went."""

    condition: ConditionFacts
    runs: Mapping[str, WinnersRuns]
    no_winner: Sequence[str]
    searches_shown: int
    complete: bool


def condition_runs(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns]
) -> ConditionRuns:
    no_winner = []
    complete = all(len(of_arm.reported) == of_arm.ordered for of_arm in runs.values())
    for arm in store.manifest.budgets:
        search_key = SearchKey(condition.name, arm)
        history = History(store, search_key)
        if history.choice() is None or history.may_get_seeds():
            complete = False
        if history.choice() and arm not in runs:
            no_winner.append(str(search_key))
    searches = Looks(store, condition.name).searches_shown()
    return ConditionRuns(condition, runs, no_winner, searches, complete)


def remarks(conditions: Sequence[ConditionRuns]) -> Remarks:
    grave, minor = [], []
    splits = (item for one in conditions for item in one.condition.splits.items())
    if leaked := list(dict.fromkeys(name for name, split in splits if split.counted_copies)):
        grave.append(
            f"you must run the job again into a new folder, since the figures for {listed(leaked)} "
            "count rows that an earlier split has too"
        )
    if collapses := list(_collapses(conditions)):
        grave.append(f"{listed(collapses)} collapsed")
    if lost := list(_losses(conditions)):
        grave.append(f"runs were lost by {listed(lost)}")
    if places := [place for one in conditions for place in one.no_winner]:
        minor.append(f"there is no winner for {listed(places)}")
    if (searches := max(one.searches_shown for one in conditions)) > 1:
        minor.append(f"this is look {searches} at the test splits")
    return Remarks(
        grave,
        minor,
        may_be_seen=any(one.condition.may_be_seen for one in conditions),
        complete=all(one.complete for one in conditions),
    )


def _by_arm(conditions: Sequence[ConditionRuns]) -> Iterator[tuple[str, list[WinnersRuns]]]:
    for arm in dict.fromkeys(arm for one in conditions for arm in one.runs):
        yield arm, [one.runs[arm] for one in conditions if arm in one.runs]


def _collapses(conditions: Sequence[ConditionRuns]) -> Iterator[str]:
    """The winners' search runs count too."""
    for arm, runs in _by_arm(conditions):
        if collapsed := sum(len(of_condition.collapsed) for of_condition in runs):
            known = sum(of_condition.known for of_condition in runs)
            yield f"{collapsed} of {known} runs of {arm}"


def _losses(conditions: Sequence[ConditionRuns]) -> Iterator[str]:
    for arm, runs in _by_arm(conditions):
        statuses = [record.status for of_condition in runs for record in of_condition.reported]
        if bad := [status for status in statuses if status != "ok"]:
            yield f"{arm} ({len(bad)} of {len(statuses)} {' or '.join(sorted(set(bad)))})"
