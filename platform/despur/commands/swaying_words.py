"""The audit before a repair: do listed words sway the model, and those of which list?"""

from collections.abc import Callable
from dataclasses import replace

from despur.commands.audit import Named
from despur.commands.audit_words import audit_unlabelled
from despur.errors import NothingToRepairError
from despur.progress import bar
from despur.tasks.own_files.columns import NO_LABEL, Columns

_NAMED = 8


def with_swaying_words(named: Named, model: str, tell: Callable[[str], None]) -> Named:
    """With the list of the word that sways the model most. It reads no dev or test file."""
    columns, splits = Columns(named.columns.text, NO_LABEL), {"train": named.splits["train"]}
    # With labels, `positive` may be the file's name for a class, which the model doesn't know.
    asked = replace(named, positive=None, threshold=None) if named.columns.labels else named
    words = audit_unlabelled(replace(asked, columns=columns, splits=splits), model, bar).words
    assert words is not None
    if not words.standing_out:
        which = "the shipped lists" if named.word_list is None else named.word_list
        raise NothingToRepairError(
            f"No word of {which} sways {model} more than neutral words do, so there is nothing "
            "to repair."
        )
    strongest = words.standing_out[0]
    swaying = [str(one.word) for one in words.standing_out if one.word_list == strongest.word_list]
    tell(
        f"{len(swaying)} word(s) of {strongest.word_list} sway the model, most of all "
        f"{', '.join(swaying[:_NAMED])}."
    )
    if others := {one.word_list for one in words.standing_out} - {strongest.word_list}:
        tell(f"So do words of {' and '.join(sorted(others))}. To repair those, give --word-list.")
    return replace(named, word_list=named.word_list or strongest.word_list)
