"""The clauses that end a study's answer when something went wrong on the way to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from despur.conclusions.evidence import WinnersRuns
from despur.conclusions.verdicts import Row
from despur.conclusions.wording import listed
from despur.storage.manifest import ConditionFacts
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class Course:
    """How one condition's runs went."""

    condition: ConditionFacts
    runs: Mapping[str, WinnersRuns]
    rows: Sequence[Row]
    no_winner: Sequence[str]
    look: int
    complete: bool


def course(
    store: Store, condition: ConditionFacts, runs: Mapping[str, WinnersRuns], rows: Sequence[Row]
) -> Course:
    keys = [SearchKey(condition.name, arm) for arm in store.manifest.budgets]
    no_winner = [str(key) for key in keys if store.choice(key) and key.arm not in runs]
    complete = all(map(store.choice, keys)) and not any(map(store.may_get_seeds, keys))
    complete &= all(len(own.reported) == own.ordered for own in runs.values())
    return Course(condition, runs, rows, no_winner, store.searches_shown(condition.name), complete)


def remarks(courses: Sequence[Course], headline: str | None) -> list[str]:
    found = list(_collapses(courses, headline))
    if lost := list(_losses(courses)):
        found.append(f"no claim rests on a winner that lost runs, as did {listed(lost)}")
    if places := [place for one in courses for place in one.no_winner]:
        found.append(f"there is no winner for {listed(places)}")
    if (look := max(one.look for one in courses)) > 1:
        found.append(f"this is look {look} at the test splits")
    splits = (item for one in courses for item in one.condition.splits.items())
    if leaked := list(dict.fromkeys(name for name, split in splits if split.counted_copies)):
        found.append(
            f"but don't rely on any of this until you have run the job into a new folder, since "
            f"the figures for {listed(leaked)} count rows that an earlier split has too"
        )
    return found


def _by_arm(courses: Sequence[Course]) -> Iterator[tuple[str, list[WinnersRuns]]]:
    for arm in dict.fromkeys(arm for one in courses for arm in one.runs):
        yield arm, [one.runs[arm] for one in courses if arm in one.runs]


def _collapses(courses: Sequence[Course], headline: str | None) -> Iterator[str]:
    """The winners' search runs count too."""
    rows = courses[0].rows if len(courses) == 1 else ()
    for arm, runs in _by_arm(courses):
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


def _losses(courses: Sequence[Course]) -> Iterator[str]:
    for arm, runs in _by_arm(courses):
        statuses = [record.status for own in runs for record in own.reported]
        if bad := [status for status in statuses if status != "ok"]:
            yield f"{arm} ({len(bad)} of {len(statuses)} {' or '.join(sorted(set(bad)))})"
