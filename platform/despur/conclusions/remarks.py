"""The sentences that follow a study's answer when something went wrong on the way to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from despur.conclusions.answer import listed
from despur.storage.manifest import ConditionFacts
from despur.storage.records import Record


@dataclass(frozen=True)
class Course:
    """How one condition's runs went."""

    condition: ConditionFacts
    ended: Mapping[str, Sequence[Record]]
    """Each winner's reported runs, however they ended."""
    no_winner: Sequence[str]
    look: int


def remarks(courses: Sequence[Course]) -> list[str]:
    found = []
    if collapsed := list(_counted(courses, lambda r: f"to {r.collapse}" if r.collapsed else "")):
        found.append(f"Runs that collapsed on dev: {'; '.join(collapsed)}.")
    if lost := list(_counted(courses, lambda r: "" if r.status == "ok" else r.status)):
        found.append(f"No claim rests on a winner that lost runs: {'; '.join(lost)}.")
    if places := [place for course in courses for place in course.no_winner]:
        found.append(f"There is no winner for {listed(places)}.")
    if (look := max(course.look for course in courses)) > 1:
        found.append(f"This is look {look} at the test splits.")
    splits = (item for course in courses for item in course.condition.splits.items())
    if leaked := list(dict.fromkeys(name for name, split in splits if split.counted_copies)):
        found.append(
            f"Don't rely on this: the figures for {listed(leaked)} count rows that an earlier "
            "split has too. Run the job again into a new folder, which leaves them out."
        )
    return found


def _counted(courses: Sequence[Course], fate: Callable[[Record], str]) -> Iterator[str]:
    """For each arm, how many of its runs in these conditions have a fate, and which."""
    for arm in dict.fromkeys(arm for course in courses for arm in course.ended):
        fates = [fate(record) for course in courses for record in course.ended.get(arm, ())]
        if met := sorted(filter(None, fates), reverse=True):
            yield f"{len(met)} of {len(fates)} in {arm} ({' or '.join(dict.fromkeys(met))})"
