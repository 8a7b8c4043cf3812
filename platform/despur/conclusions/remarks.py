"""The clauses that end a study's answer when something went wrong on the way to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from despur.conclusions.evidence import WinnersRuns
from despur.conclusions.history import History, Looks
from despur.conclusions.verdicts import Row
from despur.conclusions.wording import listed
from despur.storage.manifest import ConditionFacts
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class ConditionRuns:
    """How one condition's runs went."""

    condition: ConditionFacts
    runs: Mapping[str, WinnersRuns]
    rows: Sequence[Row]
    no_winner: Sequence[str]
    searches_shown: int
    complete: bool


def condition_runs(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns], rows: Sequence[Row]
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
    return ConditionRuns(condition, runs, rows, no_winner, searches, complete)


def remarks(conditions: Sequence[ConditionRuns], headline: str | None) -> list[str]:
    found = list(_collapses(conditions, headline))
    if lost := list(_losses(conditions)):
        found.append(f"no claim rests on a winner that lost runs, as did {listed(lost)}")
    if places := [place for one in conditions for place in one.no_winner]:
        found.append(f"there is no winner for {listed(places)}")
    if (searches := max(one.searches_shown for one in conditions)) > 1:
        found.append(f"this is look {searches} at the test splits")
    if any(one.condition.may_be_seen for one in conditions):
        found.append(
            "these figures hold only if the classifier that the study started from was never "
            "trained on the dev or test rows"
        )
    splits = (item for one in conditions for item in one.condition.splits.items())
    if leaked := list(dict.fromkeys(name for name, split in splits if split.counted_copies)):
        found.append(
            f"but don't rely on any of this until you have run the job into a new folder, since "
            f"the figures for {listed(leaked)} count rows that an earlier split has too"
        )
    return found


def _by_arm(conditions: Sequence[ConditionRuns]) -> Iterator[tuple[str, list[WinnersRuns]]]:
    for arm in dict.fromkeys(arm for one in conditions for arm in one.runs):
        yield arm, [one.runs[arm] for one in conditions if arm in one.runs]


def _collapses(conditions: Sequence[ConditionRuns], headline: str | None) -> Iterator[str]:
    """The winners' search runs count too."""
    rows = conditions[0].rows if len(conditions) == 1 else ()
    for arm, runs in _by_arm(conditions):
        if fates := [fate for own in runs for fate in own.collapsed.values()]:
            known = sum(len(own.finished) + len(own.searched) for own in runs)
            how = " or ".join(sorted(set(fates), reverse=True))
            text = f"{len(fates)} of {known} runs of {arm} collapsed {how} on dev"
            for row in (row for row in rows if (row.arm, row.name) == (arm, headline)):
                if row.sound_mean is not None:
                    text += (
                        f", and its other confirm runs score {row.declared.score(row.sound_mean)}"
                    )
            yield text


def _losses(conditions: Sequence[ConditionRuns]) -> Iterator[str]:
    for arm, runs in _by_arm(conditions):
        statuses = [record.status for own in runs for record in own.reported]
        if bad := [status for status in statuses if status != "ok"]:
            yield f"{arm} ({len(bad)} of {len(statuses)} {' or '.join(sorted(set(bad)))})"
