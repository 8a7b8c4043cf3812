"""Matches a classifier's labels to those of a user's file, by name and never by position."""

import shlex
from collections.abc import Sequence

from despur.errors import InputError
from despur.models.pretrained import plain_class


def in_files_terms(
    own: Sequence[str], in_file: Sequence[str], given: Sequence[str], source: str
) -> list[str]:
    """The file's name for each of the model's labels. `given` holds MODEL=FILE pairs."""
    spelt = {plain_class(name): name for name in reversed(in_file)}
    known, renamed = [*map(plain_class, own)], dict[str, str]()
    for pair in given:
        cuts = (i for i, character in enumerate(pair) if character == "=")
        if (cut := next((i for i in cuts if plain_class(pair[:i]) in known), None)) is None:
            raise InputError(
                f"--labels {pair}: expected MODEL=FILE, where MODEL is one of {_listed(own)}"
            )
        if renamed.setdefault(plain_class(pair[:cut]), pair[cut + 1 :]) != pair[cut + 1 :]:
            raise InputError(f"--labels gives {pair[:cut]!r} two names")
    names = [renamed.get(plain, name) for plain, name in zip(known, own, strict=True)]
    if unmatched := [name for plain, name in spelt.items() if plain not in map(plain_class, names)]:
        free = [a for a, b in zip(own, names, strict=True) if plain_class(b) not in spelt] or own
        example = shlex.join(f"{name}=NAME" for name in free[:3])
        raise InputError(
            f"{source}: the model has no label named {_listed(sorted(unmatched))}; its own are "
            f"{_listed(own)}. Give the file's name for each, as in --labels {example}"
        )
    return [spelt.get(plain_class(name), name) for name in names]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:30])
