"""Matches a classifier's labels to those of a user's file."""

import shlex
from collections.abc import Collection, Sequence

from despur.errors import InputError
from despur.models.trained_head import Head, one_output, plain_class
from despur.targets.several_labels import SeveralLabels
from despur.text.labels import class_or_output, negated

_LEAST_SHARE_IN_FILE = 0.9
_OPPOSITES = (("0", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))


def in_files_terms(
    labels: Sequence[str],
    in_file: Sequence[str],
    given: Sequence[str],
    source: str,
    trained_as: Sequence[str] = (),
) -> list[str]:
    """The file's name for each of the model's labels.

    `given` holds MODEL=FILE pairs. Without any, an export's labels take the names that they were
    `trained_as`, if the file uses those.
    """
    spelt = {plain_class(name): name for name in reversed(in_file)}
    renamed = _renamed(labels, given)
    names = [renamed.get(plain_class(label), label) for label in labels]
    if not given and len(trained_as) == len(labels) and spelt.keys() <= _plain(trained_as):
        names = list(trained_as)
    if unmatched := [name for plain, name in spelt.items() if plain not in _plain(names)]:
        pairs = zip(labels, names, strict=True)
        free = [label for label, name in pairs if plain_class(name) not in spelt] or labels
        raise InputError(
            f"{source}: the model has no label named {_listed(sorted(unmatched))}; its own are "
            f"{_listed(labels)}. Give the file's name for each, as in {_example(free[:3])}"
        )
    if _matched_only_by_number(labels, names, renamed, spelt.values()):
        raise InputError(
            f"{source}: the model has {len(labels)} labels and the file {len(spelt)}, so the same "
            f"number may not mean the same class. Give the file's name for each of "
            f"{_listed(labels)}; several may share one, as in {_example(labels[:5])}"
        )
    return [spelt.get(plain_class(name), name) for name in names]


def names_for_repair(
    labels: Sequence[str],
    in_file: Sequence[str],
    given: Sequence[str],
    source: str,
    trained_as: Sequence[str] = (),
) -> list[str]:
    """As `in_files_terms`, but each of the model's labels must count as one that the file has."""
    names = in_files_terms(labels, in_file, given, source, trained_as)
    if lacking := [label for label, name in zip(labels, names, strict=True) if name not in in_file]:
        raise InputError(
            f"{source}: no row has the model's {_listed(lacking)}. Say which of {_listed(in_file)} "
            f"each counts as, as in {_example(lacking[:3])}"
        )
    return names


def sigmoids_for(
    target: SeveralLabels,
    in_file: Sequence[str] | SeveralLabels,
    given: Sequence[str],
    positive: str | None,
    source: str,
) -> tuple[SeveralLabels, list[str]]:
    """A multi-label or one-logit model's target on a file, and the file's name for each output.

    `in_file` holds the file's labels, or is the target of its several label columns.
    """
    renamed = _renamed(target.names, given)
    names = [renamed.get(plain_class(name), name) for name in target.names]
    if isinstance(in_file, SeveralLabels):
        fitted = Head(labels=tuple(names), target=target).target_for(in_file, None, None)
        if lacking := [name for name in in_file.names if plain_class(name) not in _plain(names)]:
            raise InputError(
                f"{source}: the model has no output named {_listed(lacking)}; its own are "
                f"{_listed(target.names)}. Give the column for each, as in {_example(names[:1])}"
            )
        assert isinstance(fitted, SeveralLabels)
        return fitted, names

    classes = _two_classes(in_file, names, source)
    for name in renamed.values():
        if plain_class(name) not in _plain(classes):
            raise InputError(f"--labels: {name!r} is no label of {source}: {_listed(classes)}")
    yes, output = class_or_output(positive, classes, "--positive")
    try:
        about = one_output(target, names, classes, yes, output)
    except InputError as error:
        raise InputError(f"--positive: {error}") from None
    if about is not None:
        return about, names
    if output is None and len(names) > 1:
        raise InputError(
            f"{source}: the model says yes or no to each of {_listed(names)}. Name the one that "
            f"the labels are about, as in {shlex.join(['--positive', names[0]])}"
        )
    raise InputError(
        f"{source}: the names {_listed(classes)} don't show which label means yes. Name it, as in "
        + shlex.join(["--labels", f"{output or names[0]}={classes[0]}"])
    )


def _two_classes(in_file: Sequence[str], names: Sequence[str], source: str) -> list[str]:
    """A file of checks may have rows of one label only, and the other is then implied."""
    spelt = {plain_class(name): name for name in reversed(in_file)}
    if len(spelt) > 2:
        raise InputError(
            f"{source}: each of the model's outputs says yes or no, so the file needs two labels, "
            f"and it has {len(spelt):,}: {_listed(sorted(spelt.values()))}"
        )
    if len(spelt) == 1:
        [(plain, name)] = spelt.items()
        opposites = [other for pair in _OPPOSITES if plain in pair for other in pair]
        denied = [other for other in names if negated([plain, plain_class(other)]) == plain]
        implied = [other for other in (*opposites, *denied) if plain_class(other) != plain]
        other = implied[0] if implied else f"not {name}"
        if not implied and plain not in _plain(names):
            raise InputError(
                f"{source}: every row has the label {name!r}, which doesn't show if it means yes "
                "or no; write it as 1 or 0"
            )
        spelt[plain_class(other)] = other
    return [spelt[plain] for plain in sorted(spelt)]


def _renamed(labels: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    known, renamed = _plain(labels), dict[str, str]()
    for pair in given:
        cuts = (i for i, character in enumerate(pair) if character == "=")
        if (cut := next((i for i in cuts if plain_class(pair[:i]) in known), None)) is None:
            raise InputError(
                f"--labels {pair}: expected MODEL=FILE, where MODEL is one of {_listed(labels)}"
            )
        if renamed.setdefault(plain_class(pair[:cut]), pair[cut + 1 :]) != pair[cut + 1 :]:
            raise InputError(f"--labels gives {pair[:cut]!r} two names")
    return renamed


def _matched_only_by_number(
    labels: Sequence[str], names: Sequence[str], renamed: Collection[str], in_file: Collection[str]
) -> bool:
    """A file that lacks some of a model's numbered classes may count its own differently."""
    if len(labels) <= 2 or len(in_file) > _LEAST_SHARE_IN_FILE * len(labels):
        return False
    numbers = _plain([name for name in in_file if not name.casefold().startswith("label_")])
    return any(
        plain_class(name) == str(place) and str(place) in numbers
        for place, (label, name) in enumerate(zip(labels, names, strict=True))
        if plain_class(label) not in renamed
    )


def _plain(names: Sequence[str]) -> set[str]:
    return set(map(plain_class, names))


def _example(labels: Sequence[str]) -> str:
    return "--labels " + shlex.join(f"{label}=NAME" for label in labels)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:30])
