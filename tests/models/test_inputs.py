import hashlib

import pytest

from despur.errors import InputError
from despur.models.inputs import Inputs, SeenRows
from despur.text.copies import plain_rows

TEXTS = [f"Row number {number}." for number in range(30)]
ROLES = ["train"] * 10 + ["dev"] * 10 + [None] * 10


def knowing(texts, roles):
    rows = plain_rows([texts])
    seen = SeenRows.of(rows, {row: role for row, role in zip(rows, roles, strict=True) if role})
    return Inputs(1, seen=[seen] if seen else [])


def test_rows_are_known_in_any_order_case_and_number(tmp_path):
    knowing(TEXTS, ROLES).write(tmp_path)
    again = [text.upper() for text in [*TEXTS[::-1], TEXTS[12]]]
    assert Inputs.read(tmp_path).seen_as([again]) == [*ROLES[::-1], "dev"]
    assert Inputs.read(tmp_path).seen_as([[f"other {text}" for text in TEXTS]]) == [None] * 30


def test_a_fingerprint_keeps_the_form_that_published_models_hold():
    rows = "".join(sorted(f"rownumber{number}\n" for number in range(30)))
    [seen] = knowing(TEXTS, ROLES).seen
    assert seen.fingerprint == hashlib.sha256(rows.encode()).hexdigest()[:32]


def test_no_single_row_can_be_looked_up():
    assert knowing(TEXTS, ROLES).seen_as([TEXTS[:1]]) == [None]
    assert not knowing(TEXTS[:1] * 30, ROLES).seen


def test_damaged_roles_are_refused():
    [seen] = knowing(TEXTS, ROLES).seen
    with pytest.raises(InputError, match="damaged"):
        Inputs(seen=[SeenRows(seen.fingerprint, seen.roles[:8])]).seen_as([TEXTS])
