"""Which metrics a study's answer speaks of. The choice reads names, and never a score."""

from collections.abc import Mapping, Sequence

from despur.metrics.metric import parts


def ordinary(names: Sequence[str], roles: Mapping[str, str], role: str) -> str | None:
    """The first metric of the split that is named for its role, or else of the first such split."""
    candidates = [name for name in names if roles[parts(name)[0]] == role]
    return next(iter([name for name in candidates if parts(name)[0] == role] or candidates), None)


def headline(
    named: str | None, select: str, names: Sequence[str], roles: Mapping[str, str]
) -> str | None:
    """The one that the job or its task names; or else the test metric that answers to `select`."""
    if named or not names:
        return named
    tests = [name for name in names if roles[parts(name)[0]] == "test"]
    if not tests:
        return select
    split, metric = parts(select)
    if (twin := f"{split.replace('dev', 'test')}/{metric}") in tests:
        return twin
    if select == ordinary(names, roles, "dev"):
        return ordinary(names, roles, "test")
    # Tasks list their ordinary splits first, and their challenge sets after them.
    last = parts(tests[-1])[0]
    if (same := f"{last}/{metric}") in tests:
        return same
    return next(name for name in tests if parts(name)[0] == last)
