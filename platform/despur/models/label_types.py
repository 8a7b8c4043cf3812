"""A config holds a model's labels as text. This gives them back the type that the data's have."""

import re
from collections.abc import Mapping, Sequence

from despur.data.tables.columns import plain_name
from despur.data.tables.headers import USUAL_LABELS
from despur.models.trained_head import plain_class

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_TRUTH = {"True": True, "False": False, "true": True, "false": False}


def typed_labels(
    labels: Sequence[str], columns: Mapping[str, Sequence[object]]
) -> Sequence[str] | Sequence[int] | Sequence[bool]:
    """So that a prediction equals its row's label. `columns` holds some of the rows' values.

    Whole numbers and truth values get their type, unless the rows hold these labels as text.
    LABEL_1 becomes 1 only where a label column has such numbers.
    """
    plain, names = [plain_class(label) for label in labels], list(labels)
    for name in sorted(columns, key=_is_label, reverse=True):
        values = [value for value in columns[name] if value is not None]
        texts = {plain_class(value) for value in values if isinstance(value, str)} - {""}
        if texts and texts <= set(plain):
            return labels
        if _is_label(name) and values and all(isinstance(value, int | float) for value in values):
            names = plain
            break
    if all(_WHOLE.fullmatch(name) for name in names):
        return [int(name) for name in names]
    if all(name in _TRUTH for name in names):
        return [_TRUTH[name] for name in names]
    return labels


def _is_label(name: str) -> bool:
    return plain_name(name) in USUAL_LABELS
