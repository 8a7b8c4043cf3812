"""The errors that reach a user without a traceback, and the parts of such messages."""

import difflib
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterable

Tell = Callable[[str], None]
"""Says something to the user, as `tell` does."""


class InputError(Exception):
    """Bad input. The message names the file, the place and the cause. Exit status 2."""


class StudyError(Exception):
    """Training or a study had to stop. What had finished is stored. Exit status 1."""


class NothingToRepairError(StudyError):
    """No listed word sways the model."""


def how_many(count: float, one: str, several: str | None = None) -> str:
    """Such as "1 row" and "1,200 rows". Give `several` if it takes more than an s."""
    words = one if count == 1 else several or f"{one}s"
    return f"{count:,.12g} {words}"


def suggest(word: str, known: Iterable[str], *, if_none: str = "there are none") -> str:
    """The end of a message about an unknown name: its likely spelling, or else all the names."""
    names = list(known)
    close = difflib.get_close_matches(word, names, n=1)
    if close and not (_negates(word, close[0]) or _negates(close[0], word)):
        return f"did you mean {close[0]!r}?"
    return "expected one of: " + ", ".join(names) if names else if_none


def _negates(word: str, other: str) -> bool:
    """Such a name is spelt much like the other, and means the opposite."""
    negated = rf"(non|not|no|un|in|im|ir|il|dis|anti)[\W_]*{re.escape(other)}"
    return bool(re.fullmatch(negated, word, re.IGNORECASE))


def check_known(flag: str, names: Iterable[str], known: Iterable[str], what: str) -> None:
    """Refuses the first of an option's values that isn't a known `what`."""
    known = list(known)
    for name in names:
        if name not in known:
            raise InputError(f"{flag} {name}: no such {what}; {suggest(name, known)}")


def with_keywords(message: str, keywords: Collection[str]) -> str:
    """A command's message for a caller in Python, who has `label=` where it says --label."""

    def mapping(match: re.Match[str]) -> str:
        pairs = (pair.rpartition("=") for pair in shlex.split(match[1]))
        return f"as in labels={ {label: name for label, _, name in pairs}!r}"

    def keyword(match: re.Match[str]) -> str:
        name = match[1].replace("-", "_")
        return f"`{name}=`" if name in keywords else match[0]

    if "labels" in keywords:
        message = re.sub(r"as in --labels (.+=NAME'?)$", mapping, message)
    return re.sub(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)\b(?!=)", keyword, message)


def describe(error: BaseException) -> str:
    """An exception's type and the start of its message, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"


def printable(text: str) -> str:
    """A user's text, unable to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tell(text: str) -> None:
    """Says it on standard error."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)
