"""What labels' names say: which are the same, which is the positive, and which means "no"."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from despur.errors import InputError, suggest

# "1,000" may be a thousand, and a code such as "1e3" or "01" may differ from 1000 or 1.
_WHOLE = re.compile(r"(-?\d+)(?:\.0+|,00?)")
_EXPONENT = re.compile(r"-?\d(\.\d+)?e\+0\d")
_TRUTHS = dict.fromkeys(("1", "true", "yes", "t", "y"), True)
_TRUTHS |= dict.fromkeys(("0", "false", "no", "f", "n"), False)
POLARITIES = _TRUTHS | {"positive": True, "pos": True, "negative": False, "neg": False}


def plain_label(label: str) -> str:
    """A label without regard to case, spacing, width or a word's full stop. 1.0 reads as 1."""
    plain = " ".join(unicodedata.normalize("NFKC", label).split()).casefold().replace("−", "-")
    if plain.endswith(".") and plain[-2:-1].isalpha():
        return plain[:-1]
    if _EXPONENT.fullmatch(plain) and float(plain).is_integer():
        return str(int(float(plain)))
    return whole[1] if (whole := _WHOLE.fullmatch(plain)) else plain


def truth_values(names: Collection[str]) -> dict[str, bool]:
    """What each of these plain names means, if it is a way to write yes or no.

    Beside "m", an "f" is no "false". So letters count only if all of them could mean yes or no.
    """
    letters = {name for name in names if len(name) == 1 and name.isalpha()}
    truths = {name: _TRUTHS[name] for name in names if name in _TRUTHS}
    if letters <= truths.keys() and len({*truths.values()}) == 2:
        return truths
    return {name: truth for name, truth in truths.items() if name not in letters}


def negated(names: Collection[str]) -> str | None:
    """Of some plain names, the one that is another with "non", "not" or "no" before it."""
    bare = {re.sub(r"[\W_]+", "", name): name for name in names}
    denials = {bare[no + x] for x in bare for no in ("non", "not", "no") if x and no + x in bare}
    return denials.pop() if len(denials) == 1 else None


def positive_class(given: str | None, classes: Sequence[str], asked_as: str) -> int | None:
    """The class that is given, or else the one of two that their names show to be the positive."""
    plain = [plain_label(name) for name in classes]
    if given is not None:
        if plain_label(given) not in plain:
            raise InputError(f"{asked_as}: no label is {given!r}; {suggest(given, classes[:30])}")
        return plain.index(plain_label(given))
    if len(classes) != 2:
        return None
    if (denial := negated(plain)) is not None:
        return 1 - plain.index(denial)
    # Of 1 and 2, neither says yes.
    if all(name.isdigit() for name in plain) and "0" not in plain:
        return None
    named = [number for number, name in enumerate(plain) if POLARITIES.get(name) or name == "+1"]
    return named[0] if len(named) == 1 else None


def class_or_output(
    given: str | None, classes: Sequence[str], asked_as: str
) -> tuple[int | None, str | None]:
    """The positive class. Also `given`, if it is neither of two labels and so names an output."""
    if given and len(classes) == 2 and plain_label(given) not in map(plain_label, classes):
        return positive_class(None, classes, asked_as), given
    return positive_class(given, classes, asked_as), None
