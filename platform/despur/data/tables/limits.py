"""The limits on a data file. Each is above anything real, and is checked before memory is spent."""

MAX_FIELD = 10_000_000
"""Characters in one field."""
MAX_ROW = 20_000_000
"""Characters in one row of a text file."""
MAX_SEPARATORS = 1_000_000
"""Commas or other separators in one row of a text file, each of which may cost an object."""
MAX_NESTING = 100
"""Lists and objects inside each other, in a JSON row."""
MAX_EXPANSION = 200
"""How many times its stored size a compressed file may unpack to. Text reaches about 30."""
_ANY_EXPANSION = 32 << 20

TOO_LONG = f"a row is longer than {MAX_ROW:,} characters"
TOO_WIDE = f"a row has more than {MAX_SEPARATORS:,} separators"
TOO_NESTED = f"a value is too long or too nested; lists and objects may be {MAX_NESTING} deep"
TOO_PACKED = f"it unpacks to more than {MAX_EXPANSION} times its size, as no real table does"


def too_packed(stored: int, unpacked: int) -> bool:
    return unpacked > max(_ANY_EXPANSION, MAX_EXPANSION * stored)


def too_deep(value: object, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not room or any(too_deep(item, room - 1) for item in items)
